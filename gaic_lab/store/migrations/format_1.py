"""Working out what the trials of workspace format 1 ran with, which that format did not record.

A trick's file or a base that is there now is taken for a trial's only if it gives the trial's job key. So this repeats
how release 0.1.0 made keys, and must never change. It runs none of the user's code.
"""

from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from gaic_lab.errors import InputError, RunError
from gaic_lab.files import read_text
from gaic_lab.hashing import digest
from gaic_lab.jobs.keys import IDLE_VALUES
from gaic_lab.jobs.versions import AS_GIVEN, CORE, GUARD, UNRECORDED, Version, base_part, handling_part, trick_part
from gaic_lab.model.base_files import CONFIG_FILES, BaseFiles
from gaic_lab.spec.params import Params, in_effect, is_switch
from gaic_lab.store.artifacts import Artifacts
from gaic_lab.tricks.source import code_digest, trick_files

_TRICKS = (
    *("confident_learning", "transitive", "label_smoothing", "pseudo_labels", "swap", "fgm", "vat", "rdrop"),
    *("mixup", "mixtext", "layer_decay", "weight_averaging", "both_orders"),
)
_TOKENIZER_FILES = ("*.txt", "*.model", "tokenizer*.json", "vocab.json", "special_tokens_map.json", "added_tokens.json")
_BASE_SETTINGS = ("model.base", "model.counts", "model.corpus")


def pretrainings_by_seed(trial: Any) -> dict[int, str]:
    """The trial's own pretraining jobs. Its jobs are listed fold by fold, each after those that it needs."""
    found, latest = [], ""
    for key, role in trial.jobs.items():
        latest = key if role == "pretraining" else latest
        found += [latest] if role == "fold" else []
    return dict(zip(trial.seeds, found, strict=False)) if trial.params.get("pretrain.epochs") else {}


class StudyOfFormat1:
    """One study's tricks and bases as they are now, and which of them its trials ran with."""

    def __init__(self, root: Path, file: str) -> None:
        self._artifacts, self._folder = Artifacts(root / "db" / "artifacts"), (root / file).parent
        self._trick, self._base, self._data = cache(self._read_trick), cache(self._read_base), cache(self._read_data)
        self.sources: dict[str, str] = {}
        self.aliases: dict[str, str] = {}

    def version_of(self, trial: Any) -> Version:
        version = {CORE: "1", GUARD: "off"}
        for params in filter(None, (trial.teacher, trial.params)):
            named = [key.split(".")[-2] for key in in_effect(params) if is_switch(key)]
            version |= {trick_part(name): "1" for name in named if name in _TRICKS}
            present = {trick_part(name): self._trick(file) for _, name, file in trick_files(params)}
            if params["model.base"] != "scratch":
                files = [params.get(key) for key in _BASE_SETTINGS]
                present[base_part(*files)] = self._base(*files)
                version[handling_part(params["model.base"])] = AS_GIVEN
            version |= present if present and self._ran(trial, params, present) else dict.fromkeys(present, UNRECORDED)
        return version

    def _read_trick(self, file: str) -> str:
        with suppress(InputError, SyntaxError, ValueError):
            source = read_text(self._folder / file)
            self.aliases[code_digest(source)] = version = digest(source)
            self.sources[version] = source
            return version
        return UNRECORDED

    def _read_base(self, name: str, counts: str | None, corpus: str | None) -> str:
        with suppress(InputError, OSError):
            base = BaseFiles.locate(self._folder, name, counts, corpus)
            folder = base.find_folder(offline=True)
            texts = sorted({file for pattern in (*CONFIG_FILES, *_TOKENIZER_FILES) for file in folder.glob(pattern)})
            if texts != base.text_files:
                self.aliases[base.key] = digest(base.weight_files, texts, base.counts, base.corpus)
            return self.aliases.get(base.key, base.key)
        return UNRECORDED

    def _read_data(self, key: str) -> tuple[str, bool, str]:
        """The key of the pairs, whether they are ids, and the key of the first fold's rows."""
        texts, split = self._artifacts.texts(key), self._artifacts.split(key)
        fold = min(split.rows)
        train = np.flatnonzero(split.folds != fold)
        return texts.key, texts.are_numbers, digest(train, split.labels[train], split.rows[fold])

    def _ran(self, trial: Any, params: Params, present: Version) -> bool:
        """Whether the first fold's job for `params`, with the `present` tricks and base, is among the trial's."""
        try:
            texts, ids, rows = self._data(trial.data_key)
        except RunError:
            return False
        ids = params["data.tokens"] == "ids" if "data.tokens" in params else ids
        base = present.get(base_part(*map(params.get, _BASE_SETTINGS)))
        min_count = params["data.min_count"] if base is None or ids else None
        corpus = digest(1, texts, ids, params.get("data.max_length"), min_count, base)

        def table(name: str) -> Params:
            given = {key: value for key, value in (IDLE_VALUES | params).items() if key not in _BASE_SETTINGS}
            values = {key.rpartition(".")[2]: value for key, value in given.items() if key.rpartition(".")[0] == name}
            return {key: value for key, value in values.items() if key not in ("enabled", "file")}

        def content(stage: str, prefix: str) -> dict[str, Any]:
            names = dict.fromkeys([*_TRICKS, *(name for _, name, _ in trick_files(params))])
            on = [name for name in names if params.get(f"{prefix}.{name}.enabled")]
            tricks = [(name, present.get(trick_part(name), 1), table(f"{prefix}.{name}")) for name in on]
            run = {"seed": trial.seeds[0], "precision": trial.precision}
            return {"model": table("model"), "base": base, "stage": table(stage), "tricks": tricks, **run}

        start = None
        if params["pretrain.epochs"]:
            start = digest("PretrainJob", 1, corpus, content("pretrain", "pretrain.tricks"), ({}, None))
        fold = content("finetune", "tricks") | {"part": rows, "inner": False}
        inner = [f"inner {n}" for n in range(params.get("tricks.confident_learning.inner_folds", 0))]
        teachers = [key for key, role in trial.jobs.items() if role == "teacher"]
        upstreams = (dict(zip(names, teachers, strict=False)) for names in (inner, [*inner, "teacher"]))
        return any(digest("FoldJob", 1, corpus, fold, (upstream, start)) in trial.jobs for upstream in upstreams)
