"""Random changes that make a posed report still look like a passing video frame."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from haustra.training.ivy.data.samples import Sample, from_jpeg, resized, to_jpeg
from haustra.video.picture import scaled

KEPT_FRACTION = 0.2  # A polyp with less of its box left in view is too little to ask for.
EDGE_FRACTION = 0.15  # Of the pictures, shifted until the edge of the view cuts a polyp.
HINT_PX = 16
ROUND = np.linspace(0, 2 * np.pi, 32, endpoint=False)
# A polyp's outline, between an ellipse and its box: turned corners would give too wide a box.
OUTLINE = np.column_stack([np.sign(wave) * np.abs(wave) ** 0.85 for wave in (np.cos(ROUND), np.sin(ROUND))])


@dataclass(frozen=True)
class Augmented:
    rgb: np.ndarray
    xyxy: np.ndarray
    """In pixels."""
    classes: np.ndarray
    hints: np.ndarray | None = None
    """The sample's, with a cell for each `HINT_PX` pixels. Zero where they are unknown."""


def flipped(sample: Sample, size: int, random: np.random.Generator) -> Augmented:
    """The paper's only augmentation: a horizontal flip, half of the time."""
    rgb, xyxy = resized(sample, size), sample.xyxy
    if random.random() < 0.5:
        rgb, xyxy = cv2.flip(rgb, 1), np.abs([1, 0, 1, 0] - xyxy[:, [2, 1, 0, 3]])
    return Augmented(rgb, xyxy * size, sample.classes)


def photometric(picture: Augmented, random: np.random.Generator) -> Augmented:
    return replace(picture, rgb=degraded(_relit(picture.rgb, random), random))


def turn(angle: float) -> np.ndarray:
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def moved(sample: Sample, size: int, random: np.random.Generator) -> Augmented:
    """Turn, mirror, zoom and shift. Shifts put polyps at the view's edge, where reports have none."""
    middle, half = (
        (sample.xyxy[:, :2] + sample.xyxy[:, 2:]) / 2,
        (sample.xyxy[:, 2:] - sample.xyxy[:, :2]) / 2,
    )
    for _ in range(8):
        angle = random.integers(4) * np.pi / 2 + (random.random() < 0.3) * random.uniform(-0.8, 0.8)
        zoom = np.exp(random.uniform(np.log(0.7), np.log(1.5)) + random.uniform(-0.15, 0.15, 2))
        linear = turn(angle) * zoom * [random.choice([-1, 1]), 1]
        reach = abs(zoom.mean() - 1) / 2 + (0.35 if random.random() < 0.2 else 0.06)
        shift = 0.5 + random.uniform(-reach, reach, 2) - linear @ [0.5, 0.5]
        if len(middle) and random.random() < EDGE_FRACTION:
            polyp, axis, edge = random.integers([len(middle), 2, 2])
            outwards = (np.abs(linear) @ half[polyp])[axis] * (2 * edge - 1)
            shift[axis] = edge + outwards * random.uniform(-1, 0.5) - (linear @ middle[polyp])[axis]
        outlines = (middle[:, None] + half[:, None] * OUTLINE) @ linear.T + shift
        whole = (np.ptp(outlines, axis=1)).prod(axis=1)
        seen = np.ptp(outlines.clip(0, 1), axis=1).prod(axis=1) / np.maximum(whole, 1e-9)
        if not ((seen > 0) & (seen < KEPT_FRACTION)).any():
            break

    def warped(grid: np.ndarray, side: int) -> np.ndarray:
        offset = (shift + linear.sum(axis=1) / (2 * len(grid))) * side - 0.5
        return cv2.warpAffine(grid, np.column_stack([linear * side / len(grid), offset]), (side, side))

    rgb = from_jpeg(sample.jpeg)
    if 2 * size * zoom.mean() < len(rgb):  # Or the warp would skip pixels.
        rgb = scaled(rgb, (len(rgb) // 2,) * 2)
    hints = None if sample.hints is None else warped(sample.hints.astype(np.float32), size // HINT_PX)
    outlines = outlines.clip(0, 1)[seen >= KEPT_FRACTION]
    xyxy = np.concatenate([outlines.min(axis=1), outlines.max(axis=1)], axis=1)
    return Augmented(warped(rgb, size), xyxy * size, sample.classes[seen >= KEPT_FRACTION], hints)


def tiled(four: Sequence[Augmented]) -> Augmented:
    """A mosaic, in reading order. It has no hints: only the large recipe, which has no teacher, makes one."""
    side = len(four[0].rgb)
    rows = [np.hstack([picture.rgb for picture in pair]) for pair in (four[:2], four[2:])]
    xyxy = [picture.xyxy + side * np.tile([place % 2, place // 2], 2) for place, picture in enumerate(four)]
    return Augmented(np.vstack(rows), np.vstack(xyxy), np.concatenate([picture.classes for picture in four]))


def smooth_noise(like: np.ndarray, cells: int, random: np.random.Generator) -> np.ndarray:
    """One value a pixel, with about `cells` bumps along each side."""
    grid = random.standard_normal((cells, cells), np.float32)
    return cv2.resize(grid, like.shape[1::-1], interpolation=cv2.INTER_CUBIC)


def _relit(rgb: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Another processor's colour and tone curve, and light that falls off or glares on one side."""
    saturation = np.exp(random.uniform(-0.4, 0.3))
    mixing = saturation * np.eye(3) + (1 - saturation) / 3 + random.normal(0, 0.03, (3, 3))
    rgb = cv2.transform(rgb, (mixing * np.exp(random.normal(0, 0.06, (3, 1)))).astype(np.float32))
    curve = np.linspace(0, 1, 256) ** np.exp(random.uniform(-0.3, 0.4)) * np.exp(random.uniform(-0.45, 0.25))
    rgb = cv2.LUT(rgb, (255 * curve).clip(0, 255).astype(np.uint8))
    if random.random() < 0.3:
        light = (128 * np.exp(random.normal(-0.1, 0.45, (3, 3)))).clip(0, 255).astype(np.uint8)
        light = cv2.cvtColor(cv2.resize(light, rgb.shape[:2]), cv2.COLOR_GRAY2RGB)
        rgb = cv2.multiply(rgb, light, scale=1 / 128)
    return rgb


def degraded(rgb: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Motion, defocus, a processor's edge enhancement, and compression."""
    unit_px = len(rgb) / 256
    choice = random.random()
    if choice < 0.15:
        reach = round(random.uniform(1.5, 6) * unit_px)
        end = np.rint(reach * OUTLINE[random.integers(len(OUTLINE))]).astype(int)
        kernel = cv2.line(np.zeros((2 * reach + 1,) * 2, np.float32), reach - end, reach + end, 1)
        rgb = cv2.filter2D(rgb, -1, kernel / kernel.sum())
    elif choice < 0.3:
        rgb = cv2.GaussianBlur(rgb, (0, 0), random.uniform(0.5, 1.7) * unit_px)
    elif choice < 0.45:
        amount = random.uniform(0.3, 1.5)
        rgb = cv2.addWeighted(rgb, 1 + amount, cv2.blur(rgb, (3, 3)), -amount, 0)
    if random.random() < 0.15:
        rgb = from_jpeg(to_jpeg(rgb, quality=int(random.integers(25, 80))))
    return rgb
