"""Made-up speaker networks, in the form that sherpa-onnx's files have."""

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
    weights = [numpy_helper.from_array(_weights(seed, filters), "weights")]
    return _save(path, nodes, weights, filters, metadata)


def _save(path, nodes, weights, filters, metadata):
    graph = helper.make_graph(
        nodes,
        "toy",
        [helper.make_tensor_value_info("feats", onnx.TensorProto.FLOAT, ["B", "T", filters])],
        [helper.make_tensor_value_info(nodes[-1].output[0], onnx.TensorProto.FLOAT, ["B", DIM])],
        weights,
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


def save_campplus(path, framework="3d-speaker"):
    """A narrow, shallow CAM++ with random weights. Its batch normalisations are not folded."""
    graph = _Graph()
    add, normalise, convolve = graph.add, graph.normalise, graph.convolve

    def square(x, inputs, size=3, stride=1):
        return normalise(convolve(x, 4, inputs, size, size, strides=[stride, 1]), 4)

    x = add("Relu", square(add("Unsqueeze", add("Transpose", "feats", perm=[0, 2, 1]), [1]), 1))
    for stride in 2, 1, 2, 1:
        change = square(add("Relu", square(x, 4, stride=stride)), 4)
        x = add("Relu", add("Add", change, square(x, 4, 1, stride) if stride > 1 else x))
    x = add("Reshape", add("Relu", square(x, 4, stride=2)), [0, 40, -1])
    x = add("Relu", normalise(convolve(x, 8, 40, 5, strides=[2]), 8))
    for dilation in 1, 2, 2:
        for width in 8, 12:
            hidden = convolve(add("Relu", normalise(x, width)), 16, width, 1)
            grown = _masked_delay(graph, add("Relu", normalise(hidden, 16)), dilation)
            x = add("Concat", x, grown, axis=1)
        x = convolve(add("Relu", normalise(x, 16)), 8, 16, 1)
    x = add("Relu", normalise(x, 8))
    mean = add("ReduceMean", x, axes=[2])
    deviation = add("Sub", x, add("ReduceMean", x, axes=[2]))
    count = add("Cast", add("Gather", add("Shape", x), 2), to=onnx.TensorProto.FLOAT)
    squares = add("Mul", add("ReduceMean", add("Mul", deviation, deviation), axes=[2]), count)
    variance = add("Div", squares, add("Sub", count, np.float32(1)))
    if framework == "wespeaker":
        variance = add("Add", variance, np.float32(0.01))
    pooled = add("Concat", mean, add("Sqrt", variance), axis=1)
    x = normalise(add("Squeeze", convolve(pooled, DIM, 16, 1), [2]), DIM)
    if framework == "wespeaker":
        add("Sub", x, graph.draw(DIM))
    return _save(path, graph.nodes, graph.weights, 80, {"framework": framework})


def _masked_delay(graph, x, dilation):
    add, convolve = graph.add, graph.convolve
    local, whole = convolve(x, 4, 16, 3, dilation=dilation), add("ReduceMean", x, axes=[2])
    pooled = add(
        "AveragePool", add("Pad", x, [0] * 6), kernel_shape=[100], strides=[100], ceil_mode=1
    )
    spread = add(
        "Reshape", add("Expand", add("Unsqueeze", pooled, [3]), [1, 1, 1, 100]), [0, 0, -1]
    )
    spread = add("Slice", spread, [0, 0, 0], add("Shape", x))
    squeezed = add("Relu", convolve(add("Add", whole, spread), 8, 16, 1, biased=True))
    return add("Mul", local, add("Sigmoid", convolve(squeezed, 4, 8, 1, biased=True)))


class _Graph:
    def __init__(self):
        self.nodes, self.weights, self.rng = [], [], np.random.default_rng(0)

    def draw(self, *shape, spread=0.3):
        return np.float32(self.rng.normal(0, spread, shape))

    def add(self, operator, *inputs, **attributes):
        names = [each if isinstance(each, str) else self._store(each) for each in inputs]
        name = f"{operator}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [name], **attributes))
        return name

    def convolve(self, x, *shape, dilation=1, biased=False, **attributes):
        kernel = self.draw(*shape, spread=np.sqrt(2 / np.prod(shape[1:])))
        pads, dilations = [n // 2 * dilation for n in shape[2:]] * 2, [dilation] * len(shape[2:])
        bias = [self.draw(shape[0])] * biased
        return self.add("Conv", x, kernel, *bias, pads=pads, dilations=dilations, **attributes)

    def normalise(self, x, width):
        gain, bias, mean, variance = self.draw(4, width)
        shared = self.add("Identity", np.exp(gain))  # As an exporter writes a repeated weight.
        return self.add("BatchNormalization", x, shared, bias, mean, np.exp(variance), epsilon=0.01)

    def _store(self, value):
        self.weights.append(numpy_helper.from_array(np.asarray(value), f"w{len(self.weights)}"))
        return self.weights[-1].name
