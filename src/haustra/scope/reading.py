"""Read a recording of any format."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from haustra.progress import log
from haustra.scope.faults import without_faults
from haustra.scope.formats import plus
from haustra.scope.formats.ndi import read_ndi
from haustra.scope.formats.phantom import read_phantom
from haustra.scope.formats.plain import has_own_header, read_plain
from haustra.scope.recording import Recording
from haustra.scope.tools import check_distinct, in_their_places, no_such_sensor
from haustra.storage.files import StrPath, existing

RECORDING_IN_FOLDER = "recording.csv"


def read_recording(path: StrPath, sensors: Sequence[str] = ()) -> Recording:
    """Read the poses of a scope's sensors.

    Args:
        path: Haustra's CSV, a folder with a `recording.csv`, a PLUS sequence, NDI's CSV, or a `.dat`.
        sensors: The scope's sensors by id, tip first. By default they are taken in number order, from 1.

    Returns:
        The recording. Invalid and frozen poses are missing, and directions point towards the tip.

    Raises:
        HaustraError: The file is no recording, is damaged, or lacks one of `sensors`.
    """
    path = recording_file(path)
    check_distinct(sensors)
    if path.suffix.lower() == ".dat":
        recording = _picked(read_phantom(path), sensors, path)
    elif path.suffix.lower() in plus.SUFFIXES:
        recording = plus.read_plus(path, sensors)
    else:
        ndi = None if has_own_header(path) else read_ndi(path, sensors)
        recording = ndi or _picked(read_plain(path), sensors, path)
    recording = without_faults(recording)
    never = np.isnan(recording.position_mm[..., 0]).all(axis=0)
    if never.any():
        names = ", ".join(np.compress(never, recording.sensors))
        advice = " Without the tip's, the tip cannot be placed. If another is at the tip, use --sensor."
        log.warning("%s: missing in every frame: sensor %s.%s", path, names, advice * int(never[0]))
    return recording


def recording_file(path: StrPath) -> Path:
    """The file itself, or the one that a folder stands for."""
    return existing(Path(path, RECORDING_IN_FOLDER) if Path(path).is_dir() else path)


def _picked(recording: Recording, sensors: Sequence[str], path: Path) -> Recording:
    if unknown := [name for name in sensors if name not in recording.sensors]:
        raise no_such_sensor(path, unknown, recording.sensors)
    if sensors and (others := [name for name in recording.sensors if name not in sensors]):
        log.info("%s: %d left out: %s.", path, len(others), ", ".join(others))
    return recording.with_sensors(sensors or in_their_places(recording.sensors))
