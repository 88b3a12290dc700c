"""Exporting a trial's stored models as folders for transformers."""

from pathlib import Path

from gaic_lab.errors import InputError
from gaic_lab.execution.options import Options
from gaic_lab.inference.export import check_export_folder, export_model, views_caveat
from gaic_lab.inference.loaded_model import LoadedModel
from gaic_lab.lab.models import NeededModels
from gaic_lab.model.device import Device
from gaic_lab.store.tables import Trial
from gaic_lab.store.workspace import Workspace

_PROBE_PAIRS = 8


def export_models(
    workspace: Workspace, trial: Trial, model: Path | None, fold: int | None, pretrained: Path | None, options: Options
) -> None:
    """Write one fold's model to the folder `model`, and the model that it started from to the folder `pretrained`."""
    if not trial.has_recipe or not trial.fold_results:
        raise InputError(f"trial {trial.name} has no neural model")
    result = next((result for result in trial.fold_results if fold in (None, result.fold)), None)
    if result is None:
        raise InputError(f"--fold {fold}: the trial's folds are {sorted({one.fold for one in trial.fold_results})}")
    keys = {model: result.job} if model else {}
    if pretrained:
        if result.pretraining is None:
            raise InputError(f"trial {trial.name} has no pretraining")
        keys[pretrained] = result.pretraining
    for folder in keys:
        check_export_folder(folder)

    needed, texts = NeededModels(workspace), workspace.artifacts.texts(trial.data_key)
    needed.add(trial, keys.values())
    with needed.ready(options):
        probe = texts.train_sample(_PROBE_PAIRS)
        for folder, key in keys.items():
            loaded = LoadedModel(workspace.artifacts.weights_path(key), Device())
            loaded.restore_words()
            export_model(loaded.model, loaded.description, probe, folder)
            if loaded.description.architecture.shared_mark:
                options.reporter.warn(
                    f"{folder} needs the shared mark, which its tokenizer does not make: see its README.md."
                )
            if caveat := views_caveat(loaded.description):
                options.reporter.warn(f"{folder} scores one order of a pair. {caveat}")
