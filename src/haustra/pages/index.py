"""`index.html`: a unit's rates, and the list of its recordings."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from haustra.evaluation.audit import Endoscopists, Indicators, periods
from haustra.pages.render import write_page
from haustra.pages.text import INDICATOR_NAMES, clock, counted, indicator_cells
from haustra.procedure.overview import Overview


@dataclass(frozen=True)
class Entry:
    name: str
    source: str
    state: str
    overview: Overview | None = None
    error: str = ""


def write_index_page(
    path: Path,
    entries: Sequence[Entry],
    figures: Sequence[Indicators],
    names: Endoscopists,
    tables: list[str],
) -> None:
    overviews = [each.overview for each in entries if each.overview]
    write_page(
        path,
        "index.html",
        entries=entries,
        states=Counter(each.state for each in entries),
        findings=sum(len(each.findings) for each in overviews),
        is_synthetic=bool(overviews) and all(each.synthetic for each in overviews),
        endoscopists=sorted({names.of(each) for each in overviews}),
        all_periods=sorted(
            {period for each in overviews for period in periods(each)},
            key=lambda name: (len(name), "Q" not in name, name),
        ),
        rates=[[each.endoscopist, each.period, each.procedures, *indicator_cells(each)] for each in figures],
        indicator_names=INDICATOR_NAMES,
        tables=tables,
        names=names,
        periods=periods,
        clock=clock,
        counted=counted,
    )
