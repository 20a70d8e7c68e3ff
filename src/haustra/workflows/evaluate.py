"""`haustra evaluate`."""

from collections.abc import Iterable
from pathlib import Path

from haustra.errors import HaustraError
from haustra.labels.footage import read_footage
from haustra.labels.read import read_labels
from haustra.storage.files import StrPath, existing, listed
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
) -> FrameEvaluation | EventEvaluation:
    """Score a model (by default the shipped one), or another system's `detections`.

    `labels` are boxes in any format or, with `videos`, a sheet of time slices. `against` is a second model,
    `"shipped"`, or more detections, for a paired comparison. `out` gets a report with plots and images.
    """
    if model and detections:
        raise HaustraError("Give a model or detections, not both. To compare them, give one as --against.")
    system: Predictor = (
        ExternalPredictor(existing(detections))
        if detections
        else ModelPredictor(existing(model) if model else None, device)
    )
    if threshold is not None:
        system.threshold = threshold
    other, folder = _other(against, device) if against else None, Path(out) if out else None
    if recordings := listed(videos):
        return evaluate_events(read_footage(videos=recordings, sheet=existing(labels)), system, other, folder)
    labelled = read_labels(existing(labels), existing(images) if images else None).sound().images
    if not labelled:
        raise HaustraError(f"{labels}: it labels no image.")
    return evaluate_frames(labelled, system, other, folder)


def _other(against: StrPath, device: str) -> Predictor:
    if against == "shipped":
        return ModelPredictor(None, device)
    path = existing(against)
    return ModelPredictor(path, device) if path.suffix.lower() == ".onnx" else ExternalPredictor(path)
