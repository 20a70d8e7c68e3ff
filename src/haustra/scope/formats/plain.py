"""Haustra's own recording: a CSV with a row for each point at each time. docs/shape.md defines it."""

import csv
import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from haustra.errors import HaustraError
from haustra.geometry.points import FARTHEST_MM, POSITION, POSITION_COLUMNS
from haustra.geometry.transforms import quaternion_of_axis, rigid_from_quaternion
from haustra.scope.recording import Anus, Poses, Recording
from haustra.scope.tools import MOST_PLACES
from haustra.storage import limits
from haustra.storage.files import StrPath, number_order
from haustra.storage.formats import Format
from haustra.storage.tables import Row, plain_name, read_table, write_table

FORMAT = Format("haustra-recording", 1)
DIRECTION, QUATERNION = ("dx", "dy", "dz"), ("q0", "qx", "qy", "qz")
COLUMNS = ("time_s", "kind", "id", *POSITION, *DIRECTION, *QUATERNION, "version")
REQUIRED = {"time_s": ("time", "timestamp"), "id": ("sensor", "sensor id"), **POSITION_COLUMNS}
OPTIONAL = dict.fromkeys(("kind", "status", "version", *DIRECTION, *QUATERNION), ())
VALUES = {
    "sensor": POSITION + DIRECTION,
    "marker": POSITION,
    "reference": POSITION + QUATERNION,
    "anus": POSITION + DIRECTION,
}
"""The columns that each kind of row fills."""

Readings = dict[str, dict[str, tuple[np.ndarray, np.ndarray]]]
"""By kind, then by id: the times, and a row of values for each."""
OWN_ROW = np.dtype(
    [("time_s", float), ("kind", "S10"), ("id", "S10"), ("values", float, 10), ("version", int)]
)


def write_recording(path: StrPath, recording: Recording) -> None:
    """Write a recording as Haustra's CSV. A file at `path` is replaced."""

    def rows() -> Iterator[list[object]]:
        for frame, poses in enumerate(recording):
            if frame == 0 and (anus := recording.anus):
                yield _row(poses.time_s, "anus", "anus", np.hstack([anus.position_mm, anus.inward]))
            yield from _pose_rows(poses, recording.sensors)
            if recording.markers_mm is not None:
                for number, marker_mm in enumerate(recording.markers_mm[frame], start=1):
                    yield _row(poses.time_s, "marker", number, marker_mm)

    write_table(Path(path), COLUMNS, rows())


@contextmanager
def appending_recording(path: StrPath) -> Iterator[Callable[[Poses], None]]:
    """Yield a function that adds one frame to a new file, with the sensors numbered from 1.

    Each frame is flushed, so a process that is killed leaves a recording that opens.
    """
    with Path(path).open("x", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(COLUMNS)

        def write(poses: Poses) -> None:
            writer.writerows(_pose_rows(poses, range(1, len(poses.position_mm) + 1)))
            file.flush()

        yield write


def _pose_rows(poses: Poses, sensors: Sequence[object]) -> Iterator[list[object]]:
    for name, pose in zip(sensors, np.hstack([poses.position_mm, poses.direction]), strict=True):
        yield _row(poses.time_s, "sensor", name, pose)
    if (matrix := poses.tracker_from_reference) is not None:
        values = np.full(7, np.nan)
        if np.isfinite(matrix).all():
            values[:3] = matrix[:3, 3]
            values[3:] = Rotation.from_matrix(matrix[:3, :3]).as_quat(scalar_first=True)
        yield _row(poses.time_s, "reference", "reference", values)


def _row(time_s: float, kind: str, name: object, values: np.ndarray) -> list[object]:
    # Six decimals keep a resting sensor's noise, so that it is not read back as frozen.
    cells = {} if np.isnan(values).any() else dict(zip(VALUES[kind], values.round(6), strict=True))
    return [time_s, kind, name, *(cells.get(column, "") for column in COLUMNS[3:-1]), FORMAT.version]


def has_own_header(path: Path) -> bool:
    with path.open("rb") as file:
        return file.readline(1000).strip() == ",".join(COLUMNS).encode()


def _was_cut_short(path: Path) -> bool:
    """Whether it has our header, under which every row ends in its version, and no last line break."""
    with path.open("rb") as file:
        file.seek(-1, os.SEEK_END)
        return has_own_header(path) and file.read() not in b"\r\n"


def read_plain(path: Path) -> Recording:
    readings = _read_own(path) or _read_any(path)
    if not readings["sensor"]:
        raise HaustraError(f"{path}: it has no rows of kind sensor, so there is no scope to follow.")
    time_s = np.unique(np.concatenate([times_s for times_s, _ in readings["sensor"].values()]))

    def grid(kind: str, names: list[str]) -> np.ndarray:
        limits.ROWS.check(len(time_s) * len(names), f"{path}, with a row for every {kind} at every time")
        values = np.full((len(time_s), len(names), len(VALUES[kind])), np.nan)
        for column, name in enumerate(names):
            if name in readings[kind]:
                times_s, found = readings[kind][name]
                for stray_s in times_s[~np.isin(times_s, time_s)]:
                    raise HaustraError(
                        f"{path}: there is a {kind} at {stray_s:g} s, but no sensor. "
                        "Give all rows of a frame the same time_s."
                    )
                values[time_s.searchsorted(times_s), column] = found
        return values

    sensors = list(readings["sensor"])
    if all(any(letter.isdigit() for letter in name) for name in sensors):
        sensors.sort(key=number_order)
    poses = grid("sensor", sensors)
    markers_mm = reference = anus = None
    if readings["marker"]:
        count = max(map(int, readings["marker"]))
        limits.SENSORS.check(count, f"{path}, markers")
        markers_mm = grid("marker", [str(number + 1) for number in range(count)])
    if readings["reference"]:
        values = grid("reference", [""])[:, 0]
        reference = rigid_from_quaternion(values[:, 3:], values[:, :3])
    if readings["anus"]:
        position_mm, inward = readings["anus"][""][1][0].reshape(2, 3)
        length = np.linalg.norm(inward)
        anus = Anus(position_mm, inward / length) if length > 0 else Anus(position_mm)
    return Recording(
        path.stem,
        tuple(sensors),
        time_s,
        poses[..., :3],
        poses[..., 3:],
        markers_mm,
        anus,
        reference,
    )


def _read_own(path: Path) -> Readings | None:
    """A whole file as Haustra writes it, ten times as fast. None for any other, which needs `_read_any`."""
    limits.TEXT_BYTES.check(path.stat().st_size, path)
    with path.open(encoding="ascii") as file:
        try:
            if not (has_own_header(path) and file.readline() and (first := file.readline()).strip()):
                return None
            lines = (line.replace(",,", ",nan,").replace(",,", ",nan,") for line in chain([first], file))
            rows = np.loadtxt(islice(lines, limits.ROWS.most + 1), OWN_ROW, None, ",", ndmin=1)
        except ValueError:
            return None
    limits.ROWS.check(len(rows), path)
    readings: Readings = {kind: {} for kind in VALUES}
    unread = np.ones(len(rows), bool)
    for kind, columns in VALUES.items():
        own = (rows["kind"] == kind.encode()) & (rows["version"] == 1) & np.isfinite(rows["time_s"])
        is_numbered = kind in ("sensor", "marker")
        for name in map(str, range(1, MOST_PLACES + 1)) if is_numbered else [kind]:
            if len(at := np.flatnonzero(own & (rows["id"] == name.encode()))):
                values = rows["values"][at[:, None], [COLUMNS.index(column) - 3 for column in columns]]
                is_whole = (abs(values) < FARTHEST_MM).all(axis=1)
                is_blank = np.isnan(values).all(axis=1) & (kind != "anus")
                if (is_whole | is_blank).all() and (np.diff(rows["time_s"][at]) > 0).all():
                    readings[kind][name * is_numbered], unread[at] = (rows["time_s"][at], values), False
    return None if unread.any() else readings


def _read_any(path: Path) -> Readings:
    found: dict[str, dict[str, dict[float, list[float]]]] = {kind: {} for kind in VALUES}
    rows = read_table(path, REQUIRED, OPTIONAL)
    if rows and not rows[-1].text("version") and _was_cut_short(path):
        rows.pop()
    for row in rows:
        _add(row, found)
    return {
        kind: {name: (np.array([*by_time]), np.array([*by_time.values()])) for name, by_time in by_id.items()}
        for kind, by_id in found.items()
    }


def _add(row: Row, readings: dict[str, dict[str, dict[float, list[float]]]]) -> None:
    if row.text("version") not in ("", "1"):
        FORMAT.check({"format": FORMAT.name, "version": row.number("version")}, row.path)
    kind, name = plain_name(row.text("kind")) or "sensor", row.text("id")
    if kind not in VALUES:
        raise row.error(f"kind is {kind!r}. Use one of: {', '.join(VALUES)}.")
    if kind == "marker":
        number = row.number("id")
        if number < 1 or not number.is_integer():
            raise row.error(f"the marker's id is {name!r}. Number the markers from 1, at the cecum.")
        name = str(int(number))
    elif kind != "sensor":
        name = ""
    elif not name:
        raise row.error("the sensor has no id. Number the sensors from 1, at the tip.")
    columns = VALUES["sensor" if kind == "reference" and row.text("dz") and not row.text("q0") else kind]
    values = [row.number(column, empty=np.nan) for column in columns]
    values = [value if abs(value) < FARTHEST_MM else np.nan for value in values]
    if kind == "anus":
        if np.isnan(values[:3]).any():
            raise row.error("the anus needs a position in millimetres. Complete the row, or remove it.")
    elif row.text("status").casefold() not in ("", "ok"):
        values = [np.nan] * len(values)
    elif (
        math.isnan(sum(values))
        and not math.isnan(values[0])
        and (absent := [column for column in columns if not row.text(column)])
    ):
        raise row.error(f"a {kind} needs {', '.join(absent)}. Complete the row, or correct its kind.")
    if kind == "reference" and columns == VALUES["sensor"]:
        values[3:] = quaternion_of_axis(np.array(values[3:]))
    by_time, time_s = readings[kind].setdefault(name, {}), row.number("time_s")
    first = by_time.setdefault(time_s, values)
    if first is not values and not np.array_equal(first, values, equal_nan=True):
        raise row.error(f"{kind} {name} has two different rows at {time_s:g} s. Remove one.")
    limits.SENSORS.check(len(readings[kind]), row.path)
