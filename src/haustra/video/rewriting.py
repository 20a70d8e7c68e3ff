"""Changing some stretches of a video that Haustra wrote, and copying the rest as it is coded."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np
from av.container import InputContainer

from haustra.video.writer import writing_video

SLACK_S = 1e-3


def rewrite_video(
    source: Path,
    target: Path,
    stretches: Sequence[tuple[float, float]],
    change: Callable[[np.ndarray, float], np.ndarray],
    advance: Callable[[float], object],
) -> None:
    """`change` gets each RGB picture, with its time, of every group of pictures that a stretch touches.

    If this FFmpeg does not code as the video was coded, the two cannot be mixed, and it gets every picture.
    """
    try:
        file = av.open(str(source.absolute()))
    except av.InvalidDataError:  # A record that was cut off before its first picture.
        target.touch()
        return
    options = {"fflags": "+bitexact", "movflags": "faststart"}
    with (
        file,
        TemporaryDirectory(dir=target.parent) as scratch,
        av.open(str(target.absolute()), "w", "mp4", container_options=options) as out,
    ):
        stream, part = file.streams.video[0], Path(scratch, "part.mp4")
        size, step_s = (stream.cctx.width, stream.cctx.height), float(stream.time_base or 0)
        stated_hz = float(stream.codec_rate or 0)
        is_live = 0 < stated_hz < 1000  # Any other states its time base there.
        rate_hz = stated_hz if is_live else float(stream.average_rate or 25)
        with writing_video(part, size, rate_hz, is_live) as write:
            write(np.zeros((*size[::-1], 3), np.uint8), 0)
        with av.open(str(part.absolute())) as sample:
            is_alike = sample.streams.video[0].cctx.extradata == stream.cctx.extradata
            written = out.add_stream_from_template(stream if is_alike else sample.streams.video[0])

        def recoded(group: list[av.Packet]) -> Iterator[av.Packet]:
            stream.cctx.flush_buffers()
            with writing_video(part, size, rate_hz, is_live) as write:
                for packet in (*group, None):
                    for frame in stream.decode(packet):
                        time_s = frame.time or 0.0
                        write(change(frame.to_ndarray(format="rgb24"), time_s), time_s)
            with av.open(str(part.absolute())) as coded:
                for old, new in zip(group, coded.demux(), strict=False):
                    new.pts, new.dts, new.duration = old.pts, old.dts, old.duration
                    yield new

        for group in _groups(file):
            first_s, last_s = ((packet.pts or 0) * step_s for packet in (group[0], group[-1]))
            is_hit = any(start - SLACK_S <= last_s and first_s <= end + SLACK_S for start, end in stretches)
            for packet in recoded(group) if is_hit or not is_alike else group:
                packet.stream = written
                out.mux(packet)
            advance(last_s * av.time_base / (file.duration or 1))


def _groups(file: InputContainer) -> Iterator[list[av.Packet]]:
    """From each key frame to the next, without the half-written picture that a kill leaves."""
    group: list[av.Packet] = []
    with suppress(av.InvalidDataError):
        for packet in file.demux(video=0):
            if packet.is_keyframe and group:
                yield group
                group = []
            if packet.size and not packet.is_corrupt:
                group.append(packet)
    if group:
        yield group
