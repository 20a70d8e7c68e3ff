"""The table of doubts that a person reviews, and the corrections that they give back in the same form."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from haustra.geometry.pairs import PIXEL, PIXEL_COLUMNS
from haustra.geometry.points import POSITION, POSITION_COLUMNS, numbers
from haustra.geometry.transforms import transform_points
from haustra.shape.capture.camera import RgbdFrames
from haustra.shape.capture.numbering import Corrections, Doubt
from haustra.shape.capture.spheres import MarkerLook, sphere_at
from haustra.storage.tables import read_table, write_table


def write_doubts(path: Path, doubts: Sequence[Doubt], frames: RgbdFrames, ct_from_camera: np.ndarray) -> None:
    camera_from_ct = np.linalg.inv(ct_from_camera)
    rows = []
    for doubt in doubts:
        pixel = ["", ""]
        if doubt.guess_mm is not None:
            centre_mm = transform_points(camera_from_ct, doubt.guess_mm)
            pixel = frames.calibration.color.pixel(centre_mm).round(1).tolist()
        rows.append(
            [doubt.frame, doubt.marker + 1, *pixel, doubt.reason, frames.color_files[doubt.frame].name]
        )
    write_table(path, ("frame", "marker", *PIXEL, "reason", "file"), rows)


def read_corrections(
    path: Path, frames: RgbdFrames, ct_from_camera: np.ndarray, look: MarkerLook
) -> Corrections:
    """Each row gives a marker's centre as a colour pixel or as a point of the CT, or is blank to drop it."""
    corrections = {}
    for row in read_table(path, {"frame": (), "marker": ()}, {**PIXEL_COLUMNS, **POSITION_COLUMNS}):
        frame, marker = row.number("frame"), row.number("marker")
        if frame not in range(len(frames)) or marker < 1 or not marker.is_integer():
            raise row.error(f"frames count from 0 to {len(frames) - 1}, and markers from 1.")
        key = int(frame), int(marker) - 1
        if key in corrections:
            raise row.error("this marker of this frame is corrected twice. Remove one row.")
        corrections[key] = np.full(3, np.nan)
        if any(map(row.text, POSITION)):
            corrections[key] = numbers([row], POSITION)[0]
        elif any(map(row.text, PIXEL)):
            pixel, lens = numbers([row], PIXEL)[0], frames.calibration.color
            sphere = sphere_at(pixel, frames.cloud_mm(key[0]), lens, look.radius_mm)
            if sphere is None:
                raise row.error(
                    "there is no depth at this pixel. Give x_mm, y_mm and z_mm, or leave it blank."
                )
            corrections[key] = transform_points(ct_from_camera, sphere.centre_mm)
    return corrections
