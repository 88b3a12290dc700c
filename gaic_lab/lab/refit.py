"""Test predictions from models that are trained again on every labelled row."""

from gaic_lab.analysis.predictions import mean_prediction
from gaic_lab.arrays import Floats
from gaic_lab.execution.options import Options
from gaic_lab.lab.models import NeededModels
from gaic_lab.store.tables import Trial
from gaic_lab.store.workspace import Workspace


def refit_predictions(workspace: Workspace, trials: list[Trial], options: Options) -> list[Floats]:
    """Each trial's predictions for the study's own test file, as the mean of one refit for each of its seeds."""
    needed = NeededModels(workspace, refit=True)
    keys = [needed.add_refit(trial, weights=False) for trial in trials]
    with needed.ready(options):
        return [mean_prediction(workspace.artifacts, trials[0].study.task, own) for own in keys]
