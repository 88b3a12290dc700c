"""A recipe: one point of a study's space. It is stored and shown as flat, dotted parameters."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gaic_lab.errors import InputError, suggest
from gaic_lab.spec.params import PRETRAIN_TRICK_TABLE, TRICK_TABLE, TRICK_TABLES, Params, names_a_trial, two_digits
from gaic_lab.spec.settings import SCRATCH, Finetune, Model, Pretrain, Settings, Tokenising

_CORE: dict[str, type[Settings]] = {"data": Tokenising, "model": Model, "pretrain": Pretrain, "finetune": Finetune}
_STAGES = ("pretrain", "finetune")
_SCRATCH_ONLY = ("model.architecture", "model.hidden", "model.heads")
_PRETRAINED_ONLY = ("model.embeddings", "model.counts", "model.corpus")
_MASKING = ("finetune.masking", "finetune.mask_rate")

# The fields' own defaults suit a small model from scratch; these replace them on a pretrained base.
PRETRAINED_DEFAULTS: Params = {
    "model.layers": None,
    "model.shared_mark": False,
    "pretrain.epochs": 0,
    "pretrain.batch_size": 64,
    "pretrain.lr": 5e-5,
    "pretrain.mask_rate": 0.15,
    "finetune.epochs": 3,
    "finetune.batch_size": 32,
    "finetune.lr": 3e-5,
}


def idle_because(key: str, params: Mapping[str, Any]) -> str | None:
    """Why the setting `key` can have no effect beside `params`, or None if it can have one."""
    table, _, name = key.rpartition(".")
    scratch = params.get("model.base", SCRATCH) == SCRATCH
    joint = params.get("finetune.objective") == "joint"
    if table == "model" and name not in ("base", "dropout") and names_a_trial(params.get("model.base")):
        return "is that of the trial that model.base names"
    if key in _SCRATCH_ONLY and not scratch:
        return "applies only from scratch"
    if key in _PRETRAINED_ONLY and scratch:
        return "applies only to a pretrained model.base"
    if key in _MASKING and not joint:
        return 'applies only with finetune.objective = "joint"'
    if key == "finetune.pooling" and joint:
        return 'applies only with finetune.objective = "classify"'
    if key.startswith("pretrain.") and key != "pretrain.epochs" and not _defaulted(params).get("pretrain.epochs", 1):
        return "applies only with pretrain.epochs above 0"
    if name != "enabled" and params.get(f"{table}.enabled") is False:
        return f"applies only with {table}.enabled"
    return None


def rates_for(hidden: object) -> Params:
    """The default learning rates for a model from scratch.

    A wider model would diverge at the rates that suit the default one.
    """
    usual = Model.model_fields["hidden"].default
    scale = usual / hidden if isinstance(hidden, int) and hidden > usual else 1
    return {f"{name}.lr": two_digits(_CORE[name].model_fields["lr"].default * scale) for name in _STAGES}


def dependent_defaults(params: Mapping[str, Any]) -> Params:
    """The defaults that depend on the base and the width, as they are for a recipe with `params`."""
    if params.get("model.base", SCRATCH) != SCRATCH:
        return dict(PRETRAINED_DEFAULTS)
    names = (key.split(".") for key in PRETRAINED_DEFAULTS)
    usual = {f"{table}.{name}": _CORE[table].model_fields[name].default for table, name in names}
    return usual | rates_for(params.get("model.hidden"))


def _defaulted(params: Mapping[str, Any]) -> Params:
    defaults = dependent_defaults(params)
    if params.get("finetune.objective") == "joint":
        defaults["pretrain.epochs"] = 0
    return defaults | dict(params)


@dataclass(frozen=True)
class Recipe[T: Settings]:
    """One point of a study's space, as typed settings."""

    tokenising: Tokenising
    model: Model
    pretrain: Pretrain
    finetune: Finetune
    pretrain_tricks: dict[str, T]
    tricks: dict[str, T]
    params: Params
    """Every setting that has an effect, defaults included, and the switch of each trick that was named."""

    @classmethod
    def parse(cls, given: Mapping[str, Any], table: Mapping[str, type[T]]) -> "Recipe[T]":
        """Validate dotted parameters. Tricks come out in the order of `table`, which is the order they apply in."""
        tables: dict[str, Params] = defaultdict(dict)
        for key, value in _defaulted(given).items():
            if not idle_because(key, given):
                section, _, name = key.rpartition(".")
                tables[section][name] = value
        parsed: dict[str, Any] = {name: kind.parse(tables.pop(name, {}), name) for name, kind in _CORE.items()}
        params: Params = {}
        for section, values in tables.items():
            stage, _, name = section.rpartition(".")
            if stage not in TRICK_TABLES:
                known = [*_CORE, *(f"{stage}.{name}" for stage in TRICK_TABLES for name in table)]
                key = f"{section}.{next(iter(values))}".lstrip(".")
                raise InputError(f"unknown key {key}; {suggest(key.removeprefix('tricks.'), known)}")
            enabled = params[f"{section}.enabled"] = values.pop("enabled", True)
            if enabled and name not in table:  # A stored recipe does not name the file of a trick that is off.
                raise InputError(f"unknown trick {section}; {suggest(name, table)}")
            if not isinstance(enabled, bool):
                raise InputError(f"{section}.enabled = {enabled!r}: should be true or false")
            if enabled:
                parsed[section] = table[name].parse(values, section)
        effective = {f"{section}.{name}": value for section, settings in parsed.items() for name, value in settings}
        params |= {key: value for key, value in effective.items() if value is not None and not idle_because(key, given)}

        def tricks(stage: str) -> dict[str, T]:
            return {name: parsed[f"{stage}.{name}"] for name in table if f"{stage}.{name}" in parsed}

        return cls(
            parsed["data"],
            parsed["model"],
            parsed["pretrain"],
            parsed["finetune"],
            tricks(PRETRAIN_TRICK_TABLE),
            tricks(TRICK_TABLE),
            dict(sorted(params.items())),
        )
