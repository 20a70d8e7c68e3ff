const PAGE = 200; // Rows are shown a page at a time, so that ten thousand open at once.
const list = document.getElementById("recordings");
const more = document.getElementById("more");
const rows = [...list.tBodies[0].rows];
const chosen = (name) => document.querySelector(`[name=${name}]`).value;
let limit = PAGE;

function showRecordings() {
  const [endoscopist, period, state, search] = ["endoscopist", "period", "state", "search"].map(chosen);
  let count = 0;
  for (const row of rows) {
    const fits =
      (!endoscopist || row.dataset.endoscopist === endoscopist) &&
      (!period || row.dataset.periods?.split("|").includes(period)) &&
      (!state || row.dataset.state === state) &&
      row.textContent.toLowerCase().includes(search.toLowerCase());
    row.hidden = !fits || ++count > limit;
  }
  more.hidden = count <= limit;
  document.getElementById("shown").textContent = `${Math.min(count, limit)} of ${count} shown`;
}

// The whole unit is shown with each of its endoscopists, and one endoscopist with each of their quarters.
function showRates() {
  const table = document.getElementById("rates");
  if (!table) return;
  const [endoscopist, period] = ["endoscopist", "period"].map(chosen);
  const fits = ([who, when]) =>
    endoscopist ? who === endoscopist && (when === period || (!period && when.includes("Q"))) : when === period;
  table.tBodies[0].replaceChildren();
  for (const [who, when, count, ...figures] of RATES.filter(fits)) {
    const row = table.tBodies[0].insertRow();
    [[who || "Whole unit"], [when || "All"], [count], ...figures].forEach(([figure, detail], column) => {
      const cell = row.insertCell();
      cell.dataset.title = table.tHead.rows[0].cells[column].textContent.trim();
      cell.append(figure, Object.assign(document.createElement("small"), { textContent: detail ?? "" }));
    });
  }
  if (!table.tBodies[0].rows.length) table.tBodies[0].insertRow().insertCell().append("None reviewed");
}

function sortBy(head) {
  const sign = head.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of head.parentNode.cells) other.removeAttribute("aria-sort");
  head.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const { compare } = new Intl.Collator(undefined, { numeric: true });
  const keys = new Map(
    rows.map((row) => {
      const cell = row.cells[head.cellIndex];
      return [row, cell.dataset.value ? Number(cell.dataset.value).toFixed(3) : cell.textContent.trim()];
    }),
  );
  // What is not known goes last, whichever way the rest is sorted.
  rows.sort((a, b) => !keys.get(a) - !keys.get(b) || sign * compare(keys.get(a), keys.get(b)));
  list.tBodies[0].replaceChildren();
  for (const row of rows) list.tBodies[0].append(row);
  showRecordings();
}

function show() {
  limit = PAGE;
  showRates();
  showRecordings();
}

for (const head of list.tHead.rows[0].cells) head.firstChild.addEventListener("click", () => sortBy(head));
more.addEventListener("click", () => {
  limit += 5 * PAGE;
  showRecordings();
});
document.addEventListener("input", show);
document.addEventListener("submit", (event) => event.preventDefault());
window.addEventListener("pageshow", show); // On the way back from a report, the browser restores the choices.
