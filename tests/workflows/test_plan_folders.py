"""What `plan` and `simulate` keep, replace and refuse in a folder that is in use."""

import json
import shutil

import numpy as np
import pytest
import SimpleITK as sitk
from drawn_colons import COLON, colon_ct, colon_mask, image

from haustra.errors import HaustraError
from haustra.geometry.points import read_points
from haustra.navigation.plan import Plan, load_colon
from haustra.simulation.sensors import Tracker
from haustra.storage.outputs import OutputTakenError
from haustra.workflows import plan as workflow
from haustra.workflows.simulate import simulate

TARGETS = "name,x,y,z,size,histology\nsessile,{},{},{},9,adenoma\n".format(*COLON.targets[1].position_mm)


@pytest.fixture(scope="module")
def mask(tmp_path_factory):
    path = tmp_path_factory.mktemp("scan") / "mask.nrrd"
    sitk.WriteImage(image(colon_mask()), path)
    return path


@pytest.fixture(scope="module")
def first(tmp_path_factory, mask):
    case = tmp_path_factory.mktemp("case")
    (case / "targets.csv").write_text(TARGETS)
    workflow.plan(mask, case, case / "targets.csv", procedures=0)
    return case


@pytest.fixture
def case(first, tmp_path):
    return shutil.copytree(first, tmp_path / "case")


def test_a_table_of_targets_inside_the_plans_folder_stays_whole(case):
    assert (case / "targets.csv").read_text() == TARGETS
    assert "arc_mm" in (case / "targets-2.csv").read_text()


def test_planning_again_keeps_the_targets_and_the_landmarks_that_were_edited_in_place(case, mask):
    path, before = case / "landmarks.mrk.json", load_colon(case)
    markups = json.loads(path.read_text())
    moved_mm = before.centerline.at(before.junctions_mm[2] + 60).tolist()
    markups["markups"][0]["controlPoints"] = [{"label": "splenic flexure", "position": moved_mm}]
    path.write_text(json.dumps(markups))
    for points in ({"landmarks": path}, {"targets": case / "targets.csv"}):
        colon = workflow.plan(mask, case, procedures=0, **points)
        assert colon.targets == before.targets == load_colon(case).targets
        assert colon.junctions_mm[2] == pytest.approx(before.junctions_mm[2] + 60, abs=2)
    assert json.loads(path.read_text()) == markups
    assert len(read_points(case / "landmarks-2.mrk.json")) == 7


@pytest.mark.parametrize("released", [False, True])
def test_another_scan_does_not_replace_a_plan_and_the_same_scan_does(case, mask, tmp_path, released):
    if released:
        (case / ".haustra.json").unlink()
    sitk.WriteImage(image(np.roll(colon_mask(), 3, axis=2)), tmp_path / "other.nrrd")
    with pytest.raises(OutputTakenError):
        workflow.plan(tmp_path / "other.nrrd", case, procedures=0)
    sitk.WriteImage(sitk.ReadImage(mask), tmp_path / "same.nii.gz")
    assert [
        target.name for target in workflow.plan(tmp_path / "same.nii.gz", case, procedures=0).targets
    ] == ["sessile"]
    assert (case / "targets.csv").read_text() == TARGETS


def test_a_model_that_was_trained_on_first_use_never_meets_another_colon(case, mask, tmp_path, monkeypatch):
    monkeypatch.setattr(workflow, "PROCEDURES", 3)
    colon = workflow.ready_plan(case).colon
    model = (case / "model.safetensors").read_bytes()
    (tmp_path / "points.csv").write_text(
        "name,x,y,z\nSF,{},{},{}".format(*colon.centerline.at(colon.junctions_mm[2] + 60))
    )
    workflow.plan(mask, case, landmarks=tmp_path / "points.csv", procedures=0)
    assert not (case / "model.safetensors").exists()
    (case / "model.safetensors").write_bytes(model)
    with pytest.raises(HaustraError, match="another colon"):
        Plan.load(case)


def test_options_that_cannot_apply_are_errors(mask, tmp_path, cli):
    for option in ("--procedures", "--seed"):
        assert (
            "cannot apply" in cli("plan", mask, "--out", tmp_path, "--no-train", option, 5, status=1).stderr
        )
    sitk.WriteImage(image(colon_ct()), tmp_path / "ct.nrrd")
    with pytest.raises(HaustraError, match="Leave --label out"):
        workflow.plan(tmp_path / "ct.nrrd", tmp_path / "plan", label=30)


def test_simulating_again_keeps_the_users_files_and_never_replaces_a_patients_plan(case, tmp_path):
    run, slow = tmp_path / "run", Tracker(rate_hz=0.2)
    simulate(None, run, 1, tracker=slow)
    (run / "plan" / "notes.txt").write_text("mine")
    colon = simulate(None, run, 2, tracker=slow, landmarks=False).colon
    assert (run / "plan" / "notes.txt").read_text() == "mine"
    assert load_colon(run / "plan").length_mm == colon.length_mm
    assert not (run / "registration.csv").exists()
    case.rename(tmp_path / "plan")
    with pytest.raises(OutputTakenError):
        simulate(None, tmp_path)
    assert not (tmp_path / "recording.csv").exists()
