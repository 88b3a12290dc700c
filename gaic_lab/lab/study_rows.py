"""A study's rows and folds, for a model that is trained elsewhere."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gaic_lab.data.fold_rows import deal_rows
from gaic_lab.data.folds import NEVER_VALIDATED
from gaic_lab.execution.options import Reporter
from gaic_lab.lab.freshness import EVERY_INPUT, Input, StudyNow
from gaic_lab.lab.inputs import earlier_run, input_digests, read_data, register_study
from gaic_lab.spec.study import load_outline
from gaic_lab.store.queries import find_study, leaderboard, load_trials, studies, study_file
from gaic_lab.store.tables import Study, Trial
from gaic_lab.store.workspace import Workspace

ColumnLists = dict[str, list[Any]]


@dataclass(frozen=True)
class StudyRows:
    """The labelled rows, with `a`, `b`, `label`, `fold` and any `weight`, and the test rows, with `a` and `b`."""

    train: ColumnLists
    numbers: list[int]
    """Each labelled row's number in its file. The count runs on through further train files, dev and extra files."""
    test: ColumnLists


def open_study(
    workspace: Workspace,
    name: Path | str,
    reporter: Reporter,
    *,
    rereads: bool = False,
    inputs: Collection[Input] = EVERY_INPUT,
) -> Study:
    """The study of this name or file, which is read now if it has never been. Changed `inputs` are refused.

    If it `rereads`, they are taken up instead, as long as gaic-lab has trained nothing on the earlier ones.
    """
    path = study_file(workspace, workspace.root / name)
    is_known = any(study.name == str(name) for study in studies(workspace))
    if not path.is_file() and (is_known or path.suffix != ".toml"):
        study = find_study(workspace, str(name))
    else:
        file = load_outline(path)
        earlier = earlier_run(workspace, file)
        if earlier is None or (rereads and _may_be_read_anew(workspace, earlier)):
            with workspace.running(file.heading.name):
                digests, teacher = input_digests(workspace, file.data_paths), earlier.teacher if earlier else {}
                study = register_study(workspace, file, read_data(file, reporter), digests, teacher, earlier)
            if count := leaderboard(workspace, study.name).earlier:
                reporter.warn(f"The data or the folds have changed, so {count:,} earlier trial(s) are not ranked now.")
            return study
        study = earlier
    StudyNow(workspace, study).refuse_changes(inputs)
    return study


def _may_be_read_anew(workspace: Workspace, study: Study) -> bool:
    """Whether its data have changed, and neither a run's work nor a running script depends on the earlier ones."""
    if not StudyNow(workspace, study).change(EVERY_INPUT):
        return False
    return all(one.is_external and one.state != "running" for one in load_trials(workspace, Trial.study_id == study.id))


def study_rows(workspace: Workspace, name: Path | str, reporter: Reporter) -> StudyRows:
    """The rows in their files' order. One that only ever trains has the fold -1."""
    study = open_study(workspace, name, reporter, rereads=True)
    texts, split = workspace.artifacts.texts(study.data_key), workspace.artifacts.split(study.data_key)
    extra, weights, sources = split.details.extra_labels, split.details.weights, split.details.sources
    labels = split.task.show(split.labels) + ([] if extra is None else split.task.show(extra))
    folds = np.pad(split.folds, (0, texts.train_rows - len(split.folds)), constant_values=NEVER_VALIDATED)
    train: ColumnLists = dict(zip("ab", texts.sides(slice(texts.train_rows)), strict=True))
    train |= {"label": labels, "fold": folds.tolist()} | ({} if weights is None else {"weight": weights.tolist()})
    if study.data.report.get("rows_withheld"):
        count = len(np.unique(np.concatenate([part.withheld for part in deal_rows(texts, split).values()])))
        reporter.warn(
            f"{count:,} row(s) of other folds would give a fold's labels away, and gaic-lab does not train it on them. "
            "For a fair score, take each fold's training rows from `trial.splits()`."
        )
    test = dict(zip("ab", texts.sides(slice(texts.train_rows, texts.train_rows + texts.test_rows)), strict=True))
    return StudyRows(train, list(range(texts.train_rows)) if sources is None else sources.tolist(), test)
