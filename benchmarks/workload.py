"""What the video benchmarks share: a 1080p recording, and a timer for commands."""

import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

HAUSTRA = (sys.executable, "-m", "haustra")
PEER = Path(__file__).with_name("peer_yolo.py")


def screens(data: Path) -> Iterator[np.ndarray]:
    """The real clips, enlarged onto a 1080p processor screen with a side panel."""
    for clip in sorted((data / "video/clips").glob("*.mp4")):
        with av.open(str(clip)) as file:
            for frame in file.decode(video=0):
                screen = np.full((1080, 1920, 3), 12, np.uint8)
                screen[:, 620:1880] = cv2.resize(frame.to_ndarray(format="rgb24"), (1260, 1080))
                yield cv2.putText(screen, "Name: Example", (40, 120), 0, 1.4, (255, 255, 255), 2)


def recording(data: Path, work: Path, frames: int, rate_hz: float = 30, encoded_hz: int = 30) -> Path:
    """H.264, at 8 Mbit/s when played at `encoded_hz`. The clips are encoded once, and then looped."""
    once, path = work / f"once-{encoded_hz}.mp4", work / f"{frames}-at-{rate_hz:g}.mp4"
    work.mkdir(parents=True, exist_ok=True)
    if not once.exists():
        with av.open(str(once), "w") as file:
            stream = file.add_stream(
                "libx264", encoded_hz, options={"preset": "veryfast", "g": "60", "b": "8M"}
            )
            stream.cctx.width, stream.cctx.height = 1920, 1080
            for screen in screens(data):
                file.mux(stream.encode(av.VideoFrame.from_ndarray(screen, "rgb24")))
            file.mux(stream.encode())
    if not path.exists():
        _loop(once, path, frames, encoded_hz, rate_hz)
    return path


def _loop(once: Path, path: Path, frames: int, encoded_hz: int, rate_hz: float) -> None:
    with av.open(str(path), "w") as file:
        copy, done = None, 0
        while done < frames:
            with av.open(str(once)) as source:
                copy, start = copy or file.add_stream_from_template(source.streams.video[0]), done
                for packet in source.demux(video=0):
                    if not packet.size or (done >= frames and packet.is_keyframe):
                        break
                    shown, decoded = (
                        round(t * packet.time_base * encoded_hz) for t in (packet.pts, packet.dts)
                    )
                    packet.pts, packet.dts, packet.duration = start + shown, start + decoded, 1
                    packet.time_base, packet.stream = 1 / Fraction(rate_hz), copy
                    file.mux(packet)
                    done += 1


def frames_in(path: Path) -> int:
    with av.open(str(path)) as file:
        return file.streams.video[0].frames


@dataclass(frozen=True)
class Run:
    wall_s: float
    peak_mb: float
    output: str
    cpu_s: float


# A child's peak memory is never under its parent's, so a small parent stands between.
LAUNCHER = """import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print("\\n", time.perf_counter() - started, used.ru_maxrss / 1024, used.ru_utime + used.ru_stime)"""


def run(command: Sequence[object]) -> Run:
    printed = subprocess.check_output([sys.executable, "-c", LAUNCHER, *map(str, command)], text=True)
    output, wall_s, peak_mb, cpu_s = printed.rsplit(" ", 3)
    return Run(float(wall_s), float(peak_mb), output, float(cpu_s))
