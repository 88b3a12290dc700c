"""One stage of training in progress: what the loop and the tricks share."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from torch import Tensor

from gaic_lab.arrays import Ints
from gaic_lab.data.fold_rows import FoldRows
from gaic_lab.data.masking import choose_masked, hide
from gaic_lab.data.packing import round_up
from gaic_lab.data.result import Result
from gaic_lab.model.batch import Batch, Packer
from gaic_lab.model.device import Device
from gaic_lab.model.matcher import Logits, Matcher
from gaic_lab.runtime.corpus import Corpus
from gaic_lab.spec.settings import Stage
from gaic_lab.tasks.task import Task
from gaic_lab.training.rows import Rows


@dataclass
class Run:
    """A model in training, with its data and whatever its tricks keep."""

    model: Matcher
    corpus: Corpus
    stage: Stage
    seed: int
    device: Device
    fold: FoldRows | None = None
    """The rows of the fold that is being trained. Pretraining has none."""
    unlabelled: Ints = field(default_factory=lambda: np.empty((0, 2), dtype=np.int64))
    """Pairs whose text may be used but whose labels this job was not given: validation, test and extra rows."""
    upstream: Mapping[str, Result] = field(default_factory=dict)
    """The results of the jobs that tricks asked for."""
    state: dict[str, Tensor] = field(default_factory=dict)
    """Tensors that tricks keep between steps. They are checkpointed; update them in place."""
    report: dict[str, float] = field(default_factory=dict)
    """What the tricks did, such as `transitive.rows_added`. It is stored with the fold."""

    def __post_init__(self) -> None:
        width = round_up(self.corpus.max_length, 8) if self.device.graphs else None
        self.pack = Packer(self.corpus.vocabulary, width)
        self.model.encoder.fixed_shapes = self.device.graphs

    @property
    def task(self) -> Task:
        return self.model.task

    def batch(self, rows: Rows, rng: np.random.Generator | None = None) -> Batch:
        """The rows as a batch on the host. Given `rng`, they are masked if the objective has MLM in it."""
        sequences = self.corpus.join(rows.pairs)
        if rng is None or self.model.token_head is None:
            return self.pack(sequences, rows.targets, rows.weights)
        at = choose_masked(sequences, self.stage.mask_rate, self.stage.masking == "ngram", rng)
        hidden = hide(sequences, at, self.corpus.vocabulary, rng)
        return self.pack(hidden, rows.targets, rows.weights, at, sequences.tokens[at])

    def sample_unlabelled(self, count: int, rng: np.random.Generator) -> Rows:
        return Rows.unlabelled(self.unlabelled[rng.integers(len(self.unlabelled), size=count)])

    def forward(self, batch: Batch, vectors: Tensor | None = None) -> Logits:
        with self.device.autocast():
            return self.model(batch, vectors)
