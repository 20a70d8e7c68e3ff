import cv2
import numpy as np
import pytest
from footage import FIELD, SCREEN, clear_view, colour_bars, frames, menu, screen

from haustra.video.field_of_view import FieldOfViewFinder, find_field_of_view
from haustra.video.picture import WHOLE, RgbPicture


def corners(field):
    return pytest.approx(np.multiply(field.region, SCREEN * 2), abs=9)


def followed(pictures, rate_hz=5):
    finder = FieldOfViewFinder()
    return [finder.update(frame) for frame in frames(pictures, rate_hz)]


def test_the_field_leaves_out_text_insets_and_panels():
    assert corners(find_field_of_view(RgbPicture(screen(clear_view())))) == FIELD


def test_narrow_band_light_is_a_field_too():
    assert corners(find_field_of_view(RgbPicture(screen(clear_view()[..., [1, 0, 2]])))) == FIELD


def test_a_black_picture_is_analysed_whole():
    assert find_field_of_view(RgbPicture(np.zeros((90, 160, 3), np.uint8))).region == WHOLE


@pytest.mark.parametrize("opening", [0 * menu(), colour_bars(), menu(), menu((200, 120, 60))])
def test_the_field_is_right_straight_after_black_bars_or_a_menu(opening):
    fields = followed([opening] * 5 + [screen(clear_view())] + [opening] * 3 + [screen(clear_view(1))])
    assert corners(fields[5]) == FIELD
    assert corners(fields[-1]) == FIELD


@pytest.mark.parametrize("ramp", [(0.4, 0.7), (0.5, 0.501)])
def test_a_dark_side_does_not_shrink_the_field(ramp):
    shade = np.interp(np.linspace(0, 1, clear_view().shape[1]), ramp, (0, 1))[:, None]
    dark = [screen((clear_view(step) * shade).astype(np.uint8)) for step in range(10)]
    assert corners(followed([screen(clear_view()), *dark])[-1]) == FIELD
    assert corners(followed([*dark, screen(clear_view()), *dark])[-1]) == FIELD


@pytest.mark.parametrize(
    "before", [screen(clear_view(), (20, 30, 572, 510)), cv2.resize(clear_view(), SCREEN)]
)
def test_a_new_layout_replaces_the_old(before):
    assert corners(followed([before] * 5 + [screen(clear_view(1))])[-1]) == FIELD
