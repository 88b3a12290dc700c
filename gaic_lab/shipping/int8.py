"""Making a graph's large products and tables 8-bit.

ONNX Runtime's dynamic quantisation takes one scale for a whole batch, so that a pair's answer depends on its neighbours
and one large activation blurs all the others. Here each token has a scale of its own. Two more steps go by some sample
pairs: the mean error of the rounded weights is taken out of the bias, and a LayerNorm's outputs, of which a few are
always far larger than the rest, are evened out first (as in SmoothQuant, Xiao et al. 2023).
"""

from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto

from gaic_lab.runtime.reader import Rectangle
from gaic_lab.shipping.graph import MICROSOFT, Graph, Value

Array = NDArray[Any]

_LARGEST, _ZERO = 127, np.uint8(128)
_LARGEST_WEIGHT = 64
"""A processor without VNNI adds two products in 16 bits, which larger weights would overflow."""
_FEWEST_ROWS = 1024
"""The rows from which a table is worth making smaller."""
_OUTLYING = 2
"""How many times the usual spread a column must have, to be scaled down."""


class _Rounded(NamedTuple):
    """A matrix in 8 bits: `x @ matrix` is about `(x * gain + shift) @ (whole * scales) + offset`."""

    whole: Value
    scales: Value
    offset: Array
    gain_and_shift: tuple[Value, Value] | None


def to_int8(graph: Graph, sample: list[Rectangle], scratch: Path) -> None:
    """Replace each MatMul by a constant matrix, and each look-up in a long table. `scratch` is a folder to work in."""
    constants, nodes = dict(graph.constants), graph.nodes
    products: dict[int, list[NodeProto]] = defaultdict(list)  # By the matrix's address: ALBERT's layers share theirs.
    users: dict[Value, list[NodeProto]] = defaultdict(list)
    for node in nodes:
        matrices = [name for name in node.input if name in constants and constants[name].ndim == 2]
        if node.op_type == "Transpose" and matrices:  # As a traced linear layer has it.
            constants[node.output[0]] = constants[matrices[0]].T
        if node.op_type == "MatMul" and node.input[1] in matrices:
            products[constants[node.input[1]].ctypes.data].append(node)
        for name in node.input:
            users[name].append(node)
    seen = _activations(graph, [node.input[0] for own in products.values() for node in own], sample, scratch)
    normed = {node.output[0] for node in nodes if node.op_type == "LayerNormalization"}
    rounded: dict[Value, _Rounded] = {}
    for own in products.values():
        inputs = np.concatenate([seen[node.input[0]] for node in own])
        matrix = _round_matrix(graph, constants[own[0].input[1]], inputs, evens=own[-1].input[0] in normed)
        rounded |= {node.output[0]: matrix for node in own}

    graph.nodes, replaced = [], set[Value]()
    for node in nodes:
        name = node.output[0]
        if name in rounded:
            adder, *others = users[name]  # One addition serves for the offset and for any bias.
            biases = [
                constants[own] for own in adder.input if own in constants and adder.op_type == "Add" and not others
            ]
            graph("Add", _product(graph, node.input[0], rounded[name]), rounded[name].offset + sum(biases))
            replaced.add(name := adder.output[0] if biases else name)
            graph.rename(name)
        elif _is_long_look_up(node, table := constants.get("".join(node.input[:1]))):
            rows, scales = (graph("Gather", own, node.input[1]) for own in _round(table, 1, _LARGEST))
            graph("Mul", graph("Cast", rows, to=TensorProto.FLOAT), scales)
            graph.rename(name)
        elif name not in replaced:
            graph.nodes.append(node)


def _is_long_look_up(node: NodeProto, table: Array | None) -> bool:
    if node.op_type != "Gather" or node.attribute or table is None:
        return False
    return table.ndim == 2 and len(table) >= _FEWEST_ROWS and table.dtype == np.float32


def _activations(graph: Graph, names: list[Value], sample: list[Rectangle], scratch: Path) -> dict[Value, Array]:
    """What each of these values holds for the sample's tokens, as [tokens, width]."""
    names = list(dict.fromkeys(names))
    with TemporaryDirectory(dir=scratch) as folder:
        graph.save(path := Path(folder, "sample.onnx"), also=names)
        session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
        runs = [session.run(names, {name: batch.inputs[name] for name in graph.inputs}) for batch in sample]
        del session  # It has the file open.
    by_name = zip(names, zip(*runs, strict=True), strict=True)
    return {name: np.concatenate([part.reshape(-1, part.shape[-1]) for part in parts]) for name, parts in by_name}


def _round(matrix: Any, axis: int, largest: int) -> tuple[Array, Array]:
    """The matrix as whole numbers up to `largest`, and the scales that they have along the other axis."""
    scales = np.abs(matrix).max(axis=axis, keepdims=True).clip(1e-30) / largest
    return np.rint(matrix / scales).astype(np.int8), scales


def _round_matrix(graph: Graph, matrix: Array, inputs: Array, *, evens: bool) -> _Rounded:
    """Round a matrix that multiplies such `inputs`. If it `evens` them, they are centred, and their outliers scaled."""
    mean: Array = inputs.mean(axis=0)
    if not evens:
        whole, scales = _round(matrix, 0, _LARGEST_WEIGHT)
        return _Rounded(graph.value(whole), graph.value(scales[0]), mean @ (matrix - whole * scales), None)
    spread: Array = np.square(np.square(inputs - mean)).mean(axis=0) ** 0.25 + 1e-9
    # The root shares an outlier out between the inputs and the weights, since both are rounded.
    factors: Array = np.sqrt(np.maximum(spread / (_OUTLYING * np.median(spread)), 1))
    whole, scales = _round(matrix * factors[:, None], 0, _LARGEST_WEIGHT)
    evening = graph.value(1 / factors), graph.value(-mean / factors)
    return _Rounded(graph.value(whole), graph.value(scales[0]), mean @ matrix, evening)


def _product(graph: Graph, x: Value, matrix: _Rounded) -> Value:
    if matrix.gain_and_shift:
        x = graph("Add", graph("Mul", x, matrix.gain_and_shift[0]), matrix.gain_and_shift[1])
    reach = graph("Max", graph("ReduceMax", graph("Abs", x), [-1]), 1e-20)  # [B, L, 1]
    whole = graph("QuantizeLinear", graph("Div", x, reach), 1 / _LARGEST, _ZERO)
    operands = whole, matrix.whole, 1 / _LARGEST, matrix.scales, _ZERO
    return graph("Mul", graph("MatMulIntegerToFloat", *operands, domain=MICROSOFT), reach)
