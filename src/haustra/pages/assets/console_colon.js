// The colon as it lies now with its uncertainty, the scope in it, the stretch that the tip is in, and the targets.
class ColonView {
  static EVERY_MS = 400; // Without a graphics card, drawing more often or more finely would take the detector's cores.

  constructor(element, plan) {
    this.plan = plan;
    this.scene = new Scene3D(element, { antialias: false });
    this.wall = this.scene.tube({ color: "#f0a898", opacity: 0.22, sides: 10, smooth: 2 });
    this.doubt = this.scene.tube({ color: "#93a1b1", opacity: 0.1, sides: 8 });
    this.scope = this.scene.tube({ color: "#c9d4e0", radius: 6, sides: 6 });
    this.interval = this.scene.tube({ color: "#6cb6ff", opacity: 0.55, sides: 10 });
    this.targets = this.scene.points({ radius: 11, onTop: true, diamond: true });
    this.tip = this.scene.points({ color: "#ffffff", radius: 9, onTop: true });
    const targets = plan.targets.length ? { "◆ target": "#ffc14d", "◆ confirmed": "#3ddc97", "◆ missed": "#ff6b6b" } : {};
    this.scene.key({ "● tip": "#ffffff", "━ 90%": "#6cb6ff", "░ wall, 90%": "#93a1b1", ...targets });
    this.names = plan.targets.map(() => this.scene.label());
    this.drawnAt = -Infinity;
    this.show(null, [], []);
    this.scene.fit(plan.points);
  }

  show(tip, seen, missed) {
    const placed = tip && tip.state !== "lost";
    const wanted = JSON.stringify([tip?.time_s, seen, missed]);
    if (wanted === this.drawn || (placed && performance.now() - this.drawnAt < ColonView.EVERY_MS)) return;
    [this.drawn, this.drawnAt] = [wanted, performance.now()];
    const { length_mm: length, radii, targets } = this.plan;
    const points = placed ? tip.colon : this.plan.points;
    const at = (arc) => {
      const place = Math.min(Math.max(arc / length, 0), 1) * (points.length - 1), low = Math.floor(place);
      return points[low].map((value, axis) => value + (place - low) * (points[Math.ceil(place)][axis] - value));
    };
    const radius = (arc) => radii[Math.round(Math.min(Math.max(arc / length, 0), 1) * (radii.length - 1))];
    const wall = points.map((_, index) => radius((index / (points.length - 1)) * length));
    this.wall.set(points, { radii: wall });
    const doubt = placed ? tip.colon_radius : []; // Records of release 0.1 have none.
    this.doubt.set(doubt.length ? points : [], { radii: doubt.map((more, index) => wall[index] + more) });
    const arcs = placed ? Array.from({ length: 12 }, (_, step) => tip.low_mm + ((tip.high_mm - tip.low_mm) * step) / 11) : [];
    this.interval.set(arcs.map(at), { radii: arcs.map((arc) => radius(arc) + 2) });
    this.scope.set(placed ? tip.scope : []);
    this.tip.set(placed ? [at(tip.arc_mm)] : []);
    const colors = targets.map(({ name }) => (seen.includes(name) ? "#3ddc97" : missed.includes(name) ? "#ff6b6b" : "#ffc14d"));
    this.targets.set(targets.map(({ arc_mm }) => at(arc_mm)), { colors });
    targets.forEach(({ name, arc_mm }, index) => this.names[index].set(at(arc_mm), name));
  }
}
