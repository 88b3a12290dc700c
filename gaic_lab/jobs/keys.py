"""How settings enter a job's key. The tables here are frozen, since stored work is found by its keys."""

from collections.abc import Mapping
from typing import Any

from gaic_lab.spec.recipe import idle_because
from gaic_lab.spec.settings import Settings

_STAGE = "epochs batch_size lr warmup schedule weight_decay clip masking mask_rate"
_FIRST_RELEASE = {
    "model": "architecture layers hidden heads dropout shared_mark embeddings",
    "pretrain": _STAGE,
    "finetune": f"{_STAGE} objective pooling",
    "confident_learning": "inner_folds share weight",
    "transitive": "negatives per_cluster ratio",
    "label_smoothing": "amount",
    "pseudo_labels": "share ratio soft weight",
    "swap": "rate",
    "fgm": "epsilon norm steps",
    "vat": "epsilon weight unlabelled",
    "rdrop": "weight",
    "mixup": "alpha depth weight",
    "mixtext": "alpha depth temperature token_dropout weight",
    "layer_decay": "decay",
    "weight_averaging": "kind span",
}
ALWAYS_KEYED = frozenset(f"{table}.{name}" for table, names in _FIRST_RELEASE.items() for name in names.split())
"""The settings of release 0.1.0, which every key spells out."""

IDLE_VALUES: dict[str, Any] = {
    "model.architecture": "bert",
    "model.hidden": 128,
    "model.layers": None,
    "model.heads": None,
    "model.embeddings": None,
    "finetune.masking": "token",
    "finetune.mask_rate": 0.15,
    "finetune.pooling": "cls",
}
"""What a key holds for one of those settings where it has no effect, whatever its default has become."""

FIRST_VALUES: dict[str, Any] = {
    "pretrain.accumulate": 1,
    "finetune.accumulate": 1,
    "finetune.frozen": 0,
    "distillation.soft_labels": "",
    "distillation.weight": 1.0,
}
"""For each later setting, the value at which training is as it was before that setting. A key leaves that value out."""

KEYED_BY_CONTENT = frozenset({"model.base", "model.counts", "model.corpus"})
"""These name files, whose contents enter the key instead."""


def keyed_settings(table: str, settings: Settings, recipe: Mapping[str, Any]) -> dict[str, Any]:
    """The settings of one table, as a key holds them. `recipe` has the settings that decide which of them are idle."""
    keyed = {}
    for name, value in settings.model_dump().items():
        key = f"{table}.{name}"
        idle = idle_because(key, recipe)
        if key in ALWAYS_KEYED:
            keyed[name] = IDLE_VALUES[key] if idle else value
        elif not idle and key not in KEYED_BY_CONTENT:
            first = FIRST_VALUES.get(key, type(settings).model_fields[name].default)
            keyed |= {name: value} if value != first else {}
    return keyed
