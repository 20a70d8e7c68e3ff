// Plays `runs`, from haustra.pages.shape_report, at the speed at which they were recorded.
const byId = (id) => document.getElementById(id);
const scene = new Scene3D(byId("view"));
const parts = {
  scope: scene.tube({ color: "#3ddc97", radius: 4, smooth: 3 }),
  sensors: scene.points({ color: "#3ddc97", radius: 6.5 }),
  truth: scene.points({ color: "#ffc14d", radius: 4 }),
  estimate: scene.points({ color: "#6cb6ff", radius: 4 }),
};
const colon = scene.tube({ color: "#6cb6ff", radius: 1, smooth: 6 });
const balls = scene.points({ color: "#6cb6ff", opacity: 0.1 });
const numbers = runs[0].estimate[0].map(() => scene.label({ color: "#6cb6ff" }));

const chosen = () => [runs[byId("run").selectedIndex], byId("frame").valueAsNumber];

function show() {
  const [run, frame] = chosen();
  const estimate = run.estimate[frame];
  for (const [name, part] of Object.entries(parts)) part.set(run[name][frame]);
  colon.set(estimate);
  balls.set(estimate, { radii: run.radius[frame] }).show(byId("balls").checked);
  numbers.forEach((label, index) => label.set(estimate[index], index + 1));
  const errors = run.truth[frame].flatMap((point, index) =>
    point.includes(null) ? [] : [Math.hypot(...point.map((value, axis) => value - estimate[index][axis]))],
  );
  const mean = errors.reduce((sum, error) => sum + error, 0) / errors.length;
  byId("status").textContent =
    `Frame ${frame * run.every}, ${run.time_s[frame].toFixed(1)} s: ` +
    (errors.length ? `mean error ${mean.toFixed(1)} mm` : "no marker seen");
}

const pause = replay(byId("play"), byId("frame"), () => chosen()[0].time_s, show);

function choose() {
  const [run] = chosen();
  pause();
  Object.assign(byId("frame"), { max: run.time_s.length - 1, value: 0 });
  show();
  scene.fit([...run.scope.flat(), ...run.estimate[0]]);
}

byId("run").onchange = choose;
byId("balls").onchange = show;
choose();
