"""One patient's colon, as navigation needs it, and its saved form."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from pydantic import FiniteFloat

from haustra.errors import HaustraError
from haustra.geometry.curves import Curve
from haustra.geometry.points import Triple
from haustra.scope.recording import Anus
from haustra.storage.formats import Format, validated

COLON_FORMAT = Format("haustra-colon", 1)
MAX_GAP_MM = 120.0  # Of collapsed lumen that is bridged: a longer one can hide a whole loop.
SEGMENTS = ("rectum", "sigmoid", "descending", "transverse", "ascending", "cecum")
JUNCTIONS = ("rectosigmoid", "descending-sigmoid", "splenic flexure", "hepatic flexure", "ileocecal valve")
"""Where each segment meets the next."""


@dataclass(frozen=True)
class Target:
    """A polyp seen on CT: its point in LPS, and its place along the centerline from the anus."""

    name: str
    position_mm: Triple
    arc_mm: FiniteFloat


@dataclass(frozen=True)
class _StoredColon:
    targets: tuple[Target, ...]
    notes: tuple[str, ...]
    landmarks: dict[str, Triple] = field(default_factory=dict)


@dataclass(frozen=True)
class Colon:
    """One patient's colon on CT, in LPS millimetres."""

    centerline: Curve
    """From the anus, with a point about every `STEP_MM`."""
    radius_mm: np.ndarray
    bridged: np.ndarray
    """For each point: whether the lumen is collapsed there, so that the course is a guess."""
    junctions_mm: np.ndarray
    """The arc of each of `JUNCTIONS`."""
    targets: tuple[Target, ...] = ()
    notes: tuple[str, ...] = ()
    """What the user should check."""
    landmarks: dict[str, Triple] = field(default_factory=dict)
    """Those that the user gave."""

    @property
    def length_mm(self) -> float:
        return self.centerline.length_mm

    @cached_property
    def anus(self) -> Anus:
        return Anus.of(self.centerline)

    def segment_numbers(self, arc_mm: np.ndarray | float) -> np.ndarray:
        """Indices into `SEGMENTS`."""
        return self.junctions_mm.searchsorted(arc_mm, side="right")

    def segment(self, arc_mm: float) -> str:
        return SEGMENTS[self.segment_numbers(arc_mm)]

    def save(self, path: Path) -> None:
        content = asdict(_StoredColon(self.targets, self.notes, self.landmarks))
        arrays = {name: getattr(self, name) for name in ("radius_mm", "bridged", "junctions_mm")}
        COLON_FORMAT.write_arrays(path, content, {"points_mm": self.centerline.points_mm, **arrays})

    @classmethod
    def load(cls, path: Path) -> "Colon":
        content, arrays = COLON_FORMAT.read_arrays(path)
        count = arrays.get("bridged", np.empty(0)).size
        shapes = {
            "points_mm": (count, 3),
            "radius_mm": (count,),
            "bridged": (count,),
            "junctions_mm": (len(JUNCTIONS),),
        }
        if (
            count < 2
            or {name: array.shape for name, array in arrays.items() if np.isfinite(array).all()} != shapes
        ):
            raise HaustraError(f"{path}: it is damaged. Run `haustra plan` again, with another --out.")
        points_mm, radius_mm, bridged, junctions_mm = (arrays[name] for name in shapes)
        stored = validated(content, _StoredColon, path)
        return cls(Curve.through(points_mm), radius_mm, bridged.astype(bool), junctions_mm, **vars(stored))
