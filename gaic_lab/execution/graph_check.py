"""Having CUDA graphs prove themselves on a card, in a process that may crash, and remembering how they did."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import cloudpickle
import torch

from gaic_lab.errors import first_line
from gaic_lab.execution.process import follow_parent
from gaic_lab.files import write_text
from gaic_lab.hashing import digest
from gaic_lab.jobs.job import JobContext
from gaic_lab.jobs.training_job import TrainingJob
from gaic_lab.model.hardware import card_of, take_up
from gaic_lab.store.artifacts import Artifacts
from gaic_lab.training.graph_trial import GraphVerdict, try_graphs
from gaic_lab.training.run import Run

_MOST_SECONDS = 300
_CHILD = "import pickle, sys; work, *arguments = pickle.load(sys.stdin.buffer); work(*arguments)"
_ANSWER = "verdict: "


def distinct_steps(jobs: Sequence[TrainingJob]) -> list[TrainingJob]:
    """Few of the jobs, whose steps between them do all that the others' do."""
    parts = {job.step_parts: job for job in jobs}
    return [job for own, job in parts.items() if not any(own < other for other in parts)]


def check_graphs(jobs: Sequence[TrainingJob], folder: Path, device: str) -> GraphVerdict:
    """The first fault with any of the jobs on this card, or else the least gain. `folder` has the artifacts."""
    card, verdicts = card_of(device), []
    software = torch.__version__, torch.version.cuda, version("gaic-lab")
    for job in jobs:
        memo = Artifacts(folder).path("graphs", digest(card.model, card.memory, software, sorted(job.step_parts)))
        try:
            verdict = GraphVerdict(*json.loads(memo.read_text(encoding="utf-8")))
        except (OSError, ValueError, TypeError):
            verdict = _in_throwaway_process(job, folder, device)
            if "out of memory" not in str(verdict.fault):  # Another process may have had the card just then.
                write_text(memo, json.dumps(verdict))
        if verdict.fault:
            return verdict
        verdicts.append(verdict)
    return min(verdicts, key=lambda verdict: verdict.gain or 0)


def _in_throwaway_process(job: TrainingJob, folder: Path, device: str) -> GraphVerdict:
    """A Dask worker may not have children of multiprocessing's, so it is a plain subprocess."""
    work = cloudpickle.dumps((answer, job, folder, device, os.getpid()))
    command, paths = [sys.executable, "-P", "-c", _CHILD], {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    try:
        ended = subprocess.run(command, input=work, capture_output=True, timeout=_MOST_SECONDS, env=os.environ | paths)
    except subprocess.TimeoutExpired:
        return GraphVerdict(f"their check did not end in {_MOST_SECONDS} s")
    _, found, text = ended.stdout.decode(errors="replace").rpartition(_ANSWER)
    return (
        GraphVerdict(*json.loads(text.splitlines()[0]))
        if found
        else GraphVerdict(f"their check crashed with exit status {ended.returncode}")
    )


def answer(job: TrainingJob, folder: Path, device: str, parent: int) -> None:
    """Print the verdict. This is the throwaway process."""
    follow_parent(parent)
    try:
        take_up(device, None)
        verdict = trial_of(job, JobContext(Artifacts(folder), device))
    except Exception as error:
        verdict = GraphVerdict(f"their check failed with {type(error).__name__}: {first_line(error)}")
    print(_ANSWER + json.dumps(verdict), flush=True)


def trial_of(job: TrainingJob, context: JobContext) -> GraphVerdict:
    corpus = context.storage.corpus(job.corpus)

    def begin(graphs: bool) -> Run:
        return job.begin(replace(context, graphs=graphs), corpus, 0)

    return try_graphs(begin, job.tricks, job.rows(corpus), has_dropout=job.model.dropout > 0)
