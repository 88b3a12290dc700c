"""Using a trial's models again: on a late test file, or as a folder for transformers. Dropped weights are retrained."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from gaic_lab.analysis.predictions import mean_probability
from gaic_lab.analysis.selection import LatePredictions, Selection
from gaic_lab.arrays import Floats
from gaic_lab.data.dataset import Texts, check_same_kind
from gaic_lab.data.pairs import Pairs, read_pairs
from gaic_lab.data.submission_format import plain_format, sample_format
from gaic_lab.errors import InputError
from gaic_lab.execution.dispatcher import JobRequest
from gaic_lab.execution.options import Options
from gaic_lab.execution.planner import Plan, Planner
from gaic_lab.inference.export import export_model
from gaic_lab.jobs.job import FoldJob, Job, JobContext, ScoreJob
from gaic_lab.search.context import StudyContext, open_context, replan, stored_planner, workload_of
from gaic_lab.store.tables import Trial
from gaic_lab.store.workspace import Workspace


@contextmanager
def _reopened(workspace: Workspace, trials: list[Trial], options: Options) -> Iterator[tuple[StudyContext, list[Plan]]]:
    """For trials of one study, on the same data."""
    planner = stored_planner(workspace, trials[0].study, trials[0].data_key)
    plans = [replan(planner, trial) for trial in trials]
    for trial, plan in zip(trials, plans, strict=True):
        if plan.identity != trial.identity:
            raise InputError(
                f"trial {trial.name} ran with another version of the training code, a trick or its base model"
            )
    recipes = [planner.recipe(trial.params) for trial in trials]
    load = workload_of(planner, recipes, len(trials), len(trials[0].seeds))
    with open_context(workspace, trials[0].study, planner, options, load) as context:
        yield context, plans


def score_late(
    workspace: Workspace, selection: Selection, path: Path, sample: Path | None, options: Options
) -> LatePredictions:
    own = stored_planner(workspace, selection.study, selection.study.data_key)
    data = own.file.data
    test = read_pairs(path, data, labelled=False, like=selection.study.data.report["columns"])
    check_same_kind(path, test, own.texts.are_ids and data.tokens is None)
    submission_format = sample_format(sample, test, data.encoding) if sample else plain_format(test)
    if not sample and selection.study.format_key:
        submission_format = submission_format.in_manner_of(
            workspace.artifacts.submission_format(selection.study.format_key)
        )

    groups: dict[tuple[int, str], list[Trial]] = {}
    for trial, _ in selection.members:
        groups.setdefault((trial.study_id, trial.data_key), []).append(trial)
    predictions: dict[int, Floats] = {}
    for trials in groups.values():
        with _reopened(workspace, trials, options) as (context, plans):
            scoring = dict(zip(trials, _scoring_jobs(context.planner, plans, test), strict=True))
            context.dispatcher.finish(
                [JobRequest(job, f"scoring with trial {t.name}") for t in trials for job in scoring[t]]
            )
        predictions |= {t.id: mean_probability(workspace.artifacts, [job.key for job in scoring[t]]) for t in trials}
    return LatePredictions(path, submission_format, [predictions[trial.id] for trial, _ in selection.members])


def _scoring_jobs(planner: Planner, plans: list[Plan], test: Pairs) -> list[list[Job]]:
    alone, known = Texts.gather([], test), planner.texts
    pairs = np.concatenate([known.pairs[: known.train_rows], alone.pairs + len(known.sentences)])
    with_train = Texts(known.sentences + alone.sentences, pairs, known.train_rows, alone.test_rows)

    def scoring(job: Job) -> Job:
        if isinstance(job, FoldJob):
            return ScoreJob(planner.late_corpus_key(job.corpus, alone, job.base), job)
        return replace(job, corpus=planner.late_corpus_key(job.corpus, with_train, None))

    return [list(map(scoring, plan.jobs)) for plan in plans]


def export_trial_model(
    workspace: Workspace, trial: Trial, fold: int | None, pretrained: bool, folder: Path, options: Options
) -> None:
    """One fold's model (by default the first's), or the `pretrained` one that all its folds start from."""
    if not trial.has_recipe:
        raise InputError(f"trial {trial.name} has no neural model")
    with _reopened(workspace, [trial], options) as (context, (plan,)):
        if fold is not None and fold not in plan.folds:
            raise InputError(f"--fold {fold}: the folds are {list(plan.folds)}")
        own = plan.folds[min(plan.folds) if fold is None else fold][trial.seeds[0]]
        assert isinstance(own, FoldJob)
        job = own.pretraining if pretrained else own
        if job is None:
            raise InputError(f"trial {trial.name} has no pretraining")
        context.dispatcher.finish([JobRequest(job, f"retraining trial {trial.name}", weights=True)])
        corpus = context.planner.corpus(job.corpus)
        export_model(job.begin(JobContext(workspace.artifacts), corpus, job, 0).model, job.base, corpus, folder)
