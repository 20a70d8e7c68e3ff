"""The CSV that NDI Track (in NDI ToolBox) records: a row a frame, with a group of columns for each tool."""

from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from haustra.errors import HaustraError
from haustra.geometry.transforms import rigid_from_quaternion
from haustra.progress import log
from haustra.scope.recording import Recording
from haustra.scope.tools import recording_of_tools
from haustra.storage import limits
from haustra.storage.tables import HEADER_WITHIN_ROWS, Row, grids, plain_name

POSE = ("q0", "qx", "qy", "qz", "tx", "ty", "tz")
AURORA_COUNTS_PER_S = 320  # Its frame number goes up by 8, 40 times a second (Aurora API guide).


def read_ndi(path: Path, sensors: Sequence[str] = ()) -> Recording | None:
    """None if the table has no header of NDI's."""
    for grid in grids(path):
        lines = enumerate(grid, start=1)
        for _, header in islice(lines, HEADER_WITHIN_ROWS):
            names = [plain_name(cell) for cell in header]
            if {"tools", "frame", "state", "tx"} <= set(names):
                return recording_of_tools(path, *_read(path, header, names, lines), sensors)
    return None


def _tool_columns(header: list[str], names: list[str]) -> dict[str, dict[str, int]]:
    """For each tool, its columns by name. Its markers repeat State and Tx later, so the first one counts."""
    tools: dict[str, dict[str, int]] = {}
    columns: dict[str, int] = {}
    for index, name in enumerate(names):
        if name.startswith("port"):
            label = " ".join(header[index].split())
            columns = tools[f"{label} ({len(tools) + 1})" if label in tools else label] = {}
        columns.setdefault(name, index)
    return tools


def _read(
    path: Path, header: list[str], names: list[str], lines: Iterable[tuple[int, list[str]]]
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The times, and each tool's poses."""
    tools = _tool_columns(header, names)
    if not tools or not all({"frame", "state", *POSE} <= set(columns) for columns in tools.values()):
        raise HaustraError(
            f"{path}: each tool needs the columns Port, Frame, State, Q0, Qx, Qy, Qz, Tx, Ty and Tz. "
            "Record with rotations shown as quaternions."
        )
    limits.SENSORS.check(len(tools), path)
    clock = "timesec" if "timesec" in names else "frame"
    ticks, poses = [], []
    for line, cells in lines:
        if cells == header or not "".join(cells).strip():
            continue
        limits.ROWS.check(line * len(tools), path)
        row = Row.of(path, line, {clock: "".join(cells[names.index(clock) :][:1]).strip()})
        if clock == "frame" and not row.text(clock).isdecimal():
            raise row.error(f"Frame is {row.text(clock)!r}. Write digits only, without thousands separators.")
        ticks.append(row.number(clock))
        for columns in tools.values():
            if max(columns[name] for name in ("state", *POSE)) >= len(cells):
                raise HaustraError(f"{path}, row {line}: it lacks a tool's columns. Was the file cut short?")
            row = Row.of(path, line, {name: cells[columns[name]].strip() for name in ("state", *POSE)})
            works = plain_name(row.text("state")) == "ok"
            poses.append([row.number(name, empty=np.nan) if works else np.nan for name in POSE])
    time_s = np.array(ticks)
    if clock == "frame":
        log.warning("%s has no Time column: its frame numbers are read as an Aurora's.", path)
        time_s /= AURORA_COUNTS_PER_S
    values = np.reshape(poses, (-1, len(POSE)))
    matrices = rigid_from_quaternion(values[:, :4], values[:, 4:]).reshape(-1, len(tools), 4, 4)
    return time_s, dict(zip(tools, matrices.swapaxes(0, 1), strict=True))
