"""Reading an ONNX graph's arithmetic in order, and checking it against what is expected."""

from collections import deque
from itertools import takewhile
from typing import Any

import numpy as np

REARRANGING = {
    *("Concat", "Expand", "Flatten", "Identity", "If", "Pad"),
    *("Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze"),
}
"""Operators that only move values. Each version of an exporter writes them in its own way."""


class Mismatch(Exception):
    """The graph is not the one that was expected. The message says where they part."""


class Operators:
    """The nodes of a graph that compute on its input, in the order of the file."""

    def __init__(self, graph: Any) -> None:
        self._tensors = {tensor.name: tensor for tensor in graph.initializer}
        self._nodes: deque[Any] = deque()
        computed = {value.name for value in graph.input} - self._tensors.keys()
        for node in graph.node:
            kind = node.op_type
            if kind == "Constant":
                self._tensors[node.output[0]] = node.attribute[0].t
            elif kind == "Identity" and node.input[0] in self._tensors:
                self._tensors[node.output[0]] = self._tensors[node.input[0]]
            # The branches of an If use values that it does not list.
            elif kind == "If" or (kind != "Shape" and not computed.isdisjoint(node.input)):
                computed.update(node.output)
                if kind not in REARRANGING:
                    self._nodes.append(node)

    def is_next(self, kind: str) -> bool:
        return bool(self._nodes) and self._nodes[0].op_type == kind

    def count_before(self, kind: str, stop: str) -> int:
        """How many nodes of that kind come before the next `stop`."""
        ahead = takewhile(lambda node: node.op_type != stop, self._nodes)
        return sum(node.op_type == kind for node in ahead)

    def take(self, kind: str, **expected: tuple[Any, Any]) -> Any:
        """The next node, which must be of that kind. Each keyword is an attribute, with the value
        that it must have and the value that its absence means."""
        if not self.is_next(kind):
            raise Mismatch(f"it has {self._upcoming} in place of {kind}")
        node = self._nodes.popleft()
        for name, (value, default) in expected.items():
            if (found := attribute(node, name, default)) != value:
                raise Mismatch(f"{name_of(node)} has {name} {found} in place of {value}")
        return node

    def skip(self, *kinds: str) -> None:
        """Takes a node of each kind in turn."""
        for kind in kinds:
            self.take(kind)

    def finish(self) -> None:
        if self._nodes:
            raise Mismatch(f"it goes on after the embedding, with {self._upcoming}")

    def weights(self, node: Any, place: int, *shape: int | None) -> np.ndarray:
        """A node's input, which must be stored in the file with that shape. None is any size."""
        from onnx import numpy_helper

        tensor = self._tensors.get(node.input[place]) if place < len(node.input) else None
        if tensor is None or tensor.external_data:
            raise Mismatch(f"the file does not hold the weights of {name_of(node)}")
        found = list(tensor.dims)
        wanted = [size or own for size, own in zip(shape, found, strict=False)]
        if found != wanted or len(found) != len(shape):
            raise Mismatch(f"{name_of(node)} has weights of shape {found} in place of {wanted}")
        try:
            return np.asarray(numpy_helper.to_array(tensor), np.float32)
        except TypeError, ValueError:
            raise Mismatch(f"the weights of {name_of(node)} are damaged") from None

    @property
    def _upcoming(self) -> str:
        return name_of(self._nodes[0]) if self._nodes else "its end"


def attribute(node: Any, name: str, default: Any) -> Any:
    from onnx import helper

    found = (helper.get_attribute_value(each) for each in node.attribute if each.name == name)
    return next(found, default)


def name_of(node: Any) -> str:
    return f"{node.op_type} {node.name or node.output[0]!r}"
