"""A training run's curves."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from haustra.pages.figures import writing_figure


def plot_curves(path: Path, steps: Sequence[int], curves: Mapping[str, Sequence[float]]) -> None:
    with writing_figure(path, (3.6 * len(curves), 3.2)) as figure:
        for axes, (name, values) in zip(figure.subplots(1, len(curves)), curves.items(), strict=True):
            axes.plot(steps, values, marker="o")
            axes.set(title=name, xlabel="step")
