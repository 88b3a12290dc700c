"""The whole study's peer: Optuna over the Trainer. It pretrains once, then runs the recipes of a workspace's study.

So that the work is the same, the folds, the masks and the rows that tricks add or drop come from
gaic-lab's own code.
"""

import random
import sys
from functools import partial
from statistics import fmean
from types import SimpleNamespace
from typing import Any

import numpy as np
import optuna
import torch
import torch.nn.functional as F
from sklearn.metrics import roc_auc_score
from torch import Tensor, nn
from transformers import BertConfig, BertForMaskedLM, BertForSequenceClassification

from benchmarks.peers import Example, examples, make_trainer, pad
from benchmarks.work import Setup, Work
from gaic_lab.arrays import Ints
from gaic_lab.data.masking import choose_masked, hide
from gaic_lab.data.result import Result
from gaic_lab.execution.planner import Planner
from gaic_lab.hashing import stream
from gaic_lab.model.matcher import MARKS
from gaic_lab.runtime.corpus import Sequences
from gaic_lab.spec.settings import Stage
from gaic_lab.store.queries import in_detail, leaderboard
from gaic_lab.store.workspace import Workspace
from gaic_lab.training.rows import Rows


class SidesAndMarks(nn.Module):
    """In place of BERT's token types, so that the model is the same as ours."""

    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.sides, self.marks = (nn.Parameter(0.02 * torch.randn(rows, hidden)) for rows in (2, MARKS))

    def forward(self, types: Tensor) -> Tensor:
        return F.embedding(types, (self.marks[:, None] + self.sides).flatten(0, 1))


class Script:
    def __init__(self, corpus: Any, pretraining: Any, setup: Setup) -> None:
        self._corpus, self._setup, model = corpus, setup, pretraining.model
        shape = Work("finetune", model.layers, model.hidden, 0).configuration(corpus)
        self._config = BertConfig.from_dict(shape | {"num_attention_heads": model.head_count})
        torch.manual_seed(0)
        self._pretrained = self._model(BertForMaskedLM)
        collate = partial(self._masked, pretraining.stage.mask_rate, np.random.default_rng(0))
        self._trainer(self._pretrained, pretraining.stage, list(corpus.pairs), collate).train()

    def _model(self, kind: Any) -> Any:
        model = kind(self._config)
        model.bert.embeddings.token_type_embeddings = SidesAndMarks(self._config.hidden_size)
        return model

    def _masked(self, rate: float, rng: np.random.Generator, pairs: list[Ints]) -> dict[str, Tensor]:
        """Marks are taken after masking, or they would give the masked tokens away."""
        corpus, whole = self._corpus, self._corpus.join(np.stack(pairs))
        at = choose_masked(whole, rate, False, rng)
        inputs = pad(self._examples(hide(whole, at, corpus.vocabulary, rng)))
        labels = torch.full_like(inputs["input_ids"], -100)
        labels[whole.pair[at], whole.position[at]] = torch.from_numpy(corpus.vocabulary.rows(whole.tokens[at]))
        return inputs | {"labels": labels}

    def _examples(self, joined: Sequences, labels: list[int] | None = None) -> list[Example]:
        return examples(self._corpus, joined, labels or [0] * len(joined.lengths), marks=True)

    def _trainer(self, model: Any, stage: Stage, data: Any, collate: Any) -> Any:
        sizes = {"per_device_train_batch_size": stage.batch_size, "per_device_eval_batch_size": 128}
        rates = {"learning_rate": stage.lr, "warmup_steps": stage.warmup}
        return make_trainer(model, self._setup, data, collate, num_train_epochs=stage.epochs, **sizes, **rates)

    def fit(self, job: Any) -> Result:
        corpus, part = self._corpus, job.part
        upstream = {name: self.fit(teacher) for name, teacher in job.teachers.items()}
        run = SimpleNamespace(corpus=corpus, fold=part, task=part.task, report={}, upstream=upstream)
        rows = Rows.labelled(corpus.pairs[part.train], part.labels)
        for name, trick in job.tricks.items():
            rows = trick.edit_rows(rows, run, stream(name))
        orders = [rows.pairs, rows.pairs[:, ::-1]] if "swap" in job.tricks else [rows.pairs]
        labels = rows.targets.astype(int).tolist()
        data = list(zip(*(self._examples(corpus.join(pairs), labels) for pairs in orders), strict=True))

        model = self._model(BertForSequenceClassification)
        model.bert.load_state_dict(self._pretrained.bert.state_dict(), strict=False)
        trainer = self._trainer(model, job.stage, data, lambda batch: pad(list(map(random.choice, batch))))
        trainer.fgm, trainer.vat = (getattr(job.tricks.get(name), "epsilon", None) for name in ("fgm", "vat"))
        trainer.train()

        def scores(pairs: Ints) -> Any:
            return np.diff(trainer.predict([(x,) for x in self._examples(corpus.join(pairs))]).predictions)[:, 0]

        return Result(scores(corpus.pairs[part.valid])[None], np.empty(0) if job.inner else scores(corpus.test))


def main(folder: str) -> None:
    board = leaderboard(workspace := Workspace(folder))
    planner = Planner.from_store(workspace, board.study, board.study.data_key)
    trials = in_detail(workspace, sorted((t for t in board.trials if t.params), key=lambda trial: trial.number))
    first: Any = planner.replan(trials[0]).jobs[0]
    script = Script(planner.corpora[first.corpus], first.pretraining, Setup(workspace.root, "cpu", first.precision))

    def objective(asked: optuna.Trial) -> float:
        jobs: list[Any] = planner.replan(trials[asked.number]).jobs
        return fmean(roc_auc_score(planner.split.labels[job.part.valid], script.fit(job).valid) for job in jobs)

    study = optuna.create_study(direction="maximize")
    study.optimize(objective, n_trials=len(trials))
    print(f"the script: best AUC {study.best_value:.4f}")


if __name__ == "__main__":
    main(sys.argv[1])
