"""Making a graph's large products and tables 8-bit.

ONNX Runtime's dynamic quantisation finds one scale for a whole batch, so that a pair's answer depends on its
neighbours. Here a product's inputs have a fixed scale where sample pairs show that one will do, or else one a token.
"""

from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnxruntime
import torch
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto
from torch import Tensor

from gaic_lab.runtime.reader import Rectangle
from gaic_lab.shipping.graph import MICROSOFT, Graph, Operand, Value
from gaic_lab.shipping.rounding import LARGEST, Rounded, round_product, scales_of

_ZERO = np.uint8(128)
_GELU_DIP = 0.17
_FEWEST_ROWS = 1024
"""The rows from which a table is worth making smaller."""
_NORM, _HEADS = "LayerNormalization", "Reshape"
"""The operators whose outputs are bounded: a LayerNorm, and the one that joins attention's heads."""


def to_int8(graph: Graph, sample: list[Rectangle], scratch: Path) -> None:
    """Replace each MatMul by a constant matrix, and each look-up in a long table. `scratch` is a folder to work in."""
    constants, nodes = dict(graph.constants), graph.nodes
    makers = defaultdict(str, {node.output[0]: node.op_type for node in nodes})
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
    rounded: dict[Value, tuple[Rounded, Value]] = {}
    for own in products.values():
        inputs, maker = torch.cat([seen[node.input[0]] for node in own]), makers[own[-1].input[0]]
        matrix = torch.tensor(constants[own[0].input[1]])
        found = round_product(matrix, inputs, evens=maker == _NORM, may_fix=maker in (_NORM, _HEADS))
        rounded |= dict.fromkeys([node.output[0] for node in own], (found, graph.value(found.whole)))

    graph.nodes, replaced = [], set[Value]()
    for node in nodes:
        name = node.output[0]
        if name in rounded:
            adder, *others = users[name]  # One addition serves for the offset and for any bias.
            adds = adder.op_type == "Add" and not others
            biases = [constants[own] for own in adder.input if adds and own in constants and constants[own].ndim == 1]
            _product(graph, node.input[0], *rounded[name], sum(biases, np.zeros(1)), makers[node.input[0]])
            replaced.add(name := adder.output[0] if biases else name)
            graph.rename(name)
        elif node.op_type == "Gather" and not node.attribute and _is_long(constants.get(node.input[0])):
            scales = scales_of(table := torch.tensor(constants[node.input[0]]), 1)
            rows = graph("Gather", (table / scales).round().to(torch.int8), node.input[1])
            graph("Mul", graph("Cast", rows, to=TensorProto.FLOAT), graph("Gather", scales, node.input[1]))
            graph.rename(name)
        elif name not in replaced:
            graph.nodes.append(node)


def _is_long(table: NDArray[Any] | None) -> bool:
    return table is not None and table.ndim == 2 and len(table) >= _FEWEST_ROWS and table.dtype == np.float32


def _activations(graph: Graph, names: list[Value], sample: list[Rectangle], scratch: Path) -> dict[Value, Tensor]:
    """What each of these values holds for the sample's tokens, as [tokens, width]."""
    names = list(dict.fromkeys(names))
    with TemporaryDirectory(dir=scratch) as folder:
        graph.save(path := Path(folder, "sample.onnx"), also=names)
        session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
        runs = [session.run(names, {name: batch.inputs[name] for name in graph.inputs}) for batch in sample]
        del session  # It has the file open.
    by_name = zip(names, zip(*runs, strict=True), strict=True)
    return {name: torch.cat([torch.from_numpy(part).flatten(0, -2) for part in parts]) for name, parts in by_name}


def _product(graph: Graph, x: Value, rounded: Rounded, matrix: Value, bias: NDArray[Any], maker: str) -> None:
    """Add the nodes of `x @ matrix + bias`. `x` comes from the operator `maker`."""

    def multiply(x: Value, step: float, *bias: Operand) -> Value:
        whole = graph("QuantizeLinear", x, step, _ZERO)
        return graph("MatMulIntegerToFloat", whole, matrix, step, rounded.scales, _ZERO, *bias, domain=MICROSOFT)

    bias = bias + rounded.offset.numpy()
    if rounded.gain_and_shift:
        x = graph("Add", graph("Mul", x, rounded.gain_and_shift[0]), rounded.gain_and_shift[1])
    if rounded.reach:
        multiply(x, rounded.reach / LARGEST, "", bias)
        return
    if maker == "Gelu":  # It is hardly ever negative, which spares a pass.
        reach = graph("Max", graph("ReduceMax", x, [-1]), _GELU_DIP)
    else:
        reach = graph("Max", graph("ReduceMax", graph("Abs", x), [-1]), 1e-20)  # [B, L, 1]
    graph("Add", graph("Mul", multiply(graph("Div", x, reach), 1 / LARGEST), reach), bias)
