"""Capture devices: their names, their modes, and which are attached."""

import math
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import av

from haustra.errors import HaustraError

DRIVERS = {"v4l2": "Linux", "dshow": "Windows", "avfoundation": "macOS"}
LOCAL_DRIVER = {"win32": "dshow", "darwin": "avfoundation"}.get(sys.platform, "v4l2")
COMPRESSED_FORMATS = ("mjpeg", "h264", "hevc")
# AVFoundation takes only a rate that the device lists, and few list FFmpeg's default of 29.97.
AVFOUNDATION_RATES_HZ = (30, 60, 25, 50, 29.97, 59.94)
DSHOW_BUFFER = "64M"  # Its default of 3 MB is less than one frame of 1080p.
LIST_MODES = {"v4l2": {"list_formats": "all"}, "dshow": {"list_options": "true"}}


@dataclass(frozen=True)
class CaptureMode:
    """What to ask of a capture device. What is None is left to the device.

    Attributes:
        size: Such as `1920x1080`.
        rate_hz: Frames a second.
        pixel_format: In FFmpeg's words, such as `yuyv422`, `nv12` or `mjpeg`.

    Raises:
        HaustraError: If a value could suit no device.
    """

    size: str | None = None
    rate_hz: float | None = None
    pixel_format: str | None = None

    def __post_init__(self) -> None:
        if self.size is not None and not re.fullmatch(r"[1-9]\d*x[1-9]\d*", self.size):
            raise HaustraError(
                f"The video size is {self.size!r}. Give it as WIDTHxHEIGHT, such as 1920x1080."
            )
        if self.rate_hz is not None and not 0 < self.rate_hz < math.inf:
            raise HaustraError(f"The video rate is {self.rate_hz}. It must be above 0.")
        if self.pixel_format not in (None, *COMPRESSED_FORMATS, *av.video.format.names):
            raise HaustraError(
                f"There is no pixel format {self.pixel_format!r}. Try yuyv422, uyvy422, nv12 or mjpeg."
            )
        if self.pixel_format in COMPRESSED_FORMATS and LOCAL_DRIVER != "v4l2":
            raise HaustraError(
                f"Only on Linux can {self.pixel_format} be asked for. Give a size and a rate that the device "
                "offers in that format alone."
            )

    def options(self, driver: str, failures: int = 0) -> dict[str, str]:
        """In the driver's own words. With no rate given, each failure makes AVFoundation try another."""
        rate_hz, format_key = self.rate_hz, "input_format" if driver == "v4l2" else "pixel_format"
        if driver == "avfoundation":
            rate_hz = rate_hz or AVFOUNDATION_RATES_HZ[failures % len(AVFOUNDATION_RATES_HZ)]
        options = {
            "video_size": self.size,
            "framerate": rate_hz and f"{rate_hz:g}",
            format_key: self.pixel_format,
            "rtbufsize": driver == "dshow" and DSHOW_BUFFER,
        }
        return {key: str(value) for key, value in options.items() if value}


USUAL_MODE = CaptureMode()


@dataclass(frozen=True)
class CaptureDevice:
    source: str
    """What to give as `--video`."""
    name: str
    modes: list[str]
    """Its pixel formats, sizes and rates, as its driver words them. macOS lists them only at a failure."""


def device_address(source: str) -> tuple[str, str] | None:
    """The device and the driver that `source` names; None if it names no device.

    Raises:
        HaustraError: If the driver is another system's.
    """
    driver, colon, device = source.partition(":")
    if source.startswith(("/dev/video", "/dev/v4l/")):
        driver, device = "v4l2", source
    elif source.isdigit():
        driver, device = LOCAL_DRIVER, source
    elif not colon or driver not in DRIVERS:
        return None
    if driver != LOCAL_DRIVER:
        raise HaustraError(
            f"{source}: that names a device on {DRIVERS[driver]}. `haustra devices` lists those here."
        )
    if driver == "v4l2" and device.isdigit():
        return f"/dev/video{device}", driver
    return f"video={device}" if driver == "dshow" and not device.startswith("video=") else device, driver


def capture_devices() -> list[CaptureDevice]:
    """The cameras and capture cards that are attached to this computer."""
    try:
        found = av.enumerate_input_devices(LOCAL_DRIVER)
    except av.FFmpegError:  # How some drivers say that there is none.
        return []
    devices = []
    for each in found:
        if each.media_types and "video" not in each.media_types:
            continue
        source = each.name if LOCAL_DRIVER == "v4l2" else f"{LOCAL_DRIVER}:{each.name}"
        devices.append(CaptureDevice(source, each.description, _modes(source)))
    return devices


def _modes(source: str) -> list[str]:
    """A driver lists them in its log, and then fails to open."""
    modes: list[str] = []
    if (address := device_address(source)) and LOCAL_DRIVER in LIST_MODES:
        with suppress(av.FFmpegError), ffmpeg_messages(modes, av.logging.INFO):
            av.open(address[0], "r", LOCAL_DRIVER, None, LIST_MODES[LOCAL_DRIVER]).close()
    return modes


@contextmanager
def ffmpeg_messages(lines: list[str], level: int | None) -> Iterator[None]:
    """Add to `lines` what FFmpeg logs on this thread. Its errors carry only a number."""
    before = av.logging.get_level(), av.logging.get_skip_repeated()
    av.logging.set_level(level)
    av.logging.set_skip_repeated(False)
    with av.logging.Capture() as logs:
        try:
            yield
        finally:
            av.logging.set_level(before[0])
            av.logging.set_skip_repeated(before[1])
            text = "".join(message for _, _, message in logs)
            lines.extend(dict.fromkeys(" ".join(line.split()) for line in text.splitlines() if line.strip()))
