"""The families of checkpoints that our packed encoder runs, and how each names its weights and its sizes."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from gaic_lab.model.encoder import Shape

TOKEN_TYPES = "embeddings.token_type_embeddings.weight"
POSITIONS = "embeddings.position_embeddings.weight"
WORDS = "embeddings.word_embeddings.weight"

_BELOW_LAYERS = {
    "word_embeddings": "embeddings.word_embeddings",
    "side_embeddings": "embeddings.token_type_embeddings",
    "position_embeddings": "embeddings.position_embeddings",
    "embedding_norm": "embeddings.LayerNorm",
    "widen": "embeddings_project",
}


@dataclass(frozen=True)
class Family:
    """BERT, under one set of names."""

    layers: str
    """What the names of the layers start with."""
    parts: Mapping[str, tuple[str, ...]]
    """The modules that each part of our layer stands for. Where there are several, ours is them stacked."""
    sizes: Mapping[str, str]
    """The configuration's name for each field of `Shape` that it gives."""
    activation: str = "hidden_act"
    dropouts: tuple[str, ...] = ("hidden_dropout_prob", "attention_probs_dropout_prob")


_BERT = Family(
    "encoder.layer",
    {
        "qkv": ("attention.self.query", "attention.self.key", "attention.self.value"),
        "merge": ("attention.output.dense",),
        "merge_norm": ("attention.output.LayerNorm",),
        "up": ("intermediate.dense",),
        "down": ("output.dense",),
        "down_norm": ("output.LayerNorm",),
    },
    {
        "vocabulary": "vocab_size",
        "hidden": "hidden_size",
        "layers": "num_hidden_layers",
        "heads": "num_attention_heads",
        "intermediate": "intermediate_size",
        "positions": "max_position_embeddings",
        "sides": "type_vocab_size",
        "eps": "layer_norm_eps",
    },
)
_DISTILBERT = Family(
    "transformer.layer",
    {
        "qkv": ("attention.q_lin", "attention.k_lin", "attention.v_lin"),
        "merge": ("attention.out_lin",),
        "merge_norm": ("sa_layer_norm",),
        "up": ("ffn.lin1",),
        "down": ("ffn.lin2",),
        "down_norm": ("output_layer_norm",),
    },
    {
        "vocabulary": "vocab_size",
        "hidden": "dim",
        "layers": "n_layers",
        "heads": "n_heads",
        "intermediate": "hidden_dim",
        "positions": "max_position_embeddings",
    },
    "activation",
    ("dropout", "attention_dropout"),
)
FAMILIES = {
    **dict.fromkeys(("bert", "nezha", "roberta", "xlm-roberta", "camembert"), _BERT),
    "electra": replace(_BERT, sizes={**_BERT.sizes, "narrow": "embedding_size"}),
    "distilbert": _DISTILBERT,
}
"""Each family, by transformers' `model_type`."""


def first_position(config: Mapping[str, Any]) -> int:
    """The row of a pair's first position. RoBERTa and its kin count on from the padding token's number."""
    if not re.search(r"roberta|camembert|mpnet|longformer|data2vec|ibert|xmod|luke", config.get("model_type", "")):
        return 0
    pad = 1 if config["model_type"] == "mpnet" else config.get("pad_token_id")
    return (1 if pad is None else pad) + 1


def read_shape(kind: str, config: Mapping[str, Any]) -> Shape:
    """The shape in a checkpoint's configuration. A size that it lacks is a KeyError."""
    names, is_relative = FAMILIES[kind].sizes, kind == "nezha"
    sizes: dict[str, Any] = {"sides": 2 if "sides" in names else 0, "eps": 1e-12}
    sizes |= {ours: config[theirs] for ours, theirs in names.items() if theirs in config}
    sizes |= {"positions": config.get("max_relative_position", 64)} if is_relative else {}
    sizes |= {ours: config[theirs] for ours, theirs in names.items() if ours not in sizes}
    sizes["narrow"] = None if sizes.get("narrow") == sizes["hidden"] else sizes.get("narrow")
    return Shape(**sizes, relative=is_relative, first_position=first_position(config), family=kind)


def write_shape(shape: Shape, dropout: float) -> dict[str, Any]:
    """The configuration in which `read_shape` finds this shape."""
    family = FAMILIES[shape.family]
    sizes = {theirs: getattr(shape, ours) or shape.hidden for ours, theirs in family.sizes.items()}
    padding = {"pad_token_id": shape.first_position - 1} if shape.first_position else {}
    return {"model_type": shape.family, **sizes, **padding, **dict.fromkeys(family.dropouts, dropout)}


def their_names(name: str, kind: str = "bert") -> list[str]:
    """A family's names for a parameter of our packed encoder."""
    if layer := re.fullmatch(r"layers\.(\d+)\.(\w+)\.(\w+)", name):
        family = FAMILIES[kind]
        return [f"{family.layers}.{layer[1]}.{theirs}.{layer[3]}" for theirs in family.parts[layer[2]]]
    module, part = name.split(".")
    return [f"{_BELOW_LAYERS[module]}.{part}"]
