"""Scoring a late test file with stored models."""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast

from gaic_lab.analysis.predictions import mean_prediction
from gaic_lab.arrays import Floats
from gaic_lab.data.corpus import Corpus
from gaic_lab.data.pairs import Pairs
from gaic_lab.data.study_files import LateFile, StudyReader
from gaic_lab.data.submission_format import SubmissionFormat, plain_format
from gaic_lab.data.text_loss import MOST, NOTABLE_PAIRS, TextLoss
from gaic_lab.data.texts import Texts
from gaic_lab.errors import InputError
from gaic_lab.execution.corpora import Corpora
from gaic_lab.execution.dispatcher import JobRequest
from gaic_lab.execution.options import Options, Reporter
from gaic_lab.execution.planner import Planner
from gaic_lab.hashing import digest
from gaic_lab.inference.stored_model import read_description
from gaic_lab.jobs.job import Job
from gaic_lab.jobs.score import ScoreJob
from gaic_lab.lab.freshness import StudyNow
from gaic_lab.lab.inputs import stored_outline
from gaic_lab.lab.models import NeededModels
from gaic_lab.model.device import usable_precision
from gaic_lab.spec.settings import Precision, ReadingSettings
from gaic_lab.store.edits import disown
from gaic_lab.store.tables import Study, Trial
from gaic_lab.store.workspace import Workspace


def read_late(workspace: Workspace, study: Study, late: LateFile, reporter: Reporter) -> tuple[Pairs, SubmissionFormat]:
    """The file's pairs, read as the study's own were, and the format of their submission."""
    now = StudyNow(workspace, study)
    now.require(["train"], reporter)
    given = {"test_header": late.header, "encoding": late.encoding}
    reading = ReadingSettings.parse({name: value for name, value in given.items() if value is not None}, "data")
    # What the study says about its own test file's header says nothing about another file.
    is_own = late.path.resolve() == (now.file.folder / (now.file.data.test or "")).resolve()
    settings = ({} if is_own else {"test_header": None}) | reading.model_dump(exclude_unset=True)
    data = now.file.data.model_copy(update=settings)
    reader, task = StudyReader(data, now.file.folder, now.file.search.metric), study.task
    if late.sample:
        test, layout = reader.test(late.path, now.train_sample, task, study.metric, reader.sample(late.sample, task))
    elif change := now.changed_input("sample_submission"):
        raise InputError(f"{change} has changed since the study ran; name this file's sample with --sample-submission")
    else:
        usual = now.submission_format if study.format_key else None
        binds = usual is not None and data.sample_submission is not None
        test = reader.unlabelled(late.path, now.train_sample, None, len(usual.ids) if usual and binds else 0)
        alike = usual.for_late_file(test) if usual and (binds or usual.ids) else None
        if binds and alike is None:
            fault = "the study's sample submission has ids, but this file has none; give --sample-submission"
            raise InputError(f"{late.path}: {fault}")
        layout = alike or plain_format(test, task, study.metric)
    reporter.say(f"Read {late.path.name}: {test.describe()}.")
    return test, layout


def score_late(workspace: Workspace, trials: list[Trial], path: Path, test: Pairs, options: Options) -> list[Floats]:
    """Each trial's predictions for the pairs of the file at `path`, as the mean of its folds' models."""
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
        readers = {own[0].corpus: trial for trial, own in zip(trials, jobs, strict=True) if trial.origin != "constant"}
        for corpus, trial in readers.items():
            _check_text(workspace, trial, path, needed.corpora[corpus], options.reporter)
        with workspace.session() as session:  # No trial names these predictions: they are a cache.
            disown(session, (job.key for own in jobs for job in own))
        titles = (f"scoring with trial {trial.name}" for trial in trials)
        dispatcher.finish([JobRequest(job, title) for own, title in zip(jobs, titles, strict=True) for job in own])
    return [mean_prediction(workspace.artifacts, trials[0].study.task, [job.key for job in own]) for own in jobs]


def _check_text(workspace: Workspace, trial: Trial, path: Path, corpus: Corpus, reporter: Reporter) -> None:
    """Say how the trial's models read the late text. Where most of it is lost, refuse, unless they trained so."""
    if trial.has_recipe:
        description = read_description(workspace.artifacts.weights_path(trial.fold_results[0].job))
        if description.other_words:  # A base that cannot be had is named before any work.
            description.other_words.table()
        trained = description.tokenise(workspace.artifacts.texts(trial.data_key).train_sample())
        usual, trained_length = TextLoss.of(trained, trained.pairs), description.trained_length
    else:  # The lexical reference cuts nothing.
        corpus = replace(corpus, max_length=sys.maxsize)
        usual, trained_length = TextLoss.of(corpus, corpus.pairs[: corpus.train_rows]), corpus.max_length
    loss = TextLoss.of(corpus, corpus.test)
    if loss.lost > MOST >= usual.lost:
        raise InputError(f"{path}: most of the text would be lost on trial {trial.name}: {loss.describe()}")
    if words := loss.describe():
        reporter.warn(f"Some text is lost: in {path.name}, as trial {trial.name} reads it, {words}.")
    if (longer := (corpus.pair_lengths(corpus.test) > trained_length).mean()) >= NOTABLE_PAIRS:
        reporter.warn(
            f"{longer:.0%} of the pairs in {path.name} are longer than the {trained_length} tokens that "
            f"trial {trial.name} trained on. They are read in full, but may be judged less well."
        )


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
    by_fold = planner.reference(trial.name, stored_outline(workspace, trial.study).data, trial.folds).folds
    jobs = [by_fold[fold][0] for fold in trial.folds]
    own = jobs[0].corpus
    corpus = corpora.define(digest(own, "with test rows", late.key), lambda: corpora[own].with_test(late))
    return [replace(job, corpus=corpus) for job in jobs]
