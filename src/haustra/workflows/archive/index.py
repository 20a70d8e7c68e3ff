"""One page and one table over all the results in a folder."""

from collections.abc import Iterable
from pathlib import Path

from haustra.pages.render import write_page
from haustra.pages.text import clock
from haustra.storage.files import number_order
from haustra.storage.outputs import Output
from haustra.storage.tables import write_table
from haustra.workflows.archive.job import Result
from haustra.workflows.archive.planning import ALL_FINDINGS, INDEX

FINDING_COLUMNS = ("id", "label", "confidence", "first_s", "last_s", "best_s", "best_frame", "file")
OWN_TITLE = "<title>Recordings · Haustra</title>".encode()


def write_index(out: Path, results: Iterable[Result]) -> None:
    ordered = sorted(results, key=lambda result: (not result.error, number_order(result.name)))
    rows = (
        [result.name, *(getattr(finding, column) for column in FINDING_COLUMNS)]
        for result in ordered
        for finding in result.findings
    )
    table, page = (Output(out, "index", (), owner=name) for name in (ALL_FINDINGS, INDEX))
    if (out / INDEX).is_file() and OWN_TITLE in (out / INDEX).read_bytes()[:1000]:
        page.set_aside([INDEX, ALL_FINDINGS])
    with table.writing() as draft:
        write_table(draft / ALL_FINDINGS, ("recording", *FINDING_COLUMNS), rows)
    with page.writing() as draft:
        write_page(
            draft / INDEX, "index.html", results=ordered, clock=clock, table=table.paths[ALL_FINDINGS].name
        )


def index_page(out: Path) -> Path:
    """Where the index is: `index.html`, unless a person's own file has that name."""
    return Output(out, "index", (), owner=INDEX).place(INDEX)
