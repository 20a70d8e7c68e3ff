"""`haustra review`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from haustra.detection.summary import REPORT, SUMMARY
from haustra.errors import HaustraError
from haustra.pages.record_report import write_report
from haustra.procedure import exports
from haustra.procedure.overview import log_bytes, overview_of
from haustra.procedure.record import BULKY, Record, exclusive, keep_private, open_record
from haustra.storage.files import StrPath, existing
from haustra.storage.outputs import Output
from haustra.workflows.archive.index import has_index, index_page, write_index
from haustra.workflows.archive.ledger import opened_ledger

if TYPE_CHECKING:
    from haustra.console.showing import OnReady


@dataclass(frozen=True)
class Reported(Record):
    """A record whose report is up to date.

    Attributes:
        report: The page to open. It is `report.html`, unless a person's own file has that name.
        labelled_pictures: How many images `labels/` holds.
    """

    report: Path
    labelled_pictures: int


def report(folder: StrPath) -> Reported:
    """Write a record's report, tables and labels, with every verdict so far. This is `review --no-browser`.

    If the folder above it has an index, that and its tables are brought up to date too.

    Args:
        folder: A procedure from `live`, even one that was cut off, or one recording's result from `detect`.

    Raises:
        HaustraError: If the folder holds no record.
    """
    out = existing(folder).resolve().parent
    if not has_index(out):
        return write_outputs(Path(folder))
    reported = write_outputs(Path(folder), index_page(out).name)
    with opened_ledger(out) as ledger:
        write_index(out, ledger)
    return reported


def write_outputs(folder: Path, index: str = "") -> Reported:
    """The record's own. Its report links to the page `index` in the folder above."""
    sizes = log_bytes(folder) if folder.is_dir() else {}  # First, since a review may be going on.
    record = open_record(folder)
    header = record.procedure.header
    reviewed = Output(record.folder, header.origin, (), owner=REPORT)
    if (record.folder / SUMMARY).exists():
        reviewed.set_aside([REPORT, exports.FINDINGS, exports.LABELS, f"labels/{header.origin}-*.jpg"])
    found = Output(record.folder, header.origin, [SUMMARY])
    if not header.fingerprint and not found.obstacle():  # `detect` has written these with its events.
        with found.writing() as draft:
            exports.write_machine_files(record, draft)
    with reviewed.writing() as draft:
        exports.write_findings(record, draft)
        labelled = exports.write_labels(record, draft)
        write_report(record, draft, index)
        overview_of(record, reviewed.place(REPORT).name, index, sizes).write(draft)
    if not header.fingerprint:
        keep_private(record.folder)
    return Reported(record.folder, record.procedure, reviewed.paths[REPORT], labelled)


def review(folder: StrPath, *, port: int = 0, on_ready: "OnReady | None" = None) -> Reported:
    """Replay a record on the console, to judge, correct and describe its findings, until Finish.

    Args:
        folder: A procedure from `live`, or one recording's result from `detect`.
        port: Of the page, on this computer; by default a free one.
        on_ready: Gets the page's address. By default a browser opens it.

    Raises:
        HaustraError: If the folder holds no record, the port is taken, or an edit could not be saved.
    """
    from haustra.console.review import ReviewConsole
    from haustra.console.server import listen
    from haustra.console.showing import open_in_browser, show

    def finish() -> Reported:
        if console.fault:
            raise HaustraError(f"{folder}: {console.fault}. Mend that, and review again.")
        return report(folder)

    with listen(port) as listener, exclusive(existing(folder)):
        console = ReviewConsole(open_record(folder, without=BULKY))
        return show(console, listener, on_ready or open_in_browser, finish)
