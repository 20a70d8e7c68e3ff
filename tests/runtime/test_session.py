import numpy as np
import onnx
import onnxruntime
import pytest
from footage import polyp_view
from onnx.helper import make_node
from onnx_graphs import write_export, write_graph

from haustra.errors import HaustraError
from haustra.runtime import session
from haustra.runtime.model import SHIPPED, Model, as_input
from haustra.runtime.session import PROVIDERS, OnnxFile, session_options
from haustra.video.picture import scaled


def test_a_file_says_whose_export_it_is(tmp_path):
    assert OnnxFile(SHIPPED).exporter == "haustra"
    assert OnnxFile(write_export(tmp_path / "a.onnx", [[0.0]])).exporter == "ultralytics"
    bare = write_graph(tmp_path / "b.onnx", [make_node("Relu", ["images"], ["y"])], {}, [1], ["y"], {})
    with pytest.raises(HaustraError, match="give its boxes with --detections"):
        _ = OnnxFile(bare).exporter


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("empty.onnx", b"", "not a model in ONNX format"),
        ("page.onnx", b"<html>Sign in</html>", "not a model in ONNX format"),
        ("cut.onnx", SHIPPED.read_bytes()[:100_000], "not a model in ONNX format"),
        ("best.pt", b"PK\3\4", "yolo export model=best.pt format=onnx"),
    ],
    ids=range(4),
)
def test_what_is_not_onnx_is_refused(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(HaustraError, match=message):
        OnnxFile(tmp_path / name)


def test_a_graph_that_cannot_load_is_refused_with_the_runtimes_reason(tmp_path):
    path = write_graph(tmp_path / "m.onnx", [make_node("Unheard", ["images"], ["y"])], {}, [1], ["y"], {})
    with pytest.raises(HaustraError, match=r"cannot load it on the cpu device: .*Unheard"):
        OnnxFile(path)


def test_a_graph_cannot_read_other_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = write_export(tmp_path / "m.onnx", np.ones((5, 840)))
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="weights")
    with pytest.raises(HaustraError, match="cannot load it"):
        OnnxFile(path)


def test_a_bug_of_ours_is_not_blamed_on_the_file(monkeypatch):
    monkeypatch.setattr(session, "session_options", None)
    with pytest.raises(TypeError):
        Model()


def test_a_gpu_gets_float_convolutions_that_give_the_same_scores(tmp_path):
    """The options for CUDA, tried on the processor."""
    options = session_options(PROVIDERS["cuda"], 1)
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(tmp_path / "optimised.onnx")
    in_float = onnxruntime.InferenceSession(SHIPPED, options, [PROVIDERS["cpu"]])
    graph = onnx.load(tmp_path / "optimised.onnx").graph
    floats = {each.name for each in graph.initializer if each.data_type == onnx.TensorProto.FLOAT}
    weights = {name for node in graph.node if "Conv" in node.op_type for name in node.input[1:]}
    assert len(weights) > 40 and weights <= floats

    model = Model()
    rgb = scaled(polyp_view(), (model.info.size_px,) * 2)
    scores = in_float.run(None, {"picture": as_input(rgb)})[1]
    assert scores.max() == pytest.approx(model.run(rgb)[1].max(), abs=0.02)
