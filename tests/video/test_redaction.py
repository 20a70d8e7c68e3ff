import shutil
import subprocess

import cv2
import numpy as np
import pytest
import skimage.data
from footage import NAME, clear_view, colour_bars, difference, frames, menu, screen
from matplotlib.cbook import get_sample_data
from PIL import Image

from haustra.video.field_of_view import FieldOfViewFinder
from haustra.video.images import images_in, read_image
from haustra.video.redaction import CANVAS, HOLD_S, Redactor
from haustra.video.sources import read_video


def shown(pictures, rate_hz=25):
    """Each frame is redacted when it would be stored."""
    finder, redactor, views, images = FieldOfViewFinder(), Redactor(), [], []
    for frame in frames(pictures, rate_hz):
        views.append(redactor.look(frame, finder.update(frame)))
        if frame.time_s - views[len(images)].time_s > HOLD_S:
            images.append(redactor.redact(views[len(images)]))
    return images + [redactor.redact(view) for view in views[len(images) :]]


def read(rgb):
    """What Tesseract reads in an image."""
    if not shutil.which("tesseract"):
        pytest.skip("Tesseract is not on the PATH")
    bitmap = cv2.imencode(".bmp", cv2.resize(np.hstack([rgb[..., 0], rgb[..., 2]]), None, None, 2, 2))[
        1
    ].tobytes()
    command = ["tesseract", "-", "-", "--psm", "11"]
    return subprocess.run(command, input=bitmap, capture_output=True, check=True).stdout.decode()


def printed(view, text=NAME, colour=(255, 255, 255), scale=0.5, at=(30, 150)):
    return cv2.putText(view.copy(), text, at, 0, scale, colour, max(round(2 * scale), 1), cv2.LINE_AA)


def unredacted(image, picture):
    """The picture, laid on the canvas as `image` is."""
    affine = np.column_stack([np.diag(image.scale), image.shift + image.scale / 2 - 0.5])
    return cv2.warpAffine(picture, affine, CANVAS)


def legible_fraction(with_text, picture, bare_picture):
    """Of the text's fine detail, how much is left in what is shown."""

    def detail(rgb):
        return rgb.astype(int) - cv2.blur(rgb, (9, 9))

    ink = detail(unredacted(with_text, picture)) - detail(unredacted(with_text, bare_picture))
    return (ink * detail(with_text.rgb)).sum() / (ink * ink).sum()


def test_nothing_outside_the_fields_outline_is_shown():
    named = printed(clear_view(), "ID 4711", at=(2, 16))
    (canvas,), (bare,) = shown([screen(named)]), shown([screen(clear_view())])
    assert np.array_equal(canvas.rgb, bare.rgb)
    assert canvas.rgb[..., 0].mean() > 100


@pytest.mark.parametrize("colour", [(255, 255, 255), (255, 255, 0), (0, 255, 0), (0, 0, 0)])
@pytest.mark.parametrize("scale", [0.35, 0.6, 1.0])
def test_text_over_the_picture_is_blanked_even_in_a_lone_still(colour, scale):
    (canvas,), (bare,) = (
        shown([named := printed(clear_view(), colour=colour, scale=scale)]),
        shown([clear_view()]),
    )
    assert not canvas.is_hidden
    assert legible_fraction(canvas, named, clear_view()) < 0.03
    assert difference(canvas.rgb[400:], bare.rgb[400:]) < 1


def test_a_lone_letter_is_blanked_in_video_from_the_first_frame():
    views = [clear_view(step) for step in range(10)]
    named = [printed(view, "F") for view in views]
    assert legible_fraction(shown(named)[0], named[0], views[0]) < 0.03


@pytest.mark.parametrize(("first", "count"), [(11, 1), (14, 20)])
@pytest.mark.parametrize(("scale", "colour"), [(0.6, (255, 255, 255)), (1.6, (0, 0, 0))])
def test_a_panel_that_appears_in_mid_video_is_never_readable(first, count, scale, colour):
    views = [clear_view(step // 4) for step in range(30)]
    for index in range(first, min(first + count, 30)):
        for line in range(3):
            views[index] = printed(
                views[index], "SURNAME 1961", colour, scale, (60, round(150 + 50 * scale * line))
            )
    images = shown(views)
    assert "1961" in read(views[first])
    assert not any(word in read(images[first].rgb) for word in ("SURN", "NAME", "1961"))
    assert not any(image.is_hidden for image in images[:first])


@pytest.mark.parametrize("turns", [1, 3])
def test_text_that_runs_up_or_down_the_screen_is_blanked(turns):
    named = np.rot90(printed(np.rot90(clear_view(), -turns), scale=0.7, at=(80, 150)), turns)
    assert legible_fraction(shown([named])[0], np.ascontiguousarray(named), clear_view()) < 0.03


def photographs():
    portrait, astronaut = (
        np.asarray(Image.open(get_sample_data("grace_hopper.jpg"))),
        skimage.data.astronaut(),
    )
    return [
        portrait[130:340, 170:360],
        astronaut[70:180, 170:280],
        skimage.data.coffee(),
        skimage.data.chelsea(),
    ]


@pytest.mark.parametrize("tint", [(1, 1, 1), (1.15, 0.8, 0.65)])
@pytest.mark.parametrize("number", range(4))
def test_a_photograph_is_hidden_even_close_up_and_in_warm_light(number, tint):
    photograph = (cv2.resize(photographs()[number], (552, 480)) * tint).clip(0, 255).astype(np.uint8)
    images = shown([screen(view) for view in [clear_view()] * 3 + [photograph] * 2 + [clear_view()] * 2])
    assert [image.is_hidden for image in images[3:]] == [True, True, False, False]


@pytest.mark.parametrize("name", ["colon10k-2", "polyp-enters-view"])
def test_a_real_clip_with_no_text_is_shown_nearly_whole(data, name):
    finder, redactor, masked = FieldOfViewFinder(), Redactor(), []
    for view in [
        redactor.look(frame, finder.update(frame)) for frame in read_video(data / f"video/clips/{name}.mp4")
    ]:
        (height, width), image = view.rgb.shape[:2], redactor.redact(view)
        kept = image.rgb[(CANVAS[1] - height) // 2 :, (CANVAS[0] - width) // 2 :][:height, :width]
        masked.append((kept != view.rgb).any(axis=2)[view.rgb.max(axis=2) > 60].mean())
    assert np.mean(masked) < 0.002


@pytest.mark.parametrize("picture", [menu(), menu((200, 120, 60)), menu((0, 0, 0)), colour_bars()])
def test_a_menu_is_blanked_even_for_one_frame(picture):
    canvases = shown([screen(clear_view()), picture, screen(clear_view())])
    assert [canvas.is_hidden for canvas in canvases] == [False, True, False]


def test_the_text_of_a_real_processor_is_blanked_in_every_frame(data):
    pictures = [read_image(path) for path in images_in(data / "video/val/seq11")]
    for canvas in shown(pictures, 6):
        left, top, right, bottom = canvas.place(np.array([46, 58, 130, 172])).astype(int)
        patient = canvas.rgb[top:bottom, left:right, 2]
        assert (cv2.morphologyEx(patient, cv2.MORPH_TOPHAT, np.ones((5, 5))) > 50).mean() < 0.004
