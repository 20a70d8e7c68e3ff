import csv
import json
import os
from dataclasses import replace

import numpy as np
import pytest
from toy_colon import CT_FROM_TRACKER, apply, toy_run, transform

from haustra.errors import HaustraError
from haustra.scope.formats.plain import write_recording
from haustra.storage.outputs import OutputTakenError
from haustra.storage.tables import write_table
from haustra.workflows.shape import evaluate_shape, predict_shape, train_shape
from haustra.workflows.shape_data import convert_recording

NEW = toy_run(7, frames=40)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, cli):
    folder = tmp_path_factory.mktemp("shape")
    for seed in range(3):
        write_recording(folder / f"day{seed}" / "recording.csv", toy_run(seed, frames=40))
    write_recording(folder / "new.csv", replace(NEW, markers_mm=None))
    cli("shape", "train", "day0", "day1", "day2", "--out", "model", cwd=folder)
    return folder


def error_mm(path):
    rows = list(csv.DictReader(path.read_text().splitlines()))
    assert list(rows[0])[:6] == ["frame", "time_s", "marker", "x_mm", "y_mm", "z_mm"]
    assert [(row["frame"], row["marker"]) for row in rows[7:9]] == [("0", "8"), ("1", "1")]
    found_mm = np.array([[float(row[f"{axis}_mm"]) for axis in "xyz"] for row in rows])
    return np.linalg.norm(found_mm - NEW.markers_mm.reshape(-1, 3), axis=1).mean()


def test_predict_needs_neither_markers_nor_torch_nor_scikit_learn(folder, cli):
    traced = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    done = cli(
        "shape", "predict", "new.csv", "--model", "model", "--out", "shape.csv", cwd=folder, env=traced
    )
    imported = {line.split()[-1] for line in done.stderr.splitlines()}
    assert imported & {"numpy", "torch", "sklearn"} == {"numpy"}
    assert error_mm(folder / "shape.csv") < 5


def test_evaluate_gives_json_with_the_no_sensor_baseline(folder, cli):
    printed = cli(
        "shape", "evaluate", "day0", "day1", "day2", "--json", "--protocol", "paper", cwd=folder
    ).stdout
    result = json.loads(printed)
    assert result["mean_mm"] < result["no_sensor_mm"] / 2
    assert result["first_frame"] == 20
    assert result["runs"] == ["day0", "day1", "day2"]
    assert result["methods"]["course"]["difference_from"]["mean"]["runs_better"] == 3


def test_a_recording_in_the_trackers_coordinates_is_refused_until_it_is_registered(folder, cli):
    tracker_from_ct = transform([0, 0, 0], [0, 900, 0]) @ CT_FROM_TRACKER
    write_recording(folder / "raw.csv", NEW.transformed(tracker_from_ct))
    with pytest.raises(HaustraError, match="not in the CT's coordinates"):
        predict_shape(folder / "raw.csv", folder / "model", folder / "raw-shape.csv")
    rows = [["tracker", *apply(tracker_from_ct, point), *point] for point in 100 * np.eye(3)]
    write_table(folder / "points.csv", ["device", "x", "y", "z", "ct_x", "ct_y", "ct_z"], rows)
    cli("shape", "convert", "raw.csv", "--landmarks", "points.csv", "--out", "ct.csv", cwd=folder)
    predict_shape(folder / "ct.csv", folder / "model", folder / "raw-shape.csv")
    assert error_mm(folder / "raw-shape.csv") < 5


@pytest.mark.parametrize(
    ("recording", "out", "method", "message"),
    [
        ("new.csv", "other", "course", "can be predicted but not trained"),
        ("day0", "other", "lstm", "Choose from: course, sen"),
        ("new.csv", "new.csv", "course", "would be replaced"),
        ("day0", "day0/recording.csv", "course", "would be replaced"),
    ],
)
def test_a_bad_request_to_train_is_refused(folder, recording, out, method, message):
    with pytest.raises(HaustraError, match=message):
        train_shape([folder / recording], folder / out, method)


@pytest.mark.parametrize(
    "command",
    [
        lambda folder, out, run: train_shape([folder / run], out / "report.html", "mean"),
        lambda folder, out, run: predict_shape(folder / run, folder / "model", out / "report.html"),
        lambda folder, out, run: convert_recording(folder / run, out / "report.html"),
        lambda folder, out, run: evaluate_shape([folder / run, folder / "day2"], ["mean"], out=out),
    ],
    ids=["train", "predict", "convert", "evaluate"],
)
def test_a_command_replaces_only_its_own_unchanged_output_for_the_same_input(folder, tmp_path, command):
    command(folder, tmp_path, "day0")
    command(folder, tmp_path, "day0/recording.csv")
    with pytest.raises(OutputTakenError):
        command(folder, tmp_path, "day1")
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(OutputTakenError):
        command(folder, tmp_path, "day0")
    assert (tmp_path / "report.html").read_text() == "mine"


def test_options_that_cannot_apply_are_errors(folder, tmp_path):
    with pytest.raises(HaustraError, match="--seed cannot apply"):
        train_shape([folder / "day0"], tmp_path / "model", seed=3)
    with pytest.raises(HaustraError, match="--no-icp"):
        convert_recording(folder / "day0", tmp_path / "a.csv", icp=False)


def test_a_colon_that_moves_with_its_reference_sensor_is_estimated_as_if_still(folder, tmp_path):
    reference = np.array([transform([0, 0, frame / 100], [3 * frame, 0, 0]) for frame in range(len(NEW))])
    moving = replace(
        NEW,
        position_mm=NEW.position_mm @ reference[:, :3, :3].mT + reference[:, None, :3, 3],
        direction=NEW.direction @ reference[:, :3, :3].mT,
        tracker_from_reference=reference,
    )
    write_recording(tmp_path / "moving.csv", moving)
    predict_shape(tmp_path / "moving.csv", folder / "model", tmp_path / "shape.csv")
    assert error_mm(tmp_path / "shape.csv") < 5
