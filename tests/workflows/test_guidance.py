"""`plan`, `simulate`, `navigate` and `replay`, as a user runs them."""

import csv
import json
import re
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest
import SimpleITK as sitk
from drawn_colons import COLON, colon_mask, image
from slicer_client import slicer_messages
from small_plan import small_plan, unseen_procedure

from haustra.errors import HaustraError
from haustra.geometry.registration import register_points
from haustra.navigation.navigator import Navigator
from haustra.scope.formats.plain import write_recording
from haustra.scope.igtl_server import IgtlServer, pose_messages
from haustra.scope.reading import read_recording
from haustra.workflows.navigate import navigate
from haustra.workflows.plan import plan
from haustra.workflows.simulate import simulate

HOSTILE = "=<img src=x onerror=alert(1)></script>"


def table(path):
    with path.open() as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def planned(tmp_path_factory, cli):
    folder = tmp_path_factory.mktemp("patient-name")
    sitk.WriteImage(image(colon_mask()), folder / "mask.nrrd")
    (folder / "polyps.csv").write_text(
        "name,x,y,z\n{},{},{},{}\n".format(HOSTILE, *COLON.targets[1].position_mm)
    )
    cli(
        "plan",
        folder / "mask.nrrd",
        "--targets",
        folder / "polyps.csv",
        "--out",
        folder / "plan",
        "--procedures",
        3,
    )
    return folder / "plan"


@pytest.fixture(scope="module")
def navigated(tmp_path_factory, cli):
    folder = tmp_path_factory.mktemp("navigated")
    small_plan().save(folder / "plan")
    cli("simulate", folder / "plan", "--out", folder / "run", "--seed", 5, "--rate", 1)
    done = cli("navigate", folder / "plan", folder / "run", "--out", folder / "out", "--json")
    return folder, json.loads(done.stdout)


def test_a_runs_recording_gives_what_its_folder_gives(navigated, tmp_path):
    folder, summary = navigated
    navigate(folder / "plan", folder / "run/recording.csv", tmp_path)
    assert json.loads((tmp_path / "summary.json").read_text()) == summary
    for name in ("tip.csv", "colon.csv"):
        assert table(tmp_path / name) == table(folder / "out" / name)


def test_a_plan_has_its_columns_its_target_and_no_path(planned):
    line = table(planned / "centerline.csv")
    assert list(line[0])[:6] == ["x_mm", "y_mm", "z_mm", "arc_mm", "radius_mm", "segment"]
    assert (line[0]["segment"], line[-1]["segment"]) == ("rectum", "cecum")
    (target,) = table(planned / "targets.csv")
    assert target["name"] == f"'{HOSTILE}"
    assert float(target["arc_mm"]) == pytest.approx(COLON.targets[1].arc_mm, abs=25)
    assert not any(b"patient-name" in path.read_bytes() for path in planned.iterdir())


def test_the_preview_shows_a_targets_name_as_text(planned, page):
    page.goto((planned / "preview.html").as_uri())
    assert page.locator("#view span", has_text=HOSTILE).count() == 1
    assert page.locator("#view canvas").count() == 1


def test_planning_again_with_the_written_landmarks_keeps_the_line_and_drops_the_old_model(planned, tmp_path):
    shutil.copytree(planned, tmp_path / "plan")
    colon = plan(
        planned.parent / "mask.nrrd",
        tmp_path / "plan",
        landmarks=planned / "landmarks.mrk.json",
        procedures=0,
    )
    assert colon.length_mm == pytest.approx(float(table(planned / "centerline.csv")[-1]["arc_mm"]), abs=5)
    assert not (tmp_path / "plan" / "model.safetensors").exists()


def test_the_json_errors_are_those_of_the_files(navigated):
    folder, summary = navigated
    tips, truth = table(folder / "out" / "tip.csv"), table(folder / "run" / "truth.csv")
    assert list(tips[0])[:6] == ["time_s", "arc_mm", "low_mm", "high_mm", "segment", "state"]
    pairs = zip(tips, truth, strict=True)
    errors_mm = [
        abs(float(tip["arc_mm"]) - float(true["arc_mm"]))
        for tip, true in pairs
        if true["phase"] == "withdrawal"
    ]
    assert [summary["median_error_mm"], summary["p95_error_mm"]] == pytest.approx(
        np.percentile(errors_mm, [50, 95]), abs=0.02
    )
    assert summary["median_error_mm"] < 20


def test_the_estimates_are_the_same_without_the_truth(navigated, tmp_path):
    folder, _ = navigated
    shutil.copytree(folder / "run", tmp_path / "run", ignore=shutil.ignore_patterns("truth*"))
    assert "median_error_mm" not in navigate(folder / "plan", tmp_path / "run", tmp_path / "out")
    assert (tmp_path / "out" / "tip.csv").read_bytes() == (folder / "out" / "tip.csv").read_bytes()
    with pytest.raises(HaustraError, match="would be replaced"):
        simulate(None, tmp_path / "run")


def test_the_report_replays_and_says_that_it_is_simulated(navigated, page):
    page.goto((navigated[0] / "out" / "report.html").as_uri())
    assert "simulated" in page.inner_text("h1")
    assert "cecum" in page.inner_text("#place")
    page.locator("#frame").fill("2")
    assert "rectum" in page.inner_text("#place")


def test_a_folder_that_is_no_plan_is_named(navigated, cli, tmp_path):
    assert (
        "not a plan"
        in cli("navigate", tmp_path, navigated[0] / "run", "--out", tmp_path / "out", status=1).stderr
    )


def test_a_replayed_recording_is_navigated_live_and_kept_whole(navigated, tmp_path):
    folder, _ = navigated
    sent = read_recording(folder / "run").frames(slice(60))
    write_recording(tmp_path / "short.csv", sent)
    command = [
        sys.executable,
        "-m",
        "haustra",
        "replay",
        tmp_path / "short.csv",
        "--port",
        "0",
        "--speed",
        "1000",
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        address = re.search(r"igtl://\S+", server.stderr.readline())[0]
        navigate(
            folder / "plan",
            address,
            tmp_path / "live",
            registration=folder / "run" / "registration.csv",
            seconds=4,
        )
    np.testing.assert_allclose(
        read_recording(tmp_path / "live").position_mm[:60], sent.position_mm, atol=1e-3
    )
    live, offline = (
        [float(row["arc_mm"]) for row in table(out / "tip.csv")[:60]]
        for out in (tmp_path / "live", folder / "out")
    )
    assert live == pytest.approx(offline, abs=0.1)


def test_slicer_gets_the_tip_and_the_colon_in_ras():
    measured, colon = unseen_procedure().measurement, small_plan().colon
    navigator = Navigator(
        small_plan(),
        register_points(measured.landmarks_tracker_mm, measured.landmarks_ct_mm).fixed_from_moving,
    )
    fix = [navigator.update(poses) for poses in measured.recording.frames(slice(60))][-1]
    received = slicer_messages(fix, colon)
    assert received["HaustraTip"].matrix[:3, 3] == pytest.approx(
        colon.centerline.at(fix.arc_mm) * [-1, -1, 1], abs=0.01
    )
    assert np.array(received["HaustraColon"].positions) == pytest.approx(fix.colon_mm * [-1, -1, 1], abs=0.01)
    assert fix.segment in received["HaustraState"].string


def test_a_live_run_that_is_killed_keeps_its_poses_and_its_folder(navigated, tmp_path):
    sent = list(read_recording(navigated[0] / "run").frames(slice(40)))
    with IgtlServer(0, patience_s=30) as server:
        address, saved = f"igtl://127.0.0.1:{server.port}", tmp_path / "recording.csv"
        command = [
            sys.executable,
            "-m",
            "haustra",
            "navigate",
            navigated[0] / "plan",
            address,
            "--out",
            tmp_path,
        ]
        with subprocess.Popen(command) as process:
            server.wait_for_client()
            for poses in sent:
                server.send(pose_messages(poses, poses.time_s))
            while process.poll() is None and (
                not saved.exists() or saved.read_text().count("reference,") < 80
            ):
                time.sleep(0.05)
            process.kill()
    np.testing.assert_allclose(
        read_recording(tmp_path).position_mm[:39], [each.position_mm for each in sent[:39]], atol=1e-3
    )
    with pytest.raises(HaustraError, match="would be replaced"):
        navigate(navigated[0] / "plan", address, tmp_path)
