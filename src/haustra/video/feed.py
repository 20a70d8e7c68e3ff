"""Live video: a capture card or a network stream."""

import re
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import count

import av

from haustra.storage import limits
from haustra.video.picture import DecodedPicture, Frame

CAPTURE_DRIVERS = ("v4l2", "dshow", "avfoundation")
OPEN_WITHIN_S, READ_WITHIN_S = 5.0, 2.0
RETRY_AFTER_S = 0.5
LOW_DELAY = {"analyzeduration": "300000", "rtsp_transport": "tcp"}


def live_address(source: str) -> tuple[str, str | None] | None:
    """What to ask FFmpeg for, and of which driver; None if `source` names a file."""
    driver, _, device = source.partition(":")
    if driver in CAPTURE_DRIVERS:
        return device, driver
    if source.isdigit() or source.startswith(("/dev/video", "/dev/v4l/")):
        return f"/dev/video{source}" if source.isdigit() else source, "v4l2"
    return (source, None) if re.match(r"\w\w+://", source) else None


def live_frames(
    address: str, driver: str | None, clock: Callable[[], float], stop: threading.Event
) -> Iterator[Frame]:
    """Frames timed by their arrival, until `stop`. A source that fails or ends is opened again."""
    numbers = count()
    while not stop.is_set():
        with (
            suppress(av.FFmpegError, OSError, IndexError),
            av.open(address, "r", driver, LOW_DELAY, timeout=(OPEN_WITHIN_S, READ_WITHIN_S)) as container,
        ):
            stream = container.streams.video[0]
            stream.cctx.thread_type = "SLICE"  # Frame threads would hold frames back.
            stream.cctx.options = {"max_pixels": str(limits.PIXELS.most)}
            for packet in container.demux(stream):
                if stop.is_set():
                    return
                with suppress(av.InvalidDataError):  # A lost packet spoils a picture, not the stream.
                    for frame in packet.decode():
                        picture = DecodedPicture(frame, float(stream.sample_aspect_ratio or 1))
                        yield Frame(next(numbers), clock(), picture)
        stop.wait(RETRY_AFTER_S)
