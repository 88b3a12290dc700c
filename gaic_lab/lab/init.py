"""A first study for the user's files, sized to the data, the machine and the time that there is."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gaic_lab.data.order import why_order_may_matter
from gaic_lab.data.study_files import StudyData
from gaic_lab.display import duration
from gaic_lab.errors import InputError
from gaic_lab.execution.options import Options, Reporter
from gaic_lab.execution.pace import Machine, Pace
from gaic_lab.execution.planner import Planner
from gaic_lab.files import write_text
from gaic_lab.lab.inputs import read_data
from gaic_lab.lab.study_template import SPLITS, StudyTemplate
from gaic_lab.lab.text_checks import check_text
from gaic_lab.portfolio.choice import Chooser, FirstRecipe
from gaic_lab.portfolio.kind import kind_of
from gaic_lab.portfolio.recipes import Starter
from gaic_lab.portfolio.sizing import Contest, Folds, fold_choices
from gaic_lab.spec.changes import moved, relative
from gaic_lab.spec.settings import DATA_FILES, SCRATCH, DataSettings, Search
from gaic_lab.spec.study import Heading, load_outline, load_study
from gaic_lab.store.workspace import Workspace
from gaic_lab.tasks.metrics import Metric
from gaic_lab.tricks.loading import BUILT_IN, TrickLoader

_MANY_ROWS, _MANY_GROUPS = 1000, 100
"""With so many rows, and so many groups of each kind of label, each of ten folds can be scored."""


def init_study(
    workspace: Workspace,
    name: str,
    data: Mapping[str, Any],
    options: Options,
    *,
    base: str | None,
    metric: str | None,
    minutes: float,
) -> Path:
    """Write `studies/NAME.toml`. `data` is its table of that name, with paths from the workspace's folder.

    With no `base`, the portfolio chooses one.
    """
    path, reporter = workspace.studies / f"{Heading.parse({'name': name}, '').name}.toml", options.reporter
    if path.exists():
        raise InputError(f"{workspace.shorten(path)} exists; choose another name, or remove it")
    path.parent.mkdir(parents=True, exist_ok=True)
    Search.parse({"metric": metric, "minutes": minutes}, "search")
    template = StudyTemplate(name, _data_table(data, workspace.root, path.parent), metric, minutes)
    base = base and moved({"model.base": base}, workspace.root, path.parent)["model.base"]
    outline = load_outline(path, template.outline())
    try:
        read = read_data(outline, reporter)
    except InputError as error:  # The user has named the files from the workspace, and not from studies/.
        raise InputError(str(error).replace(f"{path.parent / '..'}{os.sep}", "")) from None
    template = replace(template, metric=read.metric.name, unfit=_unfit_tricks(read, reporter))
    texts, split, tricks = read.dataset.texts, read.dataset.split, TrickLoader(path.parent)
    planner, machine = Planner(workspace, tricks, texts, split, outline.data.only_folds or ()), Machine(options.device)
    choices = _fold_choices(planner, read.metric, own=bool(SPLITS & set(template.data)))
    contest = Contest(
        choices,
        len(texts.pairs),
        texts.test_rows,
        60 * minutes,
        split.task.outputs,
        machine.workers,
        machine.shares_cores,
    )

    def measure(starter: Starter) -> Pace:
        file = load_study(path, tricks.table, template.text(starter))
        params = file.space.near_start(file.start or {})
        planner.check(planner.recipe(params))
        return machine.pace(planner, params, contest.choices_for(starter)[-1].run)

    kind = kind_of(texts, split.task, ids=outline.data.tokens == "ids" if outline.data.tokens else texts.are_ids)
    choice = Chooser(planner, kind, contest, machine.speed(), measure, reporter).choose(base)
    file = load_study(path, tricks.table, template.text(choice.starter, choice.size, choice.encoder))
    check_text(planner, file.probes(), reporter, stop=False)
    write_text(path, file.text)
    _describe(choice, contest, reporter)
    return path


def _fold_choices(planner: Planner, metric: Metric, *, own: bool) -> list[Folds]:
    """The folds that could be run. Those that are the user's `own` are all run."""
    part, rows = next(iter(planner.parts.values())), len(planner.split.labels)
    if own:
        return [Folds(len(planner.parts), len(planner.parts), len(part.train), len(part.valid))]
    split = planner.split
    fewest = min(len(np.unique(split.groups[kind])) for kind in split.task.evidence(metric, split.labels).values())
    return fold_choices(rows, planner.texts.train_rows - rows, ten=rows >= _MANY_ROWS and fewest >= _MANY_GROUPS)


def _describe(choice: FirstRecipe, contest: Contest, reporter: Reporter) -> None:
    size, starter = choice.size, choice.starter
    encoder = f", and over {choice.encoder}" if choice.encoder else ""
    reporter.say(f"A run starts with quick references: a linear model, and trees over features of each pair{encoder}.")
    new = f"a new model of {starter.layers} layers, {starter.hidden} wide"
    pretraining = f"{size.pretrain_epochs:g} epoch(s) of MLM, then " if size.pretrain_epochs else ""
    folds = f"{size.folds.run} of {size.folds.of} folds" if size.folds.run < size.folds.of else "every fold"
    reporter.say(
        f"It then trains {new if starter.base == SCRATCH else starter.base}: "
        f"{pretraining}{size.epochs:g} epoch(s) on {folds}."
    )
    if size.seconds > contest.seconds:
        reporter.warn(f"That takes about {duration(size.seconds)} here, so a run may shorten it.")
    else:
        reporter.say(f"That takes about {duration(size.seconds)} here. The search for tricks has the rest of the time.")


def _data_table(data: Mapping[str, Any], root: Path, folder: Path) -> dict[str, Any]:
    """The settings that are given, checked, with the names of their files leading from `folder`."""

    def located(value: Any) -> Any:
        if isinstance(value, list):
            return located(value[0]) if len(value) == 1 else list(map(located, value))
        if isinstance(value, Mapping):
            return {key: located(own) if key == "file" else own for key, own in value.items()}
        return relative(root / value, folder) if isinstance(value, Path | str) else value

    table = {key: located(value) if key in DATA_FILES else value for key, value in data.items() if value is not None}
    DataSettings.parse(table, "data")
    return table


def _unfit_tricks(data: StudyData, reporter: Reporter) -> set[str]:
    """The tricks that have no meaning for this data."""
    task, has_test = data.rows.task, bool(data.dataset.texts.test_rows)
    unfit = {name for name, one in BUILT_IN.items() if task.name not in one.tasks or (one.needs_test and not has_test)}
    if reason := why_order_may_matter(task, data.rows.train[0]):
        reporter.say(f"The tricks that swap a pair's texts are left out, since their order may matter: {reason}.")
        unfit |= {"swap", "both_orders", "transitive"}
    return unfit
