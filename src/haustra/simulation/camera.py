"""A drawn colonoscope's view: a tube with folds, vessels, glints and polyps, lit from the tip.

The wall is a radius for each angle and depth, so what the tip sees along one angle is a skyline: a point is
visible if it lies nearer the axis, as seen, than all before it. That needs no ray tracing.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

ANGLES = 512
STEP_MM = 0.25
TILE_MM = 256  # The bare wall repeats after this long.
RADIUS_MM = 20.0
SIGHT_MM = 140.0
ELEVATIONS = 384  # Steps between looking along the tube and looking at its side.
HALF_VIEW = np.radians(62)  # From the middle of the picture to its side.
SIZE = (552, 480)


@dataclass(frozen=True)
class SimulatedPolyp:
    arc_mm: float
    angle: float
    diameter_mm: float = 10.0


@dataclass(frozen=True)
class Gaze:
    """The tip's place along the colon, and where it looks from there: always deeper in."""

    arc_mm: float
    towards_angle: float = 0.0
    tilt: float = 0.0
    """From the tube's axis towards the wall at that angle, in radians."""


def _noise(random: np.random.Generator, scale_mm: float) -> np.ndarray:
    """Smooth noise of unit spread that wraps round the tile both ways."""
    rows = round(TILE_MM / STEP_MM)
    along, around = np.fft.fftfreq(rows, STEP_MM), np.fft.rfftfreq(ANGLES, 2 * np.pi * RADIUS_MM / ANGLES)
    spectrum = np.exp(-np.square(np.pi * scale_mm) * (along[:, None] ** 2 + around**2))
    noise = np.fft.irfft2(spectrum * np.exp(2j * np.pi * random.random(spectrum.shape)))
    return (noise / noise.std()).astype(np.float32)


def _vessels(random: np.random.Generator) -> np.ndarray:
    """Branching trees, as the share of green light that they absorb. They wrap round the tile both ways."""
    rows = round(TILE_MM / STEP_MM)
    drawn = np.zeros((3 * rows, 3 * ANGLES), np.uint8)
    growing = [
        (random.uniform((ANGLES, rows), (2 * ANGLES, 2 * rows)), random.uniform(0, 7), 3) for _ in range(200)
    ]
    while growing:
        start, heading, order = growing.pop()
        headings = (
            heading + random.normal(0, 0.3, 4 + 3 * order) + random.normal(0, 0.1, 4 + 3 * order).cumsum()
        )
        path = start + 3.5 * np.column_stack([np.cos(headings), np.sin(headings)]).cumsum(axis=0)
        cv2.polylines(
            drawn, [np.vstack([start, path]).astype(np.int32)], False, 8 + 5 * order, 1, cv2.LINE_AA
        )
        if order:
            growing += [(path[-1], heading + side * random.uniform(0.2, 0.7), order - 1) for side in (-1, 1)]
    folded = drawn.reshape(3, rows, 3, ANGLES).max(axis=(0, 2))
    return cv2.GaussianBlur(folded.astype(np.float32) / 255, (0, 0), 0.7)


def _bare_wall(random: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One tile's radius in mm, colour, and fine roughness."""
    angle = np.linspace(0, 2 * np.pi, ANGLES, endpoint=False, dtype=np.float32)
    depth_mm = np.arange(0, TILE_MM, STEP_MM, dtype=np.float32)[:, None]
    wander = 1.3 * _noise(random, 18)
    radius = RADIUS_MM + 0.5 * _noise(random, 16) + 0.8 * np.cos(3 * angle)
    for fold_mm in np.arange(0, TILE_MM, TILE_MM / 16) + random.uniform(-2, 2, 16):
        away_mm = (depth_mm + wander - fold_mm + TILE_MM / 2) % TILE_MM - TILE_MM / 2
        height = 2.6 + 0.7 * np.cos(3 * angle + random.normal(0, 0.5)) + np.cos(angle + random.uniform(0, 7))
        radius -= height / (1 + (away_mm / 2.2) ** 2)
    flush = _vessels(random) + 0.012 * _noise(random, 8) + 0.015 * _noise(random, 0.6)
    colour = np.array([226, 146, 118], np.float32) * (1 - flush[..., None] * [0.3, 1.0, 0.9])
    return radius.astype(np.float32), colour.clip(0, 255).astype(np.uint8), _noise(random, 0.55)


class Camera:
    def __init__(self, length_mm: float, polyps: Sequence[SimulatedPolyp], seed: int = 0) -> None:
        random = np.random.default_rng(seed)
        tiles = int((length_mm + SIGHT_MM) // TILE_MM) + 1
        self._radius, self._colour, rough = (np.concatenate([part] * tiles) for part in _bare_wall(random))
        wet = np.zeros_like(rough)  # Only polyps glint: on so smooth a wall, a lone glint looks like one.
        for polyp in polyps:
            self._grow(polyp, rough, wet)
        slopes = [cv2.Sobel(self._radius, -1, *order, scale=1 / (8 * STEP_MM)) for order in ((0, 1), (1, 0))]
        self._surface = cv2.merge([*slopes, (rough + 2) * wet])
        self._angles = np.linspace(0, 2 * np.pi, ANGLES, endpoint=False, dtype=np.float32)
        self._ahead_mm = np.geomspace(6, SIGHT_MM + 6, 300, dtype=np.float32) - 6
        x, y = np.meshgrid(*((np.arange(side, dtype=np.float32) - side / 2) / (SIZE[0] / 2) for side in SIZE))
        off_axis = np.hypot(x, y) * HALF_VIEW
        spread = np.sinc(off_axis / np.pi) * HALF_VIEW
        self._rays = cv2.merge(
            [part.astype(np.float32) for part in (x * spread, y * spread, np.cos(off_axis))]
        )
        self._beam = (np.cos(off_axis) ** 0.7 * (np.abs(x) + np.abs(y) < 1.5)).astype(np.float32)

    def _grow(self, polyp: SimulatedPolyp, rough: np.ndarray, wet: np.ndarray) -> None:
        """A lobed dome: redder than the wall, pitted, and with a crease at its foot."""
        first = max(round((polyp.arc_mm - polyp.diameter_mm) / STEP_MM), 0)
        rows = slice(first, first + round(2 * polyp.diameter_mm / STEP_MM))
        radius, colour = self._radius[rows], self._colour[rows]
        along_mm = (first + np.arange(len(radius)))[:, None] * STEP_MM - polyp.arc_mm
        turn = (np.arange(ANGLES) * 2 * np.pi / ANGLES - polyp.angle + np.pi) % (2 * np.pi) - np.pi
        around_mm = turn * RADIUS_MM * 0.8
        lobes = 1 + 0.05 * np.sin(3 * np.arctan2(along_mm, around_mm) + polyp.arc_mm)
        out = np.hypot(along_mm, around_mm) / (lobes * polyp.diameter_mm / 2)
        calm = np.clip(2 - out, 0, 1) ** 2  # Folds give way to it.
        radius += calm * (RADIUS_MM - 1.5 - radius)
        radius -= 0.62 * polyp.diameter_mm * np.sqrt(np.clip(1 - out**2, 0, 1))
        body = np.clip((1.02 - out) * 15, 0, 1)[..., None]
        wet[rows] += body[..., 0]
        pits = cv2.resize(rough[: 2 * len(radius)], radius.shape[::-1])[..., None]
        skin = np.array([228, 122, 104]) * (1 + pits * [0.015, 0.05, 0.05])
        crease = 1 - np.exp(-np.square((out - 1) / 0.07))[..., None] * [0.25, 0.4, 0.4]
        colour[:] = ((body * skin + (1 - body) * colour) * crease).clip(0, 255)

    def render(self, gaze: Gaze) -> np.ndarray:
        """(height, width, 3) RGB bytes."""
        axis = np.array([-np.sin(gaze.towards_angle), np.cos(gaze.towards_angle), 0.0])
        x, y, z = cv2.split(cv2.transform(self._rays, cv2.Rodrigues(axis * gaze.tilt)[0]))
        sideways, angle = cv2.cartToPolar(x, y)
        column = angle * np.float32(ANGLES / (2 * np.pi))
        row = cv2.phase(z, sideways) * np.float32(ELEVATIONS / (np.pi / 2))
        seen = cv2.remap(
            self._skyline(gaze), column, cv2.min(row, ELEVATIONS - 1), cv2.INTER_LINEAR, None, cv2.BORDER_WRAP
        )
        wall_row, distance_mm = cv2.split(seen)
        colour, surface = (
            cv2.remap(layer, column, wall_row, cv2.INTER_LINEAR, None, cv2.BORDER_WRAP)
            for layer in (self._colour, self._surface)
        )
        along, around, rough = cv2.split(surface)
        facing = np.abs(sideways - along * z) / np.sqrt(1 + along * along + around * around)
        light = self._beam * (0.45 + 0.55 * facing) / (8 + distance_mm) ** 1.1
        light *= 0.98 / np.quantile(light[::8, ::8], 0.93)  # The processor's automatic exposure.
        glint = np.clip((facing + 0.012 * rough - 1.02) * 150, 0, 1) * np.minimum(2 * light, 1)
        # Light that has passed through tissue is red, so shadows are redder than highlights.
        tinted = cv2.merge(
            [np.sqrt(light) * np.sqrt(np.sqrt(light)), light, light * np.minimum(0.8 + 0.2 * light, 1.1)]
        )
        rgb = cv2.multiply(colour, tinted, dtype=cv2.CV_8U)
        rgb = cv2.add(rgb, cv2.cvtColor(cv2.convertScaleAbs(glint, alpha=200), cv2.COLOR_GRAY2RGB))
        return cv2.GaussianBlur(rgb, (3, 3), 0.7)

    def _skyline(self, gaze: Gaze) -> np.ndarray:
        """For each elevation from the axis and each angle: the wall's row, and its distance in mm."""
        ahead = self._ahead_mm[:, None]
        rows = np.clip((gaze.arc_mm + ahead) / STEP_MM, 0, len(self._radius) - 2).astype(np.float32)
        above, share = rows[:, 0].astype(int), rows % 1
        radius = self._radius[above] * (1 - share) + self._radius[above + 1] * share
        # The tube bends away, so that no one sees its end, and the tip drifts to the side that it looks at.
        bend = 0.0028 * ahead**2 * np.cos(self._angles - np.float32(gaze.arc_mm / 70))
        radius += bend - np.float32(7 * gaze.tilt) * np.cos(self._angles - np.float32(gaze.towards_angle))
        elevation = np.minimum.accumulate(np.arctan2(np.maximum(radius, 0), ahead), axis=0)
        elevation[-1] = 0
        # One interpolation serves all angles, with each one's elevations moved into a range of its own.
        offsets = 2.0 * np.arange(ANGLES)[:, None]
        wanted = offsets - np.arange(ELEVATIONS) * (np.pi / 2 / ELEVATIONS)
        place = np.interp(wanted, (offsets - elevation.T).ravel(), np.tile(np.arange(len(ahead)), ANGLES)).T
        columns = np.broadcast_to(np.arange(ANGLES, dtype=np.float32), place.shape).copy()
        layers = cv2.merge([np.broadcast_to(rows, radius.shape).copy(), np.hypot(radius, ahead)])
        return cv2.remap(
            layers, columns, place.astype(np.float32, order="C"), cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE
        )


def wandering_gaze(arc_mm: float, time_s: float, polyps: Sequence[SimulatedPolyp]) -> Gaze:
    """An endoscopist's slow sweep round the wall, drawn towards a polyp that lies just ahead."""
    aim = 0.2 * np.exp(0.9j * time_s) + 0.02 * np.exp(-3.1j * time_s)
    for polyp in polyps:
        interest = np.exp(-np.square((polyp.arc_mm - arc_mm - 20) / 22))
        aim += interest * (0.5 * np.exp(1j * polyp.angle) - 0.7 * aim)
    return Gaze(arc_mm, float(np.angle(aim)), float(abs(aim)))
