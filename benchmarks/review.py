"""A 40-minute procedure with 50 findings: how soon its review opens, seeks and blanks.

python benchmarks/review.py DATA WORK

The record is a real clip, recorded as `live` records it and repeated, with boxes in every frame.
"""

import argparse
import random
import subprocess
import tempfile
import time
from contextlib import closing
from dataclasses import asdict, replace
from itertools import count, cycle, islice
from pathlib import Path

import av
import numpy as np
import psutil
from live import browser
from workload import HAUSTRA

import haustra
from haustra.procedure import events
from haustra.procedure.gallery import marked_view, plain_view, save_image
from haustra.procedure.log import EventLog
from haustra.procedure.record import COLON, EVENTS, PLAIN_VIDEO
from haustra.video.picture import WHOLE
from haustra.video.redaction import CANVAS
from haustra.video.writer import FRAGMENT_S, TICKS_PER_S, writing_video
from haustra.workflows.demo import Scene

LENGTH_S, RATE_HZ, FINDINGS = 2400, 30, 50
SEEK = """(at_s) => new Promise((done) => {
  const started = performance.now();
  addEventListener("picture", function seen({ detail }) {
    if (Math.abs(detail.picture.time_s - at_s) > 0.04) return;
    removeEventListener("picture", seen);
    requestAnimationFrame(() => done(performance.now() - started));
  });
  play({ at_s, playing: false });
})"""


def write_video(clip: Path, folder: Path) -> np.ndarray:
    views = [frame.picture.view(WHOLE, CANVAS) for frame in islice(haustra.read_video(clip), 120)]
    with writing_video(folder / "short.mp4", CANVAS, RATE_HZ, live=True) as write:
        for index, rgb in enumerate(islice(cycle(views), 120)):
            write(rgb, index / RATE_HZ)
    layout = {"movflags": "empty_moov+default_base_moof", "frag_duration": f"{FRAGMENT_S * 1e6:.0f}"}
    with av.open(folder / "short.mp4") as short, av.open(folder / PLAIN_VIDEO, "w", options=layout) as long:
        stream, ticks = (
            long.add_stream_from_template(short.streams.video[0]),
            count(0, TICKS_PER_S // RATE_HZ),
        )
        for _ in range(LENGTH_S * RATE_HZ // 120):
            short.seek(0)
            for packet in islice(short.demux(), 120):
                packet.stream, packet.pts = stream, next(ticks)
                packet.dts = packet.pts
                long.mux(packet)
    return views[0]


def write_events(folder: Path, rgb: np.ndarray, has_tracker: bool) -> None:
    (folder / EVENTS).unlink(missing_ok=True)
    box, every = [200.5, 200.5, 300.5, 300.5], LENGTH_S * RATE_HZ // FINDINGS
    colon = Scene().plan.colon
    line = colon.centerline.at(np.linspace(0, colon.length_mm, 60)).astype(int).tolist()
    poses = events.StoredPoses(*[np.full((10, 3), 123.4567).tolist()] * 2, np.eye(4).tolist())
    if has_tracker:
        colon.save(folder / COLON)
    with closing(EventLog(folder / EVENTS, asdict(events.Header("long", "0", True, "", 0.45)))) as log:
        for frame in range(LENGTH_S * RATE_HZ):
            time_s, number, is_seen = round(frame / RATE_HZ, 4), frame // every + 1, frame % every < 300
            boxes = [events.StoredBox(box, 0.6, "polyp", number if is_seen else "")] * 2
            log.append(events.StoredBoxes(frame, boxes, time_s=time_s))
            if is_seen:
                log.append(events.StoredMarks([[number, *map(int, box)]], time_s=time_s))
            if frame % 15 == 0:
                log.append(events.Tick(frame, time_s=time_s))
            if frame % 15 == 0 and is_seen:
                first = frame - frame % every
                times = first, first / RATE_HZ, frame, time_s, first, first / RATE_HZ
                finding = haustra.Finding(number, *times, tuple(box), tuple(box), 0.6, "polyp")
                log.append(events.StoredFinding(finding, time_s=time_s))
            if frame % 60 == 0:
                log.append(events.ViewChange("blurred" if frame % 120 else "usable", time_s=time_s))
            if has_tracker:
                log.append(replace(poses, time_s=time_s))
            if has_tracker and frame % 3 == 0:
                arc_mm = colon.length_mm * (1 - time_s / LENGTH_S)
                log.append(
                    events.StoredTip(
                        "tracking", "", arc_mm, arc_mm - 9, arc_mm + 9, line, line, time_s=time_s
                    )
                )
        log.append(events.End(time_s=LENGTH_S))
    for number in range(1, FINDINGS + 1):
        for path in (plain_view(folder, number), marked_view(folder, number)):
            save_image(path, rgb)


def measure(folder: Path, blanks: bool) -> None:
    serve = f"import haustra; haustra.review({str(folder)!r}, on_ready=lambda at: print(at, flush=True))"
    with browser() as page:
        started = time.monotonic()
        with subprocess.Popen(
            [HAUSTRA[0], "-c", serve], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        ) as process:
            try:
                assert process.stdout
                page.goto(process.stdout.readline())
                page.wait_for_function(f"() => paints.length && findings.order.length === {FINDINGS}")
                server, opened_s = psutil.Process(process.pid), time.monotonic() - started
                print(f"  opens in {opened_s:.2f} s; CPU time {sum(server.cpu_times()[:2]):.2f} s")
                chance, before_s = random.Random(0), sum(server.cpu_times()[:2])
                seeks_ms = [page.evaluate(SEEK, chance.uniform(0, LENGTH_S - 1)) for _ in range(60)]
                cpu_ms = 1000 * (sum(server.cpu_times()[:2]) - before_s) / len(seeks_ms)
                median, slow = np.percentile(seeks_ms, [50, 95])
                print(f"  seeks in {median:.0f} ms, 95% in {slow:.0f} ms; CPU time {cpu_ms:.0f} ms each")
                if blanks:
                    started, before_s = time.monotonic(), sum(server.cpu_times()[:2])
                    page.evaluate("() => send({ kind: 'blank', start_s: 600, end_s: 605 })")
                    page.wait_for_function("() => state.blanks_done", timeout=600_000, polling=200)
                    cpu_s = sum(server.cpu_times()[:2]) - before_s
                    print(f"  blanks 5 s in {time.monotonic() - started:.1f} s; CPU time {cpu_s:.1f} s")
            finally:
                process.kill()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=given.work) as name:
        view = write_video(given.data / "video/clips/polyp-enters-view.mp4", record := Path(name))
        for has_tracker in (False, True):
            print("With a tracker and a plan:" if has_tracker else "Video alone:")
            write_events(record, view, has_tracker)
            measure(record, blanks=has_tracker)
