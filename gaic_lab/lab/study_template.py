"""The text of a new study file."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from string import Template
from typing import Any

import tomli_w

from gaic_lab.portfolio.recipes import Starter
from gaic_lab.portfolio.sizing import Size
from gaic_lab.spec.settings import SCRATCH, Trees

SPLITS = {"folds", "holdout", "fold_column", "valid", "only_folds"}
"""The `data` settings by which a user chooses the folds."""
_TRIALS = 200


@dataclass(frozen=True)
class StudyTemplate:
    """What a new study file holds, whichever recipe it starts with."""

    name: str
    data: Mapping[str, Any]
    metric: str | None
    minutes: float
    unfit: Collection[str] = ()
    """The tricks to leave out."""

    def outline(self) -> str:
        """A file that only names the data."""
        search = {"search": {"metric": self.metric}} if self.metric else {}
        return _lines({"name": self.name, "data": self.data} | search)

    def text(self, starter: Starter, size: Size | None = None, encoder: str | None = None) -> str:
        """The whole file. Without a `size`, each stage has one epoch."""
        is_scratch, rate = starter.base == SCRATCH, starter.rate
        shape = {"layers": starter.layers, "hidden": starter.hidden} if is_scratch else {}
        pretrain_epochs = size.pretrain_epochs if size else int(starter.pretraining > 0)
        finetune = {
            "epochs": size.epochs if size else 1,
            "frozen": round(starter.frozen * starter.layers) or None,
            "lr": {"low": rate / 2, "high": rate * 2, "log": True},
        }
        rows = size.tree_rows if size and size.tree_rows < min(size.folds.train_rows, Trees().rows) else None
        search = {"minutes": self.minutes, "trials": _TRIALS, "screening": True, "blend": True, "metric": self.metric}
        tables = {
            "heading": {"name": self.name},
            "data": {**self.data, **self._folds(size)},
            "trees": {"encoder": encoder, "rows": rows},
            "model": {"base": starter.base} | shape | starter.model,
            "pretrain": {"epochs": pretrain_epochs} | starter.pretrain,
            "finetune": finetune | starter.finetune,
            "start": {f"tricks.{name}.enabled": True for name in starter.tricks if name not in self.unfit},
            "search": search,
        }
        epsilon = "{ low = 1.5, high = 4.0, log = true }" if is_scratch else "{ low = 0.1, high = 1.5, log = true }"
        template = Template((Path(__file__).with_name("templates") / "study.txt").read_text(encoding="utf-8"))
        text = template.substitute({name: _lines(table) for name, table in tables.items()}, epsilon=epsilon)
        without = [f"{stage}tricks.{name}" for name in self.unfit for stage in ("", "pretrain.")]
        without += [] if pretrain_epochs else ["pretrain.tricks.swap"]
        headed = re.compile(r"^\[([\w.]+)\].*?\n\n", re.DOTALL | re.MULTILINE)
        return re.sub(r"\n{3}", "\n\n", headed.sub(lambda table: "" if table[1] in without else table[0], text))

    def _folds(self, size: Size | None) -> dict[str, Any]:
        if size is None or SPLITS & set(self.data):
            return {}
        folds = size.folds
        return {"folds": folds.of, "only_folds": list(range(folds.run)) if folds.run < folds.of else None}


def _lines(table: Mapping[str, Any], separator: str = "\n") -> str:
    """The settings that have a value, in TOML. A table stays on its line, so that the next do not fall into it."""
    return separator.join(f"{key} = {_value(value)}" for key, value in table.items() if value is not None)


def _value(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"{{ {_lines(value, ', ')} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    return tomli_w.dumps({"key": value}).removeprefix("key = ").strip()
