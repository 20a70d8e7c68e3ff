"""A plan, recordings and shape models as release 0.1 wrote them, with what it computed from them.

All are synthetic: `simulate` with seed 1, and runs of `toy_colon`.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import haustra
from haustra.navigation.placement import register_landmarks
from haustra.scope.formats.plain import write_recording

RELEASED = Path(__file__).parent / "guidance"


def table(path):
    return np.genfromtxt(path, delimiter=",", skip_header=1)


def test_a_plan_opens_whole_and_places_the_tip_where_the_release_did():
    plan = haustra.ready_plan(RELEASED / "plan")
    assert [target.name for target in plan.colon.targets] == ["target 1", "target 2", "target 3"]
    assert plan.colon.notes == ("This colon is synthetic, made from seed 1.",)
    navigator = haustra.Navigator(
        plan, register_landmarks(RELEASED / "run/registration.csv").fixed_from_moving, shrink=False
    )
    fixes = map(navigator.update, haustra.read_recording(RELEASED / "run"))
    found_mm = [[fix.arc_mm, fix.low_mm, fix.high_mm, *fix.to_targets_mm] for fix in fixes]
    assert np.array(found_mm) == pytest.approx(table(RELEASED / "tip.csv")[:, [1, 2, 3, 7, 8, 9]], abs=0.06)


@pytest.mark.parametrize("name", ["run", "shape"])
def test_a_recording_opens_with_every_row(tmp_path, name):
    write_recording(tmp_path / "again.csv", haustra.read_recording(RELEASED / name))
    np.testing.assert_allclose(
        table(tmp_path / "again.csv"), table(RELEASED / name / "recording.csv"), atol=3e-6
    )


@pytest.mark.parametrize("method", ["course", "ridge"])
def test_a_shape_model_estimates_what_it_did_in_the_release(tmp_path, method):
    model = RELEASED / "shape" / f"{method}.model"
    assert haustra.load_estimator(model).terms == "Synthetic."
    haustra.predict_shape(RELEASED / "shape", model, tmp_path / "shape.csv")
    np.testing.assert_allclose(table(tmp_path / "shape.csv"), table(model.with_suffix(".csv")), atol=2e-3)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("colon", ('"arc_mm"', '"arc"'), "targets/0/arc_mm"),
        ("colon", "radius_mm", "damaged"),
        ("model", ('"anus": [', '"anus": [0, '), "anus"),
        ("model", "whiten", "damaged"),
        ("model", "curves_mm", "damaged"),
    ],
)
def test_a_damaged_plan_is_named_with_its_fault(tmp_path, name, change, message):
    path = shutil.copytree(RELEASED / "plan", tmp_path / "plan") / f"{name}.safetensors"
    with safe_open(RELEASED / "plan" / path.name, "numpy") as file:
        content, arrays = file.metadata()["haustra"], load_file(RELEASED / "plan" / path.name)
    if isinstance(change, str):
        del arrays[change]
    save_file(arrays, path, {"haustra": content if isinstance(change, str) else content.replace(*change)})
    with pytest.raises(haustra.HaustraError, match=f"{path.name}.*{message}"):
        haustra.ready_plan(path.parent)
