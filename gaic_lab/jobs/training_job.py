"""What pretraining and fine-tuning jobs share: building a model, training it and storing it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from safetensors.torch import load_file

from gaic_lab.arrays import Ints
from gaic_lab.data.result import Result
from gaic_lab.hashing import digest
from gaic_lab.inference.stored_model import ModelDescription, load_weights, save_model
from gaic_lab.jobs import versions
from gaic_lab.jobs.job import Job, JobContext
from gaic_lab.jobs.keys import keyed_settings
from gaic_lab.model.base import Base
from gaic_lab.model.build import build_model
from gaic_lab.model.heads import has_own_heads
from gaic_lab.model.matcher import Objective
from gaic_lab.model.used_words import WordSource, grown, keep_only, restore_words, used_tokens, words_name
from gaic_lab.runtime.corpus import Corpus
from gaic_lab.spec.settings import Finetune, Model, Precision, Settings, Stage, Tokenising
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
    def depth(self) -> int:
        """The number of the model's layers, or 1 for a base that does not say."""
        return self.model.layers or (self.base and self.base.depth) or 1

    @property
    def takes_heads(self) -> bool:
        """Whether it starts from heads of its base that release 0.1.0 left new."""
        pooling = getattr(self.stage, "pooling", None) if self.objective == "classify" else None
        return self.base is not None and has_own_heads(self.base, pooling, self.task)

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
            **({"heads": True} if self.takes_heads else {}),
        }

    @property
    def step_parts(self) -> frozenset[str]:
        """Digests of the model and of each trick, less the numbers that change no operation of a step."""

        def kinds(settings: Settings, *but: str) -> dict[str, Any]:
            return {name: value for name, value in settings if not isinstance(value, float) and name not in but}

        model = (
            kinds(self.model),
            self.base_version,
            self.corpus,
            kinds(self.stage, "epochs"),
            self.task.name,
            self.precision,
        )
        return frozenset(
            {
                digest(model),
                *(digest(model, name, self.trick_version(name), kinds(trick)) for name, trick in self.tricks.items()),
            }
        )

    def rows(self, corpus: Corpus) -> Rows:
        """The rows that it trains on, before its tricks edit them."""
        return Rows.unlabelled(corpus.pairs)

    def other_pairs(self, corpus: Corpus) -> Ints:
        """The pairs whose labels it does not have."""
        return corpus.pairs

    def begin(self, context: JobContext, corpus: Corpus, seed: int, start: Job | None = None) -> Run:
        """A run before its first step, of a new model or of the one that the job `start` has pretrained."""
        device = context.device_for(self.precision, graphs=context.graphs)
        device.seed(seed)
        pooling = getattr(self.stage, "pooling", "cls")
        model = build_model(self.model, self.base, corpus, self.objective, pooling, self.task)
        if start:
            path = context.storage.weights_path(start.key)
            load_weights(
                model, path, new_heads=True, vocabulary=corpus.vocabulary if start.corpus != self.corpus else None
            )
        # A user's trick may bring in tokens that no pair has.
        is_closed = self.objective == "classify" and not any(trick.file_version for trick in self.tricks.values())
        if is_closed and self.base and not corpus.vocabulary.words and words_name(model, self.base.weight_names):
            keep_only(model, used_tokens(corpus))
        else:  # The table may still lie in its checkpoint's file.
            model.set_words(model.encoder.words.weight.detach().clone())
        if frozen := getattr(self.stage, "frozen", 0):  # A table for our own vocabulary may never have been trained.
            model.freeze(frozen, words=bool(start) or not corpus.vocabulary.words)
        return Run(model.to(context.device), corpus, self.stage, seed, device, unlabelled=self.other_pairs(corpus))

    def fit(self, context: JobContext, run: Run, valid: Ints, test: Ints, *, keep: bool) -> Result:
        """Train, predict the `valid` and `test` pairs and, if `keep`, store the model."""
        end = train(run, self.tricks, edited_rows(run, self.tricks, self.rows(run.corpus)), valid, context.watch)
        with final_weights(run, self.tricks):
            scores = predict(run, self.tricks, test)
            if keep:
                other_words = self._leave_words(context, run) if run.model.word_rows is not None else None
                description = ModelDescription.of(
                    run.model, self.base, self.tokenising, run.corpus, views_of(self.tricks)
                )
                save_model(
                    context.storage.weights_path(self.key), run.model, replace(description, other_words=other_words)
                )
        return Result(np.stack(end.predictions), scores, end.losses, run.report, end.seconds)

    def _leave_words(self, context: JobContext, run: Run) -> WordSource | None:
        """Where the vectors of the unused words can be had again, or None once the model has been given them back.

        A hub keeps each revision. A folder may be edited, which is worth the risk only to save most of the file.
        """
        assert self.base is not None
        model, vocabulary = run.model, run.corpus.vocabulary
        weights = (
            load_file(context.storage.weights_path(self.starts_from.key)) if self.starts_from else self.base.weights()
        )
        name = str(words_name(model, weights))
        is_most = weights[name].numel() > sum(weight.numel() for weight in model.parameters())
        if not self.starts_from and (is_most or not self.base.is_local):
            return WordSource.of(self.base, name)
        restore_words(model, grown(weights[name], vocabulary.size, vocabulary.unk))
        return None
