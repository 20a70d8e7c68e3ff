import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from haustra.colon.targets import place_targets
from haustra.errors import HaustraError
from haustra.geometry.points import read_points, write_markups
from haustra.geometry.transforms import FLIP_RAS
from haustra.simulation.synthetic import synthetic_colon


def markups(system, position, **more):
    points = [
        {"label": "polyp", "position": position},
        {"position": [0, 0, 0], "positionStatus": "undefined"},
        {"label": "skipped", "position": [4, 5, 6], "positionStatus": "missing"},
        {"position": "", "positionStatus": "undefined"},
    ]
    return json.dumps(
        {"markups": [{"type": "Fiducial", "coordinateSystem": system, "controlPoints": points, **more}]}
    )


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.mrk.json", markups("LPS", [1.5, -2, 3])),
        ("a.mrk.json", markups("RAS", [-1.5, 2, 3])),
        (
            "a.fcsv",
            "# CoordinateSystem = LPS\n1,1.5,-2,3,0,0,0,1,1,1,0,polyp,,,2,0\n2,0,0,0,0,0,0,1,1,1,0,b,,,0,0\n",
        ),
        ("a.fcsv", "# CoordinateSystem = 0\n1,-1.5,2,3,0,0,0,1,1,1,0,polyp,,\n"),
        ("a.csv", "label,r,a,s,defined\npolyp,-1.5,2,3,1\nb,0,0,0,0\n"),
        ("a.mrk.json", markups("LPS", [1500, -2000, 3000], coordinateUnits="um")),
        ("a.mrk.json", markups("LPS", [1.5, -2, 3], coordinateUnits=["mm", "UCUM", "millimeter"])),
        (
            "a.fcsv",
            "# CoordinateSystem = 1\n1,1.5,-2,3,0,0,0,1,1,1,0,polyp,,,2,0\n2,7,7,7,0,0,0,1,1,1,0,b,,,3,0",
        ),
        ("a.csv", "label,l,p,s,defined\npolyp,1.5,-2,3,TRUE\nb,,,,FALSE\n"),
        ("a.csv", "name,x,y,z,coordinate system\npolyp,-1.5,2,3,RAS\n"),
        ("a.csv", "label,l,p,s\npolyp,1.5,-2,3\n"),
        ("a.csv", "Name;X (mm);Y (mm);Z (mm)\npolyp;1,5;-2;3\n"),
    ],
)
def test_every_format_in_ras_or_lps_gives_the_same_placed_point(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert [(label, point.tolist()) for label, point in read_points(tmp_path / name)] == [
        ("polyp", [1.5, -2, 3])
    ]


@pytest.mark.parametrize(
    ("name", "text", "reason"),
    [
        ("a.json", "[1]", "not Slicer markups"),
        ("a.json", markups("IJK", [1, 2, 3]), "coordinateSystem"),
        ("a.json", '{"markups": []}', "no placed point"),
        ("a.fcsv", "1,2,3,4", "CoordinateSystem"),
        ("a.csv", "x,y,z\n1,two,3", "row 2"),
    ],
)
def test_a_bad_file_is_refused_with_its_fault(tmp_path, name, text, reason):
    (tmp_path / name).write_text(text)
    with pytest.raises(HaustraError, match=reason):
        read_points(tmp_path / name)


@given(st.text().map(str.strip), st.lists(st.floats(-2000, 2000), min_size=3, max_size=3))
def test_written_markups_read_back(tmp_path_factory, name, point):
    path = tmp_path_factory.getbasetemp() / "points.mrk.json"
    write_markups(path, [(name, np.array(point))])
    assert read_points(path)[0] == (name, pytest.approx(np.array(point), abs=1e-3))


def test_a_polyp_on_the_wall_gets_its_arc_and_one_in_ras_gets_a_hint():
    colon = synthetic_colon(0)
    points = [("", np.array(target.position_mm)) for target in colon.targets]
    placed = place_targets(colon, points, "file")
    assert [one.arc_mm for one in placed] == pytest.approx([one.arc_mm for one in colon.targets], abs=5)
    assert placed[1].name == "target 2"
    with pytest.raises(HaustraError, match="fit as RAS"):
        place_targets(colon, [("polyp", points[2][1] * FLIP_RAS)], "file")


def test_skipped_points_are_counted_and_named(tmp_path, caplog):
    (tmp_path / "a.mrk.json").write_text(markups("LPS", [1, 2, 3]))
    read_points(tmp_path / "a.mrk.json")
    assert "3 left out, as skipped or not placed: (no name), skipped" in caplog.text
