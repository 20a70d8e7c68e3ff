// The list of findings, newest first. The chosen one is the newest, until the user picks another.
class Findings {
  constructor(list, onPick) {
    Object.assign(this, { list, onPick, entries: new Map(), rows: new Map(), chosenId: null });
  }

  get chosen() {
    return this.entries.get(this.chosenId);
  }

  // Returns whether a finding is new.
  update(entries) {
    const known = this.entries.size;
    for (const entry of entries) {
      const { id } = entry.finding;
      if (!this.rows.has(id)) this.#addRow(id);
      this.entries.set(id, entry);
      this.#fill(this.rows.get(id), entry);
    }
    if (this.entries.size > known) this.choose(SETUP.live ? this.entries.size : 1);
    return this.entries.size > known;
  }

  choose(id) {
    if (!this.rows.has(id)) return false;
    this.chosenId = id;
    for (const [each, row] of this.rows) row.classList.toggle("chosen", each === id);
    this.rows.get(id).scrollIntoView({ block: "nearest" });
    return true;
  }

  pick(id) {
    if (this.choose(id)) this.onPick(this.chosen.finding);
  }

  #addRow(id) {
    const row = document.getElementById("entry").content.firstElementChild.cloneNode(true);
    row.addEventListener("click", () => this.pick(id));
    this.list.querySelector("p")?.remove();
    this.list.prepend(row);
    this.rows.set(id, row);
  }

  #fill(row, { finding, verdict, note, place, pictured }) {
    const picture = `findings/${finding.id}.jpg?${pictured}`;
    if (pictured && row.dataset.picture !== picture) row.querySelector("img").src = row.dataset.picture = picture;
    row.querySelector("b").textContent = `${finding.id}. ${finding.label}${place?.target && verdict !== "dismissed" ? ` at ${place.target}` : ""}`;
    const where = place && `${place.segment}, ${Math.round(place.arc_mm / 10)} cm`;
    row.querySelector(".about").textContent = [finding.file || clock(finding.first_s), where].filter(Boolean).join(" · ");
    row.querySelector(".note").textContent = note;
    row.querySelector(".verdict").textContent = { confirmed: "✓ Confirmed", dismissed: "Dismissed" }[verdict] ?? "To review";
    for (const name of ["confirmed", "dismissed"]) row.classList.toggle(name, verdict === name);
  }
}

function clock(timeS) {
  return `${Math.floor(timeS / 60)}:${String(Math.floor(timeS % 60)).padStart(2, "0")}`;
}
