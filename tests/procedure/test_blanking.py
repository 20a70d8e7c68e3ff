"""What is blanked by hand is gone from every stored image, and stays gone."""

import shutil
import subprocess
import sys
from pathlib import Path

import av
import numpy as np
import pytest
from consoles import LEFT, edit, scripted
from footage import decoded, difference
from PIL import Image

import haustra
from haustra import Verdict
from haustra.console.commands import Draw
from haustra.procedure.events import Blank, Undo
from haustra.workflows.archive.job import result_output

AREA = (500, 280, 600, 380)
RELEASED = Path(__file__).parents[1] / "released/records"


def brightest(folder, area=(0, 0, 736, 640)):
    """Of every image under the folder."""
    return {
        path.relative_to(folder).as_posix(): np.percentile(Image.open(path).crop(area), 99)
        for path in folder.rglob("*.jpg")
    }


def black_frames(video):
    return [index for index, frame in enumerate(decoded(video)) if frame.max() < 9]


def times(video):
    with av.open(video) as file:
        return [round(frame.time, 4) for frame in file.decode(video=0)]


def test_a_stretch_goes_from_every_image_of_that_time_and_the_rest_is_untouched(case):
    before, stamps = decoded(case / "annotated.mp4"), times(case / "annotated.mp4")
    edit(case, Verdict(1, "confirmed"), Verdict(2, "confirmed"), Draw(0, 0, 6.5, AREA), Undo())
    reported = edit(case, Blank(5, 7), Undo(), Verdict(2, "confirmed"))
    assert (black_frames(case / "annotated.mp4"), times(case / "annotated.mp4")) == ([*range(50, 71)], stamps)
    after = decoded(case / "annotated.mp4")
    assert all(np.array_equal(before[index], after[index]) for index in (*range(40), *range(80, 110)))
    assert difference(before[45], after[45]) < 3
    black = sorted(name.split("/")[0] + name[-7:] for name, level in brightest(case).items() if level < 5)
    assert (len(black), sum(name.startswith("reviewed") for name in black)) == (4, 2)
    assert reported.labelled_pictures == 1
    assert result_output(case, reported.summary.origin).obstacle() is None


def test_an_area_stays_blank_in_new_analyses_and_in_other_results_of_the_input(case, tmp_path):
    edit(case, Verdict(1, "confirmed"))
    haustra.detect(shutil.copy(tmp_path / "case.mp4", tmp_path / "twin.mp4"), case.parent, model=scripted())
    assert min(brightest(case.parent, AREA).values()) > 30
    edit(case, Blank(0, 12, AREA))
    assert max(brightest(case.parent, AREA).values()) < 9
    later = shutil.copy(tmp_path / "case.mp4", tmp_path / "later.mp4")
    results = haustra.detect([tmp_path / "case.mp4", later], case.parent, model=scripted([(5, 30, 14, LEFT)]))
    assert [result.name for result in results] == ["case", "later"]
    assert max(brightest(case.parent, AREA).values()) < 9
    for video in case.parent.glob("*/annotated.mp4"):
        assert max(frame[280:380, 500:600].mean() for frame in decoded(video)) < 2
    assert haustra.report(case).labelled_pictures == 1


@pytest.mark.parametrize("replaced", [2, 5])
def test_blanking_that_was_killed_is_finished_by_whatever_opens_the_record_next(case, replaced):
    script = f"""
import os, sys, pathlib, haustra
from haustra.procedure import events, record
record.add_edit(haustra.open_record(sys.argv[1]), events.Blank(0, 12))
real, left = pathlib.Path.replace, iter(range({replaced}))
def replace(draft, path):
    if path.name[0] != "." and ".unfinished" not in str(path) and next(left, None) is None:
        os._exit(9)
    return real(draft, path)
pathlib.Path.replace = replace
haustra.open_record(sys.argv[1])
"""
    assert subprocess.run([sys.executable, "-c", script, case], check=False).returncode == 9
    assert max(brightest(case).values()) > 100
    origin = haustra.open_record(case).summary.origin
    assert max(brightest(case).values()) < 5
    assert len(black_frames(case / "annotated.mp4")) == 110
    assert result_output(case, origin).obstacle() is None


@pytest.mark.parametrize("name", ["case", "procedure-1"])
def test_what_the_first_release_wrote_is_blanked_too(tmp_path, name):
    folder = shutil.copytree(RELEASED / name, tmp_path / name)
    record = haustra.report(folder)
    first, mode, stamps = record.summary.findings[0], record.video.stat().st_mode, times(record.video)
    edit(folder, Blank(first.first_s, first.last_s))
    levels = brightest(folder)
    assert any(name.startswith("written-by-0.1") for name in levels)
    assert all(
        (level < 5) == name.removesuffix(".jpg").removesuffix("-plain").endswith("1")
        for name, level in levels.items()
    )
    assert 0 < len(black_frames(record.video)) < len(stamps)
    assert (times(record.video), record.video.stat().st_mode) == (stamps, mode)
