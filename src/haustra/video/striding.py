"""Analysing one frame in N, and leaving the others undecoded where no frame depends on them."""

import math
import sys
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from numbers import Integral
from typing import NamedTuple

import av
import numpy as np

from haustra.errors import HaustraError
from haustra.video.picture import Frame, RgbPicture

EVERY_FRAME = range(sys.maxsize)
SKIPPED = RgbPicture(np.zeros((0, 0, 3), np.uint8))
"""The picture of a frame that was counted and timed, but not decoded."""

# Their decoders can leave out a frame that no other refers to.
SKIPPING_CODECS = ("h264", "hevc", "mpeg2video", "mpeg1video")


def one_in(stride: int) -> range:
    if not isinstance(stride, Integral) or stride < 1:
        raise HaustraError(f"The stride is {stride!r}. It must be a whole number, 1 or more.")
    return EVERY_FRAME[::stride]


def strided(frames: Iterable[Frame], stride: int) -> Iterator[Frame]:
    """Frames 0, `stride`, twice that, and so on. If one is lost, the next that was decoded stands in."""
    due = 0
    for frame in frames:
        if frame.index >= due and frame.picture is not SKIPPED:
            due = (frame.index // stride + 1) * stride
            yield frame


class _Sent(NamedTuple):
    clock: int
    """Recordings that were joined end to end each have their own."""
    pts: int
    may_be_skipped: bool


class Skipper:
    """Stands before a decoder, and has it pass over the frames that are not wanted and not referred to.

    Packets come in another order than their frames. So it keeps those that are still in the decoder in the
    order of their times, which tells each one's frame number, and which ones gave no frame.
    """

    def __init__(self, stream: av.VideoStream, wanted: range) -> None:
        self._stream, self._wanted, self._is_intra = stream, wanted, stream.cctx.codec.intra_only
        self._sent: list[_Sent] = []
        self._count, self._clock, self._dts, self._is_skipping = 0, 0, -math.inf, False
        # These containers time their packets in the order of decoding.
        has_order = stream.container.format.name not in ("avi", "asf")
        self._can_skip = wanted.step > 1 and (
            self._is_intra or (has_order and stream.cctx.name in SKIPPING_CODECS)
        )

    def decode(self, packet: av.Packet | None) -> list[av.VideoFrame | int]:
        """The frames that are ready, in order. One that was skipped is just its time stamp."""
        may_skip = packet is not None and self._note(packet)
        if may_skip and self._is_intra:
            return []
        self._stream.cctx.skip_frame = "NONREF" if may_skip else "DEFAULT"
        ready: list[av.VideoFrame | int] = []
        for frame in self._stream.decode(packet):
            place = next((at for at, sent in enumerate(self._sent) if self._gave(sent, frame)), -1)
            ready += [*(sent.pts for sent in self._sent[: max(place, 0)] if sent.may_be_skipped), frame]
            del self._sent[: place + 1]
            has_field_packets = frame.interlaced_frame and self._stream.cctx.name == "h264"
            self._is_skipping = place >= 0 and not has_field_packets
        if packet is None:
            ready += [sent.pts for sent in self._sent if sent.may_be_skipped]
        self._count += len(ready)
        return ready

    def _gave(self, sent: _Sent, frame: av.VideoFrame) -> bool:
        return sent.pts == frame.pts and not (self._is_intra and sent.may_be_skipped)

    def _note(self, packet: av.Packet) -> bool:
        """Returns whether its frame may be skipped."""
        if packet.pts is None:  # Frames can no longer be counted before they are decoded.
            self._can_skip = False
        if not self._can_skip or packet.pts is None or packet.is_discard:
            return False
        if packet.dts is not None:
            self._clock, self._dts = self._clock + (packet.dts < self._dts), packet.dts
        place = bisect_right(self._sent, (self._clock, packet.pts, True))
        may_skip = self._is_skipping and self._count + place not in self._wanted
        self._sent.insert(place, _Sent(self._clock, packet.pts, may_skip))
        return may_skip
