"""A workspace of made-up trials, built without training. Each trick has a planted effect."""

from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
from sqlalchemy import func, insert, select

from gaic_lab.analysis.scoring import fold_scores
from gaic_lab.data.dataset import Dataset
from gaic_lab.data.result import Result
from gaic_lab.data.split import Split
from gaic_lab.data.submission_format import SubmissionFormat
from gaic_lab.data.texts import Texts
from gaic_lab.hashing import digest
from gaic_lab.spec.params import Params, tricks_on
from gaic_lab.store.tables import REFERENCES, DataVersion, FoldResult, Study, Trial
from gaic_lab.store.workspace import Workspace
from gaic_lab.tasks.binary import BINARY
from gaic_lab.tasks.metrics import AUC, METRICS, Metric
from gaic_lab.tasks.task import Task

PLANTED = {"fgm": 0.25, "transitive": 0.12, "swap": 0.0, "pseudo_labels": 0.0, "vat": -0.2}
"""What each trick adds to the distance between the classes, in standard deviations."""
LEXICAL = REFERENCES["lexical"]
START = datetime(2025, 3, 1, 9)
NOTE = "试一试 [bold]fgm[/x]"
"""Trial 1's."""
FAILURE = "the loss became NaN at step [12]"
MOST_DISTINCT = 200
"""In a study with more trials, those with the same tricks share their result files."""

_WORDS = ["今天天气", "打开蓝牙", "播放音乐", "定个闹钟", "[red]怎么样[/x]", "call mum", "讲个笑话", "[fgm]"]
_FIXED = {
    "data.min_count": 2,
    **{"model.architecture": "bert", "model.base": "scratch", "model.dropout": 0.1, "model.hidden": 128},
    **{"model.layers": 2, "model.shared_mark": True, "finetune.objective": "classify", "finetune.pooling": "cls"},
    **{"pretrain.mask_rate": 0.15, "pretrain.masking": "token", "pretrain.lr": 0.001},
    **{
        f"{stage}.{key}": value
        for stage in ("pretrain", "finetune")
        for key, value in {"batch_size": 64, "clip": 1.0, "epochs": 3, "schedule": "linear", "warmup": 0.1}.items()
    },
}


def fill_workspace(
    folder: Path,
    *,
    name: str = "synthetic",
    trials: int = 12,
    rows: int = 600,
    test_rows: int = 200,
    folds: int = 5,
    seed: int = 0,
    with_predictions: bool = True,
    metric: str = "auc",
    seeds: int = 1,
    task: Task = BINARY,
) -> Workspace:
    """Add a study of `trials` trials and a lexical reference.

    Trial 0 has no tricks. Of every twelve, trials 7 and 10 are pruned and trial 9 has failed. Studies of the same
    sizes and `seed` share their data and folds. One fold is a hold-out, and no `test_rows` means no test file.
    Without predictions, no result file is written. Trials are scored by AUC and by `metric` only.
    """
    workspace = Workspace(folder)
    dataset = _dataset(rows, test_rows, folds, seed, task)
    form = SubmissionFormat(None, [], np.arange(test_rows), ["answer"])
    workspace.artifacts.save_dataset(dataset)
    workspace.artifacts.save_format(form)
    maker = _Maker(workspace, dataset, METRICS[metric], digest(name, seed), seeds, with_predictions)

    with workspace.session() as session:
        session.merge(
            DataVersion(key=dataset.key, split_key=dataset.split_key, test_key=dataset.test_key, report=dataset.report)
        )
        last_run = START + timedelta(days=session.scalars(select(func.count(Study.id))).one())
        text = f'name = "s"\ndata = {{ train = "train.tsv", test = "test.tsv" }}\nsearch.metric = "{metric}"'
        study = Study(name=name, file=f"studies/{name}.toml", text=text, inputs=[], data_key=dataset.key, keep=3)
        study.format_key, study.metric_name = form.key if test_rows else None, metric
        study.teacher, study.last_run, study.next_number = {}, last_run, trials
        study.folds, study.task_record = list(range(folds)), task.record()
        session.add(study)
        session.flush()
        first = (session.scalar(select(func.max(Trial.id))) or 0) + 1
        made = [maker.trial(number, shared=trials > MOST_DISTINCT) for number in range(LEXICAL, trials)]
        session.execute(
            insert(Trial), [trial | {"id": first + n, "study_id": study.id} for n, (trial, _) in enumerate(made)]
        )
        session.execute(
            insert(FoldResult), [cell | {"trial_id": first + n} for n, (_, cells) in enumerate(made) for cell in cells]
        )
    return workspace


def _dataset(rows: int, test_rows: int, folds: int, seed: int, task: Task) -> Dataset:
    random = np.random.default_rng(seed)
    words = random.integers(len(_WORDS), size=(2 * (rows + test_rows), 2)).tolist()
    sentences = [f"{_WORDS[a]}{_WORDS[b]} {n}" for n, (a, b) in enumerate(words)]
    texts = Texts(sentences, np.arange(len(sentences)).reshape(-1, 2), rows, test_rows)
    chances = random.random(rows)
    by_task = {"binary": (chances < 0.4) * 1.0, "multiclass": chances * len(task.words), "regression": chances * 5}
    labels = task.as_labels(by_task[task.name])
    fold_of = np.arange(rows) % folds if folds > 1 else np.where(np.arange(rows) % 4, -1, 0)
    report = {"rows": rows, "positives": int(labels.sum()), "test_rows": test_rows, "folds": list(range(folds))}
    split = Split(labels, fold_of, np.arange(rows), task=task)
    return Dataset(texts, split, report, digest(labels, fold_of), digest(test_rows) if test_rows else "")


def _recipe(number: int) -> Params:
    switches = number * 11 % 2 ** len(PLANTED)  # An odd step visits every combination.
    params = _FIXED | {"finetune.lr": (0.0003, 0.0005, 0.0002)[number % 3]}
    params |= {f"tricks.{trick}.enabled": bool(switches >> n & 1) for n, trick in enumerate(PLANTED)}
    return dict(sorted((params | ({"tricks.fgm.epsilon": 0.2} if switches & 1 else {})).items()))


class _Maker:
    """Rows for the tables of trials and cells, and the result files that they name."""

    def __init__(self, workspace: Workspace, data: Dataset, metric: Metric, key: str, seeds: int, save: bool) -> None:
        self._workspace, self._data, self._metric, self._key, self._save = workspace, data, metric, key, save
        self._seeds = list(range(seeds))
        self._random = np.random.default_rng(int(key[:8], 16))
        # How hard a row is does not depend on the trial, so trials' errors are correlated, as real ones are.
        shared = np.random.default_rng(int(data.key[:8], 16))
        task = data.split.task
        test_labels = task.as_labels(shared.integers(len(task.words) or 5, size=data.texts.test_rows) * 1.0)
        self._signs = task.targets(np.concatenate([data.split.labels, test_labels])) - 0.5
        self._luck = shared.normal(size=self._signs.shape)
        self._made: dict[str, tuple[list[dict[str, Any]], dict[str, list[float]]]] = {}

    def trial(self, number: int, shared: bool) -> tuple[dict[str, Any], list[dict[str, Any]]]:
        lexical = number == LEXICAL
        params = {} if lexical else _recipe(number)
        state = "reference" if lexical else {7: "pruned", 9: "failed", 10: "pruned"}.get(number % 12, "complete")
        identity = digest(self._key, tricks_on(params) if shared and params else number)
        if identity not in self._made:
            self._made[identity] = self._run(identity, params)
        folds = {"pruned": 2, "failed": 0}.get(state, len(self._data.split.rows))
        cells, scores = self._made[identity]
        cells = cells[: folds * len(self._seeds)]
        finished = START + timedelta(minutes=4 * (number + 1))
        return {
            "number": number,
            "data_key": self._data.key,
            "state": state,
            "origin": "lexical" if lexical else "search" if number else "baseline",
            "identity": identity,
            "params": params,
            "seeds": self._seeds,
            "precision": "fp32",
            "folds": list(self._data.split.rows)[:folds],
            "scores": {name: values[:folds] for name, values in scores.items() if folds},
            "seconds": sum(cell["seconds"] for cell in cells),
            "note": NOTE if number == 1 else "",
            "failure": FAILURE if state == "failed" else "",
            "finished": finished,
            "jobs": {cell["job"]: "fold" for cell in cells},
            "pretraining_losses": [] if lexical else [4.7, 3.6, 3.1],
            "log": f"{finished}  {state}{f': {FAILURE}' if state == 'failed' else ''}\n",
        }, cells

    def _run(self, identity: str, params: Params) -> tuple[list[dict[str, Any]], dict[str, list[float]]]:
        split, tricks = self._data.split, tricks_on(params)
        distance = 1.4 + sum(PLANTED[trick] for trick in tricks) if params else 1.1
        report = {f"{trick}.rows_added": 100.0 * len(trick) for trick in tricks}
        seconds = 20.0 + 8 * len(tricks) if params else 1.0
        cells, predictions = [], []
        for seed in self._seeds:
            noise = self._luck + 0.3 * self._random.normal(size=self._luck.shape)
            shares = np.array([0.6, 0.9, 1.0] if params else [1.0])
            epochs = (np.multiply.outer(shares * distance, self._signs) + noise).astype(np.float32)  # [epochs, rows]
            predictions.append(split.task.link(epochs[-1, : len(split.labels)]))
            for fold, rows in split.rows.items():
                job = digest(identity, fold, seed)
                losses = (0.9 - 0.3 * shares * distance + 0.01 * fold).tolist() if params else []
                if self._save:
                    result = Result(epochs[:, rows], epochs[-1, len(split.labels) :], losses, report, seconds)
                    self._workspace.artifacts.save_result(job, result)
                aucs = [BINARY.score(AUC, split.labels[rows], epoch[rows]) for epoch in epochs if split.task == BINARY]
                facts = {
                    "auc": aucs[-1] if aucs else None,
                    "aucs": aucs,
                    "losses": losses,
                    "report": report,
                    "seconds": seconds,
                }
                cells.append({"fold": fold, "seed": seed, "job": job, **facts})
        scores = {
            metric.name: np.mean([fold_scores(metric, split, p, list(split.rows)) for p in predictions], 0).tolist()
            for metric in dict.fromkeys((AUC, self._metric))
            if metric in split.task.metrics
        }
        return sorted(cells, key=lambda cell: cell["fold"]), scores
