"""Any ONNX file, opened on a device."""

import hashlib
import os
from pathlib import Path
from typing import Literal

import numpy as np
import onnxruntime
from onnxruntime.capi import onnxruntime_pybind11_state as native

from haustra.errors import HaustraError
from haustra.storage import limits
from haustra.storage.files import StrPath, existing

PROVIDERS = {
    "cpu": "CPUExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "coreml": "CoreMLExecutionProvider",
}
INFO_KEY = "haustra"
FATAL_ONLY = 4
# What ONNX Runtime raises about a graph or a device. They share no class narrower than `Exception`.
REFUSALS = (
    native.EPFail,
    native.Fail,
    native.InvalidArgument,
    native.InvalidGraph,
    native.InvalidProtobuf,
    native.NotImplemented,
    native.RuntimeException,
)


def usable_devices() -> list[str]:
    """The values of `--device` that the installed ONNX Runtime was built for."""
    return [name for name, provider in PROVIDERS.items() if provider in onnxruntime.get_available_providers()]


def session_options(provider: str, threads: int) -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, FATAL_ONLY
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # The decoder needs the cores.
    options.enable_mem_pattern = False  # It would hold a block for each size of input, and is no faster.
    # A graph can name other files as its weights. Under this folder there are none.
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", os.devnull)
    if provider != PROVIDERS["cpu"]:
        # A GPU has no int8 convolutions here. This turns the weights into floats once, not for every frame.
        options.add_session_config_entry("session.disable_quant_qdq", "1")
    return options


def open_session(graph: bytes | Path, provider: str, threads: int) -> onnxruntime.InferenceSession:
    if provider == PROVIDERS["cuda"]:
        onnxruntime.preload_dlls()  # The system does not look where pip puts CUDA and cuDNN.
    options = session_options(provider, threads)
    return onnxruntime.InferenceSession(graph, options, [provider], enable_fallback=False)


class OnnxFile:
    """An ONNX file that is ready to run. Several threads may run it at once.

    Args:
        path: The file, with its weights inside it.
        device: `cpu`, `cuda` or `coreml`.
        threads: The cores that one run may use.

    Raises:
        HaustraError: If the file is not ONNX, or the device is missing or does not start.
    """

    def __init__(self, path: StrPath, device: str = "cpu", threads: int = 1) -> None:
        self.path, self.device = existing(path), device
        limits.ARRAY_BYTES.check(self.path.stat().st_size, path)
        if device not in usable_devices():
            remedy = " For CUDA, install onnxruntime-gpu in place of onnxruntime." * (device == "cuda")
            raise HaustraError(
                f"There is no device {device!r} here. Choose from: {', '.join(usable_devices())}.{remedy}"
            )
        content = self.path.read_bytes()
        self.digest = hashlib.sha256(content).hexdigest()[:16]
        try:
            self.session = open_session(content, PROVIDERS[device], threads)
            self.metadata: dict[str, str] = self.session.get_modelmeta().custom_metadata_map
        except (*REFUSALS, RuntimeError, UnicodeDecodeError) as error:
            raise _not_opened(self.path, device, error) from None
        if PROVIDERS[device] not in self.session.get_providers():
            raise HaustraError(f"The {device} device did not start. Check its driver, or use --device cpu.")

    @property
    def exporter(self) -> Literal["haustra", "ultralytics"]:
        """Whose detector this is, by its metadata. Raises `HaustraError` if it is neither's."""
        if INFO_KEY in self.metadata:
            return "haustra"
        if {"task", "names", "imgsz"} <= self.metadata.keys():
            return "ultralytics"
        raise HaustraError(
            f"{self.path}: this is not a model from `haustra train` or from Ultralytics' `yolo export`, so "
            "its input and output are unknown. Run it yourself, and give its boxes with --detections."
        )

    def run(self, image: np.ndarray) -> list[np.ndarray]:
        """All the outputs of a graph that has one input."""
        return self.session.run(None, {self.session.get_inputs()[0].name: image})


def _not_opened(path: Path, device: str, error: Exception) -> HaustraError:
    if path.suffix.lower() in (".pt", ".pth"):
        return HaustraError(
            f"{path}: a PyTorch file can run code, so Haustra does not open one. "
            f"If it is Ultralytics', make an ONNX file of it: yolo export model={path.name} format=onnx"
        )
    if isinstance(error, native.InvalidProtobuf | UnicodeDecodeError) or not path.stat().st_size:
        return HaustraError(f"{path}: this is not a model in ONNX format, or it is damaged.")
    return HaustraError(f"{path}: ONNX Runtime cannot load it on the {device} device: {reason(error)}")


def reason(error: Exception) -> str:
    """ONNX Runtime's own words, on one line and without its codes."""
    return " ".join(str(error).split(" : ", 3)[-1].split())
