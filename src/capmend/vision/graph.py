"""A small builder of ONNX graphs, with the int8 linear layer of the fast path."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

Value = str | np.ndarray  # a name in the graph, or a constant


def weight_codes(weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Transposed codes, and a scale a channel. They take 7 bits: 8 saturate on processors without VNNI."""
    scale = np.abs(weight).max(axis=1) / 64 + np.float32(1e-12)
    return np.rint(weight / scale[:, None]).astype(np.int8).T, scale


class Graph:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def __call__(self, kind: str, *inputs: Value, **attributes: Any) -> str:
        """Add an operator, and return the name of its result."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        result = f"value{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [result], **attributes))
        return result

    def _constant(self, value: np.ndarray) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(value, name))
        return name

    def linear(self, x: str, weight: np.ndarray, bias: np.ndarray) -> str:
        return self("Add", self("MatMul", x, weight.T), bias)

    def linear_int8(self, x: str, weight: np.ndarray, bias: np.ndarray, *, per_token: bool = False) -> str:
        """Inputs are quantised at run time. `per_token` keeps huge tokens from setting the others' scale."""
        quantised = (*weight_codes(weight), np.zeros(len(weight), np.int8))
        if not per_token:
            return self("DynamicQuantizeMatMul", x, *quantised, bias, domain="com.microsoft")
        peak = self("Add", self("ReduceMax", self("Abs", x), np.array([-1])), np.array(1e-9, np.float32))
        product = self("DynamicQuantizeMatMul", self("Div", x, peak), *quantised, domain="com.microsoft")
        return self("Add", self("Mul", product, peak), bias)

    def gelu(self, x: str) -> str:
        return self("FastGelu", x, domain="com.microsoft")

    def serialise(self, inputs: dict[str, list[str | int]], outputs: list[str]) -> bytes:
        graph = helper.make_graph(
            self.nodes,
            "capmend",
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in inputs.items()],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
            self.constants,
        )
        opsets = [helper.make_opsetid("", 18), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString()
