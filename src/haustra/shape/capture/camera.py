"""An RGB-D camera's calibration and frames. Points are in mm, in the colour camera's axes."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, UnidentifiedImageError
from pydantic import BaseModel, Field, FiniteFloat, PositiveFloat, PositiveInt

from haustra.errors import HaustraError
from haustra.geometry.points import Triple
from haustra.storage import limits
from haustra.storage.files import existing
from haustra.storage.formats import read_json, validated
from haustra.storage.tables import read_table


class Lens(BaseModel):
    """OpenCV's camera model."""

    width: PositiveInt
    height: PositiveInt
    fx: PositiveFloat
    fy: PositiveFloat
    cx: FiniteFloat
    cy: FiniteFloat
    dist_k1_k2_p1_p2_k3: list[FiniteFloat] = Field(min_length=5, max_length=5)

    @property
    def _model(self) -> tuple[np.ndarray, np.ndarray]:
        matrix = np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]])
        return matrix, np.array(self.dist_k1_k2_p1_p2_k3)

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        """For (n, 2) pixels, as column and row, the (n, 3) points that they show at depth 1."""
        flat = cv2.undistortPoints(pixels.astype(float).reshape(-1, 1, 2), *self._model).reshape(-1, 2)
        return np.column_stack([flat, np.ones(len(flat))])

    def pixel(self, point_mm: np.ndarray) -> np.ndarray:
        return cv2.projectPoints(point_mm.reshape(1, 3), np.zeros(3), np.zeros(3), *self._model)[0].ravel()


class Mount(BaseModel):
    R: tuple[Triple, Triple, Triple]
    t_m: Triple


class Calibration(BaseModel):
    depth: Lens
    color: Lens
    depth_to_color: Mount

    @cached_property
    def _depth_rays(self) -> np.ndarray:
        pixels = np.mgrid[: self.depth.height, : self.depth.width][::-1].reshape(2, -1).T
        return self.depth.rays(pixels) @ np.transpose(self.depth_to_color.R)

    def cloud_mm(self, depth_mm: np.ndarray) -> np.ndarray:
        """The (n, 3) points of a depth image, without its holes."""
        flat_mm = depth_mm.ravel()
        measured = np.flatnonzero(flat_mm > 0)
        return self._depth_rays[measured] * flat_mm[measured, None] + 1000 * np.array(self.depth_to_color.t_m)


def read_calibration(path: Path) -> Calibration:
    remedy = "docs/shape-training-data.md shows a calibration file."
    calibration = validated(read_json(path), Calibration, path, remedy)
    for lens in (calibration.depth, calibration.color):
        limits.PIXELS.check(lens.width * lens.height, path)
    return calibration


@dataclass(frozen=True)
class RgbdFrames:
    """A sequence of colour and depth images, read when asked for."""

    calibration: Calibration
    time_s: np.ndarray
    color_files: tuple[Path, ...]
    depth_files: tuple[Path, ...]

    def __len__(self) -> int:
        return len(self.time_s)

    def rgb(self, frame: int) -> np.ndarray:
        return np.asarray(_image(self.color_files[frame], self.calibration.color).convert("RGB"))

    def cloud_mm(self, frame: int) -> np.ndarray:
        image = _image(self.depth_files[frame], self.calibration.depth)
        if not image.mode.startswith(("I", "F")):
            raise HaustraError(
                f"{self.depth_files[frame]}: save depth as a 16-bit PNG or TIFF, in millimetres."
            )
        return self.calibration.cloud_mm(np.asarray(image))


def _image(path: Path, lens: Lens) -> Image.Image:
    try:
        with Image.open(path) as image:
            if image.size != (lens.width, lens.height):
                raise HaustraError(
                    f"{path}: it is {image.width} x {image.height} pixels, but the calibration is for "
                    f"{lens.width} x {lens.height}. Use the frames as the camera gave them."
                )
            image.load()
            return image
    except (UnidentifiedImageError, Image.DecompressionBombError, OSError):
        raise HaustraError(f"{path}: this is not a readable image. Remove its row from the list.") from None


def read_frames(path: Path, calibration: Calibration) -> RgbdFrames:
    """From a table of `time_s`, `color` and `depth`, whose file names are relative to it."""
    rows = read_table(path, {"time_s": ("time", "timestamp"), "color": ("colour", "rgb"), "depth": ()})
    if not rows:
        raise HaustraError(f"{path}: it lists no frames.")
    for row in rows:
        if not (row.text("color") and row.text("depth")):
            raise row.error("it needs both a color and a depth file. Complete the row, or remove it.")
    time_s = np.array([row.number("time_s") for row in rows])
    for index in np.flatnonzero(np.diff(time_s) <= 0):
        raise rows[index + 1].error("its time is not after that of the row before. Sort the rows by time.")
    color, depth = (
        tuple(existing(path.parent / row.text(column).replace("\\", "/")) for row in rows)
        for column in ("color", "depth")
    )
    return RgbdFrames(calibration, time_s - time_s[0], color, depth)
