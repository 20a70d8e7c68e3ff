"""The sink that writes the tables of `navigate`."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, get_args

import numpy as np

from haustra.evaluation.tip import score
from haustra.navigation.navigator import Fix, Navigator, State
from haustra.procedure.pipeline import Event, PoseResult
from haustra.progress import log
from haustra.simulation.truth import TRUTH_FILE, Truth
from haustra.storage.tables import write_table, writing_table
from haustra.workflows.shape import MARKER_COLUMNS, marker_rows

TIPS, SHAPES, MARKERS = "tip.csv", "colon.csv", "markers.csv"
SHAPE_EVERY_S = 1.0

WriteRow = Callable[[Iterable[object]], object]


class TipTables:
    def __init__(self, write_row: WriteRow, write_marker: WriteRow | None) -> None:
        self._write_row, self._write_marker = write_row, write_marker
        self.rows: list[tuple] = []
        """Each frame's time, arc, interval and state."""
        self.shapes: list[Fix] = []
        """Whole fixes, one every `SHAPE_EVERY_S`."""

    def __call__(self, event: Event) -> None:
        if isinstance(event, PoseResult) and (fix := event.fix):
            arcs_mm, to_targets_mm = (
                (fix.arc_mm, fix.low_mm, fix.high_mm),
                fix.to_targets_mm.round(1).tolist(),
            )
            rounded_mm = (round(arc_mm, 2) for arc_mm in arcs_mm)
            self._write_row([fix.time_s, *rounded_mm, fix.segment, fix.state, fix.reason, *to_targets_mm])
            if self._write_marker and fix.markers and fix.state != "lost":
                for row in marker_rows(len(self.rows), fix.time_s, fix.markers):
                    self._write_marker(row)
            self.rows.append((fix.time_s, *arcs_mm, fix.state))
            if not self.shapes or fix.time_s >= self.shapes[-1].time_s + SHAPE_EVERY_S:
                self.shapes.append(fix)

    def summary(self, truth: Truth | None) -> dict[str, Any]:
        time_s, *estimates = map(np.array, zip(*self.rows, strict=True))
        counts = Counter(estimates[-1])
        summary = {"frames": len(time_s), **{state: counts[state] / len(time_s) for state in get_args(State)}}
        if truth is None or not truth.withdrawing.any():
            return summary
        frames = np.searchsorted(time_s, truth.time_s - 1e-4).clip(max=len(time_s) - 1)
        scored = truth.withdrawing & (abs(time_s[frames] - truth.time_s) < 1e-4)
        if not scored.any():
            log.warning(
                "%s: none of its withdrawal's times is in the recording, so nothing is scored.", TRUTH_FILE
            )
            return summary
        errors = score(truth.arc_mm[scored], *(values[frames[scored]] for values in estimates))
        return {**summary, "scored_frames": int(scored.sum()), **errors}


@contextmanager
def writing_tip_tables(folder: Path, navigator: Navigator, with_markers: bool) -> Iterator[TipTables]:
    columns = ["time_s", "arc_mm", "low_mm", "high_mm", "segment", "state", "reason"]
    columns += [f"to_target_{number + 1}_mm" for number in range(len(navigator.colon.targets))]
    with (
        writing_table(folder / TIPS, columns) as write_row,
        writing_table(folder / MARKERS, MARKER_COLUMNS) if with_markers else nullcontext() as write_marker,
    ):
        yield (tables := TipTables(write_row, write_marker))
    rows = (
        [fix.time_s, *row]
        for fix in tables.shapes
        if fix.state != "lost"
        for row in np.column_stack([navigator.colon_arc_mm, fix.colon_mm, fix.colon_radius_mm])
        .round(1)
        .tolist()
    )
    write_table(folder / SHAPES, ("time_s", "arc_mm", "x_mm", "y_mm", "z_mm", "radius_mm"), rows)
