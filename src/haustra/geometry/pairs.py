"""Landmark pairs: a table of points known both to a device and in the CT, and the registration from it."""

from collections.abc import Sequence
from itertools import compress
from pathlib import Path

import numpy as np

from haustra.errors import HaustraError
from haustra.geometry.points import FARTHEST_MM, POSITION, POSITION_COLUMNS, numbers
from haustra.geometry.registration import Registration, register_points
from haustra.storage.tables import Row, read_table, write_table

CT_POSITION, PIXEL = ("ct_x_mm", "ct_y_mm", "ct_z_mm"), ("u_px", "v_px")
PIXEL_COLUMNS = {"u_px": ("u", "column"), "v_px": ("v", "row")}
WORST_RESIDUAL_MM = 25.0  # Touching through the skin leaves about 7.


def read_pairs(path: Path, device: str = "tracker") -> list[Row]:
    """The rows of one device, `tracker` or `camera`. With no `device` column, all are the tracker's."""
    required = {name: (name.removesuffix("_mm"),) for name in CT_POSITION}
    rows = read_table(path, required, {"device": (), **POSITION_COLUMNS, **PIXEL_COLUMNS})
    devices = [row.cells.get("device", "tracker").casefold() for row in rows]
    for row, found in zip(rows, devices, strict=True):
        if found not in ("tracker", "camera"):
            raise row.error(f"device is {row.text('device')!r}. Write tracker or camera.")
    return [row for row, found in zip(rows, devices, strict=True) if found == device]


def register_pairs(device_mm: np.ndarray, rows: Sequence[Row], where: object) -> Registration:
    """CT from device, given each row's point in the device's coordinates."""
    ct_mm = numbers(rows, CT_POSITION)
    for row in compress(rows, np.abs(np.hstack([device_mm, ct_mm])).max(axis=1) > FARTHEST_MM):
        raise row.error("this point is no measurement. Touch it again, or remove the row.")
    registration = register_points(device_mm, ct_mm, where)
    if registration.residual_mm > WORST_RESIDUAL_MM:
        raise HaustraError(
            f"{where}: the pairs miss each other by {registration.residual_mm:.0f} mm. "
            "Check that each row is one place, in millimetres, and that the CT's points are in LPS."
        )
    return registration


def write_pairs(path: Path, names: Sequence[str], tracker_mm: np.ndarray, ct_mm: np.ndarray) -> None:
    pairs = np.hstack([tracker_mm, ct_mm]).round(3).tolist()
    rows = ([name, *pair] for name, pair in zip(names, pairs, strict=True))
    write_table(path, ("name", *POSITION, *CT_POSITION), rows)
