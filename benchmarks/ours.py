"""Our side of the step benchmark: the loop that `gaic-lab study run` uses."""

import time
from dataclasses import replace

import numpy as np

from benchmarks.work import Setup, Work
from gaic_lab.model.adapter import AdaptedEncoder
from gaic_lab.model.build import build_model
from gaic_lab.model.corpora import default_max_length
from gaic_lab.model.device import Device
from gaic_lab.model.hardware import take_up
from gaic_lab.model.matcher import Matcher, PairHead
from gaic_lab.runtime.corpus import Corpus
from gaic_lab.spec.settings import Model, Stage
from gaic_lab.tasks.binary import BINARY
from gaic_lab.training.loop import Watch, train
from gaic_lab.training.predict import predict
from gaic_lab.training.rows import Rows
from gaic_lab.training.run import Run
from gaic_lab.training.trick import Tricks
from gaic_lab.tricks.loading import BUILT_IN


def tricks_of(work: Work) -> Tricks:
    return {work.kind: BUILT_IN[work.kind]()} if work.kind in BUILT_IN else {}


def make_run(work: Work, setup: Setup, corpus: Corpus, graphs: bool) -> tuple[Run, Rows]:
    """The model is BertModel's equal: no shared mark, and the classifier reads [CLS]."""
    shape = {"layers": work.layers, "hidden": work.hidden, "heads": work.heads, "architecture": work.architecture}
    if graphs:  # Fixed shapes are as wide as max_length, so it is what a study would have.
        corpus = replace(corpus, max_length=default_max_length(corpus.lengths, corpus.pairs))
    device = Device(setup.device, setup.precision, graphs)
    device.seed(0)
    if work.architecture in ("bert", "nezha"):
        settings = Model.parse(shape | {"shared_mark": False}, "model")
        model = build_model(settings, None, corpus, "mlm" if work.kind == "mlm" else "classify", "cls")
    else:
        encoder = AdaptedEncoder.from_config(work.configuration(corpus))
        head = PairHead(work.hidden, "cls", 0.1, "tanh", BINARY)
        model = Matcher(encoder, corpus.vocabulary, "classify", head, mark=False)
    run = Run(model.to(setup.device), corpus, Stage(epochs=2, batch_size=work.batch, lr=1e-4), 0, device)
    rng = np.random.default_rng(0)
    pairs = rng.choice(corpus.pairs, work.steps * work.batch)
    return run, Rows.unlabelled(pairs) if work.kind == "mlm" else Rows.labelled(pairs, rng.integers(2, size=len(pairs)))


def step_seconds(work: Work, setup: Setup, corpus: Corpus, graphs: bool = False) -> float:
    """Over the second of two epochs; the first warms up."""
    take_up(setup.device, None)
    run, rows = make_run(work, setup, corpus, graphs)
    reached: dict[int, float] = {}
    if work.kind == "predict":
        for epoch in (1, 2):
            predict(run, tricks_of(work), rows.pairs)
            reached[epoch * work.steps] = time.perf_counter()
    else:
        train(
            run,
            tricks_of(work),
            rows,
            rows.pairs[:0],
            Watch(lambda step, _: reached.update({step: time.perf_counter()})),
        )
    return (reached[2 * work.steps] - reached[work.steps]) / work.steps
