// The procedure from left to right: its findings above, and the state of the view below.
class Timeline {
  static VIEWS = { usable: "#2f8f68", blurred: "#93a1b1", dark: "#5b4b8a", "red-out": "#ff6b6b", flooded: "#6cb6ff", outside: "#2a3441", "no picture": "#000" };
  static VERDICTS = { confirmed: "#3ddc97", "": "#ffc14d", dismissed: "#566372", excluded: "#566372" };

  constructor(canvas, legend) {
    Object.assign(this, { canvas, legend, views: [] });
  }

  add(first, views) {
    if (first !== this.views.length || views.length) this.views = this.views.slice(0, first).concat(views);
  }

  // `revision` tells when the findings have changed.
  draw(state, findings, revision) {
    const { canvas, views } = this, length = state.length_s || 1;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((side) => Math.round(side * devicePixelRatio));
    const wanted = String([width, height, Math.round(2 * length), views.length, revision, findings.chosenId]);
    if (wanted === this.drawn || !width) return;
    this.drawn = wanted;
    const pen = Object.assign(canvas, { width, height }).getContext("2d"), x = (timeS) => (timeS / length) * width;
    const bar = (fillStyle, from, until, top, bottom, least = 0) =>
      Object.assign(pen, { fillStyle }).fillRect(Math.min(x(from), width - least), top * height, Math.max(x(until - from), least), (bottom - top) * height);
    views.forEach(([timeS, view], index) => bar(Timeline.VIEWS[view], timeS, views[index + 1]?.[0] ?? length, 0.66, 1));
    for (const [from, until] of state.blanks) bar("#f778ba", from, until, 0.57, 0.64, 3);
    if (state.cecum_s != null) {
      const side = x(state.cecum_s) > 0.9 * width ? -1 : 1;
      bar("#6cb6ff", state.cecum_s, state.cecum_s, 0, 1, 3);
      Object.assign(pen, { font: `${0.36 * height}px system-ui`, textAlign: side > 0 ? "left" : "right", strokeStyle: "#161c24", lineWidth: 4 });
      for (const paint of ["strokeText", "fillText"]) pen[paint]("cecum", x(state.cecum_s) + 7 * side, 0.38 * height);
    }
    for (const { finding, verdict } of findings.entries.values()) {
      const top = finding.id === findings.chosenId ? 0 : 0.25;
      for (const [from, until] of finding.appearances) bar(Timeline.VERDICTS[verdict], from, until, top, 0.55, 3);
    }
    const present = new Set(views.map(([, view]) => view));
    const key = [...Object.entries(Timeline.VIEWS).filter(([name]) => present.has(name)), ...(state.blanks.length ? [["blanked", "#f778ba"]] : [])];
    this.legend.replaceChildren(...key.flatMap(([name, color]) => [Object.assign(document.createElement("i"), { style: `background:${color}` }), name]));
  }
}
