"""Finding studies and trials, and ranking them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import selectinload, undefer_group
from sqlalchemy.orm.attributes import set_committed_value

from gaic_lab.errors import InputError, suggest
from gaic_lab.store.tables import REFERENCES, DataVersion, Study, Submission, Trial
from gaic_lab.store.tracked import fail_killed
from gaic_lab.store.workspace import Workspace
from gaic_lab.tasks.metrics import AUC, Metric

NO_STUDIES = "no study has run in this folder; try `gaic-lab study run` for the demo, or `gaic-lab study init`"
_STATES = ("complete", "running", "pruned", "failed", "reference")


def studies(workspace: Workspace) -> list[Study]:
    """Every study that has run here, the latest first."""
    if not workspace.database.exists():
        return []
    with workspace.session() as session:
        return list(session.scalars(select(Study).order_by(Study.last_run.desc())))


def find_study(workspace: Workspace, name: str | None) -> Study:
    """The study with this name, or with a file at this path. With None, the one that ran last."""
    known = studies(workspace)
    if not known:
        raise InputError(NO_STUDIES)
    for study in known:
        if name in (None, study.name):
            return study
    for study in known:
        if study.file == workspace.shorten(workspace.root / str(name)):
            return study
    raise InputError(f"no study named {name!r} has run here; {suggest(str(name), [s.name for s in known])}")


def study_file(workspace: Workspace, path: Path) -> Path:
    """The path itself or, where it is only a study's name, that study's file."""
    if path.is_file() or path.suffix == ".toml":
        return path
    ran = [workspace.root / study.file for study in studies(workspace) if study.name == path.name]
    return next(filter(Path.is_file, [*ran, workspace.studies / f"{path.name}.toml"]), path)


def load_trials(workspace: Workspace, *conditions: ColumnElement[bool], detail: bool = False) -> list[Trial]:
    """The trials that meet the conditions, oldest first.

    Only trials that are loaded in `detail` have their fold results, jobs, teacher and log.
    """
    query = select(Trial).where(*conditions).order_by(Trial.id)
    if detail:
        query = query.options(undefer_group("detail"), selectinload(Trial.fold_results))
    with workspace.session() as session:
        trials = list(session.scalars(query))
        # For thousands of trials that share a few of these, SQLAlchemy's own loaders are several times slower.
        data_by_key = {data.key: data for data in session.scalars(select(DataVersion))}
        study_by_id = {study.id: study for study in session.scalars(select(Study))}
        trials = [trial for trial in trials if trial.study_id in study_by_id]  # It may just have been deleted.
        for trial in trials:
            set_committed_value(trial, "study", study_by_id[trial.study_id])
            set_committed_value(trial, "data", data_by_key[trial.data_key])
    return load_trials(workspace, *conditions, detail=detail) if fail_killed(workspace, trials) else trials


def in_detail(workspace: Workspace, trials: Sequence[Trial]) -> list[Trial]:
    """The same trials, loaded with their fold results, jobs, teacher and log."""
    loaded = {t.id: t for t in load_trials(workspace, Trial.id.in_([trial.id for trial in trials]), detail=True)}
    return [loaded[trial.id] for trial in trials if trial.id in loaded]


def on_same_folds(study: Study) -> ColumnElement[bool]:
    return Trial.data_key.in_(select(DataVersion.key).where(DataVersion.split_key == study.data.split_key))


def find_trial(workspace: Workspace, study: Study, name: str | int | None) -> Trial:
    """The trial of this name, loaded in detail.

    The name is `7`, `lexical`, `other:7` for a trial of another study, or None for the best.
    """
    if name is None:
        if best := leaderboard(workspace, study.name).complete[:1]:
            return in_detail(workspace, best)[0]
        raise InputError(f"the study {study.name!r} has no complete trial yet")
    other, _, own = str(name).rpartition(":")
    study = find_study(workspace, other) if other else study
    if own not in REFERENCES and not re.fullmatch(r"-?[0-9]{1,9}", own):
        raise InputError(f"{name!r} is not a trial; give its number, `lexical`, `trees`, or STUDY:NUMBER")
    number = REFERENCES.get(own) or int(own)
    found = load_trials(workspace, Trial.study_id == study.id, Trial.number == number, detail=True)
    if not found:
        raise InputError(f"the study {study.name!r} has no trial {own}; see `gaic-lab leaderboard`")
    return max(found, key=lambda trial: trial.data_key == study.data_key)


def ranked(trials: Iterable[Trial], metric: Metric) -> list[Trial]:
    def place(trial: Trial) -> tuple[int, float]:
        score = trial.score(metric)
        if trial.state == "reference":  # The lexical one comes last.
            return _STATES.index(trial.state), trial.number
        return _STATES.index(trial.state), float("inf") if score is None else -metric.sign * score

    return sorted(trials, key=place)


@dataclass(frozen=True)
class Leaderboard:
    """Trials on the same data and folds, best first."""

    study: Study
    trials: list[Trial]
    earlier: int
    """How many of the study's trials ran on other data or folds, and so are left out."""
    folds: list[int]
    """The folds that the trials are ranked on: those of the study's that all the complete ones have run."""

    @property
    def metric(self) -> Metric:
        return self.study.metric

    @property
    def metrics(self) -> list[Metric]:
        """The metrics to show: the study's, and beside it the AUC where the task has one."""
        has_auc = self.metric != AUC and any(AUC.name in trial.scores for trial in self.trials)
        return [self.metric, AUC] if has_auc else [self.metric]

    @property
    def note(self) -> str:
        """A sentence that says which folds the ranking is on, where some trials have run more."""
        if all(trial.folds == self.folds for trial in self.complete):
            return ""
        return f"The scores are those of fold(s) {', '.join(map(str, self.folds))}, which every complete trial has run."

    @property
    def complete(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.state == "complete"]

    def name_of(self, trial: Trial) -> str:
        """What a command about this study calls the trial."""
        return trial.name if trial.study_id == self.study.id else trial.full_name

    def records(self) -> list[dict[str, Any]]:
        return [trial_record(trial, self.metric) for trial in self.trials]


def leaderboard(workspace: Workspace, name: str | None = None, *, across: bool = False) -> Leaderboard:
    """A study's trials and, if `across`, those of every study that shares its data and folds."""
    study = find_study(workspace, name)
    own = Trial.study_id == study.id
    reference = (Trial.number >= 0) | (own & (Trial.data_key == study.data_key))
    trials = load_trials(workspace, on_same_folds(study), reference, *([] if across else [own]))
    with workspace.session() as session:
        earlier = session.scalar(select(func.count()).where(own, ~on_same_folds(study), Trial.number >= 0))
    folds = common_folds([trial for trial in trials if trial.is_whole and not trial.is_external], study.folds)
    kept = [trial for trial in trials if not trial.is_whole or trial.folds == folds or {*folds} <= {*trial.folds}]
    for trial in kept:
        if trial.folds != folds[: len(trial.folds)]:
            trial.ranked_on = frozenset(folds)
    return Leaderboard(study, ranked(kept, study.metric), (earlier or 0) + len(trials) - len(kept), folds)


def common_folds(trials: Iterable[Trial], wanted: Sequence[int]) -> list[int]:
    """The `wanted` folds that all the trials have run. A trial that would leave none has no say."""
    common = set(wanted)
    for own in sorted({tuple(trial.folds) for trial in trials}, key=lambda own: (-len({*wanted} & {*own}), own)):
        common = common.intersection(own) or common
    return sorted(common)


def trial_record(trial: Trial, metric: Metric) -> dict[str, Any]:
    score, scores = trial.score(metric), trial.scores
    return {
        "study": trial.study.name,
        "trial": trial.number,
        "state": trial.state,
        "auc": score if metric is AUC else trial.score(AUC),
        "fold_aucs": scores.get(AUC.name) if scores else [],
        "metric": metric.name,
        "score": score,
        "fold_scores": trial.fold_scores(metric),
        "fold_numbers": trial.folds,
        "seconds": trial.seconds,
        "origin": trial.origin,
        "seeds": trial.seeds,
        "note": trial.note,
        "failure": trial.failure,
        "version": trial.version,
        "pinned": trial.pinned,
        "params": trial.params,
    }


def trial_detail(trial: Trial) -> dict[str, Any]:
    fields = ("fold", "seed", "auc", "aucs", "losses", "report", "seconds", "job")
    more = {name: getattr(trial, name) for name in ("precision", "teacher", "pretraining_losses", "log")}
    more["versions"] = trial.software
    folds = [{name: getattr(result, name) for name in fields} for result in trial.fold_results]
    return trial_record(trial, trial.study.metric) | more | {"folds": folds}


def study_records(workspace: Workspace) -> list[dict[str, Any]]:
    records = []
    for study in studies(workspace):
        board = leaderboard(workspace, study.name)
        best = next(iter(board.complete), None)
        records.append(
            {
                "study": study.name,
                "trials": sum(not trial.is_reference for trial in board.trials),
                "complete": len(board.complete),
                "metric": study.metric_name,
                "best": best and best.score(study.metric),
                "best_trial": best and best.number,
                "rows": study.data.report["rows"],
                "folds": study.data.split_key[:8],
                "last_run": study.last_run.isoformat(" ", "minutes"),
                "file": study.file,
            }
        )
    return records


def submissions(workspace: Workspace, study: Study | None = None) -> list[Submission]:
    """The log of a study's submissions, or of every study's, the oldest first."""
    if not workspace.database.exists():
        return []
    query = select(Submission).order_by(Submission.id)
    with workspace.session() as session:
        return list(session.scalars(query.where(Submission.study_id == study.id) if study else query))


def last_change(workspace: Workspace) -> tuple[int, int] | None:
    """A value that differs after any write to the database. It takes no lock, and so suits polling."""
    try:
        status = workspace.database.stat()
    except FileNotFoundError:
        return None
    return status.st_mtime_ns, status.st_size
