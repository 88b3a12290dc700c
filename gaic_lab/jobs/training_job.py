"""What pretraining and fine-tuning jobs share: building a model, training it and storing it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gaic_lab.arrays import Ints
from gaic_lab.data.corpus import Corpus
from gaic_lab.data.result import Result
from gaic_lab.inference.stored_model import ModelDescription, save_model
from gaic_lab.jobs import versions
from gaic_lab.jobs.job import Job, JobContext
from gaic_lab.jobs.keys import keyed_settings
from gaic_lab.model.base import Base
from gaic_lab.model.build import build_model
from gaic_lab.model.matcher import Objective
from gaic_lab.spec.settings import Finetune, Model, Precision, Stage, Tokenising
from gaic_lab.tasks.binary import BINARY
from gaic_lab.tasks.task import Task
from gaic_lab.training.loop import edited_rows, train
from gaic_lab.training.predict import final_weights, predict, views_of
from gaic_lab.training.rows import Rows
from gaic_lab.training.run import Run
from gaic_lab.training.trick import Trick, Tricks
from gaic_lab.tricks import TRICKS


@dataclass(frozen=True, eq=False)
class TrainingJob(Job):
    """A job that trains a neural model through one stage."""

    tokenising: Tokenising
    model: Model
    base: Base | None
    stage: Stage
    tricks: Tricks
    seed: int
    precision: Precision
    aliases: Mapping[str, str]
    """The digests under which this workspace knows some tricks and bases, by the digests that they have today."""

    @property
    def version(self) -> int:
        return versions.CORE_VERSION

    @property
    def objective(self) -> Objective:
        return self.stage.objective if isinstance(self.stage, Finetune) else "mlm"

    @property
    def task(self) -> Task:
        """The task of the pair head. Pretraining has no such head, so studies of any task share it."""
        return BINARY

    @property
    def base_version(self) -> str | None:
        return self.aliases.get(self.base.key, self.base.key) if self.base else None

    def trick_version(self, name: str) -> int | str:
        code = self.tricks[name].file_version
        return self.aliases.get(code, code) if code else TRICKS[name].version

    def content(self) -> dict[str, Any]:
        recipe = {"model.base": self.model.base, "finetune.objective": self.objective}

        def settings(name: str, trick: Trick) -> dict[str, Any]:
            return trick.model_dump() if trick.file_version else keyed_settings(name, trick, recipe)

        stage = "finetune" if isinstance(self.stage, Finetune) else "pretrain"
        return {
            "model": keyed_settings("model", self.model, recipe),
            "base": self.base_version,
            "stage": keyed_settings(stage, self.stage, recipe | {"pretrain.epochs": self.stage.epochs}),
            "tricks": [(name, self.trick_version(name), settings(name, trick)) for name, trick in self.tricks.items()],
            "seed": self.seed,
            "precision": self.precision,
        }

    def begin(self, context: JobContext, corpus: Corpus, seed: int) -> Run:
        """A run of a new model, before its first step."""
        is_ours = self.base is None or self.base.is_packed  # Other encoders may do what a graph cannot capture.
        device = context.device_for(self.precision, graphs=context.graphs and is_ours)
        device.seed(seed)
        pooling = getattr(self.stage, "pooling", "cls")
        model = build_model(self.model, self.base, corpus, self.objective, pooling, self.task)
        return Run(model.to(context.device), corpus, self.stage, seed, device)

    def fit(self, context: JobContext, run: Run, rows: Rows, valid: Ints, test: Ints, *, keep: bool) -> Result:
        """Train on `rows`, predict the `valid` and `test` pairs and, if `keep`, store the model."""
        end = train(run, self.tricks, edited_rows(run, self.tricks, rows), valid, context.watch)
        with final_weights(run, self.tricks):
            scores = predict(run, self.tricks, test)
            if keep:
                views = views_of(self.tricks)
                description = ModelDescription.of(run.model, self.base, self.tokenising, run.corpus, views)
                save_model(context.storage.weights_path(self.key), run.model, description)
        return Result(np.stack(end.predictions), scores, end.losses, run.report, end.seconds)
