"""`navigate --shape`, `live --shape` and `plan --recordings`, as a user runs them."""

import csv
import json
import threading
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from drawn_colons import colon_mask, image
from scipy.spatial.transform import Rotation
from slicer_client import slicer_messages
from withdrawals import COLON, withdrawal

import haustra
from haustra.errors import HaustraError
from haustra.geometry.curves import Curve, nearest_arc
from haustra.geometry.pairs import write_pairs
from haustra.geometry.transforms import rigid, transform_points
from haustra.navigation.learning import train_model
from haustra.navigation.markers import marker_colon
from haustra.navigation.plan import COLON_FILE, SHAPE_FILE, Plan
from haustra.scope.formats.plain import write_recording
from haustra.scope.igtl_server import IgtlServer, pose_messages
from haustra.shape.methods import fit_estimator
from haustra.simulation.synthetic import synthetic_colon
from haustra.workflows.plan_recordings import PlanRecording, corrected

TURNED = rigid(
    Rotation.from_euler("zyx", [75, 140, -20], degrees=True).as_matrix(), np.array([-250, 80, 400.0])
)
RUN = withdrawal(9)


def table(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def markers_mm(folder, count):
    rows = table(folder / "markers.csv")
    return np.array([[row[f"{axis}_mm"] for axis in "xyz"] for row in rows], float).reshape(-1, count, 3)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shape")
    for seed in (0, 1, 2, 3, 9):
        write_recording(folder / f"{seed}.csv", withdrawal(seed))
    haustra.train_shape([folder / f"{seed}.csv" for seed in range(4)], folder / "colon.model")
    for name, colon in (("own", COLON), ("other", synthetic_colon(1))):
        (folder / name).mkdir()
        colon.save(folder / name / COLON_FILE)
    sitk.WriteImage(image(colon_mask()), folder / "mask.nrrd")
    return folder


@pytest.fixture(scope="module")
def phantom(data):
    return [haustra.read_recording(path) for path in sorted((data / "phantom").glob("*.dat"))]


def test_navigate_with_no_plan_writes_the_markers_of_shape_predict_and_shows_them(
    folder, cli, tmp_path, page
):
    cli("navigate", folder / "9.csv", "--shape", folder / "colon.model", "--out", tmp_path)
    haustra.predict_shape(folder / "9.csv", folder / "colon.model", tmp_path / "predicted.csv")
    assert table(tmp_path / "markers.csv") == table(tmp_path / "predicted.csv")
    assert all(float(row["radius_mm"]) > 0 for row in table(tmp_path / "colon.csv"))
    page.goto((tmp_path / "report.html").as_uri())
    assert "There is no CT" in page.inner_text(".notice")
    assert "marker" in page.inner_text(".key")


def test_a_shape_model_leaves_its_plan_untrained_and_refuses_another_colons(folder, cli, tmp_path):
    given = folder / "9.csv", "--shape", folder / "colon.model", "--out", tmp_path / "out"
    assert (
        "colon.model: the markers are of another colon"
        in cli("navigate", folder / "other", *given, status=1).stderr
    )
    assert not (tmp_path / "out").exists()
    assert json.loads(cli("navigate", folder / "own", *given, "--json").stdout)["tracking"] > 0.9
    assert "to_target_1_mm" in table(tmp_path / "out/tip.csv")[0]
    assert [path.name for path in (folder / "own").iterdir()] == [COLON_FILE]
    assert "--shape" in cli("navigate", folder / "9.csv", "--out", tmp_path, status=2).stderr


def test_sen_guides_too_with_the_mean_shapes_radius(tmp_path):
    pytest.importorskip("torch")
    write_recording(tmp_path / "short.csv", withdrawal(0).frames(slice(24)))
    haustra.train_shape([tmp_path / "short.csv"], tmp_path / "sen.model", "sen")
    haustra.navigate(None, tmp_path / "short.csv", tmp_path / "out", shape=tmp_path / "sen.model")
    estimate = haustra.predict_shape(tmp_path / "short.csv", tmp_path / "sen.model", tmp_path / "sen.csv")
    assert markers_mm(tmp_path / "out", 24) == pytest.approx(estimate.markers_mm, abs=1e-3)
    assert all(float(row["radius_mm"]) > 0 for row in table(tmp_path / "out/markers.csv"))


def test_live_records_the_colon_with_its_radii_and_the_markers(folder, tmp_path):
    write_recording(tmp_path / "short.csv", replace(RUN.frames(slice(8)), time_s=np.arange(8) / 8))
    reported = haustra.live(
        tmp_path, tracker=tmp_path / "short.csv", shape=folder / "colon.model", on_ready=str
    )
    tip = list(haustra.open_record(reported.folder).events("tip"))[-1]
    assert tip.state == "tracking"
    assert len(tip.colon_radius) == len(tip.colon) > 20
    assert np.array(tip.markers)[:, :3] == pytest.approx(RUN.markers_mm[7], abs=6)
    with pytest.raises(HaustraError, match="--shape applies only with --tracker"):
        haustra.live(tmp_path, video="a.mp4", shape=folder / "colon.model")


def test_slicer_gets_the_markers_with_their_radii_and_the_scope(folder):
    navigator = haustra.Navigator(None, shape=haustra.load_estimator(folder / "colon.model"))
    fix = navigator.update(next(iter(RUN)))
    received = slicer_messages(fix, navigator.colon)
    for name, points_mm in (("HaustraMarkers", fix.markers.markers_mm), ("HaustraScope", fix.scope_mm)):
        assert np.array(received[name].positions) == pytest.approx(points_mm * [-1, -1, 1], abs=0.01)
    assert received["HaustraColon"].diameters == pytest.approx(2 * fix.colon_radius_mm)


@pytest.mark.parametrize("ct_from_tracker", [np.eye(4), np.linalg.inv(TURNED)], ids=["as recorded", "turned"])
def test_a_phantom_run_over_openigtlink_beats_the_mean_shape(phantom, tmp_path, ct_from_tracker):
    run, model = phantom[4], fit_estimator(phantom[:4] + phantom[5:])
    model.save(tmp_path / "colon.model")

    def serve():
        server.wait_for_client()
        for poses in run.transformed(np.linalg.inv(ct_from_tracker)):
            server.send(pose_messages(poses, poses.time_s))

    with IgtlServer(0, patience_s=30) as server:
        threading.Thread(target=serve, daemon=True).start()
        address = f"igtl://127.0.0.1:{server.port}"
        haustra.navigate(None, address, tmp_path / "out", shape=tmp_path / "colon.model", seconds=2)
    found_mm = markers_mm(tmp_path / "out", 12)[: len(run)]
    errors_mm = [
        np.linalg.norm(one - run.markers_mm, axis=2).mean() for one in (found_mm, model.arrays["mean_mm"])
    ]
    assert errors_mm[0] < errors_mm[1] - 1.5
    assert np.mean([row["state"] == "tracking" for row in table(tmp_path / "out/tip.csv")[: len(run)]]) > 0.8


def test_the_real_phantom_never_seems_to_roll_and_its_sensors_alone_improve_a_plan(phantom):
    model = fit_estimator(phantom[::2], "mean")
    colon, rest_mm = marker_colon(model), model.arrays["mean_mm"]
    plan = corrected(
        Plan(colon, train_model(colon, 3)),
        [PlanRecording("", replace(run, markers_mm=None), None) for run in phantom[::2]],
    )
    arcs_mm, gains_mm = [nearest_arc(colon.centerline, one)[0] for one in rest_mm], []
    for run in phantom:
        navigator = haustra.Navigator(plan, np.eye(4))
        fixes = list(map(navigator.update, run))
        assert not any("patient" in fix.reason for fix in fixes)
        ct_mm = colon.centerline.at(navigator.colon_arc_mm)
        moves_mm = np.array(
            [Curve(fix.colon_mm - ct_mm, navigator.colon_arc_mm).at(arcs_mm) for fix in fixes]
        )
        off_mm = run.markers_mm - rest_mm
        gains_mm.append(
            np.linalg.norm(off_mm, axis=2).mean() - np.linalg.norm(off_mm - moves_mm, axis=2).mean()
        )
    assert np.mean(gains_mm[1::2]) > 0.3


def test_plan_takes_recordings_with_markers_or_landmarks_or_neither(folder, cli, tmp_path):
    bare = replace(withdrawal(4, aside_mm=(0, 6, 0)), markers_mm=None, anus=None).transformed(TURNED)
    write_recording(tmp_path / "bare.csv", bare)
    (tmp_path / "touched").mkdir()
    write_recording(tmp_path / "touched/recording.csv", bare)
    points_mm = 200 * np.eye(3)
    write_pairs(
        tmp_path / "touched/registration.csv", list("abc"), transform_points(TURNED, points_mm), points_mm
    )
    recordings = folder / "0.csv", folder / "1.csv", tmp_path / "bare.csv", tmp_path / "touched"
    out = tmp_path / "plan"
    done = cli("plan", folder / "mask.nrrd", "--recordings", *recordings, "--out", out, "--procedures", 3)
    assert "sensors of 4 recordings, and the markers of 2" in done.stderr
    plan = haustra.ready_plan(out)

    def dips_mm(plan):
        colons_mm = [fix.colon_mm[:, 1] for fix in map(haustra.Navigator(plan, np.eye(4)).update, RUN)]
        return np.median(np.ptp(colons_mm, axis=0))

    assert dips_mm(plan) > 8 > dips_mm(replace(plan, shape=None))
    haustra.plan(folder / "mask.nrrd", out, procedures=0)
    assert not (out / SHAPE_FILE).exists()


def test_a_recording_of_another_colon_leaves_no_plan(folder, cli, tmp_path):
    mirrored = replace(RUN, position_mm=RUN.position_mm * [-1, 1, 0.6], direction=RUN.direction * [-1, 1, 1])
    write_recording(tmp_path / "other.csv", replace(mirrored, markers_mm=None))
    with pytest.raises(HaustraError, match=r"other\.csv: it fits this colon in only"):
        haustra.plan(
            folder / "mask.nrrd", tmp_path / "plan", recordings=[tmp_path / "other.csv"], procedures=3
        )
    assert not (tmp_path / "plan" / COLON_FILE).exists()
    given = "plan", folder / "mask.nrrd", "--out", tmp_path / "plan"
    assert "without training" in cli(*given, "--no-train", "--recordings", folder / "0.csv", status=1).stderr
    assert "--recordings" in cli(*given, folder / "0.csv", status=2).stderr
