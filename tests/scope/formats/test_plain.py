from dataclasses import asdict, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from toy_colon import CT_FROM_TRACKER, toy_run

from haustra.errors import HaustraError
from haustra.scope.formats.plain import appending_recording, write_recording
from haustra.scope.reading import read_recording

HEADER = "time_s,kind,id,x_mm,y_mm,z_mm,dx,dy,dz,version\n"
ROW = "0,sensor,1,1,2,3,0,0,1,1\n"


def test_a_recording_survives_being_written_and_read(tmp_path):
    run = toy_run(0, frames=20)
    run.markers_mm[3, 2] = np.nan
    run = replace(run, tracker_from_reference=np.tile(CT_FROM_TRACKER, (20, 1, 1)))
    run.tracker_from_reference[5] = np.nan
    write_recording(tmp_path / "recording.csv", run)
    back = read_recording(tmp_path)
    assert back.sensors == run.sensors
    for field in ("time_s", "position_mm", "direction", "markers_mm", "tracker_from_reference"):
        np.testing.assert_allclose(getattr(back, field), getattr(run, field), atol=1e-5)
    assert back.anus.position_mm == pytest.approx(run.anus.position_mm)


@given(
    st.integers(0, 1000),
    st.integers(0, 13),
    st.sampled_from(["", "nan", "inf", "2", "x", "1e30", " 1", "0.0"]),
)
def test_our_own_file_reads_as_any_other_table_would_with_any_cell_changed(
    tmp_path_factory, line, column, cell
):
    run = replace(toy_run(0, frames=4), tracker_from_reference=np.tile(CT_FROM_TRACKER, (4, 1, 1)))
    write_recording(path := tmp_path_factory.mktemp("own") / "run.csv", run)
    header, *rows = [text.split(",") for text in path.read_text().splitlines()]
    rows[line % len(rows)][column] = cell

    def read(separator):
        path.write_text("".join(separator.join(row) + "\n" for row in [header, *rows]))
        try:
            return asdict(read_recording(path))
        except HaustraError as error:
            return str(error)

    np.testing.assert_equal(read(","), read(";"))


def test_a_typed_table_with_semicolons_and_rows_in_any_order_is_read(tmp_path):
    (tmp_path / "run.csv").write_text(
        "Run of Monday\n\nTime;Sensor;X (mm);Y (mm);Z (mm);dx;dy;dz;Status\n"
        "0,5;10;1,5;2;3;0;0;2;ok\n0;10;1;2;3;0;0;1;OK\n0;2;4;5;6;0;1;0;\n0,5;2;9;9;9;0;1;0;INVALID\n"
    )
    run = read_recording(tmp_path / "run.csv")
    assert run.sensors == tuple(map(str, range(1, 11)))
    np.testing.assert_equal(run.position_mm[1, [1, 9]], [[np.nan] * 3, [1.5, 2, 3]])
    assert run.direction[1, 9].tolist() == [0, 0, 1]
    with pytest.raises(HaustraError, match="can be predicted but not trained"):
        run.required_markers()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER, "no rows of kind sensor"),
        (HEADER + ROW + "0,sensor,1,7,2,3,0,0,1,1", "row 3: sensor 1 has two different rows"),
        (HEADER + ROW + "1,marker,1,1,2,3,,,,1", "marker at 1 s, but no sensor"),
        (HEADER + ROW + "0,marker,0,1,2,3,,,,1", "from 1, at the cecum"),
        (HEADER + ROW + "0,marker,9999999999,1,2,3,,,,1", "over the limit"),
        (HEADER + "0,polyp,1,1,2,3,0,0,1,1", "kind is 'polyp'"),
        (HEADER + "0,sensor,1,1,2,3,0,0,1,2", "Upgrade Haustra"),
        ("time_s,id,x,y,z\n0,1,1,2,3", "needs dx, dy, dz"),
    ],
)
def test_a_faulty_table_is_refused_with_its_cause(tmp_path, text, message):
    (tmp_path / "run.csv").write_text(text)
    with pytest.raises(HaustraError, match=message):
        read_recording(tmp_path / "run.csv")


def test_an_appended_recording_cut_at_any_byte_opens_and_holds_no_wrong_pose(tmp_path):
    run = replace(toy_run(0, frames=20), tracker_from_reference=np.tile(CT_FROM_TRACKER, (20, 1, 1)))
    run = run.frames(slice(2)).with_sensors(run.sensors[:2])
    path, sizes = tmp_path / "run.csv", []
    with appending_recording(path) as write:
        for poses in run:
            write(poses)
            sizes.append(path.stat().st_size)
    whole = path.read_bytes()
    assert sizes[-1] == len(whole)
    for size in range(len(whole) + 1):
        path.write_bytes(whole[:size])
        try:
            back = read_recording(path)
        except HaustraError:
            assert whole[:size].count(b"\n") < 2
            continue
        for frame, poses in enumerate(back):
            assert poses.time_s == run.time_s[frame]
            assert poses.working.all() or size < sizes[frame]
            for field in ("position_mm", "direction"):
                expected = getattr(run, field)[frame, np.flatnonzero(poses.working)]
                assert getattr(poses, field)[poses.working] == pytest.approx(expected, abs=1e-5)
    assert back.sensors == ("1", "2")
    assert back.tracker_from_reference == pytest.approx(run.tracker_from_reference, abs=1e-5)


@pytest.mark.parametrize("axis", [(0, 0, 1), (0, 0, -1), (0.6, 0, -0.8)])
def test_a_reference_may_give_its_axis_alone(tmp_path, axis):
    (tmp_path / "run.csv").write_text(HEADER + ROW + "0,reference,r,4,5,6,{},{},{},1\n".format(*axis))
    (reference,) = read_recording(tmp_path / "run.csv").tracker_from_reference
    assert reference[:3, 2:].T.ravel() == pytest.approx([*axis, 4, 5, 6], abs=1e-4)
