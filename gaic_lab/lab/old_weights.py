"""Turning the bare weights that release 0.1.0 kept into stored models.

It takes torch and, for a pretrained model, the base's files once more. So it is done when a study next runs or a model
is first used, and not when the database is opened.
"""

from collections.abc import Sequence

import numpy as np

from gaic_lab.errors import InputError, RunError, faults_in
from gaic_lab.execution.options import Reporter
from gaic_lab.inference.scoring import PLAIN, SWAPPED, View, score_pairs
from gaic_lab.inference.stored_model import ModelDescription, is_stored_model, load_weights, save_model
from gaic_lab.model.base import Base
from gaic_lab.model.build import build_model
from gaic_lab.model.corpora import build_corpus
from gaic_lab.model.device import Device
from gaic_lab.model.matcher import Matcher
from gaic_lab.runtime.corpus import Corpus
from gaic_lab.spec.recipe import Recipe
from gaic_lab.spec.settings import SCRATCH, Settings
from gaic_lab.store.queries import load_trials
from gaic_lab.store.tables import FoldResult, Study, Trial
from gaic_lab.store.workspace import Workspace
from gaic_lab.tricks.source import trick_files

_CHECKED_ROWS = 64
_OWN_VIEWS: list[list[View]] = [[], [SWAPPED], [[0, 0]], [[1, 1]], [[0, 0], [1, 1]]]
"""The views that a user's trick may have added, which release 0.1.0 did not record."""


def convert_study(workspace: Workspace, study: Study, reporter: Reporter) -> None:
    """Convert the weights of all the study's trials. A trial that fails is reported, and left as it is."""
    for trial in load_trials(workspace, Trial.study_id == study.id, detail=True):
        try:
            convert_trial(workspace, trial)
        except (InputError, RunError) as error:
            reporter.warn(str(error))


def convert_trial(workspace: Workspace, trial: Trial) -> None:
    """Convert whichever of the trial's weights are still bare. `trial` is loaded in detail."""
    artifacts = workspace.artifacts

    def is_bare(key: str | None) -> bool:
        return (
            key is not None and artifacts.is_whole("weights", key) and not is_stored_model(artifacts.weights_path(key))
        )

    folds = [result for result in trial.fold_results if is_bare(result.job)]
    pretrainings = [key for key in {result.pretraining for result in trial.fold_results} if key and is_bare(key)]
    if not (folds or pretrainings):
        return
    with faults_in(f"the weights of trial {trial.full_name} are from release 0.1.0, and cannot be converted"):
        core = {key: value for key, value in trial.params.items() if "tricks." not in key}
        recipe: Recipe[Settings] = Recipe.parse(core, {})
        settings, base = recipe.model, None
        if settings.base != SCRATCH:
            base = Base.locate(workspace.folder_of(trial.study), settings.base, settings.counts, settings.corpus)
        corpus = build_corpus(artifacts.texts(trial.data_key), recipe.tokenising, base)

        def convert(keys: Sequence[str], model: Matcher, views: list[View]) -> None:
            for key in keys:
                load_weights(model, artifacts.weights_path(key))
                description = ModelDescription.of(model, base, recipe.tokenising, corpus, views)
                save_model(artifacts.weights_path(key), model, description)

        if folds:
            model = build_model(
                settings, base, corpus, recipe.finetune.objective, recipe.finetune.pooling, takes_heads=False
            )
            convert([result.job for result in folds], model, _find_views(workspace, trial, folds[0], model, corpus))
        if pretrainings:
            convert(pretrainings, build_model(settings, base, corpus, "mlm", "cls"), [PLAIN])


def _find_views(workspace: Workspace, trial: Trial, fold: FoldResult, model: Matcher, corpus: Corpus) -> list[View]:
    """The views under which the model repeats its stored predictions. If none does, it is not the same model."""
    artifacts = workspace.artifacts
    load_weights(model, artifacts.weights_path(fold.job))
    pairs = corpus.pairs[artifacts.split(trial.data_key).rows[fold.fold][:_CHECKED_ROWS]]
    stored = artifacts.scores(fold.job, "valid")[:_CHECKED_ROWS]
    known = [PLAIN, SWAPPED] if trial.params.get("tricks.both_orders.enabled") else [PLAIN]
    options = [known + own for own in (_OWN_VIEWS if any(trick_files(trial.params)) else [[]])]
    errors = [np.abs(score_pairs(model, Device(), corpus, pairs, views) - stored).mean() for views in options]
    if min(errors) > (1e-3 if trial.precision == "fp32" else 0.02 + 0.05 * stored.std()):
        raise InputError("they do not repeat the trial's predictions, so its base or its trick's views have changed")
    return options[int(np.argmin(errors))]
