"""Run by Ultralytics' own Python: export a model with random weights, and predict with the export.

Usage: ultralytics_peer.py FOLDER, where `case.json` says what to export and the PNG files are the images.
"""

import json
import os
import sys
from pathlib import Path

os.chdir(sys.argv[1])
os.environ.update(
    YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_CONFIG_DIR=str(Path.cwd()), ORT_DISABLE_TELEMETRY="1"
)

import cv2
import torch
import ultralytics
from ultralytics.nn import tasks

ultralytics.settings.update(sync=False)
case = json.loads(Path("case.json").read_text())
images = sorted(Path().glob("*.png"))
kind = ultralytics.RTDETR if "rtdetr" in case["yaml"] else ultralytics.YOLO

torch.manual_seed(0)
peer = kind(case["yaml"])
peer.model = network = type(peer.model)(
    tasks.yaml_model_load(case["yaml"]), nc=case["classes"], verbose=False
)
network.args, network.task = {"imgsz": 640, "data": ""}, peer.task
network.names = {number: f"polyp's kind {number}" for number in range(case["classes"])}

# A fresh network's features fade to nothing, so that all its scores tie. These steps spread them out.
for name, layer in network.named_modules():
    if isinstance(layer, torch.nn.BatchNorm2d):
        layer.momentum, layer.eps = 1.0, 0.01
        torch.nn.init.constant_(layer.weight, 0.3)
    elif isinstance(layer, torch.nn.Conv2d) and layer.bias is not None and "cv3" in name:
        torch.nn.init.normal_(layer.weight, std=1.0)
        torch.nn.init.constant_(layer.bias, -1.1)
    elif isinstance(layer, torch.nn.Linear) and "score_head" in name:
        torch.nn.init.constant_(layer.bias, -1.5)
squares = [cv2.resize(cv2.imread(str(path)), (160, 160)) for path in images]
boxed = [cv2.rectangle(square.copy(), (0, 0), (160, 160), (114,) * 3, 60) for square in squares]
batch = torch.stack([torch.from_numpy(square) for square in squares + boxed])
with torch.no_grad():
    network.train()(batch.flip(3).permute(0, 3, 1, 2) / 255)

Path(peer.export(format="onnx", simplify=False, **case["export"])).rename("model.onnx")
exported = ultralytics.YOLO("model.onnx", task=peer.task)
found = {}
for path in images:
    batch_of = [cv2.imread(str(path))] * case["export"].get("batch", 1)
    result = exported.predict(batch_of, imgsz=case["export"]["imgsz"], verbose=False)[0]
    found[path.name] = result.boxes.data.tolist()
Path("found.json").write_text(json.dumps(found))
