"""Instruments, pasted into the view as hard negatives: a sheath's round tip looks much like a polyp."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from haustra.errors import HaustraError
from haustra.storage.files import existing
from haustra.training.ivy.data.augment import Augmented, turn

MOST_HIDDEN = 0.25  # Of a polyp's box.
LONGEST_PX = 256


def read_instruments(folder: Path) -> list[np.ndarray]:
    """Cut-outs as RGBA. Each enters its picture at the bottom."""
    paths = sorted(path for path in existing(folder).glob("*") if path.suffix.lower() == ".png")
    if not paths:
        raise HaustraError(f"{folder}: it holds no PNG file. Give a folder of cut-out instruments.")
    cutouts: list[np.ndarray] = []
    for path in paths:
        try:
            with Image.open(path) as image:
                image.thumbnail((LONGEST_PX, LONGEST_PX))
                rgba = image.convert("RGBA")
        except (OSError, Image.DecompressionBombError) as error:
            raise HaustraError(f"{path}: it cannot be read ({error}).") from None
        if rgba.getchannel("A").getextrema()[0] or not rgba.getbbox():
            raise HaustraError(f"{path}: a cut-out shows an instrument on a transparent background.")
        cutouts.append(np.asarray(rgba.crop(rgba.getbbox())))
    return cutouts


def insert(picture: Augmented, rgba: np.ndarray, random: np.random.Generator) -> None:
    """Push it in from one side, unless it would hide much of a polyp."""
    side, (height, width) = len(picture.rgb), rgba.shape[:2]
    edge = random.integers(4) * np.pi / 2
    scale = side * random.uniform(0.2, 0.65) / height * np.array([np.exp(random.uniform(-0.3, 0.4)), 1])
    linear = turn(edge + random.uniform(-0.4, 0.4)) * scale * [random.choice([-1, 1]), 1]
    foot = side * (0.5 + turn(edge) @ [random.uniform(-0.35, 0.35), 0.54])
    placed = cv2.warpAffine(
        rgba, np.column_stack([linear, foot - linear @ [width / 2, height]]), (side, side)
    )
    opacity = cv2.blur(placed[..., 3], (3, 3)).astype(np.float32) / 255
    opacity = (2 * opacity - 1).clip(0) * np.float32(random.uniform(0.75, 1))
    boxes = np.column_stack([np.floor(picture.xyxy[:, :2]), np.ceil(picture.xyxy[:, 2:])]).astype(int)
    if any(opacity[top:bottom, left:right].mean() > MOST_HIDDEN for left, top, right, bottom in boxes):
        return
    lit = cv2.transform(
        placed, np.eye(3, 4) * np.exp(random.normal(0, 0.12, (3, 1)) + random.uniform(-0.4, 0))
    )
    picture.rgb[:] = cv2.blendLinear(lit, picture.rgb, opacity, 1 - opacity)
    if picture.hints is not None:  # The teacher never saw it.
        picture.hints[cv2.resize(opacity, picture.hints.shape[:2], interpolation=cv2.INTER_AREA) > 0.2] = 0
