"""Choosing what to submit, writing it and logging it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from statistics import fmean
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
from sqlalchemy import select

from gaic_lab.analysis.blend import Blend, Method, fit_blend
from gaic_lab.analysis.predictions import OutOfFold, mean_probability
from gaic_lab.analysis.scoring import fold_scores
from gaic_lab.arrays import Floats
from gaic_lab.data.dataset import Split
from gaic_lab.data.submission_format import SubmissionFormat
from gaic_lab.errors import InputError
from gaic_lab.files import written_whole
from gaic_lab.hashing import digest
from gaic_lab.store.outputs import check_output
from gaic_lab.store.queries import Leaderboard, in_detail, ranked
from gaic_lab.store.tables import Study, Submission, Trial
from gaic_lab.store.workspace import Workspace
from gaic_lab.tasks.binary import best_threshold


@dataclass(frozen=True)
class Selection:
    """What a submission is made of: one trial, or a blend."""

    study: Study
    members: list[tuple[Trial, float]]
    """With their weights."""
    blend: Blend | None
    score: float
    threshold: float | None
    best_single: Trial
    """Among the candidates, to set beside a blend."""
    single_score: float
    """Of that trial. Beside a blend it is taken, like the blend's, on predictions averaged over the seeds."""


@dataclass(frozen=True)
class LatePredictions:
    """A late test file, scored by each member of an entry."""

    path: Path
    submission_format: SubmissionFormat
    predictions: list[Floats]


def choose(
    workspace: Workspace, board: Leaderboard, named: Sequence[Trial], method: Method | None, *, late: bool = False
) -> Selection:
    """The best of the `named` trials, or of the whole board; given a `method`, their blend."""
    study, metric = board.study, board.metric
    if not late and study.format_key is None:
        raise InputError(f"the study {study.name!r} has no data.test; give a test file with `submit --test FILE`")
    for trial in named:
        if fault := _unfit(trial, study, late):
            raise InputError(f"trial {board.name_of(trial)} {fault}")
    fit = [trial for trial in board.trials if not _unfit(trial, study, late)]
    if not named and not any(trial.state == "complete" for trial in fit):
        raise InputError(f"the study {study.name!r} has no complete trial to submit; see `gaic-lab leaderboard`")
    candidates = ranked({trial.id: trial for trial in named or fit}.values(), metric)
    candidates = in_detail(workspace, candidates if method else candidates[:1])

    split = workspace.artifacts.split(candidates[0].data_key)
    predictions = [OutOfFold.load(workspace.artifacts, trial, split).mean for trial in candidates]
    scores = [
        fmean(
            fold_scores(metric, split, mean, list(split.rows))
            if method and trial.seeds[1:]
            else trial.fold_scores(metric)
        )
        for trial, mean in zip(candidates, predictions, strict=True)
    ]
    best, score = max(zip(candidates, scores, strict=True), key=lambda pair: metric.sign * pair[1])
    if method is None:
        return Selection(study, [(best, 1.0)], None, score, _threshold(study, split, predictions[0]), best, score)
    blend = fit_blend(predictions, split, metric, method, use_all=bool(named))
    members = [(trial, float(weight)) for trial, weight in zip(candidates, blend.weights, strict=True) if weight]
    return Selection(study, members, blend, blend.score, _threshold(study, split, blend.out_of_fold), best, score)


def can_submit(board: Leaderboard) -> bool:
    return board.study.format_key is not None and any(not _unfit(trial, board.study, False) for trial in board.complete)


def _unfit(trial: Trial, study: Study, late: bool) -> str | None:
    if trial.data.split_key != study.data.split_key:
        return f"ran on different data or folds than the study {study.name!r} has now"
    if not trial.is_whole:
        return f"is {trial.state}, so it lacks folds; `gaic-lab study try --from {trial.name}` runs them all"
    if late:
        return "was imported, so it has no models to score a new file with" if trial.origin == "import" else None
    if trial.data.test_key != study.data.test_key:
        return "ran with another test file; score this one with `submit --test FILE`"
    return None


def _threshold(study: Study, split: Split, predictions: Floats) -> float | None:
    known = ~np.isnan(predictions)
    return best_threshold(study.metric, split.labels[known], predictions[known]) if study.metric.hard else None


def write_submission(
    workspace: Workspace,
    selection: Selection,
    out: Path | None = None,
    *,
    zipped: bool = False,
    late: LatePredictions | None = None,
) -> Submission:
    """Writing the same predictions to the same place again only renews their date in the log."""
    study, artifacts = selection.study, workspace.artifacts
    submission_format = late.submission_format if late else artifacts.submission_format(study.format_key or "")
    each = (
        late.predictions
        if late
        else [mean_probability(artifacts, [c.job for c in t.fold_results]) for t, _ in selection.members]
    )
    predictions = selection.blend.apply(each) if selection.blend else each[0]
    answers = predictions if selection.threshold is None else (predictions > selection.threshold).astype(np.int64)

    content = digest(submission_format.key, answers)
    made_of = f"blend-{selection.blend.method}" if selection.blend else f"trial-{selection.members[0][0].name}"
    path = out or workspace.submissions / f"{study.name}-{made_of}-{content[:6]}.csv"
    archive = path.with_suffix(".zip") if zipped or path.suffix == ".zip" else None
    path = path.with_suffix(".csv") if path == archive else path
    for target in filter(None, (path, archive)):
        check_output(workspace, target, *([late.path] if late else []))
    submission_format.write(path, answers)
    if archive:
        with written_whole(archive) as scratch, ZipFile(scratch, "w", ZIP_DEFLATED) as file:
            file.write(path, path.name)

    identity: dict[str, Any] = {"study_id": study.id, "file": workspace.shorten(archive or path), "digest": content}
    with workspace.session() as session:
        if logged := session.scalar(select(Submission).filter_by(**identity)):
            logged.written = datetime.now()
        else:
            members = [
                {"id": trial.id, "trial": trial.full_name, "weight": weight} for trial, weight in selection.members
            ]
            session.add(
                Submission(
                    **identity,
                    rows=len(answers),
                    late_test=late and workspace.shorten(late.path),
                    method=selection.blend.method if selection.blend else "trial",
                    members=members,
                    split_key=study.data.split_key,
                    metric_name=study.metric_name,
                    score=selection.score,
                    threshold=selection.threshold,
                    written=datetime.now(),
                )
            )
        return session.scalars(select(Submission).filter_by(**identity).limit(1)).one()
