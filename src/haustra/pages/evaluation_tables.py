"""An evaluation as titled tables, for the terminal and the report alike."""

from collections.abc import Mapping
from typing import Any

from haustra.evaluation.bootstrap import FEWEST_CASES, Estimate
from haustra.evaluation.true_colon import FRAMES_IN_WINDOW, MATCHED_FALSE_RATE, WINDOWS_S
from haustra.pages.text import FIGURE_NAMES, number

Tables = dict[str, list[list[object]]]
"""By title; the first row is the header."""

NAMES = FIGURE_NAMES | {
    "polyps_found": "fraction of polyps found",
    "frames_to_first_detection": "median frames to first detection",
    "seconds_to_first_detection": "median seconds to first detection",
    "false_alarms_per_minute": "false alarms a minute",
    "findings_per_polyp": "findings per polyp",
    "wrong_merges": "polyps merged with another",
    "polyps": "polyps",
    "clear_minutes": "clear minutes",
    "groups": "patients, sequences or lone images",
    "mean_score": "mean score",
    "frame_tpr": "polyp frames with an alert",
    "frame_fpr": "polyp-free frames with an alert",
    "frame_precision": "frame precision",
    "frame_f1": "frame F1",
    "frame_f2": "frame F2",
    "afroc_sensitivity": "AFROC sensitivity",
    "lesions_detected": "lesions detected",
    "lesions_detected_25_percent": "lesions detected in 25% of their frames",
    "lesions_detected_50_percent": "lesions detected in 50% of their frames",
    "persistence": "mean persistence",
    "latency_frames": "mean latency in frames",
    "latency_s": "mean latency in seconds",
    **{
        f"lesions_within_{each}_s": f"lesions with {FRAMES_IN_WINDOW} hits within {each} s"
        for each in WINDOWS_S
    },
}
BREAKDOWN = ("images", "boxes", "ap50", "sensitivity", "false_share")
MATCHED = f"{MATCHED_FALSE_RATE:.1%} false alerts"


def _cells(estimate: Estimate) -> list[object]:
    return [
        estimate.value,
        "" if estimate.low is None else f"{number(estimate.low)} to {number(estimate.high)}",
    ]


def _differences(evaluation: Any, estimates: Mapping[str, Estimate]) -> list[list[object]]:
    rows: list[list[object]] = [["figure", "difference", "95% interval", "reading"]]
    for name, each in estimates.items():
        if each.value is None:
            continue
        if name in evaluation.too_few_cases or each.low is None or each.high is None:
            reading = f"too few cases to tell (under {FEWEST_CASES})"
        elif each.low > 0 or each.high < 0:
            reading = f"higher for {evaluation.system if each.low > 0 else evaluation.against}"
        else:
            reading = "no clear difference"
        rows.append([NAMES[name], *_cells(each), reading])
    return rows


def _true_colon(metrics: Any) -> list[list[object]]:
    columns = {"operating point": metrics.at_operating_point}
    if metrics.at_matched_rate:
        columns[f"{MATCHED} ({metrics.matched_threshold:.3f})"] = metrics.at_matched_rate
    return [
        ["figure", *(cell for title in columns for cell in (f"at {title}", "95% interval"))],
        *(
            [NAMES[name], *(cell for each in columns.values() for cell in _cells(each[name]))]
            for name in metrics.at_operating_point
        ),
    ]


def evaluation_tables(evaluation: Any) -> Tables:
    """Of a test on frames or on events."""
    fields, true_colon = vars(evaluation), getattr(evaluation, "true_colon", None)
    figures: list[list[object]] = [
        ["figure", "value", "95% interval"],
        *([NAMES[name], *_cells(each)] for name, each in evaluation.intervals.items()),
    ]
    figures += [
        [NAMES[name], fields[name], ""]
        for name in NAMES
        if name in fields.keys() - evaluation.intervals.keys()
    ]
    tables: Tables = {f"Figures for {evaluation.system}": figures}
    comparison = f"{evaluation.system} minus {evaluation.against}"
    if evaluation.difference:
        tables[comparison] = _differences(evaluation, evaluation.difference)
    if true_colon:
        tables["TRUE-Colon: any overlap is a hit"] = _true_colon(true_colon)
    if true_colon and true_colon.difference:
        tables[f"TRUE-Colon at {MATCHED}: {comparison}"] = _differences(evaluation, true_colon.difference)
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
