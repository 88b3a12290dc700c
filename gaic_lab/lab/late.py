"""Scoring a late test file with stored models."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast

from gaic_lab.analysis.predictions import mean_probability
from gaic_lab.arrays import Floats
from gaic_lab.data.dataset import Texts, check_same_kind
from gaic_lab.data.pairs import Pairs, read_pairs
from gaic_lab.data.submission_format import SubmissionFormat, plain_format, sample_format
from gaic_lab.execution.corpora import Corpora
from gaic_lab.execution.dispatcher import JobRequest
from gaic_lab.execution.options import Options, Reporter
from gaic_lab.execution.planner import Planner
from gaic_lab.hashing import digest
from gaic_lab.inference.stored_model import read_description
from gaic_lab.jobs.job import Job
from gaic_lab.jobs.score import ScoreJob
from gaic_lab.lab.inputs import stored_outline
from gaic_lab.lab.models import NeededModels
from gaic_lab.model.device import usable_precision
from gaic_lab.spec.settings import Precision
from gaic_lab.store.tables import Study, Trial
from gaic_lab.store.workspace import Workspace


def read_late(workspace: Workspace, study: Study, path: Path, sample: Path | None) -> tuple[Pairs, SubmissionFormat]:
    """The file's pairs, read as the study's own were, and the format of their submission."""
    data, artifacts = stored_outline(workspace, study).data, workspace.artifacts
    test = read_pairs(path, data, labelled=False, like=study.data.report["columns"])
    check_same_kind(path, test, artifacts.texts(study.data_key).are_ids and data.tokens is None)
    if sample:
        return test, sample_format(sample, test, data.encoding)
    own = plain_format(test)
    return test, own.in_manner_of(artifacts.submission_format(study.format_key)) if study.format_key else own


def has_models(workspace: Workspace, reporter: Reporter) -> Callable[[Trial], bool]:
    """A test of whether a trial can score a late file, which reports each trial that cannot."""
    needed = NeededModels(workspace)

    def test(trial: Trial) -> bool:
        if obstacle := needed.obstacle(trial):
            reporter.warn(f"Left out of the blend: {obstacle}.")
        return not obstacle

    return test


def score_late(workspace: Workspace, trials: list[Trial], test: Pairs, options: Options) -> list[Floats]:
    """Each trial's probabilities for the pairs, as the mean of its folds' models."""
    needed, texts = NeededModels(workspace), Texts.gather([], test)
    for trial in trials:
        needed.add(trial, [result.job for result in trial.fold_results])
    with needed.ready(options) as dispatcher:
        jobs = [
            _model_jobs(workspace, needed.corpora, trial, texts, dispatcher.precision)
            if trial.has_recipe
            else _reference_jobs(workspace, needed.corpora, trial, texts)
            for trial in trials
        ]
        titles = (f"scoring with trial {trial.name}" for trial in trials)
        dispatcher.finish([JobRequest(job, title) for own, title in zip(jobs, titles, strict=True) for job in own])
    return [mean_probability(workspace.artifacts, [job.key for job in own]) for own in jobs]


def _model_jobs(workspace: Workspace, corpora: Corpora, trial: Trial, texts: Texts, local: Precision) -> list[Job]:
    precision = usable_precision(cast(Precision, trial.precision), local)
    jobs: list[Job] = []
    for result in trial.fold_results:
        description = read_description(workspace.artifacts.weights_path(result.job))
        corpus = corpora.define(digest(description.reading_key, texts.key), partial(description.tokenise, texts))
        jobs.append(ScoreJob(corpus, result.job, precision))
    return jobs


def _reference_jobs(workspace: Workspace, corpora: Corpora, trial: Trial, late: Texts) -> list[Job]:
    """A reference keeps no models. It is fitted again, in seconds, with the late pairs for its test rows."""
    planner = Planner.from_store(workspace, trial.study, trial.data_key, corpora)
    jobs = planner.lexical(stored_outline(workspace, trial.study).data).jobs
    own = jobs[0].corpus
    corpus = corpora.define(digest(own, "with test rows", late.key), lambda: corpora[own].with_test(late))
    return [replace(job, corpus=corpus) for job in jobs]
