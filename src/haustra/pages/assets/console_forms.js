// The note and the fields. The server hears of every keystroke, so that nothing half typed is lost.
let noted = null; // While a note is typed: its finding's id, or 0 for the procedure, and the text before.
let returnTo = null; // Where the review had got to, while the finding just judged is described.

let usedMouse = false;
for (const kind of ["pointerdown", "keydown"]) addEventListener(kind, () => (usedMouse = kind === "pointerdown"), true);

function turnToSubject() {
  const { chosenId, subject } = findings;
  if (subject && subject.finding.id !== chosenId) findings.pick(subject.finding.id), (returnTo = chosenId);
}

// Enter and Escape leave a field.
function leave(field, key) {
  if (key === "enter" && !field.reportValidity()) return;
  const [id, judgedId] = [returnTo, findings.chosenId];
  field.blur();
  if (id) findings.pick(id), (findings.judgedId = judgedId);
  returnTo = null;
}

function typeNote(text = "") {
  turnToSubject();
  $("note").focus();
  if (!text) return;
  $("note").value = `${$("note").value} ${text}`.trimStart();
  $("note").dispatchEvent(new Event("input"));
}

function noteEdit() {
  const value = $("note").value.slice(0, $("note").maxLength);
  if ($("note").value === noted.before) return null;
  return noted.id ? { kind: "note", id: noted.id, value } : { kind: "details", value: { ...state.details, note: value } };
}

$("note").addEventListener("pointerdown", turnToSubject);
$("note").addEventListener("focus", () => {
  noted = { id: findings.chosenId ?? 0, before: (findings.chosen ?? state.details).note ?? "" };
  Object.assign($("note"), { maxLength: noted.id ? 500 : 5000, value: noted.before });
});
$("note").addEventListener("input", () => send({ kind: "typing", edit: noteEdit() }));
$("note").addEventListener("blur", () => {
  const edit = noteEdit(), { id, before } = noted;
  if (edit) {
    commit(edit, id ? { ...edit, value: before } : { kind: "details", value: state.details });
    if (findings.entries.has(id)) findings.fill({ ...findings.entries.get(id), note: edit.value });
    if (!id) state.details = edit.value;
    say(id ? `Noted on ${id}.` : "Noted on the procedure. P shows it.");
  }
  [noted, $("note").value] = [null, ""];
});

// Keeps a form and the server's `current()` values alike. `edit` makes the command for new ones.
function bindForm(form, current, edit) {
  const fields = [...form.querySelectorAll("[name]")];
  const read = (field) => (field.type === "number" ? (field.value ? +field.value : null) : field.type === "date" ? field.value || null : field.value);
  let owner, filled;
  const command = () => edit(Object.fromEntries(fields.map((field) => [field.name, field.checkValidity() ? read(field) : filled[field.name]])), owner);
  form.addEventListener("input", () => send({ kind: "typing", edit: command() }));
  form.addEventListener("change", () => ((filled = command().value), send(command())));
  form.addEventListener("focusout", ({ target }) => {
    if (target.checkValidity()) return;
    say(`That was not kept. ${target.validationMessage}`);
    target.value = filled[target.name] ?? "";
  });
  // A list that was used with the mouse lets go, or a pedal's arrow would change it.
  form.addEventListener("change", ({ target }) => usedMouse && target.matches("select") && target.blur());
  onRender.push(() => {
    const [id, values] = current();
    if (form.contains(document.activeElement)) {
      if (id === owner) return;
      document.activeElement.blur();
    }
    if (id === owner && values === filled) return;
    [owner, filled] = [id, values];
    for (const field of fields) field.value = values?.[field.name] ?? "";
  });
}

bindForm($("details").firstElementChild, () => [0, state.details], (value) => ({ kind: "details", value }));
if ($("polyp")) {
  bindForm($("polyp"), () => [findings.chosenId, findings.chosen?.polyp], (value, id) => ({ kind: "polyp", id, value }));
  $("polyp").addEventListener("submit", (event) => event.preventDefault());
  onRender.push(() => {
    $("polyp").firstElementChild.disabled = !findings.chosen;
    setText("polyp-name", `Finding ${findings.chosenId ?? ""}`);
  });
}
onRender.push(() => ($("note").placeholder = `T: a note on ${findings.subject ? `finding ${findings.subject.finding.id}` : "the procedure"}`));
