"""`haustra review`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from haustra.detection.summary import REPORT, SUMMARY
from haustra.errors import HaustraError
from haustra.pages.record_report import write_report
from haustra.procedure import exports
from haustra.procedure.record import Record, keep_private, open_record
from haustra.storage.files import StrPath
from haustra.storage.outputs import Output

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

    Args:
        folder: A procedure from `live`, even one that was cut off, or one recording's result from `detect`.

    Raises:
        HaustraError: If the folder holds no record.
    """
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
        write_report(record, draft)
    if not header.fingerprint:
        keep_private(record.folder)
    return Reported(record.folder, record.procedure, reviewed.paths[REPORT], labelled)


def review(folder: StrPath, *, port: int = 0, on_ready: "OnReady | None" = None) -> Reported:
    """Replay a record on the console, to confirm or dismiss its findings. Returns when that is finished.

    Args:
        folder: A procedure from `live`, or one recording's result from `detect`.
        port: Of the page, on this computer; by default a free one.
        on_ready: Gets the page's address. By default a browser opens it.

    Raises:
        HaustraError: If the folder holds no record, the port is taken, or a verdict could not be saved.
    """
    from haustra.console.review import ReviewConsole
    from haustra.console.server import listen
    from haustra.console.showing import open_in_browser, show

    with listen(port) as listener:
        show(console := ReviewConsole(open_record(folder)), listener, on_ready or open_in_browser)
    if console.fault:
        raise HaustraError(
            f"{folder}: some verdicts were not saved ({console.fault}). Mend that, and review again."
        )
    return report(folder)
