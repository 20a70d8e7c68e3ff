"""What `haustra shape evaluate` shows: tables, the paper's Fig. 4a, and a 3D replay like its Fig. 4b."""

from base64 import b64encode
from pathlib import Path
from typing import Any

import numpy as np

from haustra.evaluation.shape import BASELINES, Evaluation
from haustra.pages.figures import writing_figure
from haustra.pages.render import write_page
from haustra.scope.curve import scope_curve
from haustra.shape.estimators.mean import MeanShape

MOST_REPLAY_FRAMES = 6000  # Over all runs; it keeps the page under 10 MB.
SCOPE_POINTS = 24

Table = list[list[str]]
"""Rows of cells, the header first."""


def _label(method: str) -> str:
    return f"{method} (no sensor)" if method == MeanShape.method else method


def _number(value: float, form: str = ".2f") -> str:
    return "-" if np.isnan(value) else format(value, form)


def shape_tables(evaluation: Evaluation) -> dict[str, Table]:
    """The results by title, for the terminal and for the page."""
    methods, main = list(evaluation.estimates), evaluation.method
    differences = {
        baseline: evaluation.difference(main, baseline) for baseline in BASELINES if baseline != main
    }
    frames = f"after frame {evaluation.first_frame}" if evaluation.first_frame else "all frames"
    by_run = [evaluation.by_run_mm(method) for method in methods]
    by_marker = np.transpose([evaluation.by_marker_mm(method) for method in methods])
    return {
        f"Mean marker error, leaving one of {len(evaluation.recordings)} runs out, {frames}": [
            ["method", "error, mm", "inside 90% ball", "follows movement, r"],
            *(
                [
                    _label(method),
                    _number(evaluation.mean_mm(method)),
                    _number(evaluation.coverage(method), ".1%"),
                    _number(evaluation.following(method), "z.2f"),
                ]
                for method in methods
            ),
        ],
        f"Paired difference of {main} from each baseline": [
            ["baseline", "mean, mm", "95% interval", "runs better"],
            *(
                [
                    _label(baseline),
                    f"{found['mean_mm']:+.2f}",
                    "{:+.2f} to {:+.2f}".format(*found["interval_mm"]),
                    f"{found['runs_better']} of {len(evaluation.recordings)}",
                ]
                for baseline, found in differences.items()
            ),
        ],
        "By run, mm": [
            ["run", *methods, *(f"less {baseline}" for baseline in differences)],
            *(
                [
                    run.name,
                    *(_number(error_mm[index]) for error_mm in by_run),
                    *(f"{found['by_run_mm'][index]:+.2f}" for found in differences.values()),
                ]
                for index, run in enumerate(evaluation.recordings)
            ),
        ],
        "By marker from the cecum, mm": [
            ["marker", *methods],
            *([str(number), *map(_number, row)] for number, row in enumerate(by_marker, start=1)),
        ],
    }


def _write_errors_by_frame(path: Path, evaluation: Evaluation) -> None:
    runs = len(evaluation.recordings)
    columns = min(runs, 4)
    rows = -(-runs // columns)
    with writing_figure(path, (11, min(0.9 + 2.2 * rows, 60))) as figure:
        grid = figure.subplots(rows, columns, sharey=True, squeeze=False).ravel()
        for method in evaluation.estimates:
            for axes, error_mm in zip(grid, evaluation.by_frame_mm(method), strict=False):
                frames = evaluation.first_frame + np.arange(len(error_mm))
                main = method == evaluation.method
                axes.plot(frames, error_mm, label=_label(method), lw=1.4 if main else 0.8, zorder=2 + main)
        for axes, run in zip(grid, evaluation.recordings, strict=False):
            axes.set_title(run.name[-40:], fontsize=8)
            axes.set_xlim(left=0)
        for axes in grid[runs:]:
            axes.remove()
        grid[0].set_ylim(bottom=0)
        figure.supxlabel("Frame")
        figure.supylabel("Mean marker error, mm")
        figure.legend(handles=grid[0].lines, loc="outside upper center", ncols=len(evaluation.estimates))


def _rounded(values: np.ndarray) -> list[Any]:
    return np.where(np.isnan(values), np.array(None), values.round(1)).tolist()


def _replay(evaluation: Evaluation) -> list[dict[str, Any]]:
    every = -(-sum(map(len, evaluation.recordings)) // MOST_REPLAY_FRAMES)
    runs = []
    for whole, estimate in zip(evaluation.recordings, evaluation.estimates[evaluation.method], strict=True):
        run = whole.frames(slice(None, None, every))
        curves = (scope_curve(poses.position_mm, poses.direction, run.anus) for poses in run)
        runs.append(
            {
                "name": run.name,
                "every": every,
                "time_s": (run.time_s - run.time_s[0]).round(3).tolist(),
                "scope": [
                    _rounded(curve.at(np.linspace(0, curve.length_mm, SCOPE_POINTS))) if curve else []
                    for curve in curves
                ],
                "sensors": _rounded(run.position_mm),
                "truth": _rounded(run.required_markers()),
                "estimate": _rounded(estimate.markers_mm[::every]),
                "radius": _rounded(np.nan_to_num(estimate.radius_mm[::every])),
            }
        )
    return runs


def write_shape_report(folder: Path, evaluation: Evaluation) -> None:
    """Write `errors.png`, and `report.html`, which needs no other file."""
    _write_errors_by_frame(folder / "errors.png", evaluation)
    write_page(
        folder / "report.html",
        "shape_report.html",
        method=evaluation.method,
        tables=shape_tables(evaluation),
        figure=b64encode((folder / "errors.png").read_bytes()).decode(),
        runs=_replay(evaluation),
    )
