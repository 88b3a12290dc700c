"""Making a graph's large products and tables 8-bit.

ONNX Runtime's dynamic quantisation takes one scale for a whole batch, so that a pair's answer depends on its neighbours
and one large activation blurs all the others. Here each token has a scale of its own.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto

from gaic_lab.shipping.graph import MICROSOFT, Graph, Value

_LARGEST, _ZERO = 127, np.uint8(128)
_LARGEST_WEIGHT = 64
"""A processor without VNNI adds two products in 16 bits, which larger weights would overflow."""
_FEWEST_ROWS = 1024
"""The rows from which a table is worth making smaller."""


def to_int8(graph: Graph) -> None:
    """Replace each MatMul by a constant matrix, and each look-up in a long table."""
    nodes, graph.nodes = graph.nodes, []
    constants = dict(graph.constants)
    stored: dict[int, tuple[Value, Value]] = {}  # Layers may share a matrix, as ALBERT's do.
    for node in nodes:
        first, second = (constants.get(name) for name in [*node.input, "", ""][:2])
        if node.op_type == "MatMul" and second is not None and second.ndim == 2:
            if (place := second.ctypes.data) not in stored:
                matrix, scales = _rounded(second, 0, _LARGEST_WEIGHT)
                stored[place] = graph.value(matrix), graph.value(scales[0])
            _product(graph, node.input[0], *stored[place])
        elif node.op_type == "Gather" and first is not None and first.ndim == 2 and _is_long_table(node, first):
            rows, scales = (graph("Gather", own, node.input[1]) for own in _rounded(first, 1, _LARGEST))
            graph("Mul", graph("Cast", rows, to=TensorProto.FLOAT), scales)
        else:
            if node.op_type == "Transpose" and first is not None and first.ndim == 2:  # A traced linear layer.
                constants[node.output[0]] = first.T
            graph.nodes.append(node)
            continue
        graph.rename(node.output[0])


def _is_long_table(node: NodeProto, table: NDArray[Any]) -> bool:
    return len(table) >= _FEWEST_ROWS and table.dtype == np.float32 and not node.attribute


def _rounded(matrix: NDArray[Any], axis: int, largest: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """The matrix as whole numbers up to `largest`, and the scales that they have along the other axis."""
    scales = np.abs(matrix).max(axis=axis, keepdims=True).clip(1e-30) / largest
    return np.rint(matrix / scales).astype(np.int8), scales


def _product(graph: Graph, x: Value, matrix: Value, scales: Value) -> None:
    reach = graph("Max", graph("ReduceMax", graph("Abs", x), [-1]), 1e-20)  # [B, L, 1]
    whole = graph("QuantizeLinear", graph("Div", x, reach), 1 / _LARGEST, _ZERO)
    graph("Mul", graph("MatMulIntegerToFloat", whole, matrix, 1 / _LARGEST, scales, _ZERO, domain=MICROSOFT), reach)
