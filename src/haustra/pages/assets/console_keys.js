// What keys and buttons do. An action gets the moment at which its key went down.
const TYPING_MS = 400; // A letter waits this long, in case it starts a word.
const undoable = []; // Live, the commands that put things back. A review's server keeps its own list.
let waiting = null; // The letter that waits.
let mode = null; // While something is half done: it may take a key for itself.

const isBusy = () => Boolean(waiting || noted);
const moment = () => ({ timeS: SETUP.live || shownS == null || Math.abs(state.now_s - shownS) > 0.5 ? state.now_s : shownS, wasPlaying: state.playing });

function commit(command, inverse) {
  send(command);
  if (SETUP.live) undoable.push(inverse);
}

function judge(value, entry = findings.chosen) {
  if (!entry) return;
  const { id } = entry.finding;
  if (value !== entry.verdict) commit({ kind: "verdict", id, value }, { kind: "verdict", id, value: entry.verdict });
  findings.fill({ ...entry, verdict: value });
  if (value) findings.judged(id);
  else if (id !== findings.chosenId) findings.pick(id);
  const left = [...findings.entries.values()].filter(({ verdict }) => !verdict).length;
  say(`Finding ${id} ${value || "has no verdict"}. ${left ? `${left} to review.` : "Every finding has a verdict."}`);
}

function markCecum(value, t, text) {
  if (SETUP.stills) return;
  const before = state.cecum_reached === false ? "not reached" : Boolean(state.cecum_reached);
  if (value === before && (value !== true || SETUP.live)) return;
  commit({ kind: "cecum", value, t }, { kind: "cecum", value: before, t: state.cecum_s == null ? 0 : Math.max(state.cecum_s, 1e-4) });
  say(`${text} Z undoes that.`);
}

const stepSensitivity = (by) => SETUP.live && SETUP.video && send({ kind: "step-sensitivity", by });
const actions = {
  confirm: () => judge("confirmed"),
  dismiss: () => judge("dismissed"),
  exclude: () => judge("excluded"),
  reopen: () => judge("", findings.subject),
  undo: () => undoable.length && (say(`Undid the ${undoable.at(-1).kind.replace("details", "note")}.`), send(undoable.pop())),
  cecum: ({ timeS }) => markCecum(true, timeS, `The cecum is marked at ${clock(timeS)}.`),
  notReached: () => markCecum("not reached", 0, "The cecum is marked as not reached."),
  unmark: () => markCecum(false, 0, "The cecum's mark is taken off."),
  more: () => stepSensitivity(1),
  less: () => stepSensitivity(-1),
  up: () => findings.step(-1),
  down: () => findings.step(1),
  newest: () => SETUP.live && (findings.choose(findings.order[0]), (findings.pickedAt = -Infinity)),
  sound: ({ hadSound }) => (muted = !muted && hadSound),
  note: () => typeNote(),
  describe: () => $("details").showModal(),
  help: () => $("keys").showModal(),
  finish: () => {
    if (!$("finish").classList.toggle("sure")) send({ kind: "finish" });
    setText("finish", "Again to finish");
    clearTimeout(actions.finish.timer);
    actions.finish.timer = setTimeout(() => ($("finish").classList.remove("sure"), setText("finish", "Finish")), 3000);
  },
};
// Foot pedals come set to Enter, the arrows or the page keys.
const KEYS = {
  enter: "confirm", arrowright: "confirm", pagedown: "confirm", y: "confirm",
  delete: "dismiss", backspace: "dismiss", arrowleft: "dismiss", pageup: "dismiss", n: "dismiss",
  e: "exclude", u: "reopen", z: "undo", c: "cecum", r: "notReached", x: "unmark", "+": "more", "=": "more", "-": "less",
  arrowup: "up", arrowdown: "down", escape: "newest", m: "sound", t: "note", p: "describe", "?": "help",
};
const HELD = ["up", "down"]; // What repeats while its key is held.

function run(name, when = { ...moment(), hadSound: audio.state === "running" }) {
  if (state.stopped || !("now_s" in state)) return;
  actions[name](when);
  render();
}

// While paused, a step or a seek may have arrived since the letter's key went down.
function stopWaiting(runs) {
  const letter = waiting;
  clearTimeout(letter?.timer);
  waiting = null;
  if (letter && runs) run(letter.name, SETUP.live || letter.when.wasPlaying ? letter.when : { ...letter.when, ...moment() });
}

function onKey(event) {
  const { shiftKey } = event, key = event.key.toLowerCase();
  const target = event.target.closest("dialog") ? document.body : event.target; // A closed dialog keeps the focus until the next frame.
  if (state.stopped || event.isComposing || event.defaultPrevented || document.querySelector("dialog[open]")) return;
  if (target.matches("select, input:not([type=range])")) {
    if (key === "enter" || key === "escape") event.preventDefault(), leave(target, key);
    return;
  }
  const isOwnKey = target.matches("button") ? key === "enter" || key === " " : target.matches("input") && /^(arrow|page|home|end)/.test(key);
  if (isOwnKey || event.altKey || ((event.ctrlKey || event.metaKey) && key !== "z")) return;
  const isLetter = /^[\p{L}\p{N}]$/u.test(key) && !event.ctrlKey && !event.metaKey;
  const followsVerdict = key === "t" && ["confirm", "dismiss"].includes(waiting?.name);
  if (waiting && (isLetter || /^[ ',.:]$/.test(key)) && key !== waiting.text.toLowerCase() && !followsVerdict) {
    const text = waiting.text + event.key;
    event.preventDefault();
    stopWaiting(false);
    return typeNote(text);
  }
  if (key === "shift" || (event.repeat && isLetter)) return;
  stopWaiting(true);
  if (document.querySelector("dialog[open]") || mode?.takes(key, event)) return event.preventDefault();
  const name = (shiftKey && KEYS[`shift ${key}`]) || KEYS[key];
  if (!name && !isLetter) return;
  event.preventDefault();
  if (!name) typeNote(event.key);
  else if (isLetter && name !== "note") {
    waiting = { name, text: event.key, when: { ...moment(), hadSound: audio.state === "running" } };
    waiting.timer = setTimeout(stopWaiting, TYPING_MS, true);
  } else if (!event.repeat || HELD.includes(name)) run(name);
}

addEventListener("keydown", (event) => (onKey(event), audio.resume?.()));
addEventListener("pointerdown", () => stopWaiting(true), true);
addEventListener("click", ({ target, detail }) => {
  const control = target.closest("button, [type=range]"), { action, level } = control?.dataset ?? {};
  if (detail && !target.closest("dialog")) control?.blur(); // After a click, a pedal's Enter must confirm, and not click again.
  if (action) run(action);
  if (level) send({ kind: "sensitivity", value: +level });
  audio.resume?.();
});
onRender.push(() => {
  const { chosenId, subject } = findings, names = { confirm: "Confirm", dismiss: "Not a polyp:", exclude: "Exclude" };
  if (SETUP.live) $("undo").disabled = !undoable.length;
  if (!SETUP.video) return;
  for (const [id, name] of Object.entries(names)) setText(id, chosenId ? `${name} ${chosenId}` : name.replace(":", "")), ($(id).disabled = !chosenId);
  setText("reopen", `No verdict${subject?.verdict ? ` on ${subject.finding.id}` : ""}`);
  $("reopen").disabled = !subject?.verdict;
});
