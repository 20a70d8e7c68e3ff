"""Each way to run `detect`, beside the peer and beside bare decoding, on 1080p H.264.

python benchmarks/detect.py DATA WORK [PART...] [--peer ../peer/bin/python] [--rounds N] [--model FILE]

The parts are plain, strides, video, yolo, stills and latency, which run by default; and codecs and long.
Our start-up counts, and the peer's does not, so the peer gets a shorter loop of the same video.
"""

import argparse
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path

import av
import numpy as np
import psutil
from workload import HAUSTRA, PEER, frames_in, recording, run, screens

import haustra
from haustra.labels.read import read_labels
from haustra.simulation.clip import write_synthetic_clip

STRIDES = (3, 6)
STILLS = 800
OWN_LOOP = """import sys, haustra
pipeline = haustra.Pipeline()
for frame in haustra.read_video(sys.argv[1]):
    pipeline.process(frame)"""
CODINGS = {
    "hevc.mp4": ("libx265", "yuv420p", {"preset": "ultrafast", "b": "5M", "x265-params": "log-level=none"}),
    "mjpeg.avi": ("mjpeg", "yuvj422p", {"b": "40M"}),
    "interlaced-mpeg2.ts": (
        "mpeg2video",
        "yuv420p",
        {"b": "18M", "g": "15", "bf": "2", "flags": "+ildct+ilme"},
    ),
}

Rates = dict[str, Callable[[], float]]


class Bench:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.data, self.work, self.scratch = options.data.resolve(), options.work.resolve(), scratch
        self.options, self.costs = options, dict[str, str]()
        self.long_video, self.short_video = (recording(self.data, self.work, count) for count in (3000, 600))

    def detect(self, source: Path, frames: int, *options: object) -> float:
        """Frames a second. The result stays in `self.out(*options)`."""
        shutil.rmtree(out := self.out(*options), ignore_errors=True)
        model = ("--model", self.options.model) if self.options.model and "--model" not in options else ()
        done = run([*HAUSTRA, "detect", source, "--out", out, *options, *model])
        name = " ".join(["detect", *(Path(str(each)).name for each in options)])
        self.costs[name] = f"{done.peak_mb:.0f} MB, {1000 * done.cpu_s / frames:.1f} ms of CPU a frame"
        return frames / done.wall_s

    def out(self, *options: object) -> Path:
        return self.scratch / "".join(["out", *(Path(str(each)).name for each in options)])

    def peer(self, name: str, source: Path, width: int, height: int, *options: str) -> Rates:
        command = [self.options.peer, PEER, self.work, "detect", source, width, height, *options]
        return {name: lambda: float(run(command).output.split()[-1])} if self.options.peer else {}

    def compare(self, ours: Rates, theirs: Rates, rounds: int) -> None:
        """The programs take turns, since a machine's speed drifts."""
        programs, self.costs = ours | theirs, {}
        table = np.array(
            [[rate() for rate in programs.values()] for _ in range(self.options.rounds or rounds)]
        )
        rates = dict(zip(programs, table.T, strict=True))
        for name in programs:
            print(f"{name}: {np.median(rates[name]):.0f} a second")
            for other in theirs if name in ours else ():
                ratios = rates[name] / rates[other]
                print(f"    {np.median(ratios):.2f}x {other}; by round {ratios.round(2)}")
        print(*(f"{name}: {cost}" for name, cost in self.costs.items()), sep="\n", flush=True)

    def plain(self) -> None:
        video, frames = self.long_video, frames_in(self.long_video)
        print(f"{frames} frames at {video.stat().st_size * 8 * 30 / frames / 1e6:.1f} Mbit/s")
        ours = {
            "detect --no-video": partial(self.detect, video, frames, "--no-video"),
            "--no-second-look": partial(self.detect, video, frames, "--no-video", "--no-second-look"),
            "Pipeline.process in a loop": lambda: (
                frames / run([sys.executable, "-c", OWN_LOOP, video]).wall_s
            ),
        }
        for stride in STRIDES:
            ours[f"--stride {stride}"] = partial(self.detect, video, frames, "--no-video", "--stride", stride)
        theirs = {"decoding alone": partial(decoding_rate, video)}
        for size in ((640, 384), (320, 192)):
            theirs |= self.peer("YOLO26n at {} x {}".format(*size), self.short_video, *size)
        self.compare(ours, theirs, 2)

    def strides(self) -> None:
        """Whether a stride finds the same, on clips that are not looped; and what it must still decode."""
        clips = sorted((self.data / "video/clips").glob("*.mp4"))
        write_synthetic_clip(synthetic := self.scratch / "synthetic.mp4")
        for clip in (*clips, synthetic):
            every, *strided = (
                haustra.detect(clip, self.out(stride), images=False, stride=stride)[0].summary.findings
                for stride in (1, *STRIDES)
            )
            print(f"{clip.name}: findings with scores {[round(each.confidence, 2) for each in every]}")
            for stride, some in zip(STRIDES, strided, strict=True):
                seen = sum(any(overlap(each, other) for other in some) for each in every)
                print(f"    --stride {stride} has {len(some)}, which cover {seen} of those")
        skipping, whole = (decoding_rate(self.long_video, skip) for skip in ("NONREF", "DEFAULT"))
        print(f"decoding only the frames that others refer to: {skipping / whole:.2f}x decoding all")

    def video(self) -> None:
        ours = {"detect with the video": partial(self.detect, self.long_video, frames_in(self.long_video))}
        self.compare(
            ours, self.peer("YOLO26n at 320 x 192, save=True", self.short_video, 320, 192, "save"), 1
        )

    def yolo(self) -> None:
        """One ONNX file, in its default export, through both programs."""
        if self.options.peer:
            file = run([self.options.peer, PEER, self.work, "export", 640, 640, "onnx"]).output.split()[-1]
            video = recording(self.data, self.work, 1200)
            ours = partial(self.detect, video, frames_in(video), "--no-video", "--model", self.work / file)
            theirs = self.peer("Ultralytics on that file", self.short_video, 640, 640, "onnx")
            self.compare({"detect --no-video --model yolo26n.onnx": ours}, theirs, 1)

    def stills(self) -> None:
        images = [
            each for each in read_labels(self.data / "stills-train.json").images if "bkai" in each.centre
        ]
        (folder := self.scratch / "stills").mkdir()
        for image in images[:STILLS]:
            (folder / image.path.name).symlink_to(image.path)
        ours = {
            "stills, --no-images": partial(self.detect, folder, STILLS, "--no-images"),
            "stills, --no-images --no-second-look": partial(
                self.detect, folder, STILLS, "--no-images", "--no-second-look"
            ),
            "stills, with the redacted gallery": partial(self.detect, folder, STILLS),
        }
        self.compare(ours, self.peer("YOLO26n at 320 x 256", folder, 320, 256), 1)

    def latency(self) -> None:
        detector, times_ms = haustra.Detector(self.options.model), []
        for screen in islice(screens(self.data), 0, None, 2):
            started = time.perf_counter()
            detector(screen)
            times_ms.append(1000 * (time.perf_counter() - started))
        print(
            "one frame: median {:.1f} ms, 95th percentile {:.1f} ms".format(
                *np.percentile(times_ms, [50, 95])
            )
        )
        print(f"haustra --help: {np.median([run([*HAUSTRA, '--help']).wall_s for _ in range(5)]):.2f} s")

    def codecs(self) -> None:
        for name, coding in CODINGS.items():
            if not (video := self.work / name).exists():
                recode(recording(self.data, self.work, 1200), self.scratch / name, *coding).rename(video)
            frames = frames_in(recording(self.data, self.work, 1200))
            ours = {
                f"{name}, --no-video": partial(self.detect, video, frames, "--no-video"),
                f"{name}, --stride 3": partial(self.detect, video, frames, "--no-video", "--stride", 3),
            }
            theirs = self.peer("YOLO26n at 320 x 192", video, 320, 192)
            self.compare(ours, theirs | {"decoding alone": partial(decoding_rate, video)}, 1)

    def long(self) -> None:
        """The most memory, and the processor time, for each sixth of one file."""
        video, samples = recording(self.data, self.work, round(self.options.minutes * 60 * 30)), []
        with psutil.Popen([*HAUSTRA, "detect", video, "--out", self.out(), "--no-video"]) as process:
            while process.poll() is None:
                used = sum(process.cpu_times()[:2]), process.memory_info().rss / 2**20
                samples.append((process.io_counters().read_chars, *used))
                time.sleep(1)
        if process.returncode:
            sys.exit("detect failed")
        read, cpu_s, resident_mb = np.transpose(samples)
        for part in np.split(np.arange(len(read)), read.searchsorted(read[-1] * np.arange(1, 6) / 6)):
            cost_ms = 6000 * np.ptp(cpu_s[part]) / frames_in(video)
            print(f"a sixth: {resident_mb[part].max():.0f} MB, {cost_ms:.1f} ms of CPU a frame")


def overlap(one: haustra.Finding, other: haustra.Finding) -> bool:
    return any(a <= d and c <= b for a, b in one.appearances for c, d in other.appearances)


def decoding_rate(video: Path, skip: str = "DEFAULT") -> float:
    started = time.perf_counter()
    with av.open(str(video)) as file:
        file.streams.video[0].cctx.thread_type, file.streams.video[0].cctx.skip_frame = "AUTO", skip
        frames = sum(1 for _ in file.decode(video=0))
    return (frames if skip == "DEFAULT" else frames_in(video)) / (time.perf_counter() - started)


def recode(video: Path, path: Path, codec: str, layout: str, options: dict[str, str]) -> Path:
    with av.open(str(video)) as source, av.open(str(path), "w") as file:
        stream = file.add_stream(codec, 30, options=options)
        stream.cctx.width, stream.cctx.height, stream.cctx.pix_fmt = 1920, 1080, layout
        for frame in source.decode(video=0):
            frame.pict_type = av.video.frame.PictureType.NONE
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


def main() -> None:
    usual = ["plain", "strides", "video", "yolo", "stills", "latency"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("parts", nargs="*", metavar="PART", default=usual)
    parser.add_argument("--peer", type=lambda text: Path(text).absolute())
    parser.add_argument("--model", type=Path, help="in place of the shipped one")
    parser.add_argument("--rounds", type=int, help="by default 2 for plain, and 1 for the others")
    parser.add_argument("--minutes", type=float, default=120, help="of the long video")
    options = parser.parse_args()
    if unknown := set(options.parts) - {*usual, "codecs", "long"}:
        parser.error(f"there is no part {unknown.pop()}")
    options.work.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=options.work.resolve()) as scratch:
        bench = Bench(options, Path(scratch))
        for part in options.parts:
            getattr(bench, part)()


if __name__ == "__main__":
    main()
