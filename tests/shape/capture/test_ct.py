import numpy as np
import pytest
import trimesh

from haustra.errors import HaustraError
from haustra.shape.capture.ct import read_centerline, read_surface


def test_a_surface_saved_in_ras_is_the_same_as_in_lps(tmp_path):
    for space, centre_mm in (("LPS", [30, 40, 50]), ("RAS", [-30, -40, 50])):
        body = trimesh.creation.box([10, 10, 10]).apply_translation(centre_mm).export(file_type="stl")
        (tmp_path / "colon.stl").write_bytes(
            f"3D Slicer output. SPACE={space}".encode().ljust(80) + body[80:]
        )
        assert read_surface(tmp_path / "colon.stl").mean(axis=0) == pytest.approx([30, 40, 50], abs=0.1)


@pytest.mark.parametrize("name", ["a.stl", "a.ply", "a.obj", "a.txt"])
@pytest.mark.parametrize("content", [b"", b"no mesh here", np.random.default_rng(0).bytes(300)])
def test_a_file_that_is_no_surface_is_refused(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(HaustraError, match="not a readable surface"):
        read_surface(tmp_path / name)


@pytest.mark.parametrize(("rows", "message"), [("", "no placed point"), ("0,0,0\n0,0,1.5", "millimetres")])
def test_a_centerline_in_metres_or_without_points_is_refused(tmp_path, rows, message):
    (tmp_path / "line.csv").write_text(f"x,y,z\n{rows}")
    with pytest.raises(HaustraError, match=message):
        read_centerline(tmp_path / "line.csv")
