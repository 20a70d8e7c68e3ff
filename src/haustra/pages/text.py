"""Figures as plain text."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from haustra.detection.summary import Summary
from haustra.evaluation.audit import Indicator, Indicators
from haustra.evaluation.metrics import BoxMetrics
from haustra.procedure.labelling import Exported
from haustra.procedure.state import Procedure

FIGURE_NAMES = {
    "images": "images",
    "clear_images": "polyp-free images",
    "boxes": "true boxes",
    "ap50": "AP50",
    "ap50_95": "AP50:95",
    "threshold": "operating point",
    "sensitivity": "sensitivity",
    "false_share": "polyp-free images with a box",
    "sensitivity_at_5_percent": "sensitivity when those are 5%",
}
INDICATOR_NAMES = (
    "Polyp detection",
    "Adenoma detection",
    "Cecal intubation",
    "Mean withdrawal",
    "Without polyps",
)


def number(value: object) -> str:
    return "undefined" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def clock(time_s: float) -> str:
    """As `1:02:03.4`, or `2:03.4` in the first hour."""
    minutes, tenths = divmod(round(time_s * 10), 600)
    hours = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else str(minutes)
    return f"{hours}:{tenths / 10:04.1f}"


def table(rows: Sequence[Sequence[object]]) -> str:
    cells = [[number(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def figure_table(columns: Mapping[str, BoxMetrics]) -> str:
    rows = [
        [name, *(getattr(figures, key) for figures in columns.values())] for key, name in FIGURE_NAMES.items()
    ]
    return table([["", *columns], *rows])


def result_lines(summary: Summary, report: Path, most_findings: int) -> list[str]:
    frames = counted(summary.frames, "frame" if summary.is_video else "still")
    frames += f" (one in {summary.stride})" * (summary.stride > 1)
    title = f"{summary.name}: {counted(len(summary.findings), 'finding')} in {frames}."
    if not summary.has_endoscopy and not summary.findings:
        title = f"{summary.name}: it holds no endoscopy. None of its {frames} shows the inside of a body."
    lines = [title + f" Partial: {summary.damage}" * summary.partial + f" Report: {report}"]
    for finding in summary.findings[:most_findings]:
        where = f"{clock(finding.first_s)} to {clock(finding.last_s)}" if summary.is_video else finding.file
        lines.append(f"  {finding.id}. {finding.label}, {where}, confidence {finding.confidence:.2f}")
    return lines


def indicator_cells(figures: Indicators) -> list[tuple[str, str]]:
    """The three rates and the two times: each one's figure, and what is to be said under it."""

    def cell(estimate: Indicator, shown: Callable[[float], str], more: str = "") -> tuple[str, str]:
        value, low, high = estimate.value, estimate.low, estimate.high
        interval = "" if low is None or high is None else f"{shown(low)} to {shown(high)}, "
        return "not known" if value is None else shown(value), f"{interval}n = {estimate.n:,}{more}"

    percent = "{:.0%}".format
    pending = f"\n{figures.pending:,} pending, so {' to '.join(map(percent, figures.adr_range))} in the end"
    return [
        cell(figures.pdr, percent),
        cell(figures.adr, percent, pending * bool(figures.pending)),
        cell(figures.cir, percent),
        *(
            cell(each, lambda time_s: clock(round(time_s))[:-2])
            for each in (figures.withdrawal_s, figures.inspection_s)
        ),
    ]


def audit_lines(procedures: int, failures: int, figures: Sequence[Indicators]) -> list[str]:
    reviewed = figures[0].procedures if figures else 0
    failed = f" {counted(failures, 'input')} failed." * bool(failures)
    lines = [f"{counted(procedures, 'procedure')}; the rates are from {reviewed:,} reviewed.{failed}"]
    if figures:
        cells = zip(INDICATOR_NAMES, indicator_cells(figures[0]), strict=True)
        lines.append(table([[name, value, detail.replace("\n", "; ")] for name, (value, detail) in cells]))
    return lines


def export_lines(outcomes: Sequence[Exported], are_clips: bool, notes: Path, most: int = 20) -> list[str]:
    kept, left = ([each for each in outcomes if bool(each.file) == is_kept] for is_kept in (True, False))
    files = counted(len({each.file for each in kept}), "clip" if are_clips else "image")
    lines = [f"Wrote {files}, for {len(kept):,} of {counted(len(outcomes), 'finding')}. The list: {notes}"]
    if unjudged := sum(not each.verdict for each in kept):
        lines.append(f"Nobody has reviewed {unjudged:,} of those. --reviewed leaves them out.")
    for each in left[:most]:
        which = f"finding {each.id}" if each.id else "an earlier verdict"
        lines.append(f"Left out: {each.recording}, {which}. {each.reason}")
    return lines + [f"And {len(left) - most:,} more."] * (len(left) > most)


def target_lines(procedure: Procedure) -> list[str]:
    return [
        f"{target.name} was not seen: no confirmed finding lies there.\n"
        for target in procedure.unseen_targets
    ]
