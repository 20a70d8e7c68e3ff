"""`detect` beside the peer and beside bare decoding, on 1080p H.264.

python benchmarks/detect.py DATA WORK [--peer ../peer/bin/python] [--rounds 3] [--long FRAMES] [--model FILE]
"""

import argparse
import tempfile
import time
from functools import partial
from itertools import islice
from pathlib import Path

import av
import numpy as np
from workload import HAUSTRA, PEER, frames_in, recording, run, screens

import haustra


def decoding_rate(video: Path) -> float:
    started = time.perf_counter()
    with av.open(str(video)) as file:
        file.streams.video[0].cctx.thread_type = "AUTO"
        return sum(1 for _ in file.decode(video=0)) / (time.perf_counter() - started)


def peer_rate(python: Path, video: Path, size: tuple[int, int]) -> float:
    return float(run([python, PEER, video.parent, "detect", video, *size]).output.split()[-1])


def detect(video: Path, *options: str | Path) -> tuple[float, float]:
    """Frames a second, start-up included, and peak memory in MB."""
    with tempfile.TemporaryDirectory() as out:
        done = run([*HAUSTRA, "detect", video, "--out", out, *options])
    return frames_in(video) / done.wall_s, done.peak_mb


def latency_ms(data: Path) -> np.ndarray:
    detector, times_ms = haustra.Detector(), []
    for screen in islice(screens(data), 0, None, 2):
        started = time.perf_counter()
        detector(screen)
        times_ms.append(1000 * (time.perf_counter() - started))
    return np.percentile(times_ms, [50, 95])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--peer", type=Path)
    parser.add_argument("--model", type=Path, help="only measure this model's speed")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--long", type=int, help="only measure memory, on this many frames over two hours")
    options = parser.parse_args()
    data, work = options.data.resolve(), options.work.resolve()
    if options.long:
        rate, peak_mb = detect(recording(data, work, options.long, options.long / 7200))
        print(f"two hours in {options.long} frames, with the video: {rate:.0f} fps, {peak_mb:.0f} MB")
        return
    video = recording(data, work, 3000)
    print(f"{frames_in(video)} frames at {video.stat().st_size * 8 * 30 / frames_in(video) / 1e6:.1f} Mbit/s")
    if options.model:
        print(
            "detect --no-video: {:.0f} fps, {:.0f} MB".format(
                *detect(video, "--no-video", "--model", options.model)
            )
        )
        return
    others = {"decoding alone": partial(decoding_rate, video)}
    for size in ((640, 384), (320, 192)) if options.peer else ():
        others["YOLO26n at {} x {}".format(*size)] = partial(peer_rate, options.peer, video, size)
    # They take turns, since a machine's speed drifts.
    rounds = np.array(
        [[*detect(video, "--no-video"), *(rate() for rate in others.values())] for _ in range(options.rounds)]
    )
    ours, peak_mb, *theirs = np.median(rounds, axis=0)
    print(f"detect --no-video: {ours:.0f} fps, {peak_mb:.0f} MB")
    for name, rate, ratios in zip(others, theirs, (rounds[:, :1] / rounds[:, 2:]).T, strict=True):
        print(f"{name}: {rate:.0f} fps; ours is {ours / rate:.2f}x; by round {ratios.round(2)}", flush=True)
    print("detect with the video: {:.0f} fps, {:.0f} MB".format(*detect(video)))
    print("one frame through Python: median {:.1f} ms, 95th percentile {:.1f} ms".format(*latency_ms(data)))
    print(f"haustra --help: {np.median([run([*HAUSTRA, '--help']).wall_s for _ in range(5)]):.2f} s")


if __name__ == "__main__":
    main()
