"""Our reading of an export against Ultralytics' own.

Ultralytics is AGPL, so it lives in an environment of its own. Set HAUSTRA_PEER_PYTHON to that one's Python.
"""

import json
import os
import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest
from footage import polyp_view
from PIL import Image

from haustra.detection.ultralytics import UltralyticsDetector
from haustra.runtime.session import OnnxFile

PEER = os.environ.get("HAUSTRA_PEER_PYTHON")
pytestmark = pytest.mark.skipif(not PEER, reason="HAUSTRA_PEER_PYTHON is not set")

CASES = {
    "v8": ("yolov8n.yaml", 1, {"imgsz": 160}),
    "v8-oblong-batch": ("yolov8n.yaml", 2, {"imgsz": [128, 224], "batch": 2}),
    "11-dynamic": ("yolo11n.yaml", 3, {"imgsz": 192, "dynamic": True}),
    "11-nms": ("yolo11n.yaml", 2, {"imgsz": 160, "nms": True}),
    "11-half": ("yolo11n.yaml", 2, {"imgsz": 160, "half": True}),
    "11-segment": ("yolo11n-seg.yaml", 2, {"imgsz": 160}),
    "v8-segment-nms": ("yolov8n-seg.yaml", 1, {"imgsz": 160, "nms": True}),
    "26": ("yolo26n.yaml", 2, {"imgsz": 160}),
    "26-end2end-dynamic": ("yolo26n.yaml", 2, {"imgsz": 224, "nms": False, "dynamic": True}),
    "26-segment-end2end": ("yolo26n-seg.yaml", 3, {"imgsz": 160, "nms": False}),
    "rt-detr": ("rtdetr-l.yaml", 2, {"imgsz": 160}),
}


@pytest.mark.parametrize("case", CASES)
def test_the_boxes_are_those_of_ultralytics(tmp_path, case):
    yaml, classes, export = CASES[case]
    (tmp_path / "case.json").write_text(json.dumps({"yaml": yaml, "classes": classes, "export": export}))
    random, images = np.random.default_rng(0), {}
    for step, size in enumerate([(553, 480), (301, 517), (90, 71)]):
        noise = random.integers(0, 40, (*size[::-1], 3), np.uint8)
        images[f"{step}.png"] = rgb = cv2.add(cv2.resize(polyp_view(9 * step), size), noise)
        Image.fromarray(rgb).save(tmp_path / f"{step}.png")
    script = Path(__file__).with_name("ultralytics_peer.py")
    done = subprocess.run([PEER, script, tmp_path], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr

    detector = UltralyticsDetector(OnnxFile(tmp_path / "model.onnx"))
    assert detector.class_names == [f"polyp's kind {number}" for number in range(classes)]
    for name, rows in json.loads((tmp_path / "found.json").read_text()).items():
        theirs, ours = np.array(rows), detector(images[name])
        assert len(ours) == len(theirs) >= 3
        theirs = theirs[np.argsort(-theirs[:, 4], kind="stable")]
        np.testing.assert_allclose(ours.scores, theirs[:, 4], atol=1e-5)
        np.testing.assert_allclose(ours.xyxy, theirs[:, :4], atol=0.01)
        np.testing.assert_array_equal(ours.classes, theirs[:, 5])
