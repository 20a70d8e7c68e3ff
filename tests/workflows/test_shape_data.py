"""From rendered RGB-D frames and a PLUS file to a recording."""

from dataclasses import replace

import numpy as np
import pytest
from toy_colon import Camera, film_run

from haustra.errors import HaustraError
from haustra.scope.reading import read_recording
from haustra.storage.tables import read_table, write_table
from haustra.workflows.shape_data import Rig, record_shape

FILES = {
    "calibration": "camera.json",
    "centerline": "centerline.csv",
    "surface": "surface.obj",
    "landmarks": "landmarks.csv",
}


@pytest.fixture(scope="module")
def film(tmp_path_factory):
    folder = tmp_path_factory.mktemp("film")
    return folder, *film_run(folder, 1, 45, Camera())


def record(folder, out, **options):
    rig = Rig(**{part: folder / name for part, name in FILES.items()}, icp=False)
    rig = replace(rig, **options.pop("rig", {}))
    return record_shape(folder / "run.igs.mha", folder / "frames.csv", rig, out, **options)


def test_one_command_gives_markers_within_3_mm_and_flags_the_rest(film, cli, tmp_path):
    folder, markers_mm, poses = film
    options = [text for part, name in FILES.items() for text in (f"--{part}", name)]
    printed = cli(
        "shape", "record", "run.igs.mha", "frames.csv", *options, "--out", tmp_path, cwd=folder
    ).stdout
    assert "Camera to CT: landmarks leave" in printed
    assert "so it is not used" in printed  # The scope pushes this colon aside, which misleads ICP.
    run = read_recording(tmp_path)
    error_mm = np.linalg.norm(run.markers_mm - markers_mm, axis=2)
    assert np.nanmax(error_mm) < 3
    doubts = read_table(tmp_path / "doubts.csv", {"frame": (), "marker": ()})
    assert [[row.number("frame"), row.number("marker") - 1] for row in doubts] == np.argwhere(
        np.isnan(error_mm)
    ).tolist()
    assert 15 <= len(doubts) < 35
    assert run.sensors == poses.sensors
    assert np.nanmedian(np.linalg.norm(run.position_mm - poses.position_mm, axis=2)) < 3
    assert (np.nanmedian(np.vecdot(run.direction, poses.direction)[:, :4], axis=0) > 0.95).all()


def test_corrections_give_a_marker_by_pixel_or_by_point_or_drop_it(film, tmp_path):
    folder, markers_mm, _ = film
    pixel = Camera().pixel(markers_mm[0, 2]).tolist()
    rows = [[0, 3, *pixel, "", "", ""], [2, 1, "", "", *markers_mm[2, 0].tolist()], [3, 12]]
    write_table(tmp_path / "fixed.csv", ["frame", "marker", "u_px", "v_px", "x_mm", "y_mm", "z_mm"], rows)
    capture = record(folder, tmp_path / "out", corrections=tmp_path / "fixed.csv", camera_start_s=1.7)
    found_mm = capture.recording.markers_mm
    assert found_mm[0, 2] == pytest.approx(markers_mm[0, 2], abs=2)
    assert found_mm[2, 0] == pytest.approx(markers_mm[2, 0])
    assert np.isnan(found_mm[3, 11]).all()
    assert (3, 11) not in [(doubt.frame, doubt.marker) for doubt in capture.doubts]


@pytest.mark.parametrize(
    ("part", "old", "new", "message"),
    [
        ("calibration", '"fx": 365', '"fx": "wide"', "depth.fx"),
        ("calibration", '"width": 512', '"width": 640', "512 x 424 pixels, but the calibration is for 640"),
        ("landmarks", "camera", "tracker", "row 3: x_mm is ''"),
        ("landmarks", ",200.0,45.0,0.0", ",200.0,45.0,300.0", "miss each other"),
    ],
)
def test_a_faulty_file_is_named_and_nothing_is_written(film, tmp_path, part, old, new, message):
    (tmp_path / FILES[part]).write_text((film[0] / FILES[part]).read_text().replace(old, new))
    with pytest.raises(HaustraError, match=message):
        record(film[0], tmp_path / "out", rig={part: tmp_path / FILES[part]})
    assert not (tmp_path / "out").exists()


def test_reviewed_doubts_are_never_written_over(film, tmp_path):
    with pytest.raises(HaustraError, match="written over"):
        record(film[0], tmp_path, corrections=tmp_path / "doubts.csv")
