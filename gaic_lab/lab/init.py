"""A first study for the user's files, sized to the data, the machine and the time that there is."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gaic_lab.data.order import why_order_may_matter
from gaic_lab.data.study_files import StudyData
from gaic_lab.errors import InputError
from gaic_lab.execution.options import Options, Reporter
from gaic_lab.execution.pace import Pace, measure_pace
from gaic_lab.execution.planner import Planner
from gaic_lab.execution.pools import LocalPool
from gaic_lab.execution.workload import Workload
from gaic_lab.files import write_text
from gaic_lab.lab.inputs import read_data
from gaic_lab.lab.study_template import study_text
from gaic_lab.lab.text_checks import check_text
from gaic_lab.spec.changes import moved, relative
from gaic_lab.spec.settings import DATA_FILES, SCRATCH, DataSettings, Model, Search
from gaic_lab.spec.study import Heading, StudyFile, load_outline, load_study
from gaic_lab.store.workspace import Workspace
from gaic_lab.training.trick import Trick
from gaic_lab.tricks.loading import BUILT_IN, TrickLoader

_PRETRAINING_SHARE = 0.2
_EPOCHS = (1, 2, 3, 5, 8, 10, 15, 20, 30)
_MOST_TRIALS = 40
# What a trial of the search costs in plain trials: half of its tricks are on, and each adds a pass or more rows.
# Half of the trials also predict both orders.
_MEAN_TRICK_COST = 3.0
_PRUNED_SHARE = 0.6
_OPENING = 8


@dataclass(frozen=True)
class StudySize:
    """The size of a study, and the seconds that it should take."""

    hidden: int = 128
    layers: int = 2
    pretrain_epochs: int = 1
    epochs: int = 3
    trials: int = 1
    seconds: float = 0


def init_study(
    workspace: Workspace,
    name: str,
    data: Mapping[str, Any],
    options: Options,
    *,
    base: str,
    metric: str | None,
    minutes: float,
) -> tuple[Path, StudySize]:
    """Write `studies/NAME.toml`. `data` is its table of that name, with paths from the workspace's folder."""
    path = workspace.studies / f"{Heading.parse({'name': name}, '').name}.toml"
    if path.exists():
        raise InputError(f"{workspace.shorten(path)} exists; choose another name, or remove it")
    path.parent.mkdir(parents=True, exist_ok=True)
    table = _data_table(data, workspace.root, path.parent)
    Search.parse({"metric": metric}, "search")
    base = moved({"model.base": base}, workspace.root, path.parent)["model.base"]
    size, tricks = StudySize(), TrickLoader(path.parent)
    outline = load_outline(path, study_text(name, table, base, metric, vars(size)))
    try:
        read = read_data(outline, options.reporter)
    except InputError as error:  # The user has named the files from the workspace, and not from studies/.
        raise InputError(str(error).replace(f"{path.parent / '..'}{os.sep}", "")) from None
    unfit, dataset = _unfit_tricks(read, options.reporter), read.dataset
    planner = Planner(workspace, tricks, dataset.texts, dataset.split, outline.data.only_folds or ())
    pretrained = planner.base(Model.parse({"base": base}, "model"))
    no_dropout = pretrained is not None and pretrained.dropout == 0

    def study(size: StudySize) -> StudyFile[Trick]:
        text = study_text(name, table, base, read.metric.name, vars(size), unfit, no_dropout=no_dropout)
        return load_study(path, tricks.table, text)

    file = study(size)
    planner.check(planner.recipe(file.space.near_start({})))
    check_text(planner, file.probes(), options.reporter, stop=False)
    workload = Workload.of(planner, file.probes(), _OPENING * len(planner.parts))
    pool = LocalPool(options, workload)
    if not pool.shares_cores:  # A GPU's step takes as long for a small model as for a middling one.
        size = replace(size, hidden=384, layers=6)
    pace = measure_pace(planner, study(size).space.near_start({}), pool, options.device)
    # Longer fine-tuning from scratch is worth having only if the opening trials still fit.
    lengths = (5, 3) if base == SCRATCH else (3,)
    fits = [_fit(replace(size, epochs=epochs), planner, pace, pool.size, 60 * minutes) for epochs in lengths]
    size = next((fit for fit in fits if fit.trials >= _OPENING), fits[-1])
    write_text(path, study(size).text)
    return path, size


def _fit(size: StudySize, planner: Planner, pace: Pace, workers: int, budget: float) -> StudySize:
    texts, part = planner.texts, next(iter(planner.parts.values()))
    epoch = len(texts.pairs) * pace.pretrain
    epochs = max((n for n in _EPOCHS if n * epoch <= _PRETRAINING_SHARE * budget), default=1) if epoch else 0
    training = size.epochs * len(part.train) * pace.finetune
    predicting = (size.epochs * len(part.valid) + texts.test_rows) * pace.predict

    def seconds(trials: int) -> float:
        searched = min(trials, _OPENING) - 1 + _PRUNED_SHARE * max(0, trials - _OPENING)
        inner_folds = 2 * training * (trials > 1)
        folds = training + predicting + inner_folds + searched * (_MEAN_TRICK_COST * training + 1.5 * predicting)
        return epochs * epoch + folds * len(planner.parts) / min(workers, trials * len(planner.parts))

    trials = max((n for n in range(1, _MOST_TRIALS + 1) if seconds(n) <= budget), default=1)
    return replace(size, pretrain_epochs=epochs, trials=trials, seconds=seconds(trials))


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
