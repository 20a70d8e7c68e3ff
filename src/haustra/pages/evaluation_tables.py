"""An evaluation as titled tables, for the terminal and the report alike."""

from collections.abc import Mapping
from typing import Any

from haustra.evaluation.bootstrap import Estimate
from haustra.pages.text import FIGURE_NAMES, number

Tables = dict[str, list[list[object]]]
"""By title; the first row is the header."""

NAMES = FIGURE_NAMES | {
    "polyps_found": "fraction of polyps found",
    "frames_to_first_detection": "median frames to first detection",
    "seconds_to_first_detection": "median seconds to first detection",
    "false_alarms_per_minute": "false alarms a minute",
    "polyps": "polyps",
    "clear_minutes": "clear minutes",
    "groups": "patients, sequences or lone images",
    "mean_score": "mean score",
}
BREAKDOWN = ("images", "boxes", "ap50", "sensitivity", "false_share")


def _estimates(estimates: Mapping[str, Estimate]) -> list[list[object]]:
    rows: list[list[object]] = [
        [NAMES[name], each.value, "" if each.low is None else f"{number(each.low)} to {number(each.high)}"]
        for name, each in estimates.items()
    ]
    return [["figure", "value", "95% interval"], *rows]


def evaluation_tables(evaluation: Any) -> Tables:
    """Of a test on frames or on events."""
    fields = vars(evaluation)
    counts = [
        [NAMES[name], fields[name], ""]
        for name in NAMES
        if name in fields and name not in evaluation.intervals
    ]
    tables = {"Figures": _estimates(evaluation.intervals) + counts}
    if evaluation.difference:
        tables["This system minus the compared one"] = _estimates(evaluation.difference)
    for kind in ("size", "class", "centre", "sequence"):
        if len(parts := fields.get(f"by_{kind}", {})) > 1:
            columns = [name for name in BREAKDOWN if hasattr(next(iter(parts.values())), name)]
            rows = [[name, *(getattr(part, column) for column in columns)] for name, part in parts.items()]
            tables[f"By {kind}"] = [[kind, *(NAMES[column] for column in columns)], *rows]
    calibration = [vars(each) for each in fields.get("calibration", ())]
    for title, points in (("Calibration", calibration), ("By threshold", fields.get("curve"))):
        if points:
            header: list[object] = [
                "boxes" if name == "boxes" else NAMES.get(name, name) for name in points[0]
            ]
            tables[title] = [header, *(list(point.values()) for point in points)]
    return tables
