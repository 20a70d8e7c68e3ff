"""What every shape estimator is: arrays in one file, and a stream that takes one frame at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import ClassVar, TypeVar

import numpy as np
from pydantic import FiniteFloat

from haustra.errors import HaustraError
from haustra.geometry.points import Triple
from haustra.scope.recording import Anus, Poses, Recording
from haustra.shape.layout import Layout
from haustra.storage.files import StrPath
from haustra.storage.formats import Format, validated

MODEL_FORMAT = Format("haustra-shape-model", 1)
COVERAGE = 0.9


@dataclass(frozen=True)
class ShapeEstimate:
    """The paper's estimate of Y(t). That of a whole recording has a leading axis of frames."""

    markers_mm: np.ndarray
    """(markers, 3), cecum first."""
    radius_mm: np.ndarray
    """(markers,) the ball about each that holds the true marker 9 times in 10; NaN if the method has none."""

    @classmethod
    def without_radius(cls, markers_mm: np.ndarray) -> "ShapeEstimate":
        markers_mm = markers_mm.reshape(-1, 3)
        return cls(markers_mm, np.full(len(markers_mm), np.nan))


Stream = Callable[[Poses], ShapeEstimate]
"""Takes a procedure's frames in order, with the sensors of the estimator's layout."""


@dataclass(frozen=True)
class _StoredEstimator:
    method: str
    terms: str
    sensors: tuple[str, ...]
    offset_mm: list[FiniteFloat]
    anus: tuple[Triple, Triple] | None


@dataclass(frozen=True)
class Estimator(ABC):
    """Estimates one colon's markers from one scope's sensors."""

    method: ClassVar[str]

    layout: Layout
    arrays: Mapping[str, np.ndarray]
    """All that was learned. `mean_mm`, the (markers, 3) mean training shape, is always there."""
    terms: str = ""
    """The terms of the data that it was trained on."""

    @abstractmethod
    def start(self) -> Stream:
        """Begin a procedure. Call the result with each frame's `Poses`, in order, for its estimate."""

    def predict(self, recording: Recording) -> ShapeEstimate:
        """Stream a recording's poses. So no estimate can depend on its markers or on later frames."""
        frames, markers = len(recording), len(self.arrays["mean_mm"])
        markers_mm, radius_mm = np.empty((frames, markers, 3)), np.empty((frames, markers))
        for frame, estimate in enumerate(map(self.start(), self.layout.match(recording))):
            markers_mm[frame], radius_mm[frame] = estimate.markers_mm, estimate.radius_mm
        return ShapeEstimate(markers_mm, radius_mm)

    def save(self, path: StrPath) -> None:
        layout = self.layout
        anus = (layout.anus.position_mm.tolist(), layout.anus.inward.tolist()) if layout.anus else None
        stored = _StoredEstimator(self.method, self.terms, layout.sensors, layout.offset_mm.tolist(), anus)
        MODEL_FORMAT.write_arrays(Path(path), asdict(stored), self.arrays)


Kind = TypeVar("Kind", bound=Estimator)


def read_estimator(path: Path, kinds: Mapping[str, type[Kind]]) -> Kind:
    """A model file of one of `kinds`. It is tried on one frame, so that a damaged one fails here."""
    content, arrays = MODEL_FORMAT.read_arrays(path)
    stored = validated(content, _StoredEstimator, path)
    if stored.method not in kinds:
        raise HaustraError(f"{path}: its method is {stored.method!r}. Here it must be {', '.join(kinds)}.")
    layout = Layout(
        stored.sensors, np.array(stored.offset_mm), Anus(*np.array(stored.anus)) if stored.anus else None
    )
    estimator = kinds[stored.method](layout, arrays, stored.terms)
    straight = np.tile([0.0, 0.0, 1.0], (len(layout.sensors), 1))
    with suppress(LookupError, TypeError, ValueError):
        estimate = estimator.start()(Poses(0.0, -layout.offset_mm[:, None] * straight, straight))
        if estimate.markers_mm.shape == arrays["mean_mm"].shape and np.isfinite(estimate.markers_mm).all():
            return estimator
    raise HaustraError(f"{path}: this model is damaged. Train it again.")


@dataclass(frozen=True)
class TrainingSet:
    """Recordings with markers, all with the sensors of one layout."""

    layout: Layout
    recordings: tuple[Recording, ...]
    mean_mm: np.ndarray

    @classmethod
    def of(cls, recordings: Sequence[Recording]) -> "TrainingSet":
        if not recordings:
            raise HaustraError("There is no recording to train on. Give at least one.")
        markers = [recording.required_markers() for recording in recordings]
        for recording, markers_mm in zip(recordings, markers, strict=True):
            if markers_mm.shape[1] != markers[0].shape[1]:
                raise HaustraError(
                    f"{recording.name} has {markers_mm.shape[1]} markers and {recordings[0].name} has "
                    f"{markers[0].shape[1]}. Train on recordings of one colon with the same markers."
                )
        every_mm = np.concatenate(markers)
        for unseen in np.flatnonzero(np.isnan(every_mm).any(axis=2).all(axis=0)):
            raise HaustraError(f"Marker {unseen + 1} is in no training frame. Add a recording that shows it.")
        layout, mean_mm = Layout.of(recordings), np.nanmean(every_mm, axis=0)
        filled = (
            replace(layout.match(recording), markers_mm=_filled(markers_mm, recording.time_s, mean_mm))
            for recording, markers_mm in zip(recordings, markers, strict=True)
        )
        return cls(layout, tuple(filled), mean_mm)


def _filled(markers_mm: np.ndarray, time_s: np.ndarray, mean_mm: np.ndarray) -> np.ndarray:
    """Training targets with each hidden marker interpolated in time."""
    filled = markers_mm.copy()
    for marker, axis in np.argwhere(np.isnan(markers_mm).any(axis=0)):
        values = markers_mm[:, marker, axis]
        seen = ~np.isnan(values)
        filled[:, marker, axis] = (
            np.interp(time_s, time_s[seen], values[seen]) if seen.any() else mean_mm[marker, axis]
        )
    return filled
