"""A speaker network of one layer, in the form that sherpa-onnx's files have."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

DIM = 16


def save_toy(path, seed=0, filters=80, **metadata):
    nodes = [
        helper.make_node("MatMul", ["feats", "weights"], ["sums"]),
        helper.make_node("Relu", ["sums"], ["units"]),
        helper.make_node("ReduceMean", ["units"], ["embs"], axes=[1], keepdims=0),
    ]
    graph = helper.make_graph(
        nodes,
        "toy",
        [helper.make_tensor_value_info("feats", onnx.TensorProto.FLOAT, ["B", "T", filters])],
        [helper.make_tensor_value_info("embs", onnx.TensorProto.FLOAT, ["B", DIM])],
        [numpy_helper.from_array(_weights(seed, filters), "weights")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=7)
    metadata = {"framework": "3d-speaker", "sample_rate": 16000} | metadata
    helper.set_model_props(model, {key: str(value) for key, value in metadata.items() if value})
    path.write_bytes(model.SerializeToString())
    return path


def run_toy(banks):
    return np.maximum(banks @ _weights(0, 80), 0).mean(0)


def _weights(seed, filters):
    rng = np.random.default_rng(seed)
    return np.float32(rng.normal(size=(filters, DIM)) * rng.uniform(0.1, 1, DIM))
