"""Haustra finds polyps in colonoscopy video, and guides the scope to polyps seen on CT."""

import os

import lazy_loader

# ONNX Runtime's official builds report to Microsoft unless this is set before they load.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

# The public names are in __init__.pyi. Each loads on first use, so a command starts only what it needs.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
