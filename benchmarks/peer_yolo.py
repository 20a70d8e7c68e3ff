"""The peer, Ultralytics YOLO26n. It is AGPL, so it runs in an environment of its own:

python -m venv ../peer && ../peer/bin/pip install ultralytics openvino
"""

import json
import os
import sys
import time
from pathlib import Path

os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false")
sys.modules["openvino_telemetry"] = None  # OpenVINO then uses a stub that sends nothing.

import torch  # noqa: E402
from ultralytics import YOLO  # noqa: E402


def detect(video: str, width: str, height: str) -> None:
    """Prints the seconds from the first result to the last: its start-up does not count."""
    size = (int(height), int(width))
    exported = Path(f"yolo-{width}_openvino_model")
    if not exported.exists():
        Path(YOLO("yolo26n.yaml").export(format="openvino", imgsz=size)).rename(exported)
    results = YOLO(exported, task="detect").predict(
        video, imgsz=size, stream=True, device="cpu", verbose=False
    )
    next(results)
    started = time.perf_counter()
    print(sum(1 for _ in results) / (time.perf_counter() - started))


def train(dataset: str, size: str, threads: str) -> None:
    """Prints images a second, without the first three steps."""
    model, ends = YOLO("yolo26n.yaml"), []

    def after_step(trainer: object) -> None:
        torch.set_num_threads(int(threads))
        ends.append(time.perf_counter())
        if len(ends) == 23:
            print(16 * 20 / (ends[-1] - ends[2]), flush=True)
            os._exit(0)

    model.add_callback("on_train_batch_end", after_step)
    model.train(
        data=dataset, imgsz=int(size), batch=16, device="cpu", plots=False, val=False, project=Path.cwd()
    )


def learn(dataset: str, size: str, threads: str, minutes: str, *pictures: str) -> None:
    """Trains for this long, and writes each picture's boxes to `found.json`, as shares of it."""
    time.time = time.process_time  # Other work on the machine then costs it nothing.
    model = YOLO("yolo26n.yaml")
    model.add_callback("on_train_batch_start", lambda trainer: torch.set_num_threads(int(threads)))
    options = {"imgsz": int(size), "device": "cpu", "plots": False, "project": Path.cwd()}
    model.train(data=dataset, time=float(minutes) / 60, batch=16, nbs=16, val=False, **options)
    found = {}
    for folder in pictures:
        for result in model.predict(folder, conf=0.001, stream=True, verbose=False, **options):
            found[result.path] = [result.boxes.xyxyn.tolist(), result.boxes.conf.tolist()]
    Path("found.json").write_text(json.dumps(found))


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    {"detect": detect, "train": train, "learn": learn}[sys.argv[2]](*sys.argv[3:])
