"""The peer, Ultralytics YOLO26n. It is AGPL, so it runs in an environment of its own:

python -m venv ../peer && ../peer/bin/pip install ultralytics openvino
"""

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


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    {"detect": detect, "train": train}[sys.argv[2]](*sys.argv[3:])
