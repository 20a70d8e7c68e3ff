"""Anything on disk that holds frames, behind one interface."""

import math
import os
from collections.abc import Container, Iterator, Sequence
from pathlib import Path
from typing import Protocol

from haustra.errors import HaustraError
from haustra.progress import log
from haustra.storage.files import StrPath, existing, number_order
from haustra.threads import read_ahead
from haustra.video.decode import VideoFile
from haustra.video.images import DICOM_SUFFIXES, images_in, is_dicom, is_image, pages_in, pages_of, read_image
from haustra.video.picture import Frame, RgbPicture
from haustra.video.striding import EVERY_FRAME, SKIPPED, one_in, strided

VIDEO_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".wmv", ".asf", ".flv", ".mxf", ".dv", ".ogv"),
    *(".mpg", ".mpeg", ".m2v", ".vob", ".ts", ".mts", ".m2ts", ".m2t", ".h264", ".264", ".hevc", ".mjpeg"),
    *(
        ".h265",
        ".265",
        ".mjpg",
        ".mpe",
        ".m1v",
        ".m2p",
        ".mp2v",
        ".tod",
        ".3gp",
        ".qt",
        ".f4v",
        ".divx",
        ".y4m",
    ),
}


class Source(Protocol):
    path: Path
    is_video: bool
    """If not, the frames are unrelated stills."""
    rate_hz: float
    frame_count: int
    """As the header has it, which may be wrong, or counted if the header has none."""
    damage: str
    """What was lost, as a sentence, once the frames have been read. Empty if nothing was."""

    @property
    def duration_s(self) -> float:
        """As the header has it, or measured if the format states none."""

    def frames(self, threads: int | None = None, wanted: range = EVERY_FRAME) -> Iterator[Frame]:
        """Every frame. One whose index is not `wanted` may have the picture `SKIPPED`."""

    def frames_from(self, start_s: float) -> Iterator[Frame]:
        """Frames from `start_s` on, or from as soon before it as the format allows."""


class ImageFiles:
    """Stills or, given a rate, a video's frames.

    Each page of a TIFF is one. An unreadable one is skipped, and keeps its number.
    """

    def __init__(self, path: Path, files: Sequence[Path], rate_hz: float | None) -> None:
        self.path, self._pages = path, pages_in(files)
        self.is_video, self.rate_hz = rate_hz is not None, rate_hz or 1.0
        self.frame_count, self.duration_s = len(self._pages), len(self._pages) / self.rate_hz
        self.damage = ""

    def frames(self, threads: int | None = None, wanted: range = EVERY_FRAME) -> Iterator[Frame]:
        return self.frames_from(0.0, wanted)

    def frames_from(self, start_s: float, wanted: range = EVERY_FRAME) -> Iterator[Frame]:
        unread = []
        for index in range(int(start_s * self.rate_hz), self.frame_count):
            file, page = self._pages[index]
            try:
                picture = RgbPicture(read_image(file, page)) if index in wanted else SKIPPED
            except (HaustraError, PermissionError):
                unread.append(file.name)
                if len(unread) == len(range(wanted.start, self.frame_count, wanted.step)):
                    raise
                self.damage = f"{len(unread)} of its images could not be read, the first being {unread[0]}."
                continue
            yield Frame(index, index / self.rate_hz if self.is_video else 0.0, picture, file.name)


def open_source(path: Path, fps: float | None = None) -> Source:
    """A video, a still, or a folder of images. `fps` makes a video of several images that have no times."""
    if fps is not None and not (math.isfinite(fps) and fps > 0):
        raise HaustraError(f"The frame rate is {fps}. It must be above 0.")
    if existing(path).is_dir():
        if files := images_in(path):
            return ImageFiles(path, files, fps)
        raise HaustraError(f"{path}: the folder holds no video, and no JPEG, PNG, TIFF or BMP image.")
    if is_dicom(path):
        from haustra.video.dicom import open_dicom

        return open_dicom(path, fps)
    if is_image(path):
        return ImageFiles(path, [path], fps if len(pages_of(path)) > 1 else None)
    return VideoFile(path)


def read_video(path: StrPath, fps: float | None = None, *, stride: int = 1) -> Iterator[Frame]:
    """Yield the frames of a video, as a player shows them.

    Args:
        path: A video file, a DICOM file, or a folder of frames.
        fps: The frame rate of a folder.
        stride: Yields one frame in this many, each with its own index and time.

    Raises:
        HaustraError: If it is no video; or, after the last frame that could be read, if some were lost.
    """
    wanted, source = one_in(stride), open_source(Path(path), fps)
    if not source.is_video:
        raise HaustraError(f"{path}: these are stills, which have no times. For frames of a video, give fps.")
    yield from read_ahead(strided(source.frames(wanted=wanted), stride))
    if source.damage:
        raise HaustraError(f"{path}: {source.damage}")


def sources_under(path: Path, skip: Container[Path] = ()) -> list[Path]:
    """Each video and each folder of images in a tree, but for the folders in `skip`. A file is itself."""
    if not path.is_dir() or not os.access(path, os.R_OK | os.X_OK):
        return [path]  # What cannot be read is listed, to fail alone when it is opened.
    if path.resolve() in skip:
        return []
    found = [path] if any(map(is_image, path.iterdir())) else []
    documents = 0
    for child in sorted(path.iterdir(), key=lambda child: number_order(child.name)):
        if child.name.startswith(".") or child.name == "DICOMDIR":
            continue
        if child.is_dir():
            if not path.resolve().is_relative_to(child.resolve()):  # A link may lead back up.
                found += sources_under(child, skip)
        elif child.suffix.lower() in VIDEO_SUFFIXES:
            found.append(child)
        elif not is_image(child) and (child.suffix.lower() in DICOM_SUFFIXES or is_dicom(child)):
            from haustra.video.dicom import is_document

            documents += (is_left_out := is_document(child))
            found += [] if is_left_out else [child]
    if documents:
        log.info("Left out DICOM files that are not images, such as reports: %d in one folder.", documents)
    return found
