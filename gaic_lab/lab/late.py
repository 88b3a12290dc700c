"""Scoring a late test file with stored models."""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast

from gaic_lab.analysis.predictions import given_predictions, mean_prediction
from gaic_lab.arrays import Floats
from gaic_lab.data.dataset import test_key
from gaic_lab.data.pairs import Pairs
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
from gaic_lab.lab.inputs import stored_outline
from gaic_lab.lab.models import NeededModels
from gaic_lab.model.device import usable_precision
from gaic_lab.runtime.corpus import Corpus
from gaic_lab.spec.settings import Precision, Tokenising
from gaic_lab.store.edits import disown
from gaic_lab.store.tables import Trial
from gaic_lab.store.workspace import Workspace


def score_late(
    workspace: Workspace, trials: list[Trial], path: Path, test: Pairs, options: Options, *, refit: bool = False
) -> list[Floats]:
    """Each trial's predictions for the pairs of the file at `path`: the mean of its folds' models, or of its refits."""
    task = trials[0].study.task
    given = {
        one.id: given_predictions(workspace.artifacts, task, one, test_key(test)) for one in trials if one.is_external
    }
    own = [trial for trial in trials if not trial.is_external]
    scored = iter(_score_own(workspace, own, path, Texts.gather([], test), options, refit) if own else ())
    return [next(scored) if (found := given.get(trial.id)) is None else found for trial in trials]


def _score_own(
    workspace: Workspace, trials: list[Trial], path: Path, texts: Texts, options: Options, refit: bool
) -> list[Floats]:
    needed = NeededModels(workspace, refit=refit)
    models = {trial.id: [result.job for result in trial.fold_results] for trial in trials}
    for trial in trials:
        if refit and trial.has_recipe:
            models[trial.id] = needed.add_refit(trial, weights=True)
        else:
            needed.add(trial, models[trial.id])
    with needed.ready(options) as dispatcher:
        jobs, readers = [], {}
        for trial in trials:
            if trial.has_recipe:
                jobs.append(score_jobs(workspace, needed.corpora, trial, models[trial.id], texts, dispatcher.precision))
                readers[jobs[-1][0].corpus] = trial
            else:
                jobs.append(_reference_jobs(workspace, needed.corpora, trial, texts, refit))
                readers |= {} if trial.origin == "constant" else {"references": trial}
        for key, trial in readers.items():
            if trial.has_recipe:
                reading = _model_reading(workspace, trial, models[trial.id][0], needed.corpora[key])
            else:
                reading = _reference_reading(workspace, needed.corpora, trial, texts)
            _check_text(trial, path, *reading, options.reporter)
        with workspace.session() as session:  # No trial names these predictions: they are a cache.
            disown(session, (key for own in jobs for job in own for key in job.lineage()))
        titles = (f"scoring with trial {trial.name}" for trial in trials)
        dispatcher.finish([JobRequest(job, title) for own, title in zip(jobs, titles, strict=True) for job in own])
    return [mean_prediction(workspace.artifacts, trials[0].study.task, [job.key for job in own]) for own in jobs]


def _model_reading(workspace: Workspace, trial: Trial, model: str, late: Corpus) -> tuple[Corpus, TextLoss, int]:
    """The late pairs as a model reads them, what it lost of its train rows, and the length that it trained on."""
    description = read_description(workspace.artifacts.weights_path(model))
    if description.other_words:  # A base that cannot be had is named before any work.
        description.other_words.table()
    trained = description.tokenise(workspace.artifacts.texts(trial.data_key).train_sample())
    return late, TextLoss.of(trained, trained.pairs), description.trained_length


def _reference_reading(
    workspace: Workspace, corpora: Corpora, trial: Trial, late: Texts
) -> tuple[Corpus, TextLoss, int]:
    """The late pairs as a reference reads them, what it lost of its train rows, and its length, which has no limit."""
    planner = Planner.from_store(workspace, trial.study, trial.data_key, corpora)
    settings = Tokenising(tokens=stored_outline(workspace, trial.study).data.tokens)
    own = replace(corpora[planner.corpus_key(settings, None)], max_length=sys.maxsize)
    read = Corpus(own.vocabulary, *own.vocabulary.encode(late.sentences), late.pairs, 0, late.test_rows, sys.maxsize)
    return read, TextLoss.of(own, own.pairs[: own.train_rows]), sys.maxsize


def _check_text(
    trial: Trial, path: Path, corpus: Corpus, usual: TextLoss, trained_length: int, reporter: Reporter
) -> None:
    """Say how the trial's models read the late text. Where most of it is lost, refuse, unless they trained so."""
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


def score_jobs(
    workspace: Workspace, corpora: Corpora, trial: Trial, models: list[str], texts: Texts, best: Precision
) -> list[Job]:
    """The jobs in which some of a trial's stored models predict the test rows. `best` is the workers' precision."""
    jobs: list[Job] = []
    for model in models:
        description = read_description(workspace.artifacts.weights_path(model))
        corpus = corpora.define(digest(description.reading_key, texts.key), partial(description.tokenise, texts))
        jobs.append(ScoreJob(corpus, model, usable_precision(cast(Precision, trial.precision), best)))
    return jobs


def _reference_jobs(workspace: Workspace, corpora: Corpora, trial: Trial, late: Texts, refit: bool) -> list[Job]:
    """A reference keeps no models. It is fitted again, with the late pairs for its test rows."""
    planner = Planner.from_store(workspace, trial.study, trial.data_key, corpora, late)
    settings = stored_outline(workspace, trial.study).data
    if refit:
        return planner.refit(trial, settings)
    by_fold = planner.reference(trial.name, settings, trial.params, trial.folds).folds
    return [by_fold[fold][0] for fold in trial.folds]
