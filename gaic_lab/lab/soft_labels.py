"""A blend's predictions for its student to learn from.

A blend's test predictions average models that saw every fold, so a student that learnt those would be scored on labels
that its teachers had seen. Each fold's student therefore gets the predictions of that fold's models alone.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gaic_lab.analysis.blend import Weighting
from gaic_lab.analysis.predictions import mean_prediction, test_predictions
from gaic_lab.analysis.selection import Selection
from gaic_lab.arrays import Floats
from gaic_lab.data.fold_rows import FoldRows
from gaic_lab.data.result import Result
from gaic_lab.execution.dispatcher import JobRequest
from gaic_lab.execution.options import Options
from gaic_lab.execution.planner import Planner
from gaic_lab.hashing import digest
from gaic_lab.jobs.job import Job
from gaic_lab.lab.inputs import stored_outline
from gaic_lab.lab.late import score_jobs
from gaic_lab.lab.models import NeededModels
from gaic_lab.runtime.mix import Mix
from gaic_lab.store.edits import disown
from gaic_lab.store.tables import Study, Trial
from gaic_lab.store.workspace import Workspace
from gaic_lab.tricks.loading import TrickLoader

_NAME_LENGTH = 12


class Teachers(NamedTuple):
    """The trials that teach one fold's student, and how their predictions are mixed."""

    trials: list[Trial]
    mix: Mix

    @classmethod
    def among(cls, candidates: list[Trial], weighting: Weighting) -> "Teachers":
        return cls([candidates[n] for n in weighting.chosen], weighting.mix())


def store_soft_labels(
    workspace: Workspace, blend: Selection, teachers: Mapping[int, Teachers], options: Options
) -> str:
    """Store what each fold's student learns from its `teachers`, and what a refit learns. Returns their name.

    A refit is never scored, so it learns the whole `blend`'s test predictions, and the folds' mean for other pairs.
    """
    study, artifacts = blend.study, workspace.artifacts
    planner, task = Planner.from_store(workspace, study, study.data_key), study.task
    texts, predictions = planner.texts, _predict_every_pair(workspace, study, planner, teachers, options)
    labels = {fold: np.full((len(texts.pairs), *task.shape), np.nan) for fold in planner.parts}
    for fold, (trials, mix) in teachers.items():
        part, is_taught = planner.parts[fold], np.arange(len(texts.pairs)) >= texts.train_rows
        is_taught[part.train] = True
        is_taught &= ~part.holds_out(texts.pairs)
        labels[fold][is_taught] = mix(part.task.link, [predictions[trial.id, fold][is_taught] for trial in trials])
    whole = np.ma.masked_invalid(list(labels.values())).mean(axis=0).filled(np.nan)
    if texts.test_rows and blend.blend:
        own = [test_predictions(artifacts, task, trial) for trial, _ in blend.members]
        whole[texts.train_rows : texts.train_rows + texts.test_rows] = blend.blend.apply(task, study.metric, own)

    outputs = [task.link.inverse(own) for own in (*labels.values(), whole)]
    name = digest([np.nan_to_num(own) for own in outputs])[:_NAME_LENGTH]
    jobs = [planner.soft_labels(name, part) for part in (*planner.parts.values(), planner.refit_part)]
    with workspace.session() as session:  # Until a student names them, they are a cache.
        disown(session, (job.key for job in jobs))
    for job, stored in zip(jobs, outputs, strict=True):
        artifacts.save_result(job.key, Result(test=stored))
    return name


def _predict_every_pair(
    workspace: Workspace, study: Study, planner: Planner, teachers: Mapping[int, Teachers], options: Options
) -> dict[tuple[int, int], Floats]:
    """By trial id and fold, the predictions of that fold's models for its training rows and all unlabelled pairs."""
    artifacts, texts, needed = workspace.artifacts, planner.texts, NeededModels(workspace)
    wanted = [(trial, fold) for fold, own in teachers.items() for trial in own.trials]
    models = {(one.id, fold): [own.job for own in one.fold_results if own.fold == fold] for one, fold in wanted}
    for trial, fold in wanted:
        needed.add(trial, models[trial.id, fold])

    # A stored model has predicted the test rows already. A reference is fitted again, and predicts them anew.
    is_test = np.isin(np.arange(len(texts.pairs)) - texts.train_rows, np.arange(texts.test_rows))
    others = replace(texts, pairs=texts.pairs[~is_test], train_rows=0, test_rows=int((~is_test).sum()))
    as_test = replace(texts, test_rows=len(texts.pairs) - texts.train_rows)
    tricks, settings = TrickLoader(workspace.folder_of(study)), stored_outline(workspace, study).data
    fitter = Planner(workspace, tricks, as_test, planner.split, study.folds, needed.corpora)

    def on_training_rows(trial: Trial, part: FoldRows) -> Job:
        return fitter.reference_job(trial.name, settings, trial.params, replace(part, valid=part.train))

    with needed.ready(options) as dispatcher:
        jobs, requests = {}, []
        for trial, fold in wanted:
            own = jobs[trial.id, fold] = (
                score_jobs(workspace, needed.corpora, trial, models[trial.id, fold], others, dispatcher.precision)
                if trial.has_recipe
                else [on_training_rows(trial, fitter.parts[fold])]
            )
            requests += [JobRequest(job, f"soft labels from trial {trial.name}, fold {fold}") for job in own]
        with workspace.session() as session:
            disown(session, (key for request in requests for key in request.job.lineage()))
        dispatcher.finish(requests)

    predictions = {}
    for trial, fold in wanted:
        task = planner.parts[fold].task  # The study's would know the range of this fold's labels.
        found = predictions[trial.id, fold] = np.full((len(texts.pairs), *task.shape), np.nan)
        keys = [job.key for job in jobs[trial.id, fold]]
        if trial.has_recipe:
            found[~is_test] = mean_prediction(artifacts, task, keys)
            found[is_test] = mean_prediction(artifacts, task, models[trial.id, fold])
        else:
            found[texts.train_rows :] = mean_prediction(artifacts, task, keys)
            found[planner.parts[fold].train] = task.link(artifacts.scores(keys[0], "valid"))
    return predictions
