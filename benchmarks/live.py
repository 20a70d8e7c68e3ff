"""The console on 1080p, with navigation, recording and a real browser; kills; the demo.

python benchmarks/live.py {rate,kills,demo} DATA WORK [--seconds 40] [--fps 60]
"""

import argparse
import random
import re
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import numpy as np
import psutil
from playwright.sync_api import Page, sync_playwright
from workload import HAUSTRA, recording, run

import haustra
from haustra.console.feeds import video_feed
from haustra.console.live import LiveConsole
from haustra.console.server import listen, serving
from haustra.video.decode import VideoFile
from haustra.workflows.demo import Scene
from haustra.workflows.live import finish_procedure, start_procedure

# A picture is on the screen once the frame after it was set has been drawn.
NOTE_PAINTS = """window.paints = [];
addEventListener("picture", ({ detail }) => requestAnimationFrame(() =>
  setTimeout(() => paints.push([detail.picture.time_s, Date.now() / 1000]))));"""


@contextmanager
def browser() -> Iterator[Page]:
    with sync_playwright() as playwright:
        options = [
            "--disable-background-networking",
            "--disable-component-update",
            "--enable-unsafe-swiftshader",
        ]
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=options)
        page = chromium.new_page(viewport={"width": 1920, "height": 1080})
        page.add_init_script(NOTE_PAINTS)
        yield page


def out_and_in(scene: Scene) -> Iterator[haustra.Poses]:
    """The demo's withdrawal, played forwards and backwards without end."""
    poses = list(scene.poses())
    step_s = scene.duration_s / len(poses)
    for number, each in enumerate(cycle(poses + poses[::-1])):
        yield replace(each, time_s=number * step_s)


def rate(video: Path, scratch: Path, seconds: float) -> None:
    scene, own = Scene(), psutil.Process()
    procedure = start_procedure(scratch, "run", haustra.Detector(), scene.guide())
    screen = LiveConsole(*procedure, video_feed(str(video)), lambda live: live.paced(out_and_in(scene)))
    with browser() as page, listen(0) as listener, serving(screen, listener) as address:
        page.goto(address)
        page.wait_for_timeout(3000)
        (thread := threading.Thread(target=screen.run)).start()
        for part in range(4):
            screen.latencies_s.clear()
            received, analysed = screen.received, screen.analysed
            page.wait_for_timeout(1000 * seconds / 4)
            received, analysed = screen.received - received, screen.analysed - analysed
            due_s, painted_s = np.array(page.evaluate("paints.splice(0)")).T
            lag_ms = 1000 * (painted_s - (time.time() - screen.now_s()) - due_s)
            print(
                f"{part + 1}/4: {4 * received / seconds:.1f} fps in, {analysed / received:.1%} analysed, "
                f"boxes p95 {1000 * np.percentile(screen.latencies_s, 95):.1f} ms, "
                f"painted p95 {np.percentile(lag_ms, 95):.0f} ms at {4 * len(lag_ms) / seconds:.0f} fps, "
                f"{own.memory_info().rss / 2**20:.0f} MB, "
                f"the page {max(each.memory_info().rss for each in own.children(True)) / 2**20:.0f} MB, "
                f"{len(screen.procedure.findings)} findings",
                flush=True,
            )
        started = time.perf_counter()
        screen.stop.set()
        thread.join()
        finish_procedure(screen.recorder)
        print(f"from the end to the report: {time.perf_counter() - started:.1f} s")


def kills(video: Path, scratch: Path, seconds: float) -> None:
    chance, losses_s = random.Random(0), []
    for number in range(1, 21):
        command = [*HAUSTRA, "live", "--video", video, "--out", scratch, "--no-browser"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            process.stdout.readline()
            time.sleep(lived_s := chance.uniform(1, 4))
            process.kill()
        folder = haustra.report(scratch / f"procedure-{number}").folder
        losses_s.append(lived_s - max(frame.time_s for frame in VideoFile(folder / "video.mp4").frames()))
    print(f"20 killed records opened; the most video lost was {max(losses_s):.2f} s")


def demo(video: Path, scratch: Path, seconds: float) -> None:
    with browser() as page:
        started = time.time()
        command = ["env", "BROWSER=true", *HAUSTRA, "demo", "--out", scratch]
        with subprocess.Popen(
            command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True
        ) as process:
            page.goto(re.search(r"http://\S+", process.stderr.readline())[0])
            page.wait_for_function("() => paints.length")
            print(f"demo's first picture: {page.evaluate('paints[0][1]') - started:.1f} s")
            process.terminate()
    print(f"demo --no-browser: {run([*HAUSTRA, 'demo', '--no-browser', '--out', scratch]).wall_s:.0f} s")


def main() -> None:
    parts = {part.__name__: part for part in (rate, kills, demo)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--seconds", type=float, default=40)
    parser.add_argument("--fps", type=int, default=60)
    options = parser.parse_args()
    video = recording(options.data, options.work, int(options.fps * (options.seconds + 10)), options.fps)
    with tempfile.TemporaryDirectory() as scratch:
        parts[options.part](video, Path(scratch), options.seconds)


if __name__ == "__main__":
    main()
