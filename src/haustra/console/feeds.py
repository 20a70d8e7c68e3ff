"""What `--video` and `--tracker` name, as feeds on the procedure's clock."""

import math
import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from haustra.console.live import Feed, LiveConsole
from haustra.errors import HaustraError
from haustra.procedure.pipeline import check_one_clock
from haustra.scope.igtl_client import TrackerLink, is_link
from haustra.scope.reading import read_recording
from haustra.scope.recording import Poses
from haustra.threads import read_ahead
from haustra.video.capture import USUAL_MODE, CaptureMode
from haustra.video.feed import live_address, live_frames
from haustra.video.picture import Frame
from haustra.video.sources import open_source

CLOCK_DRIFT = 1e-3  # More than any two computers' clocks differ by.


def video_feed(source: str, mode: CaptureMode = USUAL_MODE) -> Feed[Frame]:
    address = live_address(source)
    if mode != USUAL_MODE and not (address and address[1]):
        raise HaustraError("Only a capture device takes a size, rate or pixel format. Leave them out.")
    if address:
        return lambda live: live_frames(
            *address, live.now_s, live.stop, mode, partial(setattr, live, "video_fault")
        )
    recording = open_source(Path(source))
    if not recording.is_video:
        raise HaustraError(f"{source}: these are stills. Use `haustra detect` for them.")

    def feed(live: LiveConsole) -> Iterator[Frame]:
        yield from live.paced(read_ahead(recording.frames()))
        live.damage = recording.damage

    return feed


def tracker_feed(source: str, sensors: Sequence[str], video: str | None = None) -> Feed[Poses]:
    """A recording keeps its own times beside a `video` file. Otherwise it starts with the procedure."""
    if not is_link(source):
        recording = read_recording(source, sensors)
        if video and not live_address(video):
            check_one_clock(recording, open_source(Path(video)))
        else:
            recording = replace(recording, time_s=recording.time_s - recording.time_s[0])
        return lambda live: live.paced(recording)
    link = TrackerLink(source, sensors)

    def stop_with(live: LiveConsole) -> None:
        live.stop.wait()
        link.stop()

    def feed(live: LiveConsole) -> Iterator[Poses]:
        """The tracker's own stamps are kept. The promptest pose tells how its clock stands to ours."""
        threading.Thread(target=stop_with, args=[live], daemon=True).start()
        offset_s, stamp_s, time_s = math.inf, 0.0, 0.0
        for poses in link.frames():
            offset_s = min(offset_s + CLOCK_DRIFT * (poses.time_s - stamp_s), live.now_s() - poses.time_s)
            stamp_s, time_s = poses.time_s, max(poses.time_s + offset_s, time_s + 2e-4)
            yield replace(poses, time_s=time_s)

    return feed
