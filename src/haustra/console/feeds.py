"""What `--video` and `--tracker` name, as feeds on the procedure's clock."""

import math
import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from haustra.console.live import Feed, Live
from haustra.errors import HaustraError
from haustra.progress import log
from haustra.scope.igtl_client import TrackerLink, is_link
from haustra.scope.reading import read_recording
from haustra.scope.recording import Poses
from haustra.video.feed import live_address, live_frames
from haustra.video.picture import Frame
from haustra.video.sources import open_source

CLOCK_DRIFT = 1e-3  # More than any two computers' clocks differ by.


def video_feed(source: str) -> Feed[Frame]:
    if address := live_address(source):
        return lambda live: live_frames(*address, live.now_s, live.stop)
    recording = open_source(Path(source))
    if not recording.is_video:
        raise HaustraError(f"{source}: these are stills. Use `haustra detect` for them.")

    def feed(live: Live) -> Iterator[Frame]:
        yield from live.paced(recording.frames())
        if recording.damage:
            log.warning("%s: %s", source, recording.damage)

    return feed


def tracker_feed(source: str, sensors: Sequence[str]) -> Feed[Poses]:
    if not is_link(source):
        recording = read_recording(source, sensors)
        return lambda live: live.paced(recording)
    link = TrackerLink(source, sensors)

    def stop_with(live: Live) -> None:
        live.stop.wait()
        link.stop()

    def feed(live: Live) -> Iterator[Poses]:
        """The tracker's own stamps are kept. The promptest pose tells how its clock stands to ours."""
        threading.Thread(target=stop_with, args=[live], daemon=True).start()
        offset_s, stamp_s, time_s = math.inf, 0.0, 0.0
        for poses in link.frames():
            offset_s = min(offset_s + CLOCK_DRIFT * (poses.time_s - stamp_s), live.now_s() - poses.time_s)
            stamp_s, time_s = poses.time_s, max(poses.time_s + offset_s, time_s + 2e-4)
            yield replace(poses, time_s=time_s)

    return feed
