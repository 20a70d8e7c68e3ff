"""Many short recordings against one long one, here and through Dask; kills; a large index.

python benchmarks/archive.py DATA WORK [--kills 20] [--recordings 200]
"""

import argparse
import datetime
import os
import random
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from distributed import LocalCluster
from playwright.sync_api import sync_playwright
from workload import HAUSTRA, frames_in, recording, run

import haustra
from haustra.procedure.overview import stored_overview
from haustra.threads import cores


def copies(clip: Path, folder: Path, count: int) -> Path:
    folder.mkdir()
    for number in range(count):
        shutil.copy(clip, folder / f"{number}.mp4")
    return folder


def rates(data: Path, work: Path, scratch: Path, count: int) -> None:
    short, long = recording(data, work, 60), recording(data, work, 3000)
    many, frames = copies(short, scratch / "many", count), count * frames_in(short)

    def seconds(inputs: Path, *options: str) -> float:
        return run(
            [*HAUSTRA, "detect", inputs, "--no-video", "--out", tempfile.mkdtemp(dir=scratch), *options]
        ).wall_s

    one, here = frames_in(long) / seconds(long), frames / seconds(many)
    print(f"one long recording: {one:.0f} fps; {count} of {frames // count} frames: {here / one:.0%} of that")
    with LocalCluster(n_workers=cores(), threads_per_worker=1, dashboard_address=None) as cluster:
        there = frames / seconds(many, "--scheduler", cluster.scheduler_address)
    print(f"through Dask: {there:.0f} fps ({there / here:.0%} of that)")


def kills(data: Path, work: Path, scratch: Path, count: int) -> None:
    command = [*HAUSTRA, "detect", copies(recording(data, work, 60), scratch / "few", 12), "--out"]
    each_s, chance, struck = run([*command, scratch / "clean"]).wall_s / 4, random.Random(0), 0
    for _ in range(count):
        with subprocess.Popen(
            [*command, scratch / "killed"], stdout=subprocess.DEVNULL, start_new_session=True
        ) as process:
            with suppress(subprocess.TimeoutExpired):
                process.wait(chance.uniform(0.15, 1) * each_s)
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                struck += 1
    run([*command, scratch / "killed"])
    same = subprocess.run(["diff", "-rq", scratch / "clean", scratch / "killed"], check=False).returncode == 0
    print(f"after {struck} kills and a rerun, the files are {'the same' if same else 'DIFFERENT'}")


def index(scratch: Path) -> None:
    """Copies of one result's overview, each with six findings, a review and an endoscopist of 30."""
    (result,) = haustra.detect(out=scratch / "one", video=False)
    one, chance = stored_overview(result.folder), random.Random(0)
    scratch = scratch / "audit"
    for number in range(10_000):
        (folder := scratch / f"case-{number}").mkdir(parents=True)
        shutil.copy(result.folder / "findings.json", folder)
        date = datetime.date(2024, 1, 1) + datetime.timedelta(chance.randrange(1000))
        time_s = chance.uniform(200, 900)
        replace(
            one, origin=str(number), findings=one.findings[:1] * 6, log_bytes={}, is_reviewed=True,
            details=haustra.Details(date, f"E{chance.randrange(30)}"), cecum_reached=chance.random() < 0.93,
            quality=haustra.Quality(1200, 900, 300, 1200, time_s, time_s - 30, 100), synthetic=False,
            has_polyp=(has_polyp := chance.random() < 0.5), duration_s=1300,
            adenoma=chance.choice(["yes", "yes", "no", "pending"]) if has_polyp else "no",
        ).write(folder)  # fmt: skip
    started, cpu_s = time.perf_counter(), time.process_time()
    haustra.audit(scratch)
    wall_s, cpu_s = time.perf_counter() - started, time.process_time() - cpu_s
    print(f"an audit of 10,000 procedures is rebuilt in {wall_s:.1f} s ({cpu_s:.1f} s of CPU)")
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet).new_page()
        started = time.perf_counter()
        page.goto((scratch / "index.html").as_uri())
        page.screenshot()
        print(f"an index of 10,000 recordings is painted in {time.perf_counter() - started:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--recordings", type=int, default=200)
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=options.work.resolve()) as scratch:
        rates(options.data, options.work, Path(scratch), options.recordings)
        kills(options.data, options.work, Path(scratch), options.kills)
        index(Path(scratch))


if __name__ == "__main__":
    main()
