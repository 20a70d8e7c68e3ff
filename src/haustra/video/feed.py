"""Live video: a capture card or a network stream."""

import errno
import itertools
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

import av
from av.container import InputContainer

from haustra.progress import log
from haustra.storage import limits
from haustra.video.capture import DRIVERS, USUAL_MODE, CaptureMode, device_address, ffmpeg_messages
from haustra.video.picture import DecodedPicture, Frame

OPEN_WITHIN_S, READ_WITHIN_S = 5.0, 2.0
RETRY_AFTER_S, POLL_EVERY_S = 0.5, 0.002
LOW_DELAY = {"analyzeduration": "300000"}
ENDED = "It has ended, or it sends no video."


def live_address(source: str) -> tuple[str, str | None] | None:
    """What to ask FFmpeg for, and of which driver; None if `source` names a file."""
    return device_address(source) or ((source, None) if re.match(r"\w\w+://", source) else None)


def live_frames(
    address: str,
    driver: str | None,
    clock: Callable[[], float],
    stop: threading.Event,
    mode: CaptureMode = USUAL_MODE,
    on_fault: Callable[[str], None] = lambda reason: None,
) -> Iterator[Frame]:
    """Frames timed by their arrival, until `stop`. A source that fails or ends is opened again.

    `on_fault` gets the reason for each failure, and an empty one when frames come again. Each new reason is
    logged too. A reason never holds a stream's URL, which may have a password.
    """
    numbers, logged, failures = itertools.count(), set[str](), 0
    while not stop.is_set():
        options = mode.options(driver, failures) if driver in DRIVERS else {}
        options |= {"rtsp_transport": "tcp"} if address.startswith("rtsp") else {}
        messages: list[str] = []
        reason = ENDED
        try:
            with ffmpeg_messages(messages, av.logging.ERROR if driver else None):
                timeout = (OPEN_WITHIN_S, READ_WITHIN_S)
                container = av.open(address, "r", driver, None, LOW_DELAY | options, timeout=timeout)
            with container:
                for picture in _pictures(container, stop):
                    if reason:
                        on_fault(reason := "")
                    yield Frame(next(numbers), clock(), picture)
            reason = ENDED
        except av.FFmpegError as error:
            failures += bool(reason)  # A mode that gave frames is kept.
            reason = _reason(error, messages, is_device=driver is not None)
        if not stop.is_set():
            on_fault(reason)
            if reason not in logged:
                logged.add(reason)
                log.warning("No picture from the video source. %s", reason)
        stop.wait(RETRY_AFTER_S)


def _pictures(container: InputContainer, stop: threading.Event) -> Iterator[DecodedPicture]:
    stream = next((stream for stream in container.streams.video if stream.cctx), None)
    if stream is None:
        return
    stream.cctx.thread_type = "SLICE"  # Frame threads would hold frames back.
    stream.cctx.options = {"max_pixels": str(limits.PIXELS.most)}
    heard_at = time.monotonic()
    while not stop.is_set():
        try:
            for packet in container.demux(stream):
                if stop.is_set():
                    break
                with suppress(av.InvalidDataError):  # A lost packet spoils a picture, not the stream.
                    for frame in packet.decode():
                        yield DecodedPicture(frame, float(stream.sample_aspect_ratio or 1))
                heard_at = time.monotonic()
            return
        except av.BlockingIOError:  # AVFoundation answers so until its next frame is ready.
            if time.monotonic() - heard_at > READ_WITHIN_S:
                raise
            stop.wait(POLL_EVERY_S)


def _reason(error: av.FFmpegError, messages: list[str], is_device: bool) -> str:
    if isinstance(error, av.ExitError | av.ContainerTimeoutError | TimeoutError | BlockingIOError):
        return "It does not answer, or sends nothing."
    if not is_device:
        return f"{error.strerror}."
    remedies = {
        errno.EBUSY: "Close the other program that uses it.",
        errno.EACCES: "Give this user access to it: on Linux, add them to the group `video`.",
    }
    remedy = remedies.get(error.errno or 0, "`haustra devices` lists what is attached, and its modes.")
    return f"{' '.join(messages).rstrip('.') or error.strerror}. {remedy}"
