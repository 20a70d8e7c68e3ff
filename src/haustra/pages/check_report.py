"""What `haustra check` shows: what was read, the faults, and the contact sheet."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from haustra.labels.summary import DatasetSummary
from haustra.labels.types import Fault
from haustra.pages.contact_sheet import Tile
from haustra.pages.render import write_page
from haustra.pages.text import table

PRINTED_FAULTS = 5  # Of each kind. The page has them all.


def summary_rows(sides: Mapping[str, DatasetSummary]) -> list[list[str]]:
    classes = sorted({name for side in sides.values() for name in side.boxes})
    columns = [
        {
            "patients or recordings": f"{side.groups:,}",
            "images": f"{side.images:,}",
            "images with no patient id": f"{side.ungrouped_images:,}",
            "polyp-free images": f"{side.clear_images:,}",
            "boxes": f"{sum(side.boxes.values()):,}",
            **{
                f"boxes of class {name}": f"{side.boxes.get(name, 0):,}"
                for name in classes
                if len(classes) > 1
            },
            "videos": f"{side.videos:,}",
            **{f"{label} minutes": f"{minutes:,.1f}" for label, minutes in side.minutes.items()},
        }
        for side in sides.values()
    ]
    return [["", *sides], *([name, *(column[name] for column in columns)] for name in columns[0])]


def verdict(faults: Sequence[Fault]) -> str:
    fatal = sum(fault.fatal for fault in faults)
    warnings = f"{len(faults) - fatal:,} warning{'s' * (len(faults) - fatal != 1)}"
    if fatal:
        return f"{fatal:,} fault{'s' * (fatal != 1)} to put right before training, and {warnings}."
    return f"No fault stops training; {warnings}." if faults else "No faults."


def check_lines(sides: Mapping[str, DatasetSummary], faults: Sequence[Fault]) -> list[str]:
    lines = [table(summary_rows(sides)), ""]
    for kind in _kinds(faults):
        lines += [f"{'Fault' if each.fatal else 'Warning'}: {each}" for each in kind[:PRINTED_FAULTS]]
        if len(kind) > PRINTED_FAULTS:
            lines.append(f"  and {len(kind) - PRINTED_FAULTS:,} more like these, which the page lists.")
    return [*lines, verdict(faults)]


def write_check_report(
    path: Path,
    sides: Mapping[str, DatasetSummary],
    faults: Sequence[Fault],
    sheet: Mapping[str, Sequence[Tile]],
    keep_classes: bool,
    inputs: Sequence[Path],
) -> None:
    """Paths start where the inputs part, so each fits one file and the way to them stays private."""
    parents = [path.absolute().parent for path in inputs]
    above = next(
        (each for each in (parents[0], *parents[0].parents) if all(p.is_relative_to(each) for p in parents)),
        "",
    )
    hidden = sorted({str(above), str(Path.home())} - {"", os.sep}, key=len, reverse=True)
    start = re.compile(rf"(?<!\S)(?:{'|'.join(map(re.escape, hidden))}){re.escape(os.sep)}")
    write_page(
        path,
        "check.html",
        rows=summary_rows(sides),
        verdict=verdict(faults),
        kinds=_kinds(faults),
        sheet=sheet,
        merges_classes=not keep_classes and len({name for side in sides.values() for name in side.boxes}) > 1,
        splits_by_image=any(side.ungrouped_images for side in sides.values()),
        short=lambda text: start.sub("", str(text)),
    )


def _kinds(faults: Sequence[Fault]) -> list[list[Fault]]:
    """The faults that one remedy cures, together."""
    kinds: dict[tuple[bool, str], list[Fault]] = {}
    for fault in faults:
        kinds.setdefault((fault.fatal, fault.remedy), []).append(fault)
    return list(kinds.values())
