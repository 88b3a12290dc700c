"""An encoder that transformers runs, as part of an ONNX graph. torch's exporter traces it."""

import logging
import warnings
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from onnx import NodeProto, numpy_helper
from torch import Tensor, nn

from gaic_lab.errors import InputError, first_line
from gaic_lab.model.adapter import AdaptedEncoder
from gaic_lab.shipping.graph import OPSET, Graph, Value

_VECTORS, _HIDDEN = "vectors", "hidden"


class _Trace(NamedTuple):
    """An architecture's graph, which all its models share."""

    nodes: list[NodeProto]
    weights: list[str]
    """The names of the parameters that it reads."""
    constants: dict[str, NDArray[Any]]


_TRACES: dict[str, _Trace] = {}


class _Unpadded(nn.Module):
    def __init__(self, encoder: AdaptedEncoder) -> None:
        super().__init__()
        self.body, self._has_sides = encoder.body, encoder.has_sides

    def forward(self, vectors: Tensor, sides: Tensor) -> Tensor:
        return self.body(inputs_embeds=vectors, **{"token_type_ids": sides} if self._has_sides else {})[0]


def traced_encoder(graph: Graph, encoder: AdaptedEncoder, vectors: Value) -> Value:
    """Add the encoder to the graph: from the tokens' `vectors` to their last hidden states."""
    module = _Unpadded(encoder).eval()
    parameters = dict(module.named_parameters(remove_duplicate=False))
    if (architecture := encoder.body.config.to_json_string()) not in _TRACES:
        _TRACES[architecture] = _trace(module, encoder.words.embedding_dim)
    trace = _TRACES[architecture]
    graph("Identity", vectors)
    graph.rename(_VECTORS)
    if encoder.has_sides:
        graph.input("sides")
    graph.nodes += trace.nodes
    graph.constants |= trace.constants | {name: parameters[name].detach().numpy() for name in trace.weights}
    return _HIDDEN


def _trace(module: _Unpadded, width: int) -> _Trace:
    examples = torch.zeros(2, 7, width), torch.zeros(2, 7, dtype=torch.int64)
    axes = dict.fromkeys((0, 1), torch.export.Dim.DYNAMIC)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            # Unoptimised, the weights keep their names, so that another fold's can take their place.
            program = torch.onnx.export(
                module,
                examples,
                input_names=[_VECTORS, "sides"],
                output_names=[_HIDDEN],
                dynamic_shapes=(axes, axes),
                opset_version=OPSET,
                optimize=False,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        reason = first_line(error.__cause__ or error)
        raise InputError(f"torch cannot write {module.body.config.model_type} as ONNX: {reason}") from None
    assert program is not None
    body, parameters = program.model_proto.graph, dict(module.named_parameters(remove_duplicate=False))
    constants = {
        own.name: np.array(numpy_helper.to_array(own)) for own in body.initializer if own.name not in parameters
    }
    nodes = [NodeProto.FromString(node.SerializeToString()) for node in body.node]  # So that the weights are freed.
    for node in nodes:
        node.ClearField("metadata_props")  # Stack traces, with this machine's paths.
    return _Trace(nodes, [own.name for own in body.initializer if own.name in parameters], constants)
