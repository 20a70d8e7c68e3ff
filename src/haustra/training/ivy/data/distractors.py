"""What report stills lack and video is full of: views with no polyp, bubbles and stool."""

from dataclasses import replace

import cv2
import numpy as np

from haustra.training.ivy.data.augment import HINT_PX, Augmented, smooth_noise

COVERED_FRACTION = 0.25
LITTERED_FRACTION = 0.3
MARGIN = 1.6  # A patch's width over that of the box that it hides.
DARKEST_WALL = 30  # Darker pixels lie outside the field, or far down the lumen.
STOOL_TINTS = np.array([[1.0, 1.25, 0.35], [0.85, 0.95, 0.3], [1.1, 1.45, 1.0], [0.7, 0.9, 0.35]])

_AXIS = np.abs(np.linspace(-15 / 16, 15 / 16, 16, dtype=np.float32))
_FROM_MIDDLE = (_AXIS**2.6 + _AXIS[:, None] ** 2.6) ** (1 / 2.6)  # Over a patch, on a coarse grid.
_OPACITY = np.clip((0.97 - _FROM_MIDDLE) / 0.25, 0, 1)


def with_distractors(picture: Augmented, random: np.random.Generator) -> Augmented:
    """Harder pictures, which suit a network that knows polyps already."""
    size, choice = len(picture.rgb), random.random()
    if choice < COVERED_FRACTION:
        picture = covered(picture, random)
    elif choice < 2 * COVERED_FRACTION:  # The same seam beside a polyp, so that a seam tells nothing.
        half = np.full(2, size * random.uniform(0.05, 0.2))
        if (place := _free_wall(picture, half * MARGIN, random)) is not None:
            _patch(picture, place, half, random)
    if random.random() < LITTERED_FRACTION:
        litter(picture, random)
    return picture


def covered(picture: Augmented, random: np.random.Generator) -> Augmented:
    """With a lone polyp hidden under other wall, if there is enough of that.

    When every picture has a polyp, a network learns to box the likeliest thing in any view.
    """
    if len(picture.xyxy) == 1:
        low, high = picture.xyxy.reshape(2, 2)
        if _patch(picture, (low + high) / 2, (high - low) / 2, random):
            return replace(picture, xyxy=picture.xyxy[:0], classes=picture.classes[:0])
    return picture


def litter(picture: Augmented, random: np.random.Generator) -> None:
    """Draw a few bubbles, or a few pieces of stool, away from the polyps."""
    side, draw = len(picture.rgb), _bubble if random.random() < 0.5 else _stool
    for _ in range(random.integers(1, 4)):
        half = side * np.exp(random.uniform(np.log(0.03), np.log(0.25)) + random.uniform(-0.25, 0.25, 2))
        if not _touches(picture.xyxy, middle := random.uniform(0, side, 2), 1.3 * half):
            low, high = np.rint([middle - 1.3 * half, middle + 1.3 * half]).astype(int).clip(0, side)
            axes = ((np.arange(low[n], high[n]) - middle[n]) / half[n] for n in (0, 1))
            x, y = np.meshgrid(*(axis.astype(np.float32) for axis in axes))
            wall = picture.rgb[low[1] : high[1], low[0] : high[0]]
            wall[:] = draw(wall.astype(np.float32), x, y, random).clip(0, 255)
            _forget(picture, middle, half * 0.7)


def _forget(picture: Augmented, middle: np.ndarray, half: np.ndarray) -> None:
    """The teacher never saw what is drawn here."""
    if picture.hints is not None:
        left, top = np.floor((middle - half) / HINT_PX).astype(int).clip(0)
        right, bottom = np.ceil((middle + half) / HINT_PX).astype(int)
        picture.hints[top:bottom, left:right] = 0


def _touches(xyxy: np.ndarray, middle: np.ndarray, half: np.ndarray) -> bool:
    return bool(((middle - half < xyxy[:, 2:]) & (middle + half > xyxy[:, :2])).all(axis=1).any())


def _free_wall(picture: Augmented, half: np.ndarray, random: np.random.Generator) -> np.ndarray | None:
    """The middle of a lit, polyp-free rectangle of this half size."""
    room = np.maximum(len(picture.rgb) - 2 * half, 0)
    for middle in half + room * random.random((12 * room.all(), 2)):
        if not _touches(picture.xyxy, middle, half):
            wall = cv2.getRectSubPix(picture.rgb, np.ceil(2 * half).astype(int), middle)
            if (wall[::4, ::4, 0] > DARKEST_WALL).mean() > 0.9:
                return middle
    return None


def _patch(picture: Augmented, middle: np.ndarray, half: np.ndarray, random: np.random.Generator) -> bool:
    """Hide a box under free wall, lit so that the two agree along the seam. False if no wall is free."""
    source_half = np.minimum(half * MARGIN, np.maximum(0.6 * half, 0.17 * len(picture.rgb)))
    if (source := _free_wall(picture, source_half, random)) is None:
        return False
    size = np.ceil(2 * half * MARGIN).astype(int) + 1
    corner = np.rint(middle - size / 2).astype(int)
    old = cv2.getRectSubPix(picture.rgb, size, corner + (size - 1) / 2)
    new = cv2.resize(cv2.getRectSubPix(picture.rgb, np.ceil(2 * source_half).astype(int), source), size)
    light = (_seam_colour(old) / _seam_colour(new)).clip(0.3, 2.5)
    new = cv2.multiply(new, cv2.resize(light, size), dtype=cv2.CV_8U)
    opacity = cv2.resize(_OPACITY, size) * (old[..., 0] > DARKEST_WALL / 2)
    (left, top), (x, y) = corner.clip(0), (-corner).clip(0)
    place = picture.rgb[top : corner[1] + size[1], left : corner[0] + size[0]]
    place[:] = cv2.blendLinear(new, old, opacity, 1 - opacity)[y : y + len(place), x : x + place.shape[1]]
    _forget(picture, middle, half * MARGIN)
    return True


def _seam_colour(patch: np.ndarray) -> np.ndarray:
    """The wall's colour along the seam, spread over the whole patch."""
    coarse = cv2.resize(patch, _OPACITY.shape, interpolation=cv2.INTER_AREA).astype(np.float32)
    weight = ((_OPACITY < 1) & (coarse[..., 0] > DARKEST_WALL / 2)) + np.float32(1e-3)
    total, weights = (cv2.GaussianBlur(each, (0, 0), 3) for each in (coarse * weight[..., None], weight))
    return total / weights[..., None] + 4


def _bubble(wall: np.ndarray, x: np.ndarray, y: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The wall shows through. The rim is dark in places and bright in others, and the lamps are mirrored."""
    radius = np.hypot(x, y) + 0.02 * smooth_noise(x, 3, random)
    rim = np.exp(-np.square((radius - 1) / random.uniform(0.03, 0.14)))
    shade = 1 + rim * (random.uniform(-0.6, 0.1) + 0.35 * smooth_noise(x, 4, random))
    shade += (radius < 1) * random.uniform(-0.1, 0.1)
    glint = rim * (smooth_noise(x, 4, random) - 0.7).clip(0)
    for across, down in random.uniform(-0.6, 0.6, (random.integers(3), 2)).tolist():
        glint += 2 * np.exp(-((x - across) ** 2 + (y - down) ** 2) / random.uniform(0.05, 0.15) ** 2)
    return wall * shade[..., None] + glint[..., None] * wall[..., :1] * 0.7


def _stool(wall: np.ndarray, x: np.ndarray, y: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A ragged lump or film, lit as the wall under it is."""
    depth = 0.85 - np.hypot(x, y) + 0.14 * smooth_noise(x, 5, random) + 0.05 * smooth_noise(x, 14, random)
    cover = (depth / random.uniform(0.03, 0.4)).clip(0, 1)[..., None] * random.uniform(0.6, 1)
    relief = 1 + random.uniform(0, 0.1) * smooth_noise(x, 10, random) + random.uniform(-0.2, 0.2) * x
    tint = random.dirichlet([0.5] * len(STOOL_TINTS)) @ STOOL_TINTS
    return wall * (1 - cover + cover * relief[..., None] * tint)
