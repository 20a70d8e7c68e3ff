"""PLUS sequence files (`.igs.mha`, `.igs.nrrd`). The poses are in the text header; no pixel is read."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from haustra.errors import HaustraError
from haustra.scope.recording import Recording
from haustra.scope.tools import recording_of_tools
from haustra.storage import limits
from haustra.storage.files import number_order

SUFFIXES = (".mha", ".mhd", ".nrrd", ".nhdr")
FIELD = re.compile(r"Seq_Frame(\d{1,9})_(\S{1,200}?)\s*:?=(.*)")
LATEST_S = 1e15
LONGEST_LINE = 65_536  # A transform takes under 400 bytes.


def _frames(path: Path) -> list[dict[str, str]]:
    frames: dict[int, dict[str, str]] = {}
    with path.open("rb") as file:
        while line := file.readline(LONGEST_LINE).decode("latin-1"):
            limits.TEXT_BYTES.check(file.tell(), path)
            if match := FIELD.match(line):
                frames.setdefault(int(match[1]), {})[match[2]] = match[3].strip()
            elif line.startswith("ElementDataFile") or (path.suffix.lower() == ".nrrd" and not line.strip()):
                break
    return [frames[index] for index in sorted(frames)]


def read_plus(path: Path, sensors: Sequence[str] = ()) -> Recording:
    frames = _frames(path)
    names = sorted({key for frame in frames for key in frame if key.endswith("Transform")}, key=number_order)
    if not names:
        raise HaustraError(
            f"{path}: it has no Seq_Frame transforms, so it is not a PLUS sequence with poses."
        )
    limits.SENSORS.check(len(names), path)
    limits.ROWS.check(len(names) * len(frames), path)
    time_s, poses = np.empty(len(frames)), np.full((len(names), len(frames), 16), np.nan)
    for index, frame in enumerate(frames):
        try:
            time_s[index] = float(frame.get("Timestamp", ""))
            if not abs(time_s[index]) < LATEST_S:
                raise ValueError
            for tool, name in enumerate(names):
                if name in frame and frame.get(f"{name}Status", "OK").upper() == "OK":
                    poses[tool, index] = np.array(frame[name].split(), dtype=float).reshape(16)
        except ValueError:
            raise HaustraError(
                f"{path}, frame {index}: it needs a Timestamp, and 16 numbers in each transform. "
                "Was the file cut short?"
            ) from None
    transforms = [name.removesuffix("Transform") for name in names]
    matrices = poses.reshape(len(names), -1, 4, 4)
    return recording_of_tools(path, time_s, dict(zip(transforms, matrices, strict=True)), sensors)
