"""Which of a run's jobs replay their steps as CUDA graphs."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from gaic_lab.execution.corpora import Corpora
from gaic_lab.execution.graph_check import check_graphs, distinct_steps
from gaic_lab.execution.options import Options
from gaic_lab.execution.pools import Pool
from gaic_lab.jobs.training_job import TrainingJob


class GraphPolicy:
    """The jobs of a base use graphs if its `examples` pass a check on every card.

    The user's word replaces the check, except that an encoder which transformers runs may not be capturable at all.
    """

    def __init__(
        self, examples: Sequence[TrainingJob], pool: Pool, options: Options, corpora: Corpora, folder: Path
    ) -> None:
        self._asked = options.cuda_graphs
        self._passed: dict[str | None, bool] = {}
        if self._asked is False or not pool.has_cards:
            return
        doubtful = [job for job in examples if not self._asked or (job.base and not job.base.is_packed)]
        bases = {job.base_version: job.model.base for job in doubtful}
        for version, name in bases.items():
            jobs = distinct_steps([job for job in doubtful if job.base_version == version])
            for job in jobs:
                corpora.provide(job.corpus)
            verdicts = pool.on_each_card(partial(check_graphs, jobs, folder))
            verdict = min(verdicts, key=lambda verdict: (not verdict.fault, verdict.gain or 0))
            options.reporter.say(f"{name}: " * (len(bases) > 1) + verdict.describe())
            self._passed[version] = not verdict.fault

    def allows(self, job: TrainingJob) -> bool:
        return self._passed.get(job.base_version, bool(self._asked))
