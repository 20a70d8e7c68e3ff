const SILENT_MS = 700; // The server speaks several times a second, even with no picture.
const $ = (id) => document.getElementById(id);
const picture = $("picture").getContext("bitmaprenderer");
const overlay = $("boxes").getContext("2d");
const colon = SETUP.plan && new ColonView($("scene"), SETUP.plan);
const findings = new Findings($("findings"), ({ id }) => send({ kind: "seek", id }));
const audio = new AudioContext();
let socket, heardAt = performance.now(), state = { health: {}, missed: [], seen: [] }, boxes = [], muted = false, ended = false;

function send(command) {
  if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify(command));
}

function connect() {
  const own = (socket = new WebSocket(new URL("socket", location.href.replace("http", "ws"))));
  let queue = Promise.resolve();
  own.binaryType = "arraybuffer";
  own.onmessage = ({ data }) => {
    heardAt = performance.now();
    queue = queue.then(() => receive(data)).finally(() => own.readyState === WebSocket.OPEN && own.send("painted"));
  };
  own.onclose = ({ reason }) => {
    ended = reason === "ended";
    heardAt = -Infinity;
    render();
    if (!ended) setTimeout(connect, 400);
  };
}

async function receive(data) {
  const end = 4 + new DataView(data).getUint32(0);
  const news = JSON.parse(new TextDecoder().decode(data.slice(4, end)));
  if (news.picture) {
    picture.transferFromImageBitmap(await createImageBitmap(new Blob([data.slice(end)], { type: "image/jpeg" })));
    boxes = news.picture.boxes;
  }
  const wasRunning = SETUP.live && "now_s" in state;
  if (news.entries && findings.update(news.entries) && wasRunning) chime([880, 1175]);
  if (news.missed.length > state.missed.length && wasRunning) chime([520, 390, 520, 390]);
  state = { ...state, ...news };
  render();
  if (news.picture) dispatchEvent(new CustomEvent("picture", { detail: news }));
}

function setText(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

function render() {
  const connected = performance.now() - heardAt < SILENT_MS;
  const health = connected ? state.health : { connection: ended ? "" : "Connection lost" };
  const faults = Object.values(health).filter(Boolean);
  const blind = !connected || Boolean(health.picture || health.detector);
  if (blind) boxes = [];
  setText("alarm", ended ? "Finished. The report is in the record's folder." : faults.join(" · "));
  $("alarm").hidden = !$("alarm").textContent;
  $("alarm").classList.toggle("calm", ended);
  $("view").classList.toggle("blind", blind);
  showLamps(ended ? {} : health);
  drawBoxes(boxes.filter(([id]) => findings.entries.get(id)?.verdict !== "dismissed"));
  setText("clock", clock(state.now_s ?? 0));
  setText("withdrawal", state.withdrawal_s == null ? "Cecum not reached" : clock(state.withdrawal_s));
  $("withdrawal").classList.toggle("waiting", state.withdrawal_s == null);
  for (const button of document.querySelectorAll("[data-level]")) button.classList.toggle("on", button.dataset.level <= state.sensitivity);
  setText("sound", muted ? "M: sound is off" : audio.state === "running" ? "M: sound is on" : "Press a key for sound");
  $("sound").classList.toggle("off", muted || audio.state !== "running");
  if (colon) showGuidance(connected ? state.tip : null);
}

function showLamps(health) {
  if ($("lamps").dataset.health === JSON.stringify(health)) return;
  $("lamps").dataset.health = JSON.stringify(health);
  const lamp = ([part, fault]) => Object.assign(document.createElement("span"), { textContent: part, className: fault ? "bad" : "" });
  $("lamps").replaceChildren(...Object.entries(health).map(lamp));
}

function showGuidance(tip) {
  const placed = tip && tip.state !== "lost";
  setText("direction", placed ? state.direction : "Place not known");
  setText("where", placed ? `${tip.state === "uncertain" ? "Uncertain: " : "Tip: "}${state.where}` : (tip?.reason ?? ""));
  $("direction").classList.toggle("doubtful", tip?.state !== "tracking");
  setText("missed", state.missed.length ? `Passed ${state.missed.join(", ")}: no confirmed finding` : "");
  $("missed").hidden = !state.missed.length;
  colon.show(tip, state.seen, state.missed);
}

// Corner brackets, just outside each box. The overlay has twice the picture's pixels.
function drawBoxes(shown) {
  if (!shown.length && $("boxes").dataset.count === "0") return;
  $("boxes").dataset.count = shown.length;
  $("view").classList.toggle("polyp", shown.length > 0);
  overlay.reset();
  Object.assign(overlay, { lineCap: "round", lineJoin: "round", font: "bold 44px system-ui", fillStyle: "#3ddc97" });
  for (const [id, ...corners] of shown) {
    const [left, top, right, bottom] = corners.map((value, side) => 2 * value + (side < 2 ? -16 : 16));
    const arm = Math.min(right - left, bottom - top) / 4, path = new Path2D();
    for (const [x, across] of [[left, arm], [right, -arm]]) {
      for (const [y, down] of [[top, arm], [bottom, -arm]]) {
        path.moveTo(x + across, y);
        path.lineTo(x, y);
        path.lineTo(x, y + down);
      }
    }
    for (const [strokeStyle, lineWidth] of [["#000", 13], ["#3ddc97", 8]]) Object.assign(overlay, { strokeStyle, lineWidth }).stroke(path);
    const caption = [id || "", Math.max(left, 8), top > 60 ? top - 16 : bottom + 50];
    Object.assign(overlay, { strokeStyle: "#000", lineWidth: 7 }).strokeText(...caption);
    overlay.fillText(...caption);
  }
}

function chime(pitches) {
  if (muted || audio.state !== "running") return;
  pitches.forEach((frequency, step) => {
    const at = audio.currentTime + 0.12 * step, gain = new GainNode(audio), tone = new OscillatorNode(audio, { frequency });
    gain.gain.setValueAtTime(0.25, at).exponentialRampToValueAtTime(0.001, at + 0.3);
    tone.connect(gain).connect(audio.destination);
    tone.start(at);
    tone.stop(at + 0.3);
  });
}

function judge(value) {
  if (findings.chosen) send({ kind: "verdict", id: findings.chosenId, value });
  if (!SETUP.live) findings.pick(findings.chosenId + 1);
}

const setSensitivity = (level) => send({ kind: "sensitivity", value: Math.min(Math.max(level, -2), 2) });
const actions = {
  confirm: () => judge("confirmed"),
  dismiss: () => judge("dismissed"),
  undo: () => judge(""),
  cecum: () => state.withdrawal_s == null && send({ kind: "cecum", value: true }),
  notCecum: () => send({ kind: "cecum", value: false }),
  more: () => setSensitivity(state.sensitivity + 1),
  less: () => setSensitivity(state.sensitivity - 1),
  newer: () => findings.pick(findings.chosenId + 1),
  older: () => findings.pick(findings.chosenId - 1),
  sound: () => (muted = !muted && audio.state === "running"),
  note: () => $("note").focus(),
  finish: () => {
    if (!$("finish").classList.toggle("sure")) send({ kind: "finish" });
    setText("finish", "Click again to finish");
    setTimeout(() => ($("finish").classList.remove("sure"), setText("finish", "Finish")), 3000);
  },
};
// Foot pedals come set to Enter, the arrows or the page keys.
const KEYS = {
  enter: "confirm", arrowright: "confirm", pagedown: "confirm", y: "confirm",
  delete: "dismiss", backspace: "dismiss", arrowleft: "dismiss", pageup: "dismiss", n: "dismiss",
  u: "undo", c: "cecum", x: "notCecum", "+": "more", "=": "more", "-": "less",
  arrowup: "newer", arrowdown: "older", m: "sound", t: "note",
};

addEventListener("keydown", (event) => {
  const action = actions[KEYS[event.key.toLowerCase()]];
  if (action && event.target !== $("note") && !event.ctrlKey && !event.metaKey && !event.altKey) {
    event.preventDefault();
    if (!event.repeat) action();
  }
  audio.resume();
});
addEventListener("click", ({ target }) => (audio.resume(), target.closest("button")?.blur()));
for (const id of ["confirm", "dismiss", "cecum", "sound", "finish"]) $(id).addEventListener("click", actions[id]);
for (const button of document.querySelectorAll("[data-level]")) button.addEventListener("click", () => setSensitivity(+button.dataset.level));

let notedId; // A new finding may be chosen while the note is being typed.
$("note").addEventListener("focus", () => ((notedId = findings.chosenId), ($("note").value = findings.chosen?.note ?? "")));
$("note").addEventListener("keydown", ({ key }) => (key === "Enter" || key === "Escape") && $("note").blur());
$("note").addEventListener("blur", () => {
  if (notedId) send({ kind: "note", id: notedId, value: $("note").value });
  $("note").value = "";
});

connect();
setInterval(render, 100);
