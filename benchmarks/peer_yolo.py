"""The peer, Ultralytics YOLO26n. It is AGPL, so it runs in an environment of its own:

python -m venv ../peer && ../peer/bin/pip install ultralytics openvino onnx onnxruntime onnxslim
"""

import os
import sys
import tempfile
import time
from pathlib import Path

os.environ.update(
    YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false", ORT_DISABLE_TELEMETRY="1"
)
sys.modules["openvino_telemetry"] = None  # OpenVINO then uses a stub that sends nothing.

import torch  # noqa: E402
from ultralytics import YOLO  # noqa: E402


def export(width: str, height: str, kind: str) -> Path:
    """With random weights, which find nothing."""
    exported = Path(f"yolo-{width}x{height}" + {"onnx": ".onnx", "openvino": "_openvino_model"}[kind])
    if not exported.exists():
        Path(YOLO("yolo26n.yaml").export(format=kind, imgsz=(int(height), int(width)))).rename(exported)
    print(exported)
    return exported


def detect(source: str, width: str, height: str, *options: str) -> None:
    """Prints the rate from the first result to the last: its start-up does not count."""
    model = YOLO(export(width, height, "onnx" if "onnx" in options else "openvino"), task="detect")
    with tempfile.TemporaryDirectory() as out:
        results = model.predict(
            source, imgsz=(int(height), int(width)), stream=True, device="cpu", verbose=False,
            save="save" in options, project=out,
        )  # fmt: skip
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
    {"export": export, "detect": detect, "train": train}[sys.argv[2]](*sys.argv[3:])
