"""Which input, and which of its frames, each of another system's boxes lies on."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from haustra.detection.image_lookup import ImageNames, name_of
from haustra.labels.finder import Finder
from haustra.labels.predictions import Prediction
from haustra.video.images import images_in, is_image, pages_in
from haustra.video.sources import Source

NUMBERED_FRAME = re.compile(r"(.+)_(\d{1,9})")  # Ultralytics names a video's frames so, from 1.


def by_input(boxes: Sequence[Prediction], inputs: Sequence[Path]) -> dict[Path, list[Prediction]]:
    """Each input's boxes. One that lies on an image file gets that file's name."""
    owners = {
        file: path
        for path in inputs
        for file in (images_in(path) if path.is_dir() else [path] * is_image(path))
    }
    images, named = ImageNames(list(owners)), cache(Finder(inputs).find)
    found: dict[Path, list[Prediction]] = {path: [] for path in inputs}
    for box in boxes:
        if not 0 <= box.score <= 1:
            raise box.error(f"the score is {box.score:g}.", "Write a number from 0 to 1.")
        name = name_of(box)
        if name and (files := images.find(replace(box, image=f"{box.video}/{name}") if box.video else box)):
            paths, box = [owners[file] for file in files], replace(box, image=files[0].name)
        else:
            if (numbered := NUMBERED_FRAME.fullmatch(name)) and box.file.suffix.lower() == ".txt":
                box = replace(box, video=numbered[1], frame=int(numbered[2]) - 1)
            elif isinstance(box.image_id, int) and not box.image and not owners:
                box = replace(box, frame=box.image_id)
            elif name and not box.video:  # A column `file` may name the video.
                box = replace(box, video=name)
            paths = (
                named(box.video)
                if box.video
                else list(inputs)
                if len(inputs) == 1
                else _namesake(box.file, inputs)
            )
            if paths and name and any(path.is_dir() for path in paths) and box.video != name:
                paths = []
            box = replace(box, image="")
        if len(paths) > 1:
            raise box.error(f"it may be for {paths[0]} or for {paths[1]}.", "Add the folder to its name.")
        if not paths and (name or box.video):
            raise box.error(
                f"no input is named {name or box.video!r}.", "Give that input too, or remove its rows."
            )
        if not paths:
            raise box.error("it does not say which video it is for.", "Add a column video.")
        found[paths[0]].append(box)
    return found


def _namesake(file: Path, inputs: Sequence[Path]) -> list[Path]:
    return [path for path in inputs if path.stem in (file.stem, file.absolute().parent.name)]


def frame_keys(boxes: Sequence[Prediction], source: Source) -> list[int | str]:
    """For each box, its frame's image file or index.

    A time counts before a frame's number, which tools count from 0 or from 1, unless the times are too coarse
    to tell the frames apart.
    """
    if not source.is_video and not source.path.is_dir() and source.frame_count == 1:
        return [0] * len(boxes)
    frames_of = defaultdict[str, list[int]](list)
    files = images_in(source.path) if source.path.is_dir() else [source.path] * is_image(source.path)
    for index, (file, _) in enumerate(pages_in(files)):
        frames_of[file.name].append(index)
    if not source.is_video and not files:  # The stills of one DICOM file.
        frames_of[source.path.name] = list(range(source.frame_count))
    unnamed = [box for box in boxes if not box.image]
    pairs = {(box.time_s, box.frame) for box in unnamed if box.time_s is not None}
    use_times = source.is_video and len(pairs) == len({time_s for time_s, _ in pairs})
    if (use_times and pairs) or any((box.frame or 0) >= source.frame_count for box in unnamed):
        times_s = np.array([frame.time_s for frame in source.frames()])
    else:
        times_s = np.zeros(1 + max((box.frame or 0 for box in unnamed), default=0))
    # A frame stays on the screen until the next one comes. A time just before that one is its own, rounded.
    half_s = 0.5 / source.rate_hz
    starts_s = times_s - np.minimum(np.diff(times_s, prepend=-np.inf) / 2, half_s)
    keys: list[int | str] = []
    for box in boxes:
        if len(pages := frames_of[box.image]) > 1:
            if box.frame is None or box.frame not in pages:
                problem = f"{box.image} has {len(pages)} pages, and it does not say which it is for."
                raise box.error(problem, f"Fill in frame, from {pages[0]} to {pages[-1]}.")
            keys.append(box.frame)
        elif box.image:
            keys.append(box.image)
        elif use_times and box.time_s is not None:
            if not starts_s[0] <= box.time_s <= times_s[-1] + 2 * half_s:
                problem = (
                    f"{source.path} has no frame at {box.time_s:g} s: its last is at {times_s[-1]:.2f} s."
                )
                raise box.error(problem, "Give seconds from the video's start.")
            keys.append(int(np.searchsorted(starts_s, box.time_s, "right")) - 1)
        elif box.frame is None:
            raise box.error("it does not say which frame it is for.", "Fill in time_s, frame or file.")
        elif not 0 <= box.frame < len(times_s):
            problem = f"{source.path} has no frame {box.frame}: it has {len(times_s):,}."
            raise box.error(problem, "Count the frames from 0.")
        else:
            keys.append(box.frame)
    return keys
