"""Recipes as flat, dotted parameters. Showing stored trials needs only this, not the typed settings."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

Params = dict[str, Any]

TRICK_TABLE = "tricks"
PRETRAIN_TRICK_TABLE = "pretrain.tricks"
TRICK_TABLES = TRICK_TABLE, PRETRAIN_TRICK_TABLE


def is_switch(key: str) -> bool:
    return key.endswith(".enabled")


def is_path(key: str) -> bool:
    """Whether the setting may name a file or a folder."""
    return key in ("model.base", "model.counts", "model.corpus", "trees.encoder") or key.endswith(".file")


def names_a_trial(base: object) -> bool:
    """Whether a `model.base` is `STUDY:N`."""
    return isinstance(base, str) and re.fullmatch(r"[^/\\:]+:[0-9]+", base) is not None


def trick_name(switch: str) -> str:
    """The trick that a switch turns on: `fgm` for `tricks.fgm.enabled`, and `pretrain.fgm` in pretraining."""
    return switch.removesuffix(".enabled").replace("tricks.", "", 1)


def tricks_on(params: Mapping[str, Any]) -> list[str]:
    return [trick_name(key) for key, value in params.items() if value is True and is_switch(key)]


def in_effect(params: Mapping[str, Any]) -> Params:
    """The parameters without the switches that are off, since such a trick equals one that was never named."""
    return {key: value for key, value in params.items() if value or not is_switch(key)}


def differences(recipes: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    """The settings on which the recipes disagree, with each one's value (None where it has none)."""
    keys = sorted({key for recipe in recipes for key in recipe})
    values = {key: [recipe.get(key, False if is_switch(key) else None) for recipe in recipes] for key in keys}
    return {key: row for key, row in values.items() if any(value != row[0] for value in row)}


def varies(values: Iterable[Any]) -> bool:
    """Whether a setting takes several values where it applies. A user's trick may have lists among its values."""
    present = [value for value in values if value is not None]
    return any(value != present[0] for value in present)


def follows_its_switch(key: str, values: Sequence[Any]) -> bool:
    """Whether a setting differs among some recipes only in that its trick is off, as the trick's switch shows."""
    return "tricks." in key and not varies(values)


def nest(params: Mapping[str, Any]) -> dict[str, Any]:
    """Dotted parameters as the tables of a study file."""
    tables: dict[str, Any] = {}
    for key, value in params.items():
        *path, name = key.split(".")
        table = tables
        for part in path:
            table = table.setdefault(part, {})
        table[name] = value
    return tables


def two_digits(number: float) -> float:
    """The number as a person would write a rate or some epochs that have been worked out."""
    return float(f"{number:.2g}")


def show_value(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3g}"
    return "–" if value is None else value if isinstance(value, str) else json.dumps(value)


def varied_settings(recipes: Sequence[Params]) -> list[str]:
    """The keys, switches aside, that take several values among the recipes where they apply."""
    return [key for key, values in differences(recipes).items() if not is_switch(key) and varies(values)]
