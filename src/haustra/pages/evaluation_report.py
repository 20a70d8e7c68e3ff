"""An evaluation's `report.html`, with its plots and its worst cases."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from haustra.detection.boxes import Detections
from haustra.detection.drawing import MARK_RGB, draw_box
from haustra.evaluation.matching import Matches
from haustra.labels.types import LabelledImage
from haustra.pages.evaluation_tables import evaluation_tables
from haustra.pages.figures import writing_figure
from haustra.pages.render import write_page
from haustra.pages.text import number
from haustra.storage.formats import Format
from haustra.video.field_of_view import find_field_of_view
from haustra.video.picture import Frame
from haustra.video.redaction import redact_still

FORMAT = Format("haustra-evaluation", 1)
FILES = ("evaluation.json", "report.html", "curve.png", "worst/*.jpg")
WORST_CASES = 12
TRUTH_RGB = (108, 182, 255)


def write_frame_report(
    draft: Path,
    evaluation: Any,
    curves: Sequence[tuple[str, Matches]],
    images: Sequence[LabelledImage],
    found: Sequence[Detections],
) -> None:
    with writing_figure(draft / "curve.png", (12, 3.9)) as figure:
        trade, recall, calibration = figure.subplots(1, 3)
        for name, matches in curves:
            thresholds = np.unique(np.append(matches.true_scores, matches.top_scores).clip(min=1e-9))
            trade.plot(matches.false_positive_rate(thresholds), matches.sensitivity(thresholds), label=name)
            right = np.cumsum(matches.hits[~matches.ignored[:, 0], 0])
            recall.plot(right / max(evaluation.boxes, 1), right / np.arange(1, len(right) + 1))
        if evaluation.clear_images and evaluation.boxes:
            trade.plot(evaluation.false_share, evaluation.sensitivity, "ko", label="operating point")
        else:
            trade.text(0.5, 0.5, "Needs images with and without polyps", ha="center")
        trade.legend(loc="lower right")
        calibration.plot([0, 1], [0, 1], ":", color="grey")
        calibration.plot(
            *(
                [getattr(each, name) for each in evaluation.calibration]
                for name in ("mean_score", "precision")
            ),
            "o-",
        )
        for axes, across, up in (
            (trade, "fraction of polyp-free images with a false box", "sensitivity"),
            (recall, "sensitivity", "precision"),
            (calibration, "score", "fraction of boxes that are right"),
        ):
            axes.set(xlabel=across, ylabel=up, xlim=(0, 1), ylim=(0, 1.02))
    matches, threshold = curves[0][1], evaluation.threshold
    missed = matches.true_images[np.argsort(matches.true_scores)][np.sort(matches.true_scores) < threshold]
    false = matches.images[~(matches.hits | matches.ignored)[:, 0] & (matches.scores >= threshold)]
    worst = {"Worst misses": _varied(missed, images), "Worst false alarms": _varied(false, images)}
    for index in {index for indices in worst.values() for index in indices}:
        _write_case(
            draft / "worst" / f"{index}.jpg",
            images[index],
            found[index][found[index].scores >= threshold],
        )
    cases = {
        title: [(index, images[index]) for index in indices] for title, indices in worst.items() if indices
    }
    _write(draft, evaluation, cases)


def write_event_report(
    draft: Path, evaluation: Any, curves: Sequence[tuple[str, list[dict[str, Any]]]]
) -> None:
    with writing_figure(draft / "curve.png") as figure:
        axes = figure.subplots()
        for name, curve in curves:
            axes.plot(
                *([point[key] for point in curve] for key in ("false_alarms_per_minute", "polyps_found")),
                "o-",
                label=name,
            )
        axes.set(
            xlabel="false alarms a minute of clear video",
            ylabel="fraction of polyps found",
            ylim=(0, 1.02),
        )
        axes.legend(loc="lower right")
    _write(draft, evaluation, {})


def _write(folder: Path, evaluation: Any, cases: Mapping[str, object]) -> None:
    FORMAT.write_json(folder / "evaluation.json", asdict(evaluation))
    write_page(
        folder / "report.html",
        "evaluation.html",
        tables=evaluation_tables(evaluation),
        cases=cases,
        number=number,
    )


def _varied(indices: Iterable[int], images: Sequence[LabelledImage]) -> list[int]:
    """The first few, with at most two from a sequence."""
    chosen: list[int] = []
    for index in indices:
        sequence = images[index].sequence
        if (
            index not in chosen
            and images[index].path.is_file()
            and (not sequence or sum(images[other].sequence == sequence for other in chosen) < 2)
        ):
            chosen.append(int(index))
        if len(chosen) == WORST_CASES:
            break
    return chosen


def _write_case(path: Path, image: LabelledImage, found: Detections) -> None:
    frame = Frame(0, 0.0, image.path)
    canvas = redact_still(frame, find_field_of_view(frame.picture), is_labelled=len(image.xyxy) > 0)
    if not canvas.is_hidden:
        for xyxy in image.xyxy:
            draw_box(canvas.rgb, canvas.place(xyxy), colour=TRUTH_RGB)
        for xyxy, score in zip(found.xyxy, found.scores, strict=True):
            draw_box(canvas.rgb, canvas.place(xyxy), f"{score:.2f}", MARK_RGB)
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(canvas.rgb).save(path, quality=85)
