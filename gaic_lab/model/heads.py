"""Taking over a checkpoint's heads: its MLM head, its pooler and, where that fits the task, its classifier."""

import torch
from torch import Tensor

from gaic_lab.model.base import Base
from gaic_lab.model.matcher import Activation, PairHead, TokenHead
from gaic_lab.tasks.task import Task

MODERNBERT = "modernbert"
# The MLM head's dense layer, its LayerNorm and its output bias.
TOKEN_HEADS = (
    ("cls.predictions.transform.dense", "cls.predictions.transform.LayerNorm", "cls.predictions.bias"),  # BERT
    ("lm_head.dense", "lm_head.layer_norm", "lm_head.bias"),  # RoBERTa, MPNet
    ("vocab_transform", "vocab_layer_norm", "vocab_projector.bias"),  # DistilBERT
    ("generator_predictions.dense", "generator_predictions.LayerNorm", "generator_lm_head.bias"),  # ELECTRA
    ("lm_predictions.lm_head.dense", "lm_predictions.lm_head.LayerNorm", "lm_predictions.lm_head.bias"),  # DeBERTa
    ("predictions.dense", "predictions.LayerNorm", "predictions.bias"),  # ALBERT
    ("head.dense", "head.norm", "decoder.bias"),  # ModernBERT, which has no other biases
)
# A classifier's two linear layers.
_CLASSIFIERS = (
    ("classifier.dense", "classifier.out_proj"),
    *((dense, "classifier") for dense in ("pre_classifier", "pooler.dense", "albert.pooler", "head.dense")),
)
_ACTIVATIONS: dict[str, Activation] = {
    "distilbert": "relu",
    **dict.fromkeys(("electra", "deberta", "deberta-v2"), "gelu"),
}


def activation_of(base: Base | None, takes_heads: bool) -> Activation:
    """That of the architecture's own classifier, so that an exported model gives the same outputs."""
    kind = base.architecture if base else ""
    return "gelu, norm" if takes_heads and kind == MODERNBERT else _ACTIVATIONS.get(kind, "tanh")


def has_own_heads(base: Base, pooling: str | None, task: Task) -> bool:
    """Whether the base has heads to take over besides BERT's. `pooling` is None for a model with no pair head."""
    has_pooler = base.architecture == "albert" and pooling == "cls"
    return has_pooler or base.architecture == MODERNBERT or _outputs_from_labels(base, pooling, task) is not None


def has_token_head(base: Base) -> bool:
    """Whether the base comes with its MLM head."""
    return any(f"{dense}.weight" in base.weight_names for dense, _, _ in TOKEN_HEADS)


def _outputs_from_labels(base: Base, pooling: str | None, task: Task) -> Tensor | None:
    """[outputs, labels] the task's outputs in terms of those of the base's classifier, if it has one that fits."""
    config = base.config
    classifies = any(name.endswith("ForSequenceClassification") for name in config.get("architectures") or ())
    if (
        not classifies
        or pooling != config.get("classifier_pooling", "cls")
        or config.get("problem_type") == "regression"
    ):
        return None
    labels = config.get("id2label") or {"0": "0", "1": "1"}
    mix = task.from_classifier([str(labels[number]) for number in sorted(labels, key=int)])
    return None if mix is None else torch.tensor(mix, dtype=torch.float32)


def token_head_names(head: tuple[str, str, str]) -> dict[str, str]:
    """From TokenHead's parameter names to those of one of TOKEN_HEADS."""
    dense, norm, bias = head
    modules = {"dense": dense, "norm": norm}
    names = {f"{ours}.{kind}": f"{theirs}.{kind}" for ours, theirs in modules.items() for kind in ("weight", "bias")}
    return names | {"bias": bias}


@torch.no_grad()
def take_token_head(head: TokenHead, weights: dict[str, Tensor]) -> None:
    """Load the checkpoint's MLM head, if it has one. A bias that it lacks stays zero."""
    for names in map(token_head_names, TOKEN_HEADS):
        if all(names[ours] in weights for ours in ("dense.weight", "norm.weight", "bias")):
            for ours, theirs in names.items():
                if theirs in weights:
                    head.get_parameter(ours)[: len(weights[theirs])] = weights[theirs]


@torch.no_grad()
def take_pair_head(head: PairHead, base: Base, weights: dict[str, Tensor], takes_heads: bool) -> None:
    """Load the checkpoint's classifier or, failing that, its pooler. What it lacks stays new."""

    def layer(name: str) -> tuple[Tensor, Tensor]:
        weight = weights[f"{name}.weight"].float()
        return weight, weights.get(f"{name}.bias", torch.zeros(len(weight))).float()

    mix = _outputs_from_labels(base, head.pooling, head.task) if takes_heads else None
    found = [names for names in _CLASSIFIERS if all(f"{name}.weight" in weights for name in names)]
    dense = "head.dense" if head.activation == "gelu, norm" else "pooler.dense"
    if takes_heads and base.architecture == "albert":
        dense = "albert.pooler" if "albert.pooler.weight" in weights else "pooler"
    if mix is not None and found and len((out := layer(found[0][1]))[0]) == mix.shape[1]:
        dense, (weight, bias) = found[0][0], out
        if dense == "head.dense":  # Our norm has no weights of its own.
            gain, shift = layer("head.norm")
            weight, bias = weight * gain, bias + weight @ shift
        head.out.load_state_dict({"weight": mix @ weight, "bias": mix @ bias})
    elif head.pooling != "cls":
        return
    if f"{dense}.weight" in weights:
        head.dense.load_state_dict(dict(zip(("weight", "bias"), layer(dense), strict=True)))
