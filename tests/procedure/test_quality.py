from contextlib import closing

import cv2
import numpy as np
import pytest
from footage import clear_view, rows, write_video
from hypothesis import given
from hypothesis import strategies as st

import haustra
from haustra.procedure.events import Header, StoredFinding, ViewChange
from haustra.procedure.recorder import Recorder
from haustra.procedure.view_state import judge_view
from haustra.video.field_of_view import find_field_of_view

RATE_HZ = 5


def procedure_of(views, end_s, *events):
    procedure = haustra.Procedure(Header("case", "", True))
    for event in (*(ViewChange(state, time_s=time_s) for time_s, state in views), *events):
        procedure.apply(event)
    procedure.apply(haustra.End(time_s=end_s))
    return procedure


def seen(number, *appearances):
    times = appearances[0][0], 0, appearances[-1][1]
    return StoredFinding(haustra.Finding(number, 0, *times, appearances=appearances))


def test_withdrawal_runs_from_the_cecum_until_the_scope_leaves_with_and_without_polyps():
    views = [(0, "outside"), (10, "usable"), (100, "red-out"), (120, "usable"), (400, "outside")]
    findings = seen(1, (90, 115)), seen(2, (200, 210), (220, 230), (300, 305)), seen(3, (225, 240))
    dismissed = seen(4, (350, 360)), haustra.Verdict(4, "dismissed")
    procedure = procedure_of(views, 450, *findings, *dismissed, haustra.Cecum(True, time_s=110))
    assert procedure.quality == haustra.Quality(390, 370, 110, 400, 290, 290 - 5 - 40 - 5, 280)


@pytest.mark.parametrize(
    "cecum", [haustra.Cecum("not reached"), haustra.Cecum(False), haustra.Cecum(True, time_s=25)]
)
def test_without_a_cecum_inside_the_body_there_is_no_withdrawal_time(cecum):
    views = [(0, "usable"), (20, "outside")]
    assert procedure_of(views, 30, haustra.Cecum(True, time_s=5), cecum).withdrawal_s is None


def test_a_slip_of_the_classifier_moves_neither_the_exit_nor_the_time_inside():
    views = [
        (0, "usable"),
        (5, "outside"),
        (5.5, "usable"),
        (20, "outside"),
        (60, "blurred"),
        (61, "outside"),
    ]
    quality = procedure_of(views, 90).quality
    assert (quality.inside_s, quality.usable_s, quality.exit_s) == (20, 19.5, 20)


@given(
    st.dictionaries(
        st.integers(0, 99), st.sampled_from(["outside", "no picture", "usable", "dark"]), min_size=1
    ),
    st.integers(0, 100),
)
def test_the_figures_nest(views, cecum_s):
    marked = haustra.Cecum(True, time_s=cecum_s)
    quality = procedure_of(sorted(views.items()), 100, seen(1, (30, 50)), marked).quality
    assert 0 <= quality.usable_s <= quality.inside_s <= 100
    if quality.withdrawal_s is not None:
        assert 0 <= quality.inspection_s <= quality.withdrawal_s >= quality.withdrawal_usable_s


def state_of(image):
    picture = haustra.Frame(0, 0.0, image).picture
    return judge_view(picture, find_field_of_view(picture)).state


def test_real_frames_are_judged_as_they_were_model_labelled(data, request):
    labels = [
        row for row in rows(request.config.rootpath / "benchmarks/view_labels.csv") if row["use"] == "report"
    ]
    for usable, least in (("1", 0.9), ("0", 0.55)):
        states = [state_of(data / row["file"]) for row in labels if row["usable"] == usable]
        assert np.mean([(state == "usable") == (usable == "1") for state in states]) > least


def test_a_real_view_that_is_spoilt_says_how(data):
    rgb = haustra.Frame(0, 0.0, sorted((data / "view-quality/bbps-2-3").iterdir())[0]).rgb
    smooth = cv2.GaussianBlur(rgb, (0, 0), rgb.shape[0] / 40)
    spoilt = (
        rgb,
        smooth,
        rgb // 6,
        cv2.multiply(smooth, (1.2, 0.5, 0.2, 0)),
        rgb[..., [0, 0, 2]] // np.uint8([1, 1, 3]),
    )
    assert [state_of(image) for image in spoilt] == ["usable", "blurred", "dark", "red-out", "flooded"]


@pytest.mark.parametrize("video", [False, True])
def test_times_are_within_a_second_on_a_real_clip_between_photographs(data, tmp_path, video):
    photographs = pytest.importorskip("skimage.data")
    inside = [frame.rgb for frame in haustra.read_video(data / "video/clips/polyp-enters-view.mp4")][::5]
    before, after = (
        cv2.resize(image, (560, 480)) for image in (photographs.astronaut(), photographs.coffee())
    )
    pictures = [before] * 14 + inside + [after] * 23
    times_ms = [1000 * number // RATE_HZ for number in range(len(pictures))]
    clip = write_video(tmp_path / "case.mp4", pictures, times_ms=times_ms)
    (result,) = haustra.detect(clip, tmp_path / "out", model=lambda _: [], video=video)
    procedure = haustra.open_record(result.folder).procedure
    procedure.apply(haustra.Cecum(True, time_s=5))
    assert procedure.quality.inside_s == pytest.approx(len(inside) / RATE_HZ, abs=1)
    assert procedure.withdrawal_s == pytest.approx((14 + len(inside)) / RATE_HZ - 5, abs=1)


def test_a_live_outage_is_not_time_inside_the_body(tmp_path):
    with closing(Recorder(tmp_path, Header("case", "", True), rate_hz=RATE_HZ, live=True)) as recorder:
        pipeline = haustra.Pipeline(lambda _: [], sinks=[recorder])
        for step in (*range(10), *range(50, 60)):
            pipeline.process(clear_view(), time_s=step / RATE_HZ)
        pipeline.emit(haustra.End(time_s=30))
    assert haustra.open_record(tmp_path).procedure.quality.inside_s == pytest.approx(4, abs=0.6)
