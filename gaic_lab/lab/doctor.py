"""What this machine can run, and how fast."""

import os
import platform
import shutil
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil
import torch

from gaic_lab.data.demo import generate
from gaic_lab.data.pairs import Pairs
from gaic_lab.data.texts import Texts
from gaic_lab.execution.graph_check import check_graphs
from gaic_lab.jobs.job import JobContext
from gaic_lab.jobs.pretrain import PretrainJob
from gaic_lab.model.corpora import build_corpus
from gaic_lab.model.hardware import best_precision, cards, core_count, device_names
from gaic_lab.spec.settings import Model, Precision, Pretrain, Tokenising
from gaic_lab.store.artifacts import Artifacts
from gaic_lab.store.workspace import Workspace
from gaic_lab.training.graph_trial import step_seconds
from gaic_lab.tricks.loading import BUILT_IN

_PACKAGES = ("gaic-lab", "torch", "transformers", "tokenizers", "numpy", "optuna", "sqlalchemy", "textual")
_VARIABLES = ("CUDA_VISIBLE_DEVICES", "OMP_NUM_THREADS", "OMP_WAIT_POLICY", "HF_HUB_OFFLINE")
_HUB_MODEL, _HUB_SECONDS = "google-bert/bert-base-uncased", 5
_SIZES = {"cpu": (2, 128), "cuda": (12, 768)}


def examine_machine(workspace: Workspace, wanted: str = "auto") -> dict[str, Any]:
    """The facts that a bug report needs. It takes a few training steps on the `wanted` device, and stores nothing."""
    device = device_names(wanted)[0]
    precision = best_precision(device)
    software = {"python": platform.python_version(), **{name: version(name) for name in _PACKAGES}}
    software["torch"] = str(torch.__version__)  # Only this names the build, as in 2.16.0+cu132.
    return {
        "software": software,
        "system": platform.platform(),
        "cpu": f"{platform.machine()}, {torch.backends.cpu.get_cpu_capability()}",
        "threads": core_count(),
        "memory_bytes": psutil.virtual_memory().total,
        "free_disk_bytes": shutil.disk_usage(workspace.root).free,
        "variables": {name: os.environ[name] for name in _VARIABLES if name in os.environ},
        "cuda": torch.version.cuda,
        "gpus": [card._asdict() for card in cards()],
        "device": device,
        "precision": precision,
        "hub": _hub(),
        **_steps(device, precision),
    }


def _hub() -> str:
    from huggingface_hub import constants, get_hf_file_metadata, hf_hub_url

    if constants.HF_HUB_OFFLINE:
        return "offline, as HF_HUB_OFFLINE asks"
    try:
        get_hf_file_metadata(hf_hub_url(_HUB_MODEL, "config.json"), timeout=_HUB_SECONDS)
    except Exception as error:  # The hub's client raises its own errors and those of its HTTP library.
        return f"not reachable ({type(error).__name__}); only folders and cached models can be a model.base"
    return "reachable"


def _steps(device: str, precision: Precision) -> dict[str, Any]:
    """Time MLM with FGM on synthetic pairs and, on a GPU, check graphs with it."""
    layers, hidden = _SIZES[device.partition(":")[0]]
    a, b = map(list, zip(*generate(2, 512).test, strict=True))
    corpus = build_corpus(Texts.gather([Pairs(a, b)], None), Tokenising(), None)
    model = Model(layers=layers, hidden=hidden)
    stage, tricks = Pretrain(batch_size=64, lr=1e-4), {"fgm": BUILT_IN["fgm"]()}
    job = PretrainJob("synthetic", Tokenising(), model, None, stage, tricks, 0, precision, {})
    with TemporaryDirectory() as name:
        (artifacts := Artifacts(Path(name))).save_corpus(job.corpus, corpus)
        graphs = check_graphs([job], artifacts.folder, device).describe() if device != "cpu" else None
        seconds = step_seconds(job.begin(JobContext(artifacts, device), corpus, 0), tricks, job.rows(corpus))
    return {"graphs": graphs, "step": f"MLM with FGM, {layers}×{hidden}, batch 64, eager", "step_seconds": seconds}
