"""One page and three tables over all the records in a folder."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from haustra.detection.summary import REPORT
from haustra.errors import HaustraError, one_line
from haustra.evaluation.audit import Endoscopists, Indicators, indicators
from haustra.pages.index import Entry, write_index_page
from haustra.procedure.exports import POLYP_COLUMNS
from haustra.procedure.overview import Overview, overview_of, stored_overview
from haustra.procedure.record import is_record, open_record
from haustra.storage.files import number_order
from haustra.storage.outputs import Output
from haustra.storage.tables import write_table
from haustra.workflows.archive.ledger import LEDGER, Failure, Ledger

INDEX, ALL_FINDINGS, PROCEDURES, RATES = "index.html", "findings.csv", "procedures.csv", "audit.csv"
FINDING_COLUMNS = (
    *("id", "label", "confidence", "first_s", "last_s", "best_s", "best_frame", "file"),
    *("verdict", "note", *POLYP_COLUMNS),
)
PROCEDURE_COLUMNS = (
    *("name", "duration_s", "inside_s", "usable_s", "cecum_s", "withdrawal_s", "findings", "confirmed"),
    *("dismissed", "excluded", "inspection_s", "withdrawal_usable_s", "cecum_reached", "adenoma", "date"),
    *("endoscopist", "indication", "bbps", "note", "state", "damage", "source"),
)
ESTIMATES = ("pdr", "adr", "cir", "withdrawal_s", "inspection_s")
OWN_TITLE = "<title>Recordings · Haustra</title>".encode()


@dataclass(frozen=True)
class Audit:
    """A folder of records, summed up.

    Attributes:
        page: The index to open. It is `index.html`, unless a person's own file has that name.
        procedures: The rows of `procedures.csv`: `pandas.DataFrame(audit.procedures)`.
        indicators: The rates of the unit and of each endoscopist, by period. The unit's overall ones are
            first. There are none until a procedure has been reviewed.
        failures: The inputs that `detect` could not read, and the records that do not open.
    """

    page: Path
    procedures: list[dict[str, object]]
    indicators: list[Indicators]
    failures: list[Failure]


def has_index(out: Path) -> bool:
    return (out / LEDGER).exists()


def index_page(out: Path) -> Path:
    """Where the index is: `index.html`, unless a person's own file has that name."""
    page = Output(out, "index", (), owner=INDEX)
    if not has_index(out) and (out / INDEX).is_file() and OWN_TITLE in (out / INDEX).read_bytes()[:1000]:
        page.set_aside([INDEX, ALL_FINDINGS])
    return page.place(INDEX)


def records_in(out: Path) -> list[Path]:
    return sorted(filter(is_record, out.glob("[!.]*")), key=lambda folder: number_order(folder.name))


def current_overview(folder: Path) -> Overview:
    """It writes nothing, so the record may be one that is still being made."""
    return stored_overview(folder) or overview_of(open_record(folder), REPORT * (folder / REPORT).exists())


def write_index(out: Path, ledger: Ledger, read: Callable[[Path], Overview] = current_overview) -> Audit:
    overviews, failures = {}, sorted(ledger.failures.values(), key=lambda each: number_order(each.name))
    for folder in records_in(out):
        try:
            overviews[folder.name] = read(folder)
        except (HaustraError, OSError) as error:
            failures.append(Failure(folder.name, "", one_line(error).replace(str(folder), folder.name)))
    entries, names = _entries(out, overviews, ledger, failures), Endoscopists()
    figures = indicators(
        (each.overview for each in entries if each.overview and each.state == "reviewed"), names
    )
    procedures = list(_procedure_rows(entries))
    findings = ({"recording": name} | row for name, each in overviews.items() for row in each.findings)
    rates = [f"{name}{part}" for name in ESTIMATES for part in ("", "_low", "_high", "_n")]
    index_page(out)
    tables, page = (Output(out, "index", (), owner=name) for name in (ALL_FINDINGS, INDEX))
    with tables.writing() as draft:
        for name, columns, rows in (
            (ALL_FINDINGS, ("recording", *FINDING_COLUMNS), findings),
            (PROCEDURES, PROCEDURE_COLUMNS, procedures),
            (RATES, ("endoscopist", "period", "procedures", "pending", *rates), map(_rate_row, figures)),
        ):
            write_table(draft / name, columns, ([row.get(column) for column in columns] for row in rows))
    with page.writing() as draft:
        links = [tables.paths[name].name for name in (PROCEDURES, ALL_FINDINGS, RATES)]
        write_index_page(draft / INDEX, entries, figures, names, links)
    return Audit(page.paths[INDEX], procedures, figures, failures)


def _entries(
    out: Path, overviews: Mapping[str, Overview], ledger: Ledger, failures: Sequence[Failure]
) -> list[Entry]:
    """Failures first. A folder's name may be a patient's, so it is shown only to tell namesakes apart."""
    sources = {name: ledger.sources.get(name, "") for name in overviews}
    stems = Counter(map(_stem, [*sources.values(), *(each.source for each in failures)]))

    def shown(source: str) -> str:
        return source * (stems[_stem(source)] > 1)

    counted = {
        folder.name for folder in without_duplicates({out / name: each for name, each in overviews.items()})
    }
    has_real = not all(each.synthetic for each in overviews.values())
    return [Entry(each.name, shown(each.source), "failed", error=each.error) for each in failures] + [
        Entry(name, sources[name], _state(each, name in counted, has_real), each)
        for name, each in overviews.items()
    ]


def without_duplicates(overviews: Mapping[Path, Overview]) -> list[Path]:
    """Of the records of one content, the one that was reviewed last."""
    same = defaultdict[object, list[Path]](list)
    for folder, each in overviews.items():
        same[each.origin or folder].append(folder)
    return [
        max(folders, key=lambda folder: (overviews[folder].is_reviewed, last_reviewed(folder)))
        if folders[1:]
        else folders[0]
        for folders in same.values()
    ]


def _stem(source: str) -> str:
    return PurePosixPath(source).stem.casefold()


def _state(overview: Overview, is_counted: bool, has_real: bool) -> str:
    """Only what is `reviewed` goes into the rates."""
    if overview.kind != "video":
        return overview.kind
    if not overview.has_endoscopy:
        return "no endoscopy"
    if not is_counted:
        return "duplicate"
    if overview.synthetic and has_real:
        return "synthetic"
    return "reviewed" if overview.is_reviewed else "not reviewed"


def _procedure_rows(entries: Sequence[Entry]) -> Iterator[dict[str, object]]:
    for entry in entries:
        if (each := entry.overview) and each.kind == "video":
            row = vars(each) | vars(each.quality) | vars(each.details) | vars(entry)
            row["cecum_reached"] = {True: "yes", False: "no", None: ""}[each.cecum_reached]
            row["findings"] = None
            if each.has_endoscopy or each.findings:
                row |= {verdict: each.count(verdict) for verdict in ("confirmed", "dismissed", "excluded")}
                row["findings"] = len(each.findings)
            yield {column: row.get(column) for column in PROCEDURE_COLUMNS}


def _rate_row(figures: Indicators) -> dict[str, object]:
    return vars(figures) | {
        f"{name}_{part}".removesuffix("_value"): value and round(value, 4)
        for name in ESTIMATES
        for part, value in vars(getattr(figures, name)).items()
    }


def last_reviewed(folder: Path) -> float:
    return max((path.stat().st_mtime for path in folder.glob("review*.jsonl")), default=0.0)
