"""Haustra finds polyps in colonoscopy video, and guides the scope to polyps seen on CT."""

import os

# ONNX Runtime's official builds report to Microsoft unless this is set before they load.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
