"""`haustra shape convert` and `record`: from a tracker's and a camera's files to a recording in the CT."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from haustra.errors import HaustraError
from haustra.geometry.curves import Curve
from haustra.geometry.transforms import transform_points
from haustra.progress import progress
from haustra.scope.formats.plain import write_recording
from haustra.scope.reading import RECORDING_IN_FOLDER, read_recording
from haustra.scope.recording import Anus, Recording
from haustra.scope.resampling import resample
from haustra.shape.capture.alignment import Alignment, align_camera, align_tracker
from haustra.shape.capture.camera import RgbdFrames, read_calibration, read_frames
from haustra.shape.capture.clocks import match_clocks
from haustra.shape.capture.ct import read_centerline, read_surface
from haustra.shape.capture.numbering import Doubt, number_markers
from haustra.shape.capture.review import read_corrections, write_doubts
from haustra.shape.capture.spheres import MarkerLook, Sphere, find_spheres
from haustra.storage.files import StrPath
from haustra.storage.formats import Format
from haustra.storage.outputs import Output, writing_file
from haustra.workflows.shape import recordings_digest

CAPTURE_FORMAT = Format("haustra-shape-capture", 1)
DOUBTS, SUMMARY = "doubts.csv", "capture.json"


@dataclass(frozen=True)
class Rig:
    """What stays the same while runs are recorded. docs/shape-training-data.md has each file's form."""

    calibration: StrPath
    centerline: StrPath
    surface: StrPath
    landmarks: StrPath
    markers: int | None = None
    """How many there are. By default, the number that most frames show."""
    look: MarkerLook = MarkerLook()  # noqa: RUF009
    sensors: Sequence[str] = ()
    icp: bool = True


@dataclass(frozen=True)
class Capture:
    """What `record_shape` made."""

    recording: Recording
    doubts: tuple[Doubt, ...]
    alignments: tuple[Alignment, Alignment]
    camera_start_s: float
    clock_correlation: float | None
    """None if the camera's start was given."""
    doubts_file: Path


def _in_ct(
    recording: Recording, landmarks: StrPath | None, centerline: Curve | None, icp: bool
) -> tuple[Recording, Alignment | None]:
    alignment = None
    if landmarks is not None:
        alignment = align_tracker(recording, Path(landmarks), centerline if icp else None)
        recording = recording.transformed(alignment.ct_from_device)
    sensors = recording.sensors
    if not all(name.isdigit() for name in sensors) or sorted(sensors, key=int) != list(sensors):
        sensors = tuple(str(number + 1) for number in range(len(sensors)))
    anus = Anus.of(centerline) if centerline else recording.anus
    return replace(recording, sensors=sensors, anus=anus), alignment


def convert_recording(
    recording: StrPath,
    out: StrPath,
    sensors: Sequence[str] = (),
    landmarks: StrPath | None = None,
    centerline: StrPath | None = None,
    icp: bool = True,
) -> tuple[Recording, Alignment | None]:
    """Write any recording as Haustra's CSV, with its sensors numbered from the tip and facing it.

    Args:
        recording: Of any format that `read_recording` opens.
        out: The CSV to write.
        sensors: The ids of the scope's sensors, tip first.
        landmarks: A table of points in the tracker and in the CT, which registers the recording.
        centerline: The CT's centerline. It gives the anus, and refines the registration by ICP.
        icp: False keeps the landmarks' registration as it is.

    Returns:
        The recording as written, and its alignment if there are landmarks.

    Raises:
        HaustraError: An input cannot be read, or `out` exists and was not converted from this recording.
    """
    if not icp and not (landmarks and centerline):
        raise HaustraError("ICP runs only with both --landmarks and --centerline, so leave --no-icp out.")
    with writing_file(Path(out), recordings_digest([recording])) as draft:
        line = None if centerline is None else read_centerline(Path(centerline))
        converted, alignment = _in_ct(read_recording(recording, sensors), landmarks, line, icp)
        write_recording(draft, converted)
    return converted, alignment


def _spheres_in_ct(frames: RgbdFrames, look: MarkerLook, ct_from_camera: np.ndarray) -> list[list[Sphere]]:
    spheres = []
    with progress("Finding markers", len(frames)) as advance:
        for frame in range(len(frames)):
            found = find_spheres(frames.rgb(frame), frames.cloud_mm(frame), frames.calibration.color, look)
            spheres.append(
                [replace(one, centre_mm=transform_points(ct_from_camera, one.centre_mm)) for one in found]
            )
            advance(1)
    return spheres


def record_shape(
    tracker: StrPath,
    frames: StrPath,
    rig: Rig,
    out: StrPath,
    corrections: StrPath | None = None,
    camera_start_s: float | None = None,
) -> Capture:
    """Make a training recording from a tracker's poses and RGB-D frames of coloured markers.

    Args:
        tracker: The tracker's recording of the run.
        frames: A table of the camera's frames: `time_s`, `color` and `depth`.
        rig: The calibration, the CT's centerline and surface, and the landmarks.
        out: The folder for `recording.csv`, `doubts.csv` and `capture.json`.
        corrections: A reviewed copy of `doubts.csv`.
        camera_start_s: How far into the tracker's recording the first frame falls. By default it is found.

    Returns:
        The recording at the camera's times, its doubts, and how the devices were aligned.

    Raises:
        HaustraError: No frame shows all the markers, the clocks cannot be matched, or `out` is another run's.
    """
    if corrections and Path(corrections).resolve() == Path(out, DOUBTS).resolve():
        raise HaustraError(f"{corrections}: it would be written over. Rename it, and give the new name.")
    output = Output(Path(out), recordings_digest([tracker, frames]), [RECORDING_IN_FOLDER, SUMMARY])
    output.check()
    centerline, surface_mm = read_centerline(Path(rig.centerline)), read_surface(Path(rig.surface))
    images = read_frames(Path(frames), read_calibration(Path(rig.calibration)))
    poses, tracker_alignment = _in_ct(
        read_recording(tracker, rig.sensors), rig.landmarks, centerline, rig.icp
    )
    assert tracker_alignment is not None
    camera_alignment = align_camera(images, Path(rig.landmarks), surface_mm if rig.icp else None)
    ct_from_camera = camera_alignment.ct_from_device
    given = read_corrections(Path(corrections), images, ct_from_camera, rig.look) if corrections else {}
    numbered = number_markers(
        _spheres_in_ct(images, rig.look, ct_from_camera), centerline, rig.markers, given
    )

    correlation = None
    if camera_start_s is None:
        camera_start_s, correlation = match_clocks(poses, images.time_s, numbered.markers_mm)
    resampled = resample(poses, poses.time_s[0] + camera_start_s + images.time_s)
    if np.isnan(resampled.position_mm).all():
        raise HaustraError(f"{tracker}: it has no pose while the camera ran. Check --camera-start.")
    recording = replace(resampled, time_s=images.time_s.round(6), markers_mm=numbered.markers_mm)
    alignments = tracker_alignment, camera_alignment

    with output.writing() as folder:
        write_recording(folder / RECORDING_IN_FOLDER, recording)
        write_doubts(folder / DOUBTS, numbered.doubts, images, ct_from_camera)
        stored = [vars(one) | {"ct_from_device": one.ct_from_device.tolist()} for one in alignments]
        CAPTURE_FORMAT.write_json(
            folder / SUMMARY,
            {"camera_start_s": camera_start_s, "clock_correlation": correlation, "alignments": stored},
        )
    return Capture(recording, numbered.doubts, alignments, camera_start_s, correlation, output.paths[DOUBTS])
