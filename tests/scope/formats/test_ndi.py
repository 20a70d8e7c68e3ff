import numpy as np
import pytest

from haustra.errors import HaustraError
from haustra.scope.reading import read_recording

TOOL = "Frame,Face,State,Q0,Qx,Qy,Qz,Tx,Ty,Tz,Error"
UNSEEN = ",".join(["-3.697314E28"] * 7)
AURORA = f"""Tools,Port 1,{TOOL},Port 2,{TOOL}
2,Port 1,800,1,OK,0.7071068,0,0.7071068,0,1.5,2,3,0.1,Port 2,800,1,OK,1,0,0,0,4,5,6,0.1
2,Port 1,808,1,OK,{UNSEEN},0,Port 2,808,1,Out of Volume,1,0,0,0,4,5,7,0.1
"""


@pytest.mark.parametrize("marks", [",.", ";,", "\t."])
def test_an_aurora_export_is_read_with_any_separator(tmp_path, marks):
    (tmp_path / "run.csv").write_text(AURORA.translate(str.maketrans(",.", marks)))
    run = read_recording(tmp_path / "run.csv")
    assert run.sensors == ("Port 1", "Port 2")
    assert run.time_s.tolist() == [0, 1 / 40]
    assert run.position_mm[0].tolist() == [[1.5, 2, 3], [4, 5, 6]]
    assert run.direction[0, 0] == pytest.approx([1, 0, 0])
    assert np.isnan(run.position_mm[1]).all()


def test_the_time_column_counts_and_a_tools_own_markers_are_not_taken_for_it(tmp_path):
    (tmp_path / "run.csv").write_text(
        "Tools,Port 0x0A,Frame,Time [sec],Face,State,Q0,Qx,Qy,Qz,Tx,Ty,Tz,Error,Markers,State,Tx,Ty,Tz\n"
        "1,Port 0x0A,3,100.25,1,OK,1,0,0,0,1,2,3,0.2,1,Off Angle,7,8,9\n"
        "1,Port 0x0A,6,100.75,1,OK,1,0,0,0,1,2,4,0.2,1,OK,7,8,9\n"
    )
    run = read_recording(tmp_path / "run.csv")
    assert run.time_s.tolist() == [0, 0.5]
    assert run.position_mm[:, 0].tolist() == [[1, 2, 3], [1, 2, 4]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (AURORA.replace("Q0,Qx,Qy,Qz", "Rz,Ry,Rx"), "quaternions"),
        (AURORA[:-20], "row 3.*cut short"),
        (AURORA.replace("808", "1.808"), "thousands"),
    ],
)
def test_an_unusable_export_is_refused_with_its_cause(tmp_path, text, message):
    (tmp_path / "run.csv").write_text(text)
    with pytest.raises(HaustraError, match=message):
        read_recording(tmp_path / "run.csv")
