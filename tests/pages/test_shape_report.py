import io
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from toy_colon import toy_run

from haustra.evaluation.shape import leave_one_out
from haustra.pages.shape_report import write_shape_report
from haustra.shape.methods import FITS

NAME = "</script><b>$run$"


def test_the_replay_draws_offline_plays_and_keeps_names_as_text(page, tmp_path):
    runs = [toy_run(0, frames=30), replace(toy_run(1, frames=30), name=NAME)]
    runs[1].markers_mm[12, 3] = np.nan
    evaluation = leave_one_out(runs, {method: FITS[method] for method in ("ridge", "mean")})
    write_shape_report(tmp_path, evaluation)
    page.goto((tmp_path / "report.html").as_uri())
    page.select_option("#run", label=NAME)
    page.fill("#frame", "12")
    shown_mm = float(
        page.inner_text("#status").removeprefix("Frame 12, 2.0 s: mean error").removesuffix("mm")
    )
    assert shown_mm == pytest.approx(evaluation.by_frame_mm("ridge")[1][12], abs=0.15)
    assert page.locator("b").count() == 0
    red, green, blue = np.asarray(Image.open(io.BytesIO(page.locator("#view").screenshot())), int).T[:3]
    assert ((green > red + 60) & (green > blue + 20)).sum() > 500, "the scope is drawn"
    page.click("#play")
    page.wait_for_selector("#status:not(:has-text('Frame 12,'))")
