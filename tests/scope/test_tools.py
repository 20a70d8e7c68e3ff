"""One set-up gives the same poses as a PLUS file and over a live link."""

import threading
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from pyigtl import TransformMessage
from toy_colon import CT_FROM_TRACKER, toy_run

from haustra.errors import HaustraError
from haustra.geometry.transforms import pose_matrix
from haustra.navigation.placement import with_the_patient_still
from haustra.scope.formats.plain import write_recording
from haustra.scope.igtl_client import TrackerLink
from haustra.scope.igtl_server import IgtlServer
from haustra.scope.reading import read_recording
from haustra.scope.tools import assign_roles

FRAMES = 12
RUN = toy_run(0).frames(slice(FRAMES)).with_sensors("123")
REFERENCE = np.array([np.linalg.matrix_power(CT_FROM_TRACKER, frame // 6 + 1) for frame in range(FRAMES)])


def transforms(frame, numbers=(1, 2, 3), sign=(1, 1, 1)):
    return {
        f"Sensor{number}To{frame}": np.array(
            [pose_matrix(poses.position_mm[index], sign[index] * poses.direction[index]) for poses in RUN]
        )
        for index, number in enumerate(numbers)
    }


@pytest.fixture(params=["file", "live"])
def read(request, tmp_path):
    def from_file(tools, sensors=()):
        lines = [f"Seq_Frame{frame:04}_Timestamp = {time_s}" for frame, time_s in enumerate(RUN.time_s)]
        for name, matrices in tools.items():
            for frame, matrix in enumerate(matrices):
                lines.append(f"Seq_Frame{frame:04}_{name}Transform = {' '.join(map(str, matrix.flat))}")
        (tmp_path / "run.igs.mha").write_text("\n".join(lines))
        return read_recording(tmp_path / "run.igs.mha", sensors)

    def from_link(tools, sensors=()):
        def serve():
            server.wait_for_client()
            for frame, time_s in enumerate(RUN.time_s):
                server.send(TransformMessage(tools[name][frame], time_s, name) for name in tools)

        with IgtlServer(0) as server:
            threading.Thread(target=serve, daemon=True).start()
            link = TrackerLink(f"igtl://127.0.0.1:{server.port}", sensors)
            return link.recording(list(islice(link.frames(20), FRAMES)))

    return from_file if request.param == "file" else from_link


@pytest.mark.parametrize("others", [{}, {"ReferenceToTracker": REFERENCE}, {"TrackerToReference": REFERENCE}])
@pytest.mark.parametrize("sensors", [(), ("Sensor1", "Sensor2ToReference", "Sensor3")])
def test_sensors_in_the_references_frame_are_sensors_and_are_not_moved_again(read, others, sensors):
    run = read(transforms("Reference") | others, sensors)
    assert run.position_mm == pytest.approx(RUN.position_mm, abs=1e-3)
    assert with_the_patient_still(run).position_mm == pytest.approx(RUN.position_mm, abs=1e-3)


def test_sensors_given_in_both_frames_count_once_and_are_moved_once(read):
    in_tracker = {name: REFERENCE @ poses for name, poses in transforms("Tracker").items()}
    run = read(transforms("Reference") | in_tracker | {"ReferenceToTracker": REFERENCE})
    still_mm = with_the_patient_still(run).position_mm
    assert still_mm == pytest.approx(RUN.transformed(REFERENCE[0]).position_mm, abs=1e-2)


def test_when_sensors_start_at_two_the_tips_is_missing_and_that_is_said(read, caplog):
    run = read(transforms("Tracker", (2, 3, 4)))
    assert np.isnan(run.position_mm[:, 0]).all()
    assert run.position_mm[:, 1:] == pytest.approx(RUN.position_mm, abs=1e-3)
    assert "sensor Sensor1." in caplog.text


@pytest.mark.parametrize("sign", [(-1, -1, -1), (1, -1, 1), (-1, 1, 1)])
def test_directions_that_point_away_from_the_tip_are_turned_round(read, sign):
    assert read(transforms("Tracker", sign=sign)).direction == pytest.approx(RUN.direction, abs=1e-3)


def test_other_tools_are_left_out_counted_and_named(read, caplog):
    run = read(transforms("Tracker") | {"ProbeToTracker": REFERENCE, "StylusTipToTracker": REFERENCE})
    assert run.position_mm == pytest.approx(RUN.position_mm, abs=1e-3)
    assert "2 left out: ProbeToTracker, StylusTipToTracker" in caplog.text


@pytest.mark.parametrize(
    ("names", "sensors", "reference"),
    [
        ("Coil2ToTracker Coil3ToTracker TipToTracker", "Tip Coil2 Coil3", ""),
        ("Shaft1 Shaft2 Tip PatientRef", "Tip Shaft1 Shaft2", "PatientRef"),
        ("Shaft Tip Ref", "Tip Shaft", "Ref"),
        ("S0 S1", "S0 S1", ""),
        ("Tool1ToRAS Tool3ToRAS ReferenceToTracker", "Tool1 Tool2 Tool3", ""),
        ("ColonSensor1ToRefere ColonSensor2ToRef", "ColonSensor1 ColonSensor2", ""),
        ("Sensor1ToPatient PatientToTracker", "Sensor1", ""),
        ("SN610066 SN610070", "SN610066 SN610070", ""),
    ],
)
def test_common_ways_to_name_tools_give_their_roles(names, sensors, reference):
    roles = assign_roles(names.split())
    assert (list(roles.sensors), roles.reference) == (sensors.split(), reference)


def test_a_table_without_sensor_one_lacks_its_tip_unless_the_user_names_another(tmp_path):
    write_recording(tmp_path / "recording.csv", replace(RUN, sensors=("2", "3", "4")))
    assert next(iter(read_recording(tmp_path))).working.tolist() == [False, True, True, True]
    assert read_recording(tmp_path, ["2", "3", "4"]).sensors == ("2", "3", "4")
    with pytest.raises(HaustraError, match="twice"):
        read_recording(tmp_path, ["2", "2"])
