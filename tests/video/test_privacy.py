import cv2
import numpy as np
import pytest
from footage import NAME, clear_view, colour_bars, difference, frames, menu, screen

from haustra.video.field import FieldFinder
from haustra.video.images import images_in, read_image
from haustra.video.privacy import Redactor


def shown(pictures):
    finder, redactor = FieldFinder(), Redactor()
    views = [redactor.look(frame, finder.update(frame), True) for frame in frames(pictures)]
    return [redactor.canvas(view) for view in views]


def printed(view, text=NAME, colour=(255, 255, 255), scale=0.5, at=(30, 150)):
    return cv2.putText(view.copy(), text, at, 0, scale, colour, max(round(2 * scale), 1), cv2.LINE_AA)


def legible_share(with_text, without_text):
    """Of the text's fine detail, how much is left in what is shown."""

    def detail(rgb):
        return rgb.astype(int) - cv2.blur(rgb, (9, 9))

    clean = without_text.view.rgb
    ink = detail(with_text.view.rgb) - detail(clean)
    left, top = with_text.place(np.array(with_text.view.region))[:2].round().astype(int)
    seen = detail(with_text.rgb)[top : top + len(clean), left : left + clean.shape[1]]
    return (ink * seen).sum() / (ink * ink).sum()


def test_nothing_outside_the_fields_outline_is_shown():
    named = printed(clear_view(), "ID 4711", at=(2, 16))
    (canvas,), (bare,) = shown([screen(named)]), shown([screen(clear_view())])
    assert np.array_equal(canvas.rgb, bare.rgb)
    assert canvas.rgb[..., 0].mean() > 100


@pytest.mark.parametrize("colour", [(255, 255, 255), (255, 255, 0), (0, 255, 0), (0, 0, 0)])
@pytest.mark.parametrize("scale", [0.35, 0.6, 1.0])
def test_text_over_the_picture_is_blanked_even_in_a_lone_still(colour, scale):
    (canvas,), (bare,) = shown([printed(clear_view(), colour=colour, scale=scale)]), shown([clear_view()])
    assert legible_share(canvas, bare) < 0.03
    assert difference(canvas.rgb[400:], bare.rgb[400:]) < 1


def test_a_lone_letter_is_blanked_in_video_from_the_first_frame():
    views = [clear_view(step) for step in range(10)]
    assert legible_share(shown([printed(view, "F") for view in views])[0], shown(views)[0]) < 0.03


@pytest.mark.parametrize("picture", [menu(), menu((200, 120, 60)), menu((0, 0, 0)), colour_bars()])
def test_a_menu_is_blanked_even_for_one_frame(picture):
    canvases = shown([screen(clear_view()), picture, screen(clear_view())])
    assert [canvas.view is None for canvas in canvases] == [False, True, False]


def test_the_text_of_a_real_processor_is_blanked_in_every_frame(data):
    pictures = [read_image(path) for path in images_in(data / "video/val/seq11")[:60]]
    for canvas in shown(pictures):
        left, top, right, bottom = canvas.place(np.array([46, 58, 130, 172]) / (512, 410, 512, 410)).astype(
            int
        )
        patient = canvas.rgb[top:bottom, left:right, 2]
        assert (cv2.morphologyEx(patient, cv2.MORPH_TOPHAT, np.ones((5, 5))) > 50).mean() < 0.004
