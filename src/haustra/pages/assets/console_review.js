// What only a review does: seek, correct the findings, and blank.
const [WIDTH, HEIGHT] = [736, 640];
const LEAD_S = 0.5; // Playing starts just before a finding, to show it coming into view.
const NUDGE_PX = 8;
let looping = true, draggedAt = -Infinity;

// A person who moves through the video has turned from the finding that they last judged.
function play(command) {
  findings.judgedId = null;
  send({ kind: "play", ...command });
}

function loopOf({ finding: { appearances, best_s: bestS } }) {
  const [from, until] = appearances.find(([, end]) => end >= bestS) ?? appearances[0];
  return [Math.max(from - LEAD_S, 0), until + LEAD_S];
}

function goTo(entry) {
  if (mode?.box) setMode(null);
  returnTo = null;
  if (SETUP.picture) play({ at_s: loopOf(entry)[0], playing: true, loop_s: looping ? loopOf(entry) : [] });
  else play({ at_s: entry.finding.best_s, playing: false });
  render();
}

function setMode(next, question = "") {
  mode = next;
  say(question, true);
}

// Lets the user move or draw a box: on the best view of the finding `on`, or else on the video.
function askForBox(what, box, on, done) {
  const takes = (key, { shiftKey }) => {
    const [across, down] = { arrowleft: [-1, 0], arrowright: [1, 0], arrowup: [0, -1], arrowdown: [0, 1] }[key] ?? [];
    const drawn = mode.box;
    if (across !== undefined) shiftBox(drawn, across * NUDGE_PX, down * NUDGE_PX, shiftKey);
    if (key === "enter" || key === "escape") setMode(null);
    if (key === "enter") done(drawn);
    render();
    return key !== "tab";
  };
  document.activeElement.blur();
  setMode({ box: box?.length ? box : [304, 256, 432, 384], on, takes }, `${what}: drag, or use the arrows (with Shift to resize). Enter keeps it, Esc does not.`);
}

function shiftBox([left, top, right, bottom], across, down, resizes) {
  const within = (value, low, high) => Math.min(Math.max(value, low), high);
  if (resizes) mode.box = [left, top, within(right + across, left + NUDGE_PX, WIDTH), within(bottom + down, top + NUDGE_PX, HEIGHT)];
  else mode.box = [left, top, right, bottom].map((value, side) => value + (side % 2 ? within(down, -top, HEIGHT - bottom) : within(across, -left, WIDTH - right)));
}

$("view").addEventListener("pointerdown", (event) => {
  if (!mode?.box) return;
  const frame = $("boxes").getBoundingClientRect(), scale = Math.min(frame.width / WIDTH, frame.height / HEIGHT);
  const at = ({ clientX, clientY }) => [[clientX - frame.x - frame.width / 2, WIDTH], [clientY - frame.y - frame.height / 2, HEIGHT]]
    .map(([offset, side]) => Math.min(Math.max(offset / scale + side / 2, 0), side));
  const [x, y] = at(event), before = mode.box, moves = x > before[0] && x < before[2] && y > before[1] && y < before[3];
  event.preventDefault();
  $("view").setPointerCapture(event.pointerId);
  $("view").onpointermove = (moved) => {
    if (!mode?.box || !moved.buttons) return ($("view").onpointermove = null);
    const [toX, toY] = at(moved);
    if (moves) shiftBox(before, toX - x, toY - y);
    else mode.box = [Math.min(x, toX), Math.min(y, toY), Math.max(x, toX), Math.max(y, toY)];
    render();
  };
});

// Calls `answered` with the value of the button that closed the dialog, or with "".
function ask(dialog, title, answered) {
  dialog.querySelector("h2").textContent = title;
  dialog.returnValue = "";
  dialog.addEventListener("close", () => answered(dialog.returnValue), { once: true });
  dialog.showModal();
}

function draw(id, timeS, on) {
  if (SETUP.picture) play({ at_s: on?.seen.time_s ?? timeS, playing: false });
  const done = (xyxy) => send({ kind: "draw", id, on: on?.finding.id ?? 0, at_s: timeS, xyxy });
  if (!SETUP.picture && !on) return done([]);
  askForBox(id ? `The box of ${id}` : "The missed polyp", id && findings.chosen.seen.xyxy, on, done);
}

function askToBlank(blank, where) {
  const button = (value) => $("blanking").querySelector(`[value=${value}]`);
  button("area").hidden = Boolean(blank.xyxy);
  button("always").hidden = !blank.xyxy || where === "in every picture";
  ask($("blanking"), `Blank ${blank.xyxy ? "this area" : "the whole picture"} ${where}?`, (answer) => {
    setMode(null);
    if (answer === "blank") send({ kind: "blank", ...blank });
    if (answer === "always") askToBlank({ xyxy: blank.xyxy, start_s: 0, end_s: state.length_s + 1 }, "in every picture");
    if (answer === "area") askForBox("The area to blank", null, null, (box) => askToBlank({ ...blank, xyxy: box.map(Math.round) }, where));
  });
  if (blank.xyxy) setMode({ box: blank.xyxy, takes: () => true });
}

Object.assign(actions, {
  play: () => $("play") && (play({ playing: !state.playing }), (state.playing = !state.playing)),
  back: () => ((findings.judgedId = null), send({ kind: "step-frame", by: -1 })),
  forward: () => ((findings.judgedId = null), send({ kind: "step-frame", by: 1 })),
  earlier: () => play({ by_s: -5, loop_s: [] }),
  later: () => play({ by_s: 5, loop_s: [] }),
  muchEarlier: () => play({ by_s: -60, loop_s: [] }),
  muchLater: () => play({ by_s: 60, loop_s: [] }),
  start: () => play({ at_s: 0, loop_s: [] }),
  end: () => play({ at_s: state.length_s, playing: false }),
  loop: () => {
    looping = !state.looping;
    if (looping && findings.chosen) goTo(findings.chosen);
    else play({ loop_s: [] });
  },
  "best-view": () => findings.chosen && play({ at_s: findings.chosen.seen.time_s, playing: false }),
  fields: () => (turnToSubject(), render(), $("polyp")?.querySelector("input").select(), $("polyp")?.querySelector("input").focus()),
  undo: () => {
    if (!state.undo) return;
    const id = state.undo_id;
    send({ kind: "undo" });
    if (findings.entries.has(id) && id !== findings.chosenId) findings.pick(id);
    say(`Undid ${state.undo}.`);
  },
  box: ({ timeS, wasPlaying }) => {
    const { chosen } = findings;
    if (chosen) draw(chosen.finding.id, timeS, !SETUP.picture || wasPlaying || Math.abs(timeS - chosen.seen.time_s) < 0.002 ? chosen : null);
  },
  add: ({ timeS }) => {
    const { chosen } = findings, isShown = !SETUP.picture && chosen && Math.abs(timeS - chosen.finding.best_s) < 0.002;
    if (SETUP.video && (isShown || !SETUP.stills)) draw(0, timeS, isShown ? chosen : null);
  },
  split: ({ timeS }) => findings.chosen && !SETUP.stills && send({ kind: "cut", id: findings.chosenId, at_s: timeS }),
  merge: () => {
    const { chosen, chosenId: id, order, entries } = findings, list = $("merging").querySelector("select");
    const others = order.filter((other) => other !== id && (!SETUP.stills || entries.get(other).finding.best_frame === chosen.finding.best_frame));
    if (!others.length) return say("There is no other finding to merge it with.");
    list.replaceChildren(...others.map((other) => new Option(`${other}, at ${findings.rows.get(other).querySelector(".about").textContent}`, other)));
    list.selectedIndex = Math.max(others.indexOf(order[order.indexOf(id) - 1]), 0);
    list.oninput = () => $("merging").querySelectorAll("img").forEach((image, side) => (image.src = findings.image(side ? entries.get(+list.value) : chosen)));
    list.onkeydown = (event) => {
      if (event.key === "Enter") event.preventDefault(), $("merging").close("merge");
    };
    list.oninput();
    ask($("merging"), `Merge finding ${id}`, (answer) => answer && send({ kind: "merge", id, into: +list.value }));
  },
  blank: ({ timeS }) => {
    const finding = findings.chosen?.finding, fromS = mode?.fromS;
    if (!SETUP.picture) {
      const still = SETUP.stills ? finding?.best_frame : null;
      return finding && askToBlank({ start_s: finding.best_s, end_s: finding.best_s, still }, `of finding ${finding.id}`);
    }
    play({ at_s: timeS, playing: false, loop_s: [] });
    if (fromS === undefined) {
      const takes = (key) => key === "escape" && (setMode(null), true);
      return setMode({ fromS: timeS, takes }, `Blanking from ${clock(timeS, 1)}. Go to the other end and press H again, or Esc.`);
    }
    const [start_s, end_s] = [Math.min(fromS, timeS), Math.max(fromS, timeS)];
    askToBlank({ start_s, end_s }, `from ${clock(start_s, 1)} to ${clock(end_s, 1)}`);
  },
});
Object.assign(KEYS, {
  " ": "play", ",": "back", ".": "forward", l: "loop", v: "best-view", home: "start", end: "end",
  "shift arrowleft": "earlier", "shift arrowright": "later", "shift arrowup": "muchEarlier", "shift arrowdown": "muchLater",
  f: "fields", b: "box", a: "add", s: "split", g: "merge", h: "blank",
});
HELD.push("back", "forward", "earlier", "later", "muchEarlier", "muchLater");
$("seek").addEventListener("input", () => ((draggedAt = performance.now()), play({ at_s: $("seek").valueAsNumber, loop_s: [] })));

function showImage(image, entry, name) {
  image.hidden = !entry?.pictured;
  if (!image.hidden && image.getAttribute("src") !== findings.image(entry, name)) image.src = findings.image(entry, name);
}

onRender.push(() => {
  const { chosen, entries } = findings, still = mode?.on ?? (SETUP.picture ? null : chosen);
  const onStill = [...entries.values()].filter(({ finding, seen }) => finding.best_frame === still?.finding.best_frame && seen.xyxy.length);
  showImage($("still"), still, still?.image);
  drawBoxes(still ? onStill.map(({ finding, seen }) => [finding.id, ...seen.xyxy]) : boxes, mode?.box);
  $("view").classList.toggle("drawing", Boolean(mode?.box));
  if (SETUP.picture) {
    showImage($("best").firstElementChild, chosen);
    setText("best", chosen ? `Best view of ${chosen.finding.id}, at ${clock(chosen.finding.best_s, 1)}` : "No findings. A adds a polyp.");
    $("loop").setAttribute("aria-pressed", Boolean(state.looping));
  }
  setText("play", state.playing ? "Pause" : "Play");
  setText("undo", `Undo ${state.undo ?? ""}`);
  $("undo").disabled = !state.undo;
  for (const id of ["box", "split", "merge", "loop", "best-view", ...(SETUP.picture ? [] : ["blank"]), ...(SETUP.stills ? ["add"] : [])]) if ($(id)) $(id).disabled = !chosen;
  if (state.blanking != null) setText("status", `Blanking: ${Math.round(100 * state.blanking)}%`);
  $("seek").max = state.length_s ?? 0;
  if (performance.now() - draggedAt > 500) $("seek").value = state.now_s ?? 0;
});
