"""A model's forward pass as an ONNX graph, for pairs of one length.

torch's exporter would take tens of seconds for each model, and keep the packing, which only training needs.
"""

import numpy as np
import torch
from onnx import TensorProto
from torch import nn

from gaic_lab.model.adapter import AdaptedEncoder
from gaic_lab.model.encoder import Layer, PackedEncoder
from gaic_lab.model.matcher import Matcher, PairHead
from gaic_lab.runtime.vocabulary import Vocabulary
from gaic_lab.shipping.graph import OUTPUTS, Graph, Value
from gaic_lab.shipping.traced import traced_encoder

_ACTIVATIONS = {"tanh": "Tanh", "relu": "Relu", "gelu": "Gelu", "gelu, norm": "Gelu"}


@torch.no_grad()
def as_graph(model: Matcher, vocabulary: Vocabulary) -> Graph:
    """From a `Rectangle`'s inputs to the task's outputs. The model must have all its word vectors."""
    graph, encoder, head = Graph(model.task.shape), model.encoder, model.pair_head
    x = graph("Gather", encoder.words.weight, graph.input("tokens"))  # [B, L, ·]
    if model.marks is not None:
        x = graph("Add", x, graph("Gather", model.marks.weight, graph.input("marks")))
    if isinstance(encoder, PackedEncoder):
        x = _encoder(graph, encoder, x, only_first=head is None or head.pooling == "cls")
    else:
        assert isinstance(encoder, AdaptedEncoder)
        x = traced_encoder(graph, encoder, x)
    x = _pair_head(graph, head, x) if head else _yes_over_no(graph, model, vocabulary, x)
    graph("Reshape", x, [-1, *model.task.shape])
    graph.rename(OUTPUTS)
    return graph


def _linear(graph: Graph, layer: nn.Linear, x: Value, outputs: slice = slice(None)) -> Value:
    return graph("Add", graph("MatMul", x, layer.weight[outputs].T), layer.bias[outputs])


def _dense(graph: Graph, layer: nn.Linear, x: Value) -> Value:
    """A head's layer. As a Gemm it stays in fp32 when the encoder's products become int8."""
    return graph("Gemm", x, layer.weight, layer.bias, transB=1)


def _norm(graph: Graph, norm: nn.LayerNorm, x: Value) -> Value:
    return graph("LayerNormalization", x, norm.weight, norm.bias, epsilon=norm.eps)


def _encoder(graph: Graph, encoder: PackedEncoder, x: Value, *, only_first: bool) -> Value:
    shape, relative = encoder.shape, None
    steps = graph("Range", 0, graph("Gather", graph("Shape", graph.input("tokens")), 1), 1)  # [L]
    if encoder.side_embeddings is not None:
        sides = encoder.side_embeddings.weight
        x = graph("Add", x, graph("Gather", sides, graph.input("sides")) if encoder.has_sides else sides)
    if encoder.position_embeddings is not None:
        positions = graph("Min", graph("Add", steps, shape.first_position), shape.positions - 1)
        x = graph("Add", x, graph("Gather", encoder.position_embeddings.weight, positions))
    if encoder.waves is not None:
        distances = graph("Sub", graph("Add", steps, shape.positions), graph("Unsqueeze", steps, [1]))
        relative = graph("Gather", encoder.waves, graph("Clip", distances, 0, 2 * shape.positions))  # [L, L, d]
    x = _norm(graph, encoder.embedding_norm, x)
    x = x if encoder.widen is None else _linear(graph, encoder.widen, x)
    for n, layer in enumerate(encoder.layers, 1):
        assert isinstance(layer, Layer)
        x = _layer(graph, layer, x, shape.heads, relative, only_first=only_first and n == encoder.depth)
    return x


def _layer(graph: Graph, layer: Layer, x: Value, heads: int, relative: Value | None, *, only_first: bool) -> Value:
    """With `only_first`, the other tokens give their keys and values, and go no further."""
    hidden = layer.merge.in_features
    size = hidden // heads

    def by_head(tokens: Value, first: int, parts: int) -> list[Value]:
        """So many of q, k and v, from the `first`, each as [B, heads, L, d]."""
        projected = _linear(graph, layer.qkv, tokens, slice(first * hidden, (first + parts) * hidden))
        spread = graph("Transpose", graph("Reshape", projected, [0, 0, parts * heads, size]), perm=[0, 2, 1, 3])
        return graph.several(parts, "Split", spread, axis=1, num_outputs=parts) if parts > 1 else [spread]

    if only_first:
        k, v = by_head(x, 1, 2)
        (q,) = by_head(x := graph("Slice", x, [0], [1], [1]), 0, 1)
        relative = relative and graph("Slice", relative, [0], [1], [0])
    else:
        q, k, v = by_head(x, 0, 3)
    scores = graph("MatMul", q, graph("Transpose", k, perm=[0, 1, 3, 2]))
    if relative:
        scores = graph("Add", scores, graph("Einsum", q, relative, equation="bhid,ijd->bhij"))
    weights = graph("Softmax", graph("Mul", scores, size**-0.5))
    mixed = graph("MatMul", weights, v)
    if relative:
        mixed = graph("Add", mixed, graph("Einsum", weights, relative, equation="bhij,ijd->bhid"))
    mixed = graph("Reshape", graph("Transpose", mixed, perm=[0, 2, 1, 3]), [0, 0, hidden])
    x = _norm(graph, layer.merge_norm, graph("Add", x, _linear(graph, layer.merge, mixed)))
    down = _linear(graph, layer.down, graph("Gelu", _linear(graph, layer.up, x)))
    return _norm(graph, layer.down_norm, graph("Add", x, down))


def _pair_head(graph: Graph, head: PairHead, x: Value) -> Value:
    pooled = graph("Gather", x, 0, axis=1) if head.pooling == "cls" else graph("ReduceMean", x, [1], keepdims=0)
    if head.pooling == "difference":
        unshared = graph("Unsqueeze", graph.input("unshared", TensorProto.FLOAT), [2])
        total, count = (graph("ReduceSum", own, [1], keepdims=0) for own in (graph("Mul", x, unshared), unshared))
        pooled = graph("Concat", pooled, graph("Div", total, graph("Sqrt", graph("Add", count, 1.0))), axis=1)
    x = graph(_ACTIVATIONS[head.activation], _dense(graph, head.dense, pooled))
    if head.activation == "gelu, norm":
        x = graph("LayerNormalization", x, np.ones(head.dense.out_features))
    task = head.task
    return graph("Gemm", x, head.out.weight * task.scale, head.out.bias * task.scale + task.centre, transB=1)


def _yes_over_no(graph: Graph, model: Matcher, vocabulary: Vocabulary, x: Value) -> Value:
    """The joint objective's output: the MLM head's logit for yes at [CLS], less that for no."""
    head, words, yes, no = model.token_head, model.encoder.words.weight, vocabulary.yes, vocabulary.no
    assert head is not None
    x = _norm(graph, head.norm, graph("Gelu", _dense(graph, head.dense, graph("Gather", x, 0, axis=1))))
    return graph("Gemm", x, (words[yes] - words[no])[:, None], (head.bias[yes] - head.bias[no])[None])
