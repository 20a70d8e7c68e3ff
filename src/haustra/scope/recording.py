"""Timed poses of the scope's sensors, with or without the colon's markers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from haustra.errors import HaustraError
from haustra.geometry.curves import Curve
from haustra.geometry.transforms import transform_directions, transform_points
from haustra.storage import limits


@dataclass(frozen=True)
class Anus:
    """Where the scope enters the body. What lies behind this point, against `inward`, is outside."""

    position_mm: np.ndarray
    inward: np.ndarray = field(default_factory=lambda: np.array([0.0, 0.0, 1.0]))
    """A unit vector. The default is towards the head, in LPS."""

    @classmethod
    def of(cls, centerline: Curve) -> "Anus":
        """The centerline's start, looking along its first 30 mm."""
        start_mm, ahead_mm = centerline.at(np.array([0.0, 30.0]))
        return cls(start_mm, (ahead_mm - start_mm) / np.linalg.norm(ahead_mm - start_mm))


@dataclass(frozen=True)
class Poses:
    """All sensors at one moment, tip first. A missing sensor is a row of NaN."""

    time_s: float
    position_mm: np.ndarray
    """(sensors, 3)"""
    direction: np.ndarray
    """(sensors, 3) unit vectors along the shaft, towards the tip."""
    tracker_from_reference: np.ndarray | None = None
    """(4, 4), the pose of a sensor fixed to the patient; NaN while it is missing."""

    @cached_property
    def working(self) -> np.ndarray:
        """(sensors,) booleans."""
        return ~np.isnan(self.position_mm[:, 0])


@dataclass(frozen=True)
class Recording:
    """One procedure: the arrays of `Poses`, each with a leading axis of frames. Iterate for `Poses`."""

    name: str
    sensors: tuple[str, ...]
    """The sensors' ids, tip first."""
    time_s: np.ndarray
    position_mm: np.ndarray
    direction: np.ndarray
    markers_mm: np.ndarray | None = None
    """(frames, markers, 3), cecum first; NaN where a marker was not seen."""
    anus: Anus | None = None
    tracker_from_reference: np.ndarray | None = None

    def __post_init__(self) -> None:
        limits.SENSORS.check(len(self.sensors), self.name)
        frames = len(self.time_s)
        expected = (frames, len(self.sensors), 3)
        for found in (self.position_mm.shape, self.direction.shape):
            if found != expected:
                raise HaustraError(f"{self.name}: expected poses of shape {expected}, found {found}.")
        if self.markers_mm is not None and self.markers_mm.shape[::2] != (frames, 3):
            raise HaustraError(
                f"{self.name}: expected markers of shape ({frames}, markers, 3), "
                f"found {self.markers_mm.shape}."
            )
        if not np.isfinite(self.time_s).all():
            raise HaustraError(f"{self.name}: a frame's time is not a number. Give each a time in seconds.")
        backwards = np.flatnonzero(np.diff(self.time_s) <= 0)
        if backwards.size:
            raise HaustraError(
                f"{self.name}: time does not advance after {self.time_s[backwards[0]]:g} s. "
                "Give each frame a later time than the one before."
            )

    def __len__(self) -> int:
        return len(self.time_s)

    def __iter__(self) -> Iterator[Poses]:
        reference = self.tracker_from_reference
        for frame, time_s in enumerate(self.time_s.tolist()):
            yield Poses(
                time_s,
                self.position_mm[frame],
                self.direction[frame],
                None if reference is None else reference[frame],
            )

    def frames(self, which: slice | np.ndarray) -> "Recording":
        """Some of the frames."""
        markers, reference = self.markers_mm, self.tracker_from_reference
        return replace(
            self,
            time_s=self.time_s[which],
            position_mm=self.position_mm[which],
            direction=self.direction[which],
            markers_mm=None if markers is None else markers[which],
            tracker_from_reference=None if reference is None else reference[which],
        )

    def with_sensors(self, sensors: Sequence[str]) -> "Recording":
        """These sensors in this order. One that the recording lacks is missing in every frame."""
        columns = [self.sensors.index(name) if name in self.sensors else -1 for name in sensors]

        def pick(values: np.ndarray) -> np.ndarray:
            return np.concatenate([values, np.full((len(self), 1, 3), np.nan)], axis=1)[:, columns]

        return replace(
            self, sensors=tuple(sensors), position_mm=pick(self.position_mm), direction=pick(self.direction)
        )

    def without_poses(self, lost: np.ndarray) -> "Recording":
        """With the poses missing where `lost`, which is (sensors,) or (frames, sensors) booleans."""
        return replace(
            self,
            position_mm=np.where(lost[..., None], np.nan, self.position_mm),
            direction=np.where(lost[..., None], np.nan, self.direction),
        )

    def transformed(self, new_from_old: np.ndarray) -> "Recording":
        """The whole recording in other coordinates, by a rigid (4, 4) transform."""
        markers, anus, reference = self.markers_mm, self.anus, self.tracker_from_reference
        return replace(
            self,
            position_mm=transform_points(new_from_old, self.position_mm),
            direction=transform_directions(new_from_old, self.direction),
            markers_mm=None if markers is None else transform_points(new_from_old, markers),
            anus=anus
            and Anus(
                transform_points(new_from_old, anus.position_mm),
                transform_directions(new_from_old, anus.inward),
            ),
            tracker_from_reference=None if reference is None else new_from_old @ reference,
        )

    def required_markers(self) -> np.ndarray:
        if self.markers_mm is None or np.isnan(self.markers_mm).all():
            raise HaustraError(
                f"{self.name}: this recording has no colon markers, so it can be predicted but not trained "
                "or evaluated on. Add markers with `haustra shape record`, or leave it out."
            )
        return self.markers_mm
