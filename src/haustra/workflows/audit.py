"""`haustra audit`."""

from pathlib import Path

from haustra.errors import HaustraError
from haustra.procedure.overview import Overview, stored_overview
from haustra.procedure.record import is_record, open_record
from haustra.storage.files import StrPath, existing
from haustra.workflows.archive.index import (
    Audit,
    current_overview,
    has_index,
    index_page,
    records_in,
    write_index,
)
from haustra.workflows.archive.ledger import opened_ledger
from haustra.workflows.review import write_outputs


def audit(folder: StrPath = "results", *, forget_failures: bool = False) -> Audit:
    """Rebuild a folder's index and tables from its records. It reads no recording.

    A report that is behind its review is brought up to date too.

    Args:
        folder: The `--out` of `detect` or of `live`.
        forget_failures: Takes the inputs that failed off the index. Otherwise each stays until it is read.

    Raises:
        HaustraError: If there is no record directly in the folder.
    """
    out = existing(folder)
    if not has_index(out) and not records_in(out):
        remedy = "the folder above it" if is_record(out) else "the --out of detect or live"
        raise HaustraError(f"{out}: none of its folders holds a record. Give {remedy}.")
    index = index_page(out).name

    def refreshed(record: Path) -> Overview:
        if (overview := stored_overview(record)) and overview.index == index:
            return overview
        if open_record(record).procedure.end:  # If not, it may still be going on.
            write_outputs(record, index)
        return current_overview(record)

    with opened_ledger(out) as ledger:
        if forget_failures:
            ledger.failures.clear()
        return write_index(out, ledger, refreshed)
