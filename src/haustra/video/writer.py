"""H.264 in MP4, which every browser plays. It holds pictures and their times, and nothing else."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

TICKS_PER_S = 90_000
SMPTE_170M = 6  # BT.601, which OpenCV converts to; untagged, a browser would guess.
FRAGMENT_S = 0.5
# Half the time of the next preset, for a file of the same size.
CODING = {"preset": "ultrafast", "x264-params": "cabac=1:deblock=0,0:8x8dct=1", "crf": "24"}


@contextmanager
def writing_video(
    path: Path, size: tuple[int, int], rate_hz: float, live: bool = False
) -> Iterator[Callable[[np.ndarray, float], None]]:
    """Yield a function that takes an RGB picture and its time.

    A `live` file is written in fragments as it goes, and opens wherever it was cut off.
    """
    layout = (
        {
            "movflags": "empty_moov+default_base_moof",
            "frag_duration": f"{FRAGMENT_S * 1e6:.0f}",
            "flush_packets": "1",
        }
        if live
        else {"movflags": "faststart"}
    )
    with av.open(
        str(path.absolute()), "w", "mp4", container_options={"fflags": "+bitexact", **layout}
    ) as file:
        coding = CODING | ({"tune": "zerolatency"} if live else {})
        rate = Fraction(rate_hz).limit_denominator(1001)
        stream = file.add_stream("libx264", rate, options={**coding, "g": str(max(round(2 * rate_hz), 1))})
        stream.cctx.width, stream.cctx.height = size
        stream.time_base = stream.cctx.time_base = Fraction(1, TICKS_PER_S)
        stream.cctx.colorspace, stream.cctx.max_b_frames = SMPTE_170M, 0
        stream.cctx.thread_type, stream.cctx.thread_count = "FRAME", 1 if live else 2
        last_tick = -1

        def mux(frame: av.VideoFrame | None) -> None:
            for packet in stream.encode(frame):
                packet.duration = round(TICKS_PER_S / rate_hz)  # Only the last one's is used.
                file.mux(packet)

        def write(rgb: np.ndarray, time_s: float) -> None:
            nonlocal last_tick
            frame = av.VideoFrame.from_numpy_buffer(cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_I420), "yuv420p")
            frame.pts = last_tick = max(round(time_s * TICKS_PER_S), last_tick + 1)
            mux(frame)

        yield write
        mux(None)
