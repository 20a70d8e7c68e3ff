"""Plots in one style, without pyplot's global state."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from haustra.storage.files import replacing


@contextmanager
def writing_figure(path: Path, size_in: tuple[float, float] = (7, 4.2)) -> Iterator[Figure]:
    """Yield an empty figure, which is saved to `path` when the block ends."""
    with matplotlib.rc_context(
        {
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.grid": True,
            "grid.alpha": 0.25,
            "legend.frameon": False,
            "text.parse_math": False,  # A `$` in a file name stays text.
        }
    ):
        figure = Figure(figsize=size_in, dpi=130, layout="constrained")
        yield figure
        with replacing(path) as draft:
            figure.savefig(draft)
