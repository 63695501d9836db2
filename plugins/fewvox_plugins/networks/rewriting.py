"""Rewrites a CAM++ graph into one that gives nearly the same embeddings in about half the time.

1. Each layer's mask depends on the mean of the clip plus the mean of the segment. The export
   spreads that over the frames, with some twenty operators, and then computes the mask for every
   frame. Here one product pools, the mask is computed once a segment, and another product spreads.
   That also avoids AveragePool, which in onnxruntime 1.28 and before counts the frames that a
   clip's last segment lacks as zeros.
2. With `int8`, pointwise convolutions become 8-bit products. Their inputs are scaled clip by clip,
   so no speech is needed to calibrate them.
"""

from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

import numpy as np

from fewvox_plugins.networks.finding import import_extra

VERSION = 1
"""Raise it whenever the result changes: rewritten files are cached under it."""
RUNTIME_DOMAIN = "com.microsoft"
MASK_STEPS = ["Sigmoid", "Conv", "Relu", "Conv", "Add"]
SPREADING_STEPS = ["Slice", "Reshape", "Expand", "Unsqueeze", "AveragePool"]
FLOAT32 = 1
LARGEST_WEIGHT = 127


def rewrite(path: Path, int8: bool) -> bytes | None:
    """The faster network, or None if the file holds another architecture."""
    graph = _Graph(path)
    masks = [steps for node in graph.nodes if (steps := graph.trace(node.output[0], MASK_STEPS))]
    membership: tuple[str, str] | None = None
    for sigmoid, *_, total in masks:
        if not (spreading := graph.trace(total.input[1], SPREADING_STEPS)):
            return None
        frames, [length] = spreading[-1].input[0], graph.attribute(spreading[-1], "kernel_shape")
        pool, spread = membership = membership or _segments(graph, frames, length)
        graph.add("MatMul", frames, pool, replacing=total)
        graph.add("MatMul", graph.add("Sigmoid", sigmoid.input[0]), spread, replacing=sigmoid)
    # Only the dense layers and the transitions follow a normalisation; the rest are small.
    for node in graph.nodes:
        dense = graph.trace(node.output[0], ["Conv", "Relu", "BatchNormalization"])
        if int8 and masks and dense and graph.attribute(node, "kernel_shape") == [1]:
            _quantise(graph, node)
    return graph.serialise() if masks else None


def _segments(graph: "_Graph", frames: str, length: int) -> tuple[str, str]:
    """A matrix from frames to each segment's mean plus the clip's, and one from segments back."""
    add = graph.add
    count = add("Gather", add("Shape", frames), 2)
    segments = add("Range", 0, add("Div", add("Add", count, length - 1), length), 1)
    owners = add("Div", add("Range", 0, count, 1), length)
    spread = add("Cast", add("Equal", add("Unsqueeze", segments, [1]), owners), to=FLOAT32)
    shares = add("Div", spread, add("ReduceSum", spread, [1]))
    pool = add("Add", shares, add("Reciprocal", add("Cast", count, to=FLOAT32)))
    return add("Transpose", pool, perm=[1, 0]), spread


def _quantise(graph: "_Graph", convolution: Any) -> None:
    frames, kernel, *bias = convolution.input
    weights = graph.onnx.numpy_helper.to_array(graph.weights[kernel])[:, :, 0].T
    # Processors without VNNI add products in pairs, in 16 bits, so each pair's sum must fit too.
    pairs = np.add.reduceat(weights, np.arange(0, len(weights), 2))
    largest = np.abs(np.concatenate([weights, pairs])).max(0)
    steps = np.maximum(largest / LARGEST_WEIGHT, np.finfo(np.float32).tiny)
    product = graph.add(
        "DynamicQuantizeMatMul",
        graph.add("Transpose", frames, perm=[0, 2, 1]),
        np.round(weights / steps).astype(np.int8),
        steps,
        np.int8(0),
        *bias,
        domain=RUNTIME_DOMAIN,
    )
    graph.add("Transpose", product, perm=[0, 2, 1], replacing=convolution)


class _Graph:
    """An ONNX graph as the node that makes each value."""

    def __init__(self, path: Path) -> None:
        self.onnx = import_extra("onnx")
        self.model = self.onnx.load(path, format="protobuf")
        self.nodes = list(self.model.graph.node)
        self.makers = {name: node for node in self.nodes for name in node.output}
        self.weights = {tensor.name: tensor for tensor in self.model.graph.initializer}

    def trace(self, value: str, operators: list[str]) -> list[Any]:
        """The nodes met by following first inputs back from a value, if they are those."""
        nodes = []
        for operator in operators:
            if value not in self.makers or self.makers[value].op_type != operator:
                return []
            nodes.append(self.makers[value])
            value = nodes[-1].input[0]
        return nodes

    def attribute(self, node: Any, name: str) -> Any:
        return self.onnx.helper.get_node_attr_value(node, name)

    def add(self, operator: str, *inputs: Any, replacing: Any = None, **attributes: Any) -> str:
        """Adds a node whose inputs are names or constants, and returns its output's name."""
        names = [item if isinstance(item, str) else self._constant(item) for item in inputs]
        output = replacing.output[0] if replacing else f"fewvox/value{len(self.makers)}"
        self.makers[output] = self.onnx.helper.make_node(operator, names, [output], **attributes)
        return output

    def serialise(self) -> bytes:
        """The file, without what the outputs no longer need."""
        graph = self.model.graph
        needs: dict[str, Any] = {output.name: [] for output in graph.output}
        waiting = list(needs)
        while waiting:
            value = waiting.pop()
            needs[value] = self.makers[value].input if value in self.makers else []
            waiting += [name for name in needs[value] if name not in needs]
        order = list(TopologicalSorter(needs).static_order())
        nodes = [self.makers[value] for value in order if value in self.makers]
        weights = [self.weights[value] for value in order if value in self.weights]
        helper = self.onnx.helper
        graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, weights))
        self.model.opset_import.append(helper.make_opsetid(RUNTIME_DOMAIN, 1))
        return self.model.SerializeToString()

    def _constant(self, value: Any) -> str:
        name = f"fewvox/constant{len(self.weights)}"
        self.weights[name] = self.onnx.numpy_helper.from_array(np.asarray(value), name)
        return name
