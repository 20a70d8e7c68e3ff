import csv
import json
import os
from dataclasses import replace

import numpy as np
import pytest
from toy_colon import CT_FROM_TRACKER, apply, toy_run, transform

from haustra.errors import HaustraError
from haustra.scope.formats.plain import write_recording
from haustra.storage.tables import write_table
from haustra.workflows.shape import predict_shape, train_shape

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
        ("new.csv", "new.csv", "course", "one of the inputs"),
        ("day0", "day0/recording.csv", "course", "one of the inputs"),
    ],
)
def test_a_bad_request_to_train_is_refused(folder, recording, out, method, message):
    with pytest.raises(HaustraError, match=message):
        train_shape([folder / recording], folder / out, method)
