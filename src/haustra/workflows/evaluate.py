"""`haustra evaluate`."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from haustra.detection.image_lookup import Matching
from haustra.errors import HaustraError
from haustra.labels.footage import read_footage
from haustra.labels.read import read_labels
from haustra.storage.digests import content_digest
from haustra.storage.files import StrPath, existing, listed
from haustra.storage.outputs import Output
from haustra.workflows.evaluation.events import EventEvaluation, evaluate_events
from haustra.workflows.evaluation.frames import FrameEvaluation, evaluate_frames
from haustra.workflows.evaluation.predictors import ExternalPredictor, ModelPredictor, Predictor


def evaluate(
    labels: StrPath,
    *,
    model: StrPath | None = None,
    detections: StrPath | None = None,
    against: StrPath | None = None,
    videos: StrPath | Iterable[StrPath] = (),
    images: StrPath | None = None,
    threshold: float | None = None,
    out: StrPath | None = None,
    device: str = "cpu",
    polyp_classes: Sequence[str] = (),
    match: Matching | None = None,
    fps: float | None = None,
) -> FrameEvaluation | EventEvaluation:
    """Score a model, or another system's detections, against labels.

    Args:
        labels: Boxes in any label format or, with `videos`, a time sheet.
        model: An ONNX file. By default it is the shipped model.
        detections: In place of a model: a table, COCO results, Ultralytics' output, or `detect`'s folder.
        against: A second model, `"shipped"`, or more detections, for a paired comparison.
        videos: The recordings that the sheet labels.
        images: Where the labelled images lie, if not beside their labels.
        threshold: The operating point of both systems. By default each has its own.
        out: A folder for a report with plots and the worst cases.
        device: Where a model runs: `cpu`, `cuda` or `coreml`.
        polyp_classes: The classes that are polyps. By default their names tell.
        match: Whether `image_id` in a JSON file of detections is the labels' `"id"` or the image's `"name"`.
        fps: The rate at which the labels' frame numbers count, for the figures in seconds.

    Returns:
        A `FrameEvaluation` for boxes, or an `EventEvaluation` for a time sheet.

    Raises:
        HaustraError: The labels have a fault, the detections are not for them, or `out` is taken.
    """
    recordings = listed(videos)
    other = None if against in (None, "shipped") else existing(against or "")
    files = [existing(detections)] if detections else []
    files += [other] if other and other.suffix.lower() != ".onnx" else []
    runs_model = len(files) < 1 + bool(against)
    for is_wrong, message in (
        (
            recordings and polyp_classes and not (files or model or other),
            "A time sheet has no classes, so leave out --polyp-class.",
        ),
        (
            model and detections,
            "Give a model or detections, not both. To compare them, give one as --against.",
        ),
        (
            threshold is not None and not 0 <= threshold <= 1,
            f"The threshold is {threshold}. Scores run from 0 to 1.",
        ),
        (fps is not None and not 0 < fps < math.inf, f"The frame rate is {fps}. It must be above 0."),
        (
            recordings and (images or fps or match),
            "--images, --fps and --match are for boxes, not for --videos.",
        ),
        (device != "cpu" and not runs_model, "--device applies only to a model. Leave it out."),
        (match not in (None, "id", "name"), f"--match is {match!r}. Give id or name."),
        (
            match and not any(file.suffix.lower() == ".json" for file in files),
            "--match is for detections in JSON.",
        ),
    ):
        if is_wrong:
            raise HaustraError(message)

    def predictor(path: Path | None) -> Predictor:
        if path in files:
            return ExternalPredictor(path, threshold, polyp_classes, match)
        return ModelPredictor(path, device, threshold, polyp_classes)

    system = predictor(existing(given) if (given := detections or model) else None)
    compared = predictor(other) if against else None
    if compared and compared.name == system.name:
        system.name, compared.name = _told_apart(given or "shipped", against or "")
    if recordings:
        footage = read_footage(videos=recordings, sheet=existing(labels))
        inputs = [Path(labels), *{each.source.path for each in footage}]
        return evaluate_events(footage, system, compared, _output(Path(out), inputs) if out else None)
    folder = existing(images) if images else None
    labelled = read_labels(existing(labels), folder, polyp_classes, need_images=runs_model).sound()
    if fps and not any(image.sequence for image in labelled.images):
        raise HaustraError(f"{labels}: it has no sequences of frames, so --fps cannot apply. Leave it out.")
    return evaluate_frames(
        labelled, system, compared, _output(Path(out), labelled.inputs) if out else None, fps
    )


def _told_apart(first: StrPath, second: StrPath) -> tuple[str, str]:
    """Two files of one name, from where their paths part. The way there stays out of the report."""
    ours, theirs = (Path(path).absolute().parts for path in (first, second))
    start = next((at for at, pair in enumerate(zip(ours, theirs, strict=False)) if pair[0] != pair[1]), -1)
    return "/".join(ours[start:]), "/".join(theirs[start:])


def _output(folder: Path, inputs: Sequence[Path]) -> Output:
    """The test set is the input. What is scored on it is an option, so a new report replaces the last."""
    from haustra.pages.evaluation_report import FILES, FORMAT

    output = Output(folder, content_digest(inputs), FILES)
    with suppress(HaustraError):
        FORMAT.read_json(folder / FILES[0])
        output.set_aside(FILES)
    output.check()
    return output
