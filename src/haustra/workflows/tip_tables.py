"""The sink that writes the tables of `navigate`."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_args

import numpy as np

from haustra.colon.anatomy import Colon
from haustra.evaluation.tip import score
from haustra.navigation.navigator import Fix, State
from haustra.procedure.pipeline import Event, PoseResult
from haustra.progress import log
from haustra.simulation.truth import TRUTH_FILE, Truth
from haustra.storage.tables import write_table, writing_table

TIPS, SHAPES = "tip.csv", "colon.csv"
SHAPE_EVERY_S = 1.0


class TipTables:
    def __init__(self, write_row: Callable[[Iterable[object]], object]) -> None:
        self._write_row = write_row
        self.rows: list[tuple] = []
        """Each frame's time, arc, interval and state."""
        self.shapes: list[Fix] = []
        """Whole fixes, one every `SHAPE_EVERY_S`."""

    def __call__(self, event: Event) -> None:
        if isinstance(event, PoseResult) and (fix := event.fix):
            arcs_mm, to_targets_mm = (fix.arc_mm, fix.low_mm, fix.high_mm), fix.to_targets_mm.round(1)
            self._write_row(
                [fix.time_s, *np.round(arcs_mm, 2), fix.segment, fix.state, fix.reason, *to_targets_mm]
            )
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
def writing_tip_tables(folder: Path, colon: Colon, colon_arc_mm: np.ndarray) -> Iterator[TipTables]:
    columns = ["time_s", "arc_mm", "low_mm", "high_mm", "segment", "state", "reason"]
    columns += [f"to_target_{number + 1}_mm" for number in range(len(colon.targets))]
    with writing_table(folder / TIPS, columns) as write_row:
        yield (tables := TipTables(write_row))
    rows = (
        [fix.time_s, *row]
        for fix in tables.shapes
        if fix.state != "lost"
        for row in np.column_stack([colon_arc_mm, fix.colon_mm]).round(1).tolist()
    )
    write_table(folder / SHAPES, ("time_s", "arc_mm", "x_mm", "y_mm", "z_mm"), rows)
