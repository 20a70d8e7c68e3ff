// The link to the server, and the screen as the state says it is. The other scripts add to `onRender`.
const SILENT_MS = SETUP.live ? 700 : 3000; // The server speaks several times a second, even with no picture.
const SAID_MS = 6000;
const $ = (id) => document.getElementById(id);
const picture = $("picture").getContext("bitmaprenderer");
const overlay = $("boxes").getContext("2d");
const colon = SETUP.plan && new ColonView($("scene"), SETUP.plan);
const findings = new Findings($("findings"), (entry) => SETUP.live || goTo(entry));
const timeline = new Timeline($("timeline"), $("legend"));
const audio = SETUP.live && new AudioContext();
const onRender = [], unsent = [];
let state = { health: {}, missed: [], seen: [], blanks: [], quality: {}, details: {} };
let socket, heardAt = performance.now(), boxes = [], shownS = null, revision = 0, muted = false, said = { until: 0 };

// What is asked while the connection is down goes once it is back.
function send(command) {
  if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify(command));
  else unsent.push(command);
}

// On the status line. A question stays until it is answered.
function say(text, isQuestion = false) {
  said = { text, isQuestion, until: text ? (isQuestion ? Infinity : performance.now() + SAID_MS) : 0 };
  render();
}

function connect() {
  const own = (socket = new WebSocket(new URL("socket", location.href.replace("http", "ws"))));
  let queue = Promise.resolve();
  own.binaryType = "arraybuffer";
  own.onopen = () => unsent.splice(0).forEach(send);
  own.onmessage = ({ data }) => {
    heardAt = performance.now();
    queue = queue.then(() => receive(data)).catch(reportError).then(() => own.readyState === WebSocket.OPEN && own.send("painted"));
  };
  own.onclose = () => {
    heardAt = -Infinity;
    render();
    if (!state.ending) setTimeout(connect, 400);
  };
}

async function receive(data) {
  if (state.ending) return;
  const end = 4 + new DataView(data).getUint32(0);
  const news = JSON.parse(new TextDecoder().decode(data.slice(4, end))), before = state;
  if (news.picture) {
    picture.transferFromImageBitmap(await createImageBitmap(new Blob([new Uint8Array(data, end)], { type: "image/jpeg" })));
    ({ boxes, time_s: shownS } = news.picture);
  }
  state = { ...state, ...news };
  timeline.add(news.first_view, news.views);
  const wasRunning = "now_s" in before;
  if (news.entries) {
    revision++;
    if (findings.update(news.ids, news.entries).length && wasRunning) chime([880, 1175]);
  }
  if (findings.version !== news.blanks_done) {
    findings.version = news.blanks_done;
    for (const entry of findings.entries.values()) findings.fill(entry);
    if (wasRunning) say("Blanked for good.");
  }
  if (state.missed.length > before.missed.length && wasRunning) chime([520, 390, 520, 390]);
  if (wasRunning && news.message?.[0] !== before.message?.[0]) say(news.message[1]);
  // A live picture needs only its boxes at once. All else is drawn ten times a second.
  if (SETUP.live && news.picture && !news.entries && !news.ending && !$("view").classList.contains("blind")) drawBoxes(boxes);
  else render();
  if (news.picture) dispatchEvent(new CustomEvent("picture", { detail: news }));
  if (news.ending) await showEnding();
}

// A page from a server may not link to a file, and the server is about to stop. So the link is to a copy.
async function showEnding() {
  const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
  const kept = async (name) => URL.createObjectURL(await (await fetch(name)).blob());
  try {
    if (!state.has_report) return $("alarm").replaceChildren(state.ending);
    const report = new DOMParser().parseFromString(await (await fetch("report")).text(), "text/html");
    for (const part of report.querySelectorAll("video, script")) part.remove();
    for (const link of report.querySelectorAll("a[href]")) link.removeAttribute("href");
    const images = [...report.querySelectorAll("img:not([src^='data:'])")];
    for (const image of images.splice(300)) image.remove();
    await Promise.all(images.map(async (image) => (image.src = await kept(image.getAttribute("src")))));
    report.body.prepend(element("p", { className: "dim screen-only", textContent: `A copy, without video or links, of ${state.ending}` }));
    const href = URL.createObjectURL(new Blob([`<!doctype html>${report.documentElement.outerHTML}`], { type: "text/html" }));
    const link = element("a", { href, target: "_blank", textContent: "Open the report" });
    $("alarm").replaceChildren("Finished. ", link, element("small", { textContent: state.ending }));
    link.focus();
  } catch {
    $("alarm").replaceChildren(`Finished. The report is ${state.ending}`);
  } finally {
    socket.close();
  }
}

function setText(id, text) {
  const element = $(id)?.querySelector(":scope > span") ?? $(id);
  if (element && element.textContent !== text) element.textContent = text;
}

function render() {
  const connected = performance.now() - heardAt < SILENT_MS, over = Boolean(state.ending || (state.stopped && connected));
  const health = over ? {} : connected ? state.health : { connection: "Connection lost" };
  const blind = over || !connected || Boolean(health.picture || health.detector);
  if (blind && SETUP.live) boxes = [];
  if (!state.ending) setText("alarm", over ? "Writing the report…" : Object.values(health).filter(Boolean).join(" · "));
  $("alarm").hidden = !over && !$("alarm").textContent;
  $("alarm").classList.toggle("calm", over && (state.has_report || !state.ending));
  $("view").classList.toggle("blind", blind);
  showLamps(health);
  setText("clock", SETUP.live ? clock(state.now_s ?? 0) : `${clock(state.now_s ?? 0, 1)} of ${clock(state.length_s ?? 0)}`);
  showWithdrawal();
  timeline.draw(state, findings, revision);
  for (const button of document.querySelectorAll("[data-level]")) button.classList.toggle("on", button.dataset.level <= state.sensitivity);
  setText("sound", muted ? "Sound is off" : audio.state === "running" ? "Sound is on" : "No sound yet");
  $("sound")?.classList.toggle("off", muted || audio.state !== "running");
  const isSaying = !over && performance.now() < said.until;
  setText("status", isSaying ? said.text : "");
  $("status").classList.toggle("asking", isSaying && said.isQuestion);
  if (colon) showGuidance(connected || over ? state.tip : null);
  if (SETUP.live) drawBoxes(boxes);
  for (const more of onRender) more();
  if (over) {
    document.querySelector("dialog[open]")?.close();
    for (const control of document.querySelectorAll("button, input, select")) control.disabled = true;
  }
}

function showLamps(health) {
  const lamps = Object.entries(health).map(([part, fault]) => [part, fault ? "bad" : part === "picture" && state.hidden ? "idle" : ""]);
  if ($("lamps").dataset.health === String(lamps)) return;
  $("lamps").dataset.health = lamps;
  $("lamps").replaceChildren(...lamps.map(([textContent, className]) => Object.assign(document.createElement("span"), { textContent, className })));
}

function showWithdrawal() {
  const { cecum_s: cecumS, cecum_reached: reached, quality } = state;
  const isRunning = SETUP.live && cecumS != null && !state.stopped && timeline.views.at(-1)?.[1] !== "outside";
  const withdrawalS = isRunning ? Math.max(state.now_s - cecumS, 0) : quality.withdrawal_s;
  const why = reached ? "Cecum after the exit" : reached === false ? "Cecum not reached" : "Cecum not marked";
  setText("withdrawal", withdrawalS == null ? why : clock(withdrawalS));
  $("withdrawal")?.classList.toggle("waiting", withdrawalS == null);
  const marked = `Cecum at ${clock(cecumS)}\n${SETUP.live ? "" : "C: move here · "}X: unmark`;
  setText("cecum-keys", reached ? marked : `C: the cecum is here\n${reached === false ? "X: unmark" : "R: not reached"}`);
  setText("quality", [
    quality.inside_s != null && `Inside the body ${clock(quality.inside_s)}`,
    quality.inside_s && `usable view ${clock(quality.usable_s)} (${Math.round((100 * quality.usable_s) / quality.inside_s)}%)`,
    quality.inspection_s != null && `withdrawal without polyps ${clock(quality.inspection_s)}`,
  ].filter(Boolean).join(" · "));
}

function showGuidance(tip) {
  const placed = tip && tip.state !== "lost";
  setText("direction", placed ? state.direction : "Place not known");
  setText("where", placed ? `${tip.state === "uncertain" ? "Uncertain: " : "Tip: "}${state.where}` : (tip?.reason ?? ""));
  $("direction").classList.toggle("doubtful", tip?.state !== "tracking");
  setText("missed", state.missed.length ? `No confirmed finding at ${state.missed.join(", ")}` : "");
  $("missed").hidden = !state.missed.length;
  colon.show(tip, state.seen, state.missed);
}

// Corner brackets, just outside each box; and `draft`, which is being drawn. The overlay has twice the picture's pixels.
function drawBoxes(all, draft = null) {
  const shown = all.filter(([id]) => !SETUP.live || findings.entries.get(id)?.verdict !== "dismissed");
  if (drawBoxes.drawn === (drawBoxes.drawn = JSON.stringify([shown, draft]))) return;
  $("boxes").dataset.count = shown.length;
  $("view").classList.toggle("polyp", shown.length > 0);
  overlay.reset();
  Object.assign(overlay, { lineCap: "round", lineJoin: "round", font: "bold 44px system-ui", fillStyle: "#3ddc97" });
  const stroke = (path, color, width) => {
    for (const [strokeStyle, lineWidth] of [["#000", width + 5], [color, width]]) Object.assign(overlay, { strokeStyle, lineWidth }).stroke(path);
  };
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
    stroke(path, "#3ddc97", 8);
    const caption = [id || "", Math.max(left, 8), top > 60 ? top - 16 : bottom + 50];
    Object.assign(overlay, { strokeStyle: "#000", lineWidth: 7 }).strokeText(...caption);
    overlay.fillText(...caption);
  }
  if (draft) {
    const [left, top, right, bottom] = draft.map((value) => 2 * value);
    stroke(new Path2D(`M${left} ${top}H${right}V${bottom}H${left}Z`), "#ffc14d", 5);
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

setInterval(render, 100);
