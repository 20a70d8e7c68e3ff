"""Drawn colonoscopy footage, and files of it, for tests."""

import csv
import json
from fractions import Fraction
from functools import cache

import av
import cv2
import numpy as np
from PIL import Image

from haustra.simulation.camera import Camera, Gaze, SimulatedPolyp
from haustra.video.picture import WHOLE, Frame, RgbPicture

SCREEN = (960, 540)
FIELD = (360, 30, 912, 510)
NAME = "PATIENT SURNAME 1961-04-12"


@cache
def _camera():
    return Camera(250, [SimulatedPolyp(60, 0.9, 11)])


@cache
def _other_camera():
    return Camera(250, [SimulatedPolyp(230, 3.6, 7)])


@cache
def polyp_view(step=0):
    return _camera().render(Gaze(44 - 0.35 * step, 0.9 + 0.03 * step, 0.5))


@cache
def other_polyp_view(step=0):
    """Of a smaller polyp, on another wall."""
    return _other_camera().render(Gaze(218 - 0.35 * step, 3.6 + 0.03 * step, 0.5))


@cache
def clear_view(step=0):
    return _camera().render(Gaze(150 - 2.5 * step, 0.3 * step, 0.3))


def screen(view, at=FIELD, size=SCREEN):
    """A processor's screen: the field, a name in the side panel, an inset picture and a green scope guide."""
    rgb = np.full((size[1], size[0], 3), 14, np.uint8)
    panel = 10 if at[0] > 200 else at[2] + 20
    for line in range(3):
        cv2.putText(rgb, NAME, (panel, 180 + 24 * line), 0, 0.55, (255, 255, 255), 1, cv2.LINE_AA)
    rgb[20:130, panel + 90 : panel + 216] = cv2.resize(view, (126, 110))
    rgb[350:530, panel : panel + 230] = (45, 180, 140)
    rgb[at[1] : at[3], at[0] : at[2]] = np.maximum(cv2.resize(view, (at[2] - at[0], at[3] - at[1])), 14)
    return rgb


def colour_bars():
    bars = [(1, 1, 1), (1, 1, 0), (0, 1, 1), (0, 1, 0), (1, 0, 1), (1, 0, 0), (0, 0, 1)]
    return cv2.resize(191 * np.array([bars], np.uint8), SCREEN, interpolation=cv2.INTER_NEAREST)


def menu(colour=(30, 50, 140)):
    rgb = np.full((SCREEN[1], SCREEN[0], 3), colour, np.uint8)
    for line in range(9):
        cv2.putText(rgb, NAME, (380, 70 + 50 * line), 0, 0.9, (255, 255, 255), 2, cv2.LINE_AA)
    return rgb


def frames(pictures, rate_hz=25):
    return [Frame(index, index / rate_hz, RgbPicture(rgb)) for index, rgb in enumerate(pictures)]


def write_video(path, pictures, codec="libx264", pixels="yuv420p", times_ms=None, prepare=None, **options):
    """`prepare` may change the container and the stream before the first frame."""
    path.parent.mkdir(parents=True, exist_ok=True)
    usual = {"preset": "ultrafast", "crf": "16"} if codec == "libx264" else {"b": "20M"}
    with av.open(str(path), "w", container_options=options.pop("container", {})) as file:
        stream = file.add_stream(codec, 25, options=usual | options)
        stream.cctx.height, stream.cctx.width = pictures[0].shape[:2]
        stream.cctx.pix_fmt = pixels
        if times_ms:
            stream.time_base = stream.cctx.time_base = Fraction(1, 1000)
        if prepare:
            prepare(file, stream)
        for index, rgb in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(rgb), "rgb24")
            frame.pts = times_ms[index] if times_ms else index
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


def pixels(frame):
    return frame.picture.view(WHOLE, frame.picture.size)


def decoded(path):
    with av.open(str(path)) as file:
        return [frame.to_ndarray(format="rgb24") for frame in file.decode(video=0)]


def difference(first, second):
    return np.abs(first.astype(int) - second).mean()


def rows(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def write_stills(folder, count, seed=0):
    """Discs on mottled ground, with their COCO file: a task that any network learns in a few steps."""
    random = np.random.default_rng(seed)
    folder.mkdir(parents=True, exist_ok=True)
    images, boxes = [], []
    for number in range(count):
        rgb = cv2.resize(random.uniform((150, 70, 60), (230, 140, 110), (6, 6, 3)), (160, 160)).astype(
            np.uint8
        )
        (x, y), radius = random.integers(40, 120, 2).tolist(), int(random.integers(18, 32))
        Image.fromarray(cv2.circle(rgb, (x, y), radius, (250, 225, 60), -1)).save(
            folder / f"{seed}-{number}.png"
        )
        images.append({"id": number, "file_name": f"{seed}-{number}.png", "width": 160, "height": 160})
        bbox = [x - radius, y - radius, 2 * radius, 2 * radius]
        boxes.append({"id": number + 1, "image_id": number, "category_id": 1 + number % 2, "bbox": bbox})
    categories = [{"id": 1, "name": "flat"}, {"id": 2, "name": "stalked"}]
    (folder / "labels.json").write_text(
        json.dumps({"images": images, "annotations": boxes, "categories": categories})
    )
    return folder / "labels.json"
