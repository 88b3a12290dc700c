"""An ONNX graph while it is being built."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper
from torch import Tensor

OPSET = 20
MICROSOFT = "com.microsoft"
"""The domain of ONNX Runtime's own operators."""
OUTPUTS = "outputs"
_IR_VERSION = 10

Value = str
"""The name of a tensor in the graph."""
Operand = Value | Tensor | NDArray[Any] | np.generic | Sequence[int] | float


def weights_file(path: Path) -> Path:
    """Where the ONNX file at `path` has its weights. Inside it they could not pass 2 GB."""
    return path.with_suffix(".weights")


@dataclass
class Graph:
    """Call it with an operator's name and operands to add a node. An operand that is no `Value` becomes a constant.

    >>> graph("Mul", graph.input("unshared", TensorProto.FLOAT), 0.5)
    """

    shape: Sequence[int]
    """The shape of one pair's outputs."""
    nodes: list[NodeProto] = field(default_factory=list)
    constants: dict[Value, NDArray[Any]] = field(default_factory=dict)
    inputs: dict[Value, int] = field(default_factory=dict)
    """The type of each input. All are [pairs, length]."""
    _numbers: "count[int]" = field(default_factory=count)

    def input(self, name: str, kind: int = TensorProto.INT64) -> Value:
        self.inputs[name] = kind
        return name

    def value(self, operand: Operand) -> Value:
        if isinstance(operand, str):
            return operand
        array = operand.detach().numpy() if isinstance(operand, Tensor) else np.asarray(operand)
        name = f"constant {next(self._numbers)}"
        self.constants[name] = array.astype(np.float32) if array.dtype == np.float64 else array
        return name

    def __call__(self, operator: str, *operands: Operand, **attributes: Any) -> Value:
        return self.several(1, operator, *operands, **attributes)[0]

    def several(self, outputs: int, operator: str, *operands: Operand, **attributes: Any) -> list[Value]:
        """Add a node that has so many outputs."""
        names = [f"{operator} {next(self._numbers)}" for _ in range(outputs)]
        self.nodes.append(helper.make_node(operator, list(map(self.value, operands)), names, **attributes))
        return names

    def rename(self, name: Value) -> None:
        """Give the latest node's output this name."""
        self.nodes[-1].output[0] = name

    def save(self, path: Path, also: Sequence[Value] = ()) -> None:
        """Write the nodes that lead to `OUTPUTS`. Values that are `also` wanted become further outputs."""
        inputs = [helper.make_tensor_value_info(name, kind, ["pairs", "length"]) for name, kind in self.inputs.items()]
        outputs = [helper.make_tensor_value_info(OUTPUTS, TensorProto.FLOAT, ["pairs", *self.shape])]
        outputs += [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in also]
        used, nodes = {OUTPUTS, *also}, []
        for node in reversed(self.nodes):
            if used.intersection(node.output):
                nodes.append(node)
                used.update(node.input)
        domains = [helper.make_opsetid("", OPSET), helper.make_opsetid(MICROSOFT, 1)]
        body = helper.make_graph(nodes[::-1], "pair model", inputs, outputs)
        model = helper.make_model(body, opset_imports=domains, ir_version=_IR_VERSION, producer_name="gaic-lab")
        model.graph.initializer.extend(
            numpy_helper.from_array(own, n) for n, own in self.constants.items() if n in used
        )
        onnx.save_model(model, path, save_as_external_data=True, location=weights_file(path).name)
