"""Tiny ONNX files with Ultralytics' metadata, whose output is known."""

import numpy as np
import onnx
from onnx import helper
from onnx.numpy_helper import from_array


def write_graph(path, nodes, constants, shape, outputs, metadata, dtype=np.float32):
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    graph = helper.make_graph(
        nodes,
        "tiny",
        [helper.make_tensor_value_info("images", kind, shape)],
        [helper.make_tensor_value_info(name, kind, None) for name in outputs],
        [from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)])
    helper.set_model_props(model, {key: str(value) for key, value in metadata.items()})
    onnx.save(model, path)
    return path


def write_export(path, *outputs, shape=(1, 3, 64, 64), dtype=np.float32, **metadata):
    """An export that gives these outputs, each without its batch axis, whatever the image."""
    names = [f"output{number}" for number in range(len(outputs))]
    nodes = [helper.make_node("Identity", [f"{name}-value"], [name]) for name in names]
    constants = {f"{name}-value": np.array([rows], dtype) for name, rows in zip(names, outputs, strict=True)}
    usual = {"task": "detect", "names": {0: "polyp"}, "imgsz": [64, 64], "stride": 32}
    return write_graph(path, nodes, constants, shape, names, usual | metadata, dtype)
