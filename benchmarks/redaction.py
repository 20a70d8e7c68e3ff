"""Redaction on real clips: what it takes out where there is no text, and what Tesseract reads where there is.

python benchmarks/redaction.py DATA [--trials 80] [--photos FOLDER]
"""

import argparse
import io
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from haustra.labels.read import read_labels
from haustra.video.field_of_view import FieldOfViewFinder, find_field_of_view
from haustra.video.images import read_image
from haustra.video.picture import Frame, fitted, scaled
from haustra.video.redaction import Redacted, Redactor, View, redact_still
from haustra.video.sources import open_source

NAMES = ("OKAFOR", "Lindqvist", "Marchetti", "19610412")
COLOURS = ("white", "yellow", "black", "lime", "cyan", "silver", "blue", "red")
FONTS = sorted(Path("/usr/share/fonts/truetype").glob("*/*.ttf"))


def redacted(frames: Iterable[Frame]) -> Iterator[tuple[View, Redacted]]:
    """As `detect` does it: each frame is redacted once 0.75 s more have been looked at."""
    finder, redactor, waiting = FieldOfViewFinder(), Redactor(), []
    for frame in frames:
        waiting.append(redactor.look(frame, finder.update(frame)))
        while frame.time_s - waiting[0].time_s > 0.75:
            yield waiting[0], redactor.redact(waiting.pop(0))
    yield from ((view, redactor.redact(view)) for view in waiting)


def masked(view: View, image: Redacted) -> float:
    """The fraction of the lit field that was changed."""
    height, width = view.rgb.shape[:2]
    top, left = (len(image.rgb) - height) // 2, (image.rgb.shape[1] - width) // 2
    changed = (image.rgb[top : top + height, left : left + width] != view.rgb).any(axis=2)
    return changed[view.rgb.max(axis=2) > 60].mean()


def reads_a_name(rgb: np.ndarray) -> bool:
    planes = np.hstack([rgb[..., 1], rgb[..., 2], 255 * (rgb.min(axis=2) < 200).astype(np.uint8)])
    Image.fromarray(cv2.resize(planes, None, None, 2, 2)).save(file := io.BytesIO(), "bmp")
    command = ["tesseract", "-", "-", "--psm", "11"]
    text = subprocess.run(command, input=file.getvalue(), capture_output=True, check=True).stdout.lower()
    return any(name[start : start + 5].lower().encode() in text for name in NAMES for start in (0, 1))


def planted(clips: list[list[Frame]], random: np.random.Generator) -> tuple[list[Frame], int, np.ndarray]:
    """A second of a clip in which up to three lines appear, for one frame or for good; when; and where."""
    clip = clips[random.integers(len(clips))]
    start, first = random.integers(len(clip) - 24), random.integers(20)
    last = first + random.choice([1, 3, 24])
    width, height = clip[0].picture.size
    size = height * np.exp(random.uniform(np.log(0.018), np.log(0.12)))
    font = ImageFont.truetype(random.choice(FONTS), size)
    text = "\n".join(
        " ".join(random.choice(NAMES, 1 + (size < height / 20))) for _ in range(random.integers(1, 4))
    )
    at, colour = random.uniform(0.1, [0.35, 0.55]) * (width, height), random.choice(COLOURS)
    frames = clip[start : start + 24]
    for index, frame in list(enumerate(frames))[first:last]:
        (draw := ImageDraw.Draw(image := Image.fromarray(frame.rgb))).text(tuple(at), text, colour, font)
        frames[index] = Frame(frame.index, frame.time_s, image)
    return frames, first, np.array(draw.textbbox(tuple(at), text, font))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--trials", type=int, default=80)
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument("--photos", type=Path, help="a tree of ordinary JPEG photographs")
    options = parser.parse_args()
    random = np.random.default_rng(options.seed)
    paths = sorted((options.data / "video/clips").glob("*.mp4"))
    clips = [list(open_source(path).frames()) for path in paths]
    for path, clip in zip(paths, clips, strict=True):
        fractions = np.array(
            [np.nan if view.is_hidden else masked(view, image) for view, image in redacted(clip)]
        )
        print(f"{path.name}: {np.isnan(fractions).mean():.2%} hidden, {np.nanmean(fractions):.3%} masked")

    counts = np.zeros(3, int)
    for _ in range(options.trials):
        frames, first, xyxy = planted(clips, random)
        _, in_video = list(redacted(frames))[first]
        still = redact_still(frames[first], find_field_of_view(frames[first].picture))
        around = (xyxy + np.array([-8, -8, 8, 8])).clip(0)
        before = frames[first].rgb, around
        for column, (rgb, box) in enumerate(
            [before, *((each.rgb, each.place(around)) for each in (in_video, still))]
        ):
            left, top, right, bottom = box.clip(0).astype(int)
            counts[column] += reads_a_name(rgb[top:bottom, left:right])
    print(
        f"Of {options.trials} planted names, Tesseract reads", *counts, "(unredacted, in video, as a still)"
    )

    touched, stills = 0, read_labels(options.data / "stills-val.json").images
    for image in stills:
        view = (redactor := Redactor()).look(
            frame := Frame(0, 0, image.path), find_field_of_view(frame.picture)
        )
        changed = (redactor.redact_whole(view, frame.rgb) != frame.rgb).any(axis=2) & (
            frame.rgb.max(axis=2) > 60
        )
        boxes = (changed[top:bottom, left:right] for left, top, right, bottom in image.xyxy.astype(int))
        touched += any(box.mean() > 0.02 for box in boxes)
    print(f"In {touched} of {len(stills)} real stills, over 2% of a polyp's box is taken out")

    if options.photos:
        hidden = []
        for path in sorted(options.photos.rglob("*.jpg")):
            rgb = scaled(rgb := read_image(path), fitted(rgb.shape[1::-1], 900))
            for tint in ([1, 1, 1], [1.15, 0.8, 0.65]) * 2:
                side = int(min(rgb.shape[:2]) * random.uniform(0.25, 1))
                top, left = random.integers(np.array(rgb.shape[:2]) - side + 1)
                frame = Frame(
                    0, 0, (rgb[top : top + side, left : left + side] * tint).clip(0, 255).astype(np.uint8)
                )
                hidden.append(redact_still(frame, find_field_of_view(frame.picture)).is_hidden)
        print(f"{sum(hidden)} of {len(hidden)} crops of photographs are hidden; half were tinted like mucosa")


if __name__ == "__main__":
    main()
