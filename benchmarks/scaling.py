"""Commands that no other benchmark times, on an input and on ten times as much: by shell, and by Python.

python benchmarks/scaling.py DATA
"""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from workload import HAUSTRA, run

import haustra
from haustra.labels.read import read_labels
from haustra.labels.types import Labels
from haustra.labels.write import write_coco
from haustra.scope.formats.plain import write_recording
from haustra.scope.recording import Recording
from haustra.simulation.sensors import Tracker
from haustra.workflows.demo import PLAN, Scene
from haustra.workflows.live import start_procedure
from haustra.workflows.tracking import Guide

Case = tuple[str, list[object], Callable[[], object]]


def pictures(data: Path, work: Path, scale: int) -> Iterator[Case]:
    images = [image for image in read_labels(data / "stills-train.json").images if "bkai" in image.centre]
    images = images[: 80 * scale]
    write_coco(labels := work / "labels.json", Labels(tuple(images)))
    (folder := work / "stills").mkdir()
    for image in images:
        (folder / image.path.name).symlink_to(image.path)
    size = f"{len(images)} stills"
    yield (
        f"detect, {size}",
        ["detect", folder, "--out", work / "a"],
        partial(haustra.detect, folder, work / "b"),
    )
    yield (
        f"detect --no-images, {size}",
        ["detect", folder, "--no-images", "--out", work / "c"],
        partial(haustra.detect, folder, work / "d", images=False),
    )
    yield (
        f"export --to coco, {size}",
        ["export", work / "a", "--to", "coco", "--out", work / "e"],
        partial(haustra.export, work / "a", work / "f", to="coco"),
    )
    yield f"evaluate, {size}", ["evaluate", labels], partial(haustra.evaluate, labels)


def shapes(data: Path, work: Path, scale: int) -> Iterator[Case]:
    runs = sorted((data / "phantom").glob("*.dat"))
    haustra.train_shape(runs[1:], model := work / "shape.model")
    recording = haustra.read_recording(runs[0])
    frames = np.arange(2000 * scale)
    again = frames % len(recording)
    looped = Recording(
        "long", recording.sensors, frames / 6, recording.position_mm[again], recording.direction[again]
    )
    write_recording(long := work / "long.csv", looped)
    yield (
        f"shape predict, {len(frames)} frames",
        ["shape", "predict", long, "--model", model, "--out", work / "shape.csv"],
        partial(haustra.predict_shape, long, model, work / "shape.csv"),
    )


def poses(data: Path, work: Path, scale: int) -> Iterator[Case]:
    rate_hz, folder = 4 * scale, work / "simulated"
    simulate = partial(haustra.simulate, PLAN, folder, 77, tracker=Tracker(rate_hz=rate_hz))
    simulate()
    recording, scene = haustra.read_recording(folder), Scene()
    size = f"{len(recording)} frames"
    yield f"simulate, {size}", ["simulate", PLAN, "--out", folder, "--seed", 77, "--rate", rate_hz], simulate
    yield (
        f"navigate, {size}",
        ["navigate", PLAN, folder, "--out", work / "c"],
        partial(haustra.navigate, PLAN, folder, work / "c"),
    )
    guide = Guide(scene.plan.colon, haustra.Navigator(scene.plan, None), None)
    pipeline, recorder = start_procedure(work, "record", None, guide)
    with pipeline:
        pipeline.sinks.append(recorder)
        pipeline.run(poses=recording)
    record = recorder.folder
    yield f"review --no-browser, {size}", ["review", record, "--no-browser"], partial(haustra.report, record)


def main(data: Path) -> None:
    for cases in (pictures, shapes, poses):
        for scale in (1, 10):
            with tempfile.TemporaryDirectory() as work:
                for name, command, call in cases(data, Path(work), scale):
                    done, started = run([*HAUSTRA, *command]), time.perf_counter()
                    call()
                    seconds = time.perf_counter() - started
                    print(
                        f"{name}: {done.wall_s:.1f} s, {done.peak_mb:.0f} MB; Python {seconds:.1f} s",
                        flush=True,
                    )


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
