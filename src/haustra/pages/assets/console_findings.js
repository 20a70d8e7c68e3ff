// The list of findings, and which of them a key acts on.
class Findings {
  static NOTICE_MS = 800; // A key that comes this soon after a new finding was meant for the one before.
  static PICKED_MS = 30000; // A finding that was picked and then forgotten must not take a later pedal.
  static VERDICTS = { confirmed: "✓ Confirmed", dismissed: "Dismissed", excluded: "Excluded", "": "To review" };

  constructor(list, onPick) {
    Object.assign(this, { list, onPick, entries: new Map(), rows: new Map(), order: [], chosenId: null, pickedAt: -Infinity });
    this.judgedId = null; // The finding just judged, until the user turns to another.
    this.version = 0; // Goes up when the stored images have been blanked.
  }

  get chosen() {
    return this.entries.get(this.chosenId);
  }

  // A verdict moves on, but a note, a field or second thoughts still belong to the finding that got it.
  get subject() {
    return this.entries.get(this.judgedId) ?? this.chosen;
  }

  image(entry, name = entry.marked_image) {
    return `${name}?${entry.pictured}-${this.version}`;
  }

  // `changed` are those of `ids` that differ. Returns the ids that are new.
  update(ids, changed) {
    const isFirst = !this.chosenId, added = ids.filter((id) => !this.rows.has(id)), kept = new Set(ids);
    const lost = kept.has(this.chosenId) ? null : this.chosen;
    for (const [id, row] of this.rows) if (!kept.has(id)) row.remove(), this.rows.delete(id), this.entries.delete(id);
    for (const id of added) this.#addRow(id);
    for (const entry of changed) this.fill(entry);
    const start = (id) => this.entries.get(id).finding.first_frame;
    const order = ids.toSorted((a, b) => (SETUP.live ? b - a : start(a) - start(b) || a - b));
    if (String(order) !== String(this.order)) this.list.append(...order.map((id) => this.rows.get(id)));
    this.order = order;
    if (this.list) this.list.firstElementChild.hidden = ids.length > 0;
    if (!ids.length) this.chosenId = null;
    else if (SETUP.live && isFirst) this.choose(order[0]);
    else if (SETUP.live && added.length) this.#offer(order[0]);
    else if (isFirst) this.pick(this.#unreviewed(order) ?? order[0]);
    else if (lost) this.pick(this.#heir(lost, changed));
    else if (added.length) this.pick(added[0]);
    return added;
  }

  choose(id) {
    if (!this.rows.has(id)) return false;
    this.rows.get(this.chosenId)?.classList.remove("chosen");
    [this.chosenId, this.judgedId] = [id, null];
    this.rows.get(id).classList.add("chosen");
    this.rows.get(id).scrollIntoView({ block: "nearest" });
    return true;
  }

  pick(id) {
    clearTimeout(this.offered);
    this.pickedAt = performance.now();
    this.judgedId = null;
    if (this.choose(id)) this.onPick(this.chosen);
  }

  step(rows) {
    this.pick(this.order[this.order.indexOf(this.chosenId) + rows]);
  }

  // After a verdict on `id`. A review goes on to the next finding that has none.
  judged(id) {
    [this.pickedAt, this.judgedId] = [-Infinity, null];
    if (SETUP.live) return;
    const later = this.order.slice(this.order.indexOf(id) + 1);
    const next = this.#unreviewed([...later, ...this.order]) ?? later[0];
    if (next) this.pick(next), (this.judgedId = id);
  }

  fill(entry) {
    const { finding, verdict, note, place, polyp, tracks } = entry, row = this.rows.get(finding.id);
    this.entries.set(finding.id, entry);
    if (entry.pictured && row.dataset.picture !== this.image(entry)) row.querySelector("img").src = row.dataset.picture = this.image(entry);
    const isRuledOut = verdict === "dismissed" || verdict === "excluded", others = tracks.filter((id) => id !== finding.id);
    row.querySelector("b").textContent = `${finding.id}. ${finding.label}`;
    row.querySelector(".about").textContent = [
      SETUP.stills ? finding.file || `still ${finding.best_frame + 1}` : clock(finding.first_s),
      entry.is_added && "added",
      others.length && `${tracks.includes(finding.id) ? "with" : "from"} ${others.join(", ")}`,
      place && `${place.segment}, ${Math.round(place.arc_mm / 10)} cm`,
      place?.target && !isRuledOut && `at ${place.target}`,
      polyp.size_mm && `${polyp.size_mm} mm`, polyp.paris, polyp.site, polyp.resection, polyp.histology,
    ].filter(Boolean).join(" · ");
    row.querySelector(".note").textContent = note;
    row.querySelector(".verdict").textContent = Findings.VERDICTS[verdict];
    for (const name of ["confirmed", "dismissed", "excluded"]) row.classList.toggle(name, verdict === name);
  }

  #unreviewed(ids) {
    return ids.find((id) => !this.entries.get(id).verdict);
  }

  // A new finding takes the selection, but not from a user who is busy with another.
  #offer(id) {
    if (performance.now() - this.pickedAt < Findings.PICKED_MS) return;
    const take = () => (isBusy() ? (this.offered = setTimeout(take, Findings.NOTICE_MS)) : this.choose(id));
    clearTimeout(this.offered);
    if (this.chosen.verdict) take();
    else this.offered = setTimeout(take, Findings.NOTICE_MS);
  }

  // What a finding was merged into, or else its neighbour in time.
  #heir(lost, changed) {
    const apart = (id) => Math.abs(this.entries.get(id).finding.first_frame - lost.finding.first_frame);
    const heir = changed.find(({ tracks }) => tracks.some((id) => lost.tracks.includes(id)));
    return heir?.finding.id ?? this.order.toSorted((a, b) => apart(a) - apart(b))[0];
  }

  #addRow(id) {
    const row = document.getElementById("entry").content.firstElementChild.cloneNode(true);
    row.addEventListener("click", () => this.pick(id));
    this.rows.set(id, row);
  }
}

function clock(timeS, decimals = 0) {
  const whole = Math.floor(timeS * 10 ** decimals + 1e-3) / 10 ** decimals;
  return `${Math.floor(whole / 60)}:${(whole % 60).toFixed(decimals).padStart(decimals ? 3 + decimals : 2, "0")}`;
}
