"""Where the tip truly was: `truth.csv`."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from haustra.storage.tables import read_table, write_table

TRUTH_FILE = "truth.csv"
SHAPES_FILE = "truth-shapes.safetensors"
COLUMNS = ("time_s", "phase", "arc_mm")
PHASES = ("insertion", "withdrawal")


@dataclass(frozen=True)
class Truth:
    """Where the tip truly was at each time, along the centerline."""

    time_s: np.ndarray
    withdrawing: np.ndarray
    arc_mm: np.ndarray

    def save(self, path: Path) -> None:
        phases = (PHASES[withdrawing] for withdrawing in self.withdrawing.tolist())
        write_table(path, COLUMNS, zip(self.time_s, phases, self.arc_mm.round(2), strict=True))

    @classmethod
    def load(cls, path: Path) -> "Truth":
        rows = read_table(path, dict.fromkeys(COLUMNS, ()))
        for row in rows:
            if row.text("phase").casefold() not in PHASES:
                raise row.error(f"phase is {row.text('phase')!r}. Write {' or '.join(PHASES)}.")
        withdrawing = np.array([row.text("phase").casefold() == PHASES[1] for row in rows], bool)
        time_s, arc_mm = (np.array([row.number(column) for row in rows]) for column in ("time_s", "arc_mm"))
        return cls(time_s, withdrawing, arc_mm)
