"""Our parameters' names in Hugging Face checkpoints, for loading and for export alike."""

import re

_EMBEDDINGS = {
    "word_embeddings": "word_embeddings",
    "side_embeddings": "token_type_embeddings",
    "position_embeddings": "position_embeddings",
    "embedding_norm": "LayerNorm",
}
_LAYER = {
    "qkv": ["attention.self.query", "attention.self.key", "attention.self.value"],
    "merge": ["attention.output.dense"],
    "merge_norm": ["attention.output.LayerNorm"],
    "up": ["intermediate.dense"],
    "down": ["output.dense"],
    "down_norm": ["output.LayerNorm"],
}

TOKEN_TYPES = "embeddings.token_type_embeddings.weight"

# The MLM head's dense layer, its LayerNorm and its output bias: in BERT, RoBERTa, DistilBERT, ELECTRA, DeBERTa, ALBERT.
TOKEN_HEADS = (
    ("cls.predictions.transform.dense", "cls.predictions.transform.LayerNorm", "cls.predictions.bias"),
    ("lm_head.dense", "lm_head.layer_norm", "lm_head.bias"),
    ("vocab_transform", "vocab_layer_norm", "vocab_projector.bias"),
    ("generator_predictions.dense", "generator_predictions.LayerNorm", "generator_lm_head.bias"),
    ("lm_predictions.lm_head.dense", "lm_predictions.lm_head.LayerNorm", "lm_predictions.lm_head.bias"),
    ("predictions.dense", "predictions.LayerNorm", "predictions.bias"),
)


def bert_names(name: str) -> list[str]:
    """BertModel's names for a parameter of PackedEncoder. Where there are several, ours is them stacked."""
    if layer := re.fullmatch(r"layers\.(\d+)\.(\w+)\.(\w+)", name):
        return [f"encoder.layer.{layer[1]}.{theirs}.{layer[3]}" for theirs in _LAYER[layer[2]]]
    module, kind = name.split(".")
    return [f"embeddings.{_EMBEDDINGS[module]}.{kind}"]


def token_head_names(head: tuple[str, str, str]) -> dict[str, str]:
    """From TokenHead's parameter names to those of one of TOKEN_HEADS."""
    dense, norm, bias = head
    modules = {"dense": dense, "norm": norm}
    names = {f"{ours}.{kind}": f"{theirs}.{kind}" for ours, theirs in modules.items() for kind in ("weight", "bias")}
    return names | {"bias": bias}
