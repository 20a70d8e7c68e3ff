"""One page and one table over all the results in a folder."""

from collections.abc import Iterable
from pathlib import Path

from haustra.pages.render import write_page
from haustra.pages.text import clock
from haustra.storage.files import number_order
from haustra.storage.tables import write_table
from haustra.workflows.archive.job import Result
from haustra.workflows.archive.planning import ALL_FINDINGS, INDEX

FINDING_COLUMNS = ("id", "label", "confidence", "first_s", "last_s", "best_s", "best_frame", "file")


def write_index(out: Path, results: Iterable[Result]) -> None:
    ordered = sorted(results, key=lambda result: (not result.error, number_order(result.name)))
    rows = (
        [result.name, *(getattr(finding, column) for column in FINDING_COLUMNS)]
        for result in ordered
        for finding in result.findings
    )
    write_table(out / ALL_FINDINGS, ("recording", *FINDING_COLUMNS), rows)
    write_page(out / INDEX, "index.html", results=ordered, clock=clock)
