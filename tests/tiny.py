"""Tiny studies on synthetic data that run the real path."""

import csv
import json
import tomllib
from concurrent.futures import Future
from dataclasses import replace
from typing import ClassVar

import numpy as np
import tomli_w
from typer.testing import CliRunner

from gaic_lab.cli.main import app
from gaic_lab.data.demo import generate
from gaic_lab.data.result import Result
from gaic_lab.data.study_files import StudyReader
from gaic_lab.execution.planner import Planner
from gaic_lab.execution.worker import run_assignment
from gaic_lab.jobs.job import JobContext
from gaic_lab.search.teacher import choose_teacher
from gaic_lab.spec.study import load_study
from gaic_lab.store.artifacts import Artifacts
from gaic_lab.store.workspace import Workspace
from gaic_lab.tricks.loading import TrickLoader

TINY = """
name = "tiny"
precision = "fp32"
data = { train = "train.tsv", test = "test.tsv", folds = 2 }
model = { layers = 2, hidden = 16 }
pretrain = { epochs = 1, batch_size = 64 }
finetune = { epochs = 1, batch_size = 32, lr = 3e-3 }
"""
SWITCHES = "[tricks]\nswap.enabled = [false, true]\nfgm.enabled = [false, true]\n"


def merged(base, changes):
    """Tables merge; the value "-" takes a key out."""
    both = base | changes
    both |= {k: merged(base[k], v) for k, v in changes.items() if isinstance(base.get(k), dict) and isinstance(v, dict)}
    return {key: value for key, value in both.items() if value != "-"}


class InlinePool:
    shares_cores = has_cards = False
    description = "this process"
    assignments: ClassVar = []
    titles: ClassVar = []

    def __init__(self, size):
        self.size = size

    @classmethod
    def forget(cls):
        cls.assignments.clear()
        cls.titles.clear()

    def precision(self):
        return "fp32"

    def submit(self, assignment, busy, *, alone):
        self.assignments.append(assignment)
        kept = (Artifacts(assignment.folder).is_whole(kind, assignment.job.key) for kind in ("results", "weights"))
        self.titles.append("test rows" if all(kept) else assignment.job.title)
        pending = Future()
        pending.set_result(run_assignment(replace(assignment, device="cpu")))
        return pending

    def close(self):
        pass


class StudyPlanner(Planner):
    """A planner that also holds its study file."""

    def __init__(self, workspace, path):
        tricks = TrickLoader(path.parent)
        self.file, self.artifacts = load_study(path, tricks.table), workspace.artifacts
        dataset = StudyReader(self.file.data, path.parent, self.file.search.metric).load().dataset
        super().__init__(workspace, tricks, dataset.texts, dataset.split, self.file.data.only_folds or ())


class TinyLab:
    def __init__(self, folder, rows=160, test_rows=40):
        self.folder, self.demo = folder, generate(rows, test_rows)
        self.demo.write(folder)

    @property
    def workspace(self):
        return Workspace(self.folder)

    def study(self, changes="", file="tiny.toml"):
        path = self.folder / file
        path.write_text(tomli_w.dumps(merged(tomllib.loads(TINY), tomllib.loads(changes))), encoding="utf-8")
        return path

    def run(self, changes="", *arguments):
        """The leaderboard's trials, by number."""
        board = self.json("study", "run", self.study(changes), *arguments)
        return {record["trial"]: record for record in board if record["state"] != "reference"}

    def call(self, *arguments, status=0):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    def json(self, *arguments):
        return json.loads(self.call(*arguments, "--json").stdout)

    def refusal(self, *arguments):
        message = self.call(*arguments, status=2).stderr
        assert message.count("\n") == 1
        return message

    def rows(self, name):
        with (self.folder / name).open(encoding="utf-8", newline="") as file:
            return list(csv.reader(file))

    def submitted(self, *arguments):
        """The predictions that `submit` writes for the study `tiny`."""
        rows = self.rows(self.json("submit", "tiny", *arguments)["file"])
        return np.array([row[-1] for row in rows[len(rows[0]) > 1 :]], dtype=float)

    def write(self, name, rows, header=(), separator="\t"):
        """Write rows of cells, and return the file's name."""
        lines = (separator.join(map(str, row)) + "\n" for row in [*([header] if header else []), *rows])
        (self.folder / name).write_text("".join(lines), encoding="utf-8")
        return name

    def as_words(self):
        """Make the demo's pairs plain text, in memory and in the files."""

        def words(ids):
            return " ".join("w" + "".join("abcdefghij"[int(digit)] for digit in number) for number in ids.split())

        train, test = (
            [(words(a), words(b), y) for a, b, y in self.demo.train],
            [tuple(map(words, r)) for r in self.demo.test],
        )
        self.demo = replace(self.demo, train=train, test=test)
        self.write("train.tsv", train)
        self.write("test.tsv", test)

    def label_for(self, task):
        """Give the demo's train rows the labels of a task, in memory and in the file."""

        def label(a, b, match):
            shared = len({*a.split()} & {*b.split()}) / len({*a.split(), *b.split()})
            word = "entailment" if match else "neutral" if shared > 0.1 else "contradiction"
            return {"binary": match, "multiclass": word, "regression": round(1 + 2 * match + 2 * shared, 2)}[task]

        self.demo = replace(self.demo, train=[(a, b, label(a, b, match)) for a, b, match in self.demo.train])
        self.write("train.tsv", self.demo.train)

    def weights(self, trial=0):
        """The files of a trial's fold models."""
        folds = self.json("study", "show", "tiny", trial)["folds"]
        return [self.workspace.artifacts.weights_path(fold["job"]) for fold in folds]

    def trained(self):
        """The titles of the jobs handed to workers since the last call."""
        titles = InlinePool.titles.copy()
        InlinePool.forget()
        return titles

    def planner(self, changes=""):
        """A planner. The distillation trick finds soft labels in it, which come from no label."""
        planner = StudyPlanner(self.workspace, self.study(changes))
        texts, task = planner.texts, planner.split.task
        outputs = np.random.default_rng(0).normal(size=(len(texts.pairs), *task.shape)).astype(np.float32)
        outputs[: texts.train_rows] = np.nan
        for part in planner.parts.values():
            planner.artifacts.save_result(planner.soft_labels("", part).key, Result(test=outputs))
        return planner


def first_job(planner, changes=None, seed=0, precision="fp32"):
    params = planner.file.space.near_start({}) | (changes or {})
    return planner.plan(params, choose_teacher(planner.file, planner, None), [seed], precision).jobs[0]


def compute(planner, job, **context):
    """Run `job` afresh, after whatever it needs that has not run yet."""
    artifacts = planner.artifacts
    for key, other in job.lineage().items():
        if other is job or not artifacts.is_whole("results", key):
            planner.corpora.provide(other.corpus)
            artifacts.save_result(key, other.run(JobContext(artifacts, **context if other is job else {})))
    return artifacts.result(job.key)


def start_run(planner, job, **context):
    """The job's run before its first step, with its training rows."""
    corpus = planner.corpora[job.corpus]
    run = job.begin(JobContext(planner.artifacts, **context), corpus, 0)
    for trick in job.tricks.values():
        trick.start(run)
    return run, job.rows(corpus)
