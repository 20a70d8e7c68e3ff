"""The scope that an estimator was trained for, and each frame's whole scope from the sensors that work."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from haustra.errors import HaustraError
from haustra.geometry.curves import Curve
from haustra.scope.curve import inside, scope_curve, span_lengths_mm
from haustra.scope.recording import Anus, Poses, Recording

STEPS = 8  # Straight pieces a span: with sensors 150 mm apart, the length is right to 0.2%.


@dataclass(frozen=True)
class ScopeShape:
    """The paper's X(t), with a pose for every sensor, and its insertion length l(t)."""

    position_mm: np.ndarray
    direction: np.ndarray
    length_mm: float
    curve: Curve
    """From the tip, or where the tip is taken to be, to the anus."""


@dataclass(frozen=True)
class Layout:
    """Where the sensors sit on one scope."""

    sensors: tuple[str, ...]
    offset_mm: np.ndarray
    """(sensors,) how far each is behind the tip, along the shaft."""
    anus: Anus | None

    @classmethod
    def of(cls, recordings: Sequence[Recording]) -> "Layout":
        """Measured from recordings of one scope, in one CT's coordinates."""
        widest = max(recordings, key=lambda recording: len(recording.sensors))
        position_mm, direction = [], []
        for recording in recordings:
            matched = _matched(recording, widest.sensors, widest.name)
            position_mm.append(matched.position_mm)
            direction.append(matched.direction)
        positions, directions = (np.concatenate(values).swapaxes(0, 1) for values in (position_mm, direction))
        seen = ~np.isnan(positions[..., 0]).all(axis=1)
        sensors = tuple(name for name, works in zip(widest.sensors, seen, strict=True) if works)
        if not sensors:
            raise HaustraError(f"{widest.name}: no sensor ever works, so there is nothing to learn from.")
        spans_mm = span_lengths_mm(positions[seen], directions[seen])
        for index in np.flatnonzero(np.isnan(spans_mm).all(axis=1)):
            raise HaustraError(
                f"{widest.name}: sensors {sensors[index]} and {sensors[index + 1]} never work in the same "
                "frame, so their distance is unknown. Give all rows of a frame the same time."
            )
        offset_mm = np.cumsum([0.0, *(np.nanmedian(span_mm) for span_mm in spans_mm)])
        return cls(sensors, offset_mm, next((one.anus for one in recordings if one.anus), None))

    def match(self, recording: Recording) -> Recording:
        """The recording with this layout's sensors, found by id."""
        return _matched(recording, self.sensors, "the model")

    def shape(self, poses: Poses) -> ScopeShape | None:
        """The whole scope, or None if no sensor works.

        A lost tip continues straight on from the foremost sensor, a lost middle sensor lies on the spline,
        and a sensor that has left the body waits at the curve's end.
        """
        curve = scope_curve(poses.position_mm, poses.direction, self.anus, STEPS)
        if curve is None:
            return None
        used = inside(poses.position_mm, self.anus)
        arc_mm = self.offset_mm
        if len(used):
            if ahead_mm := float(arc_mm[used[0]]):
                tip_mm = poses.position_mm[used[0]] + ahead_mm * poses.direction[used[0]]
                curve = Curve.through(np.concatenate([tip_mm[None], curve.points_mm]))
            drift_mm = curve.arc_mm[int(ahead_mm > 0) :: STEPS][: len(used)] - arc_mm[used]
            arc_mm = np.minimum(arc_mm + np.interp(arc_mm, arc_mm[used], drift_mm), curve.length_mm)
        position_mm = curve.at(arc_mm)
        direction = curve.at(arc_mm - 1) - curve.at(arc_mm + 1)
        direction /= np.sqrt(np.vecdot(direction, direction))[:, None] + 1e-9
        position_mm[used], direction[used] = poses.position_mm[used], poses.direction[used]
        return ScopeShape(position_mm, direction, curve.length_mm, curve)


def _matched(recording: Recording, sensors: tuple[str, ...], owner: str) -> Recording:
    """By id; or, where the two share no id but have as many sensors, by their order from the tip."""
    if not set(recording.sensors) & set(sensors):
        if len(recording.sensors) == len(sensors):
            return replace(recording, sensors=sensors)
        raise HaustraError(
            f"{recording.name}: its sensors are {', '.join(recording.sensors)}, but those of {owner} are "
            f"{', '.join(sensors)}. Use the same ids: `haustra shape convert` numbers them from the tip."
        )
    return recording.with_sensors(sensors)
