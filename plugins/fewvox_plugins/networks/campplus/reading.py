"""CAM++ from an ONNX file. Layers are known by their order, since exporters rename weights."""

from typing import Any

import jax
import numpy as np

from fewvox_plugins.networks.campplus.head import Convolution, Head, ResidualBlock
from fewvox_plugins.networks.campplus.network import (
    SEGMENT_FRAMES,
    CamPlusPlus,
    DenseBlock,
    Linear,
    MaskedDelay,
    Preactivated,
)
from fewvox_plugins.networks.front_end import FILTERS
from fewvox_plugins.networks.operators import Mismatch, Operators, attribute, name_of

BLOCK_STRIDES = 2, 1, 2, 1
HEAD_BANDS = FILTERS // 8
DILATIONS = 1, 2, 2
NORMALISATION = "BatchNormalization"

Weights = tuple[Any, Any]


def resembles_campplus(graph: Any) -> bool:
    """Whether it pools segments for masks, as no other architecture of these toolkits does."""
    return {"AveragePool", "Sigmoid"} <= {node.op_type for node in graph.node}


def read_campplus(graph: Any) -> CamPlusPlus:
    """The graph's network, of any depth and width. Raises `Mismatch` if it is not CAM++."""
    nodes = Operators(graph)
    head = _head(nodes)
    blocks, width = [], len(head.delay.bias)
    for place, dilation in enumerate(DILATIONS, 1):
        blocks.append(_dense_block(nodes, width, dilation, is_last=place == len(DILATIONS)))
        width = len(blocks[-1].transition.linear.bias)
    nodes.skip("Relu", "ReduceMean", "ReduceMean", "Sub", "Mul", "ReduceMean", "Mul", "Div")
    offset = float(nodes.weights(nodes.take("Add"), 1)) if nodes.is_next("Add") else 0.0
    nodes.skip("Sqrt")
    projection = _linear(nodes, 2 * width)
    if nodes.is_next("Sub"):  # WeSpeaker subtracts the mean embedding.
        mean = nodes.weights(nodes.take("Sub"), 1, len(projection.bias))
        projection = Linear(projection.weight, projection.bias - mean)
    nodes.finish()
    return CamPlusPlus(head, tuple(blocks), projection, offset)


def _head(nodes: Operators) -> Head:
    stem = _square(nodes, 1, None, 3, 1)
    nodes.skip("Relu")
    blocks, width = [], len(stem.bias)
    for stride in BLOCK_STRIDES:
        first = _square(nodes, width, width, 3, stride)
        nodes.skip("Relu")
        second = _square(nodes, width, width, 3, 1)
        shortcut = _square(nodes, width, width, 1, stride) if stride > 1 else None
        nodes.skip("Add", "Relu")
        blocks.append(ResidualBlock(first, second, shortcut))
    last = _square(nodes, width, width, 3, 2)
    nodes.skip("Relu")
    kernel, bias = _convolution(nodes, (None, width * HEAD_BANDS, 5), [2])
    nodes.skip("Relu")
    kernel = kernel.reshape(-1, width, HEAD_BANDS, 5).transpose(2, 3, 1, 0)
    return Head(stem, tuple(blocks), last, Convolution(kernel, bias, (1, 2), 0))


def _dense_block(nodes: Operators, width: int, dilation: int, is_last: bool) -> DenseBlock:
    layers = []
    # A layer has two convolutions before it pools; a transition would make them three.
    while nodes.count_before("Conv", "AveragePool") == 2 and nodes.count_before("Sigmoid", "Sqrt"):
        bottleneck = _preactivated(nodes, width, normalised=True)
        nodes.skip("Relu")
        delay = _masked_delay(nodes, len(bottleneck.linear.bias), dilation)
        layers.append((bottleneck, delay))
        width += len(delay.excite.bias)
    if len({(delay.taps.shape, delay.squeeze.weight.shape) for _, delay in layers}) != 1:
        raise Mismatch("one of its three dense blocks is missing, or has layers of unequal sizes")
    bottlenecks, delays = zip(*layers, strict=True)
    stacked = jax.tree.map(lambda *weights: np.stack(weights), *delays)
    return DenseBlock(bottlenecks, stacked, _preactivated(nodes, width, normalised=is_last))


def _masked_delay(nodes: Operators, width: int, dilation: int) -> MaskedDelay:
    taps, _ = _convolution(nodes, (None, width, 3), [1], dilation, biased=False)
    nodes.skip("ReduceMean")
    segment = [SEGMENT_FRAMES], [1]
    nodes.take("AveragePool", kernel_shape=segment, strides=segment, ceil_mode=(1, 0))
    nodes.skip("Add")
    squeeze = _linear(nodes, width)
    nodes.skip("Relu")
    excite = _linear(nodes, len(squeeze.bias), len(taps))
    nodes.skip("Sigmoid", "Mul")
    return MaskedDelay(taps.transpose(1, 2, 0).reshape(width, -1), squeeze, excite, dilation)


def _preactivated(nodes: Operators, width: int, normalised: bool) -> Preactivated:
    scale, shift = _normalisation(nodes, width)
    nodes.skip("Relu")
    return Preactivated(scale, shift, _linear(nodes, width, normalised=normalised))


def _linear(
    nodes: Operators, inputs: int, outputs: int | None = None, normalised: bool = True
) -> Linear:
    kernel, bias = _convolution(nodes, (outputs, inputs, 1), [1], normalised=normalised)
    return Linear(kernel[:, :, 0].T, bias)


def _square(
    nodes: Operators, inputs: int, outputs: int | None, size: int, stride: int
) -> Convolution:
    kernel, bias = _convolution(nodes, (outputs, inputs, size, size), [stride, 1])
    return Convolution(kernel.transpose(2, 3, 1, 0), bias, (stride, 1), size // 2)


def _convolution(
    nodes: Operators,
    shape: tuple[Any, ...],
    strides: list[int],
    dilation: int = 1,
    biased: bool = True,
    normalised: bool = True,
) -> Weights:
    """Its kernel and bias. If `normalised`, a batch normalisation that follows is folded in."""
    ones, pads = [1] * len(strides), [size // 2 * dilation for size in shape[2:]] * 2
    node = nodes.take(
        "Conv",
        strides=(strides, ones),
        dilations=([dilation] * len(strides), ones),
        pads=(pads, [0] * len(pads)),
    )
    kernel, has_bias = nodes.weights(node, 1, *shape), len(node.input) > 2
    if has_bias and not biased:
        raise Mismatch(f"{name_of(node)} has a bias")
    bias = nodes.weights(node, 2, len(kernel)) if has_bias else np.zeros(len(kernel), np.float32)
    if biased and normalised and nodes.is_next(NORMALISATION):
        scale, shift = _normalisation(nodes, len(kernel))
        return (kernel.T * scale).T, bias * scale + shift
    return kernel, bias


def _normalisation(nodes: Operators, width: int) -> Weights:
    """A batch normalisation as a scale and a shift."""
    node = nodes.take(NORMALISATION)
    gain, bias, mean, variance = (nodes.weights(node, place, width) for place in range(1, 5))
    scale = gain / np.sqrt(variance + attribute(node, "epsilon", 1e-5))
    return scale, bias - mean * scale
