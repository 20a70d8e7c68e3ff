"""Views of polyps, in groups that pass for one patient's: telling patients apart is not the job."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import cv2
import numpy as np

from haustra.detection.boxes import areas, intersections
from haustra.detection.detector import Detector
from haustra.runtime.embedder import CROP_MARGIN, SIDE_PX
from haustra.simulation.camera import Camera, Gaze, SimulatedPolyp
from haustra.training.ivy.data.augment import OUTLINE, degraded, turn
from haustra.training.ivy.data.samples import Sample, from_jpeg, to_jpeg

GROUP = 16  # Polyps.
NEIGHBOURS = 100  # Stills that lie this near each other in a dataset are mostly from one hospital.
MOST_OF_A_STILL = 3
WALL_FRACTION = 0.25  # Of the stills with one polyp, these also give a piece of wall to tell from it.
TONE = np.array([160, 100, 80])  # A usual mean colour.
RENDERED_FRACTION = 0.08  # Of the groups.
RENDERED_COLONS, RENDERED_VIEWS, RENDERED_APART_MM = 12, 6, 111


class BoxedImage(NamedTuple):
    rgb: np.ndarray
    xyxy: np.ndarray
    """As fractions of the image."""


class Views:
    """Draws groups of polyps. `stills` are in their datasets' order, and each has a boxed polyp."""

    def __init__(self, stills: Sequence[Sample], random: np.random.Generator) -> None:
        self._stills, self._random = stills, random
        self._weights = np.array([1 + 2 * (len(still.xyxy) > 1) for still in stills])
        self._rendered = [polyp for _ in range(RENDERED_COLONS) for polyp in _rendered_polyps(random)]

    def group(self, views: int) -> np.ndarray:
        """(`GROUP`, views, side, side, 3) RGB bytes, all in the colours of one made-up scope and patient."""
        random = self._random
        polyps = self._drawn() if random.random() < RENDERED_FRACTION else self._real()
        tone = TONE * np.exp(random.normal(0, 0.2 if random.random() < 0.2 else 0.08, 3))
        is_own_tone, colouring, images = random.random() < 0.3, _colouring(random), []
        for sources in islice(polyps, GROUP):
            own = sources[0].rgb[::8, ::8].mean(axis=(0, 1))
            gains = np.ones(3) if is_own_tone else tone / tone.mean() * own.mean() / own
            for number in random.permutation(max(views, len(sources)))[:views]:
                crop = _moved(sources[number % len(sources)], random)
                images.append(_relit(cv2.transform(crop, colouring * [*gains, 1]), random))
        return np.reshape(images, (GROUP, views, SIDE_PX, SIDE_PX, 3))

    def _real(self) -> Iterator[list[BoxedImage]]:
        random, count = self._random, len(self._stills)
        near = (random.integers(count) + np.arange(2 * NEIGHBOURS)) % count
        for number in random.choice(
            near, GROUP, replace=False, p=self._weights[near] / self._weights[near].sum()
        ):
            still = self._stills[number]
            rgb, boxes = from_jpeg(still.jpeg), list(random.permutation(still.xyxy)[:MOST_OF_A_STILL])
            if len(boxes) == 1 and random.random() < WALL_FRACTION:
                boxes += _beside(boxes[0], random)
            yield from ([BoxedImage(rgb, xyxy)] for xyxy in boxes)

    def _drawn(self) -> Iterator[list[BoxedImage]]:
        for number in self._random.permutation(len(self._rendered)):
            yield [BoxedImage(from_jpeg(each.jpeg), each.xyxy[0]) for each in self._rendered[number]]


def _rendered_polyps(random: np.random.Generator) -> Iterator[list[Sample]]:
    """They are all of one kind, and unlike a still they can be seen from another side."""
    polyps = [
        SimulatedPolyp(RENDERED_APART_MM * (number + 1), *random.uniform([0, 6], [2 * np.pi, 14]))
        for number in range(GROUP)
    ]
    camera, detector = Camera(polyps[-1].arc_mm, polyps, seed=int(random.integers(100, 10**6))), Detector()
    for polyp in polyps:
        samples = []
        for _ in range(RENDERED_VIEWS):
            away_mm, roll, tilt = random.uniform([12, -0.5, 0.25], [36, 0.5, 0.65])
            rgb = camera.render(Gaze(polyp.arc_mm - away_mm, polyp.angle + roll, tilt))
            if len(boxes := detector(rgb)):
                samples.append(Sample(to_jpeg(rgb), boxes.xyxy[:1] / (rgb.shape[1::-1] * 2)))
        if samples:
            yield samples


def _colouring(random: np.random.Generator) -> np.ndarray:
    """A (3, 4) affine map of RGB: another processor, and at times another kind of light, or a misted lens."""
    saturation = np.exp(random.normal(0, 0.2))
    mixing = saturation * np.eye(3) + (1 - saturation) / 3
    if random.random() < 0.12:
        mixing = random.dirichlet([0.5] * 3, 3) * np.exp(random.normal(0, 0.15, (3, 1)))
    mist = random.uniform(0, 0.45) * (random.random() < 0.15)
    return np.column_stack([(1 - mist) * mixing, mist * random.normal(140, 15, 3)])


def _beside(xyxy: np.ndarray, random: np.random.Generator) -> list[np.ndarray]:
    """A box on the wall, if a few tries find room for one."""
    sides = (xyxy[2:] - xyxy[:2]).clip(0.08, 0.3)
    lows = random.uniform(0.08, 0.92 - sides, (10, 2))
    boxes = np.hstack([lows, lows + sides])
    return list(boxes[intersections(boxes, xyxy[None])[:, 0] < 0.1 * areas(boxes)][:1])


def _moved(source: BoxedImage, random: np.random.Generator) -> np.ndarray:
    """The crop as another frame would give it: turned, bent, boxed differently, or cut by the view's edge."""
    low, high = source.xyxy.reshape(2, 2) * source.rgb.shape[1::-1]
    angle = random.normal(0, 0.35) if random.random() < 0.75 else random.uniform(-np.pi, np.pi)
    linear = turn(angle) @ (np.eye(2) + random.normal(0, 0.13, (2, 2)).clip(-0.3, 0.3))
    half = np.abs(((high - low) / 2 * OUTLINE) @ linear.T).max(axis=0)
    outwards = np.array([[-1], [1]])
    corners = outwards * half * (random.normal(1, 0.14, (2, 2)) + 2 * CROP_MARGIN)
    if random.random() < 0.25:
        end, axis = random.integers(2, size=2)
        corners[end, axis] += random.uniform(0.1, 0.5) * (corners[1 - end, axis] - corners[end, axis])
    steps = (np.arange(SIDE_PX, dtype=np.float32) + 0.5) / SIDE_PX
    bends = random.normal(0, 0.035, (4, 4, 2)).astype(np.float32)
    grid = np.dstack(np.meshgrid(steps, steps)) + cv2.resize(
        bends, (SIDE_PX,) * 2, interpolation=cv2.INTER_CUBIC
    )
    back = np.linalg.inv(linear)
    grid = cv2.transform(
        grid, np.column_stack([back * (corners[1] - corners[0]), back @ corners[0] + (low + high) / 2])
    )
    return cv2.remap(source.rgb, grid[..., 0], grid[..., 1], cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)


def _relit(rgb: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The light moves with the scope, so glints and shadows say nothing about a polyp."""
    if random.random() < 0.3:
        peaks = cv2.morphologyEx(rgb[..., 2].copy(), cv2.MORPH_TOPHAT, np.ones((9, 9), np.uint8))
        glints = cv2.dilate((peaks >= 35).astype(np.uint8), np.ones((3, 3), np.uint8))
        rgb = cv2.copyTo(cv2.blur(cv2.erode(rgb, np.ones((5, 5), np.uint8)), (5, 5)), glints, rgb)
    if random.random() < 0.4:
        for middle in random.normal(random.uniform(0, SIDE_PX, 2), SIDE_PX / 8, (random.integers(1, 6), 2)):
            glint = middle.tolist(), random.uniform(1, SIDE_PX / 14, 2).tolist(), random.uniform(0, 180)
            cv2.ellipse(rgb, glint, (250, 245, 245), -1, cv2.LINE_AA)
    redder_shadows = random.uniform([0.7, 1, 1], [1, 1, 1.2])
    light = random.normal(random.normal(-0.1, 0.25), 0.2, (3, 3, 1)) * redder_shadows + random.normal(
        0, 0.04, 3
    )
    rgb = cv2.multiply(rgb, cv2.resize(np.exp(light).astype(np.float32), (SIDE_PX,) * 2), dtype=cv2.CV_8U)
    if random.random() < 0.5:
        far_px = round(SIDE_PX * random.uniform(0.25, 0.8))
        rgb = cv2.resize(cv2.resize(rgb, (far_px, far_px), interpolation=cv2.INTER_AREA), (SIDE_PX,) * 2)
    return degraded(rgb, random)
