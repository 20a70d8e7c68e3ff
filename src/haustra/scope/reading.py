"""Read a recording of any format."""

from collections.abc import Sequence

from haustra.errors import HaustraError
from haustra.scope.faults import without_faults
from haustra.scope.formats import plus
from haustra.scope.formats.ndi import read_ndi
from haustra.scope.formats.phantom import read_phantom
from haustra.scope.formats.plain import read_plain
from haustra.scope.recording import Recording
from haustra.storage.files import StrPath, existing

RECORDING_IN_FOLDER = "recording.csv"


def read_recording(path: StrPath, sensors: Sequence[str] = ()) -> Recording:
    """Read a phantom `.dat`, a PLUS sequence, NDI's CSV, our CSV, or a folder with a `recording.csv`.

    `sensors` picks the scope's sensors by id, tip first. Invalid and frozen poses become missing.
    """
    path = existing(path)
    if path.is_dir():
        path = existing(path / RECORDING_IN_FOLDER)
    if path.suffix.lower() == ".dat":
        recording = read_phantom(path)
    elif path.suffix.lower() in plus.SUFFIXES:
        recording = plus.read_plus(path)
    else:
        recording = read_ndi(path) or read_plain(path)
    if unknown := [name for name in sensors if name not in recording.sensors]:
        raise HaustraError(
            f"{path}: it has no sensor {', '.join(unknown)}. Choose from: {', '.join(recording.sensors)}."
        )
    return without_faults(recording.with_sensors(sensors) if sensors else recording)
