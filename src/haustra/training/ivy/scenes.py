"""Drawn scenes that are not the colon, for learning which frames to blank.

Overlapping shapes of all sizes (the "dead leaves" model) have the edges and statistics of photographs. They
stand in for rooms and faces, of which no unit should have to collect pictures.
"""

from collections.abc import Iterator

import cv2
import numpy as np

from haustra.simulation.camera import TILE_MM, Camera, Gaze, Polyp
from haustra.training.ivy.augment import smooth_noise
from haustra.training.ivy.samples import Sample, packed

SKIN_TONES = np.array([[240, 200, 175], [224, 172, 140], [190, 135, 100], [140, 90, 62], [85, 55, 40]])


def other_scene(size: int, random: np.random.Generator) -> np.ndarray:
    greys = random.uniform(10, 245, (4, 1)) + random.normal(0, 10, (4, 3))
    skins = SKIN_TONES[random.integers(len(SKIN_TONES), size=random.integers(6))]
    palette = np.vstack([greys, skins, random.uniform(0, 255, (random.integers(4), 3))])
    rgb = np.full((size, size, 3), palette[random.integers(len(palette))].clip(0, 255), np.uint8)
    for radius in np.sort(size * 0.02 * 25 ** random.random(random.integers(8, 90)) ** 2)[::-1]:
        colour = (palette[random.integers(len(palette))] * random.uniform(0.7, 1.15)).clip(0, 255).tolist()
        shape = (random.uniform(0, size, 2), radius * random.uniform(0.1, 2, 2), random.uniform(0, 180))
        kind = random.random()
        if kind < 0.55:
            cv2.ellipse(rgb, shape, colour, -1, cv2.LINE_AA)
        elif kind < 0.93:
            cv2.fillConvexPoly(rgb, cv2.boxPoints(shape).astype(np.int32), colour, cv2.LINE_AA)
        else:
            word = "".join(map(chr, random.integers(48, 123, 10)))
            cv2.putText(rgb, word, shape[0].astype(int), cv2.FONT_HERSHEY_SIMPLEX, size / 500, colour)
        if random.random() < 0.05:  # What lies behind is out of focus.
            rgb = cv2.GaussianBlur(rgb, (0, 0), random.uniform(0.5, 3))
    shading = sum(random.uniform(0, 0.12) * smooth_noise(rgb, cells, random) for cells in (4, 12, 40))
    return (rgb * np.exp(shading)[..., None]).clip(0, 255).astype(np.uint8)


def drawn_colons(count: int, random: np.random.Generator) -> Iterator[Sample]:
    """A phantom's or a simulator's smooth walls are no secret either."""
    camera = Camera(TILE_MM, [Polyp(TILE_MM / 2, 0.0)], seed=int(random.integers(1, 2**31)))
    for _ in range(count):
        yield Sample(
            packed(cv2.resize(camera.render(Gaze(*random.uniform(0, [TILE_MM, 7, 0.6]))), (320, 320)))
        )
