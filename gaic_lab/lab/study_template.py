"""The text of a new study file."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from string import Template
from typing import Any

import tomli_w

from gaic_lab.display import duration
from gaic_lab.spec.recipe import rates_for
from gaic_lab.spec.settings import SCRATCH

_SPLITS = {"folds", "holdout", "fold_column", "valid"}
_NO_DROPOUT = "\ndropout = 0.0  # The base was trained without dropout, and may not learn with it."


def study_text(
    name: str,
    data: Mapping[str, Any],
    base: str,
    metric: str | None,
    size: Mapping[str, Any],
    without: Collection[str] = (),
    *,
    no_dropout: bool = False,
) -> str:
    """The file, with the `size` of a `StudySize`, and `without` the tricks of those names."""
    rate = rates_for(size["hidden"])["finetune.lr"]
    rates = {"low_rate": f"{rate / 2:.2g}", "high_rate": f"{rate * 1.5:.2g}"}
    model = _template("scratch" if base == SCRATCH else "pretrained")
    settings = [_setting(key, value) for key, value in data.items()]
    text = _template("study").substitute(
        heading=_setting("name", name),
        time=duration(size["seconds"]),
        data="\n".join(settings if _SPLITS & set(data) else [*settings, "folds = 5"]),
        model=model.substitute(size, **rates, base=_setting("base", base), dropout=_NO_DROPOUT * no_dropout).strip(),
        trials=size["trials"],
        metric=_setting("metric", metric) if metric else "",
    )
    tables = re.compile(r"^\[(?:pretrain\.)?tricks\.(\w+)\].*?\n\n", re.DOTALL | re.MULTILINE)
    return tables.sub(lambda table: "" if table[1] in without else table[0], text)


def _template(part: str) -> Template:
    return Template((Path(__file__).with_name("templates") / f"{part}.txt").read_text(encoding="utf-8"))


def _setting(key: str, value: Any) -> str:
    """One setting in TOML. A table stays on its line, so that the next settings do not fall into it."""
    if isinstance(value, Mapping):
        return f"{key} = {{ {', '.join(_setting(*entry) for entry in value.items() if entry[1] is not None)} }}"
    return tomli_w.dumps({key: value}).strip()
