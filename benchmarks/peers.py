"""The peer: transformers' Trainer as an expert would set it up, with dynamic padding and fused AdamW."""

import tempfile
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import (
    AutoConfig,
    AutoModelForMaskedLM,
    AutoModelForSequenceClassification,
    PrinterCallback,
    Trainer,
    TrainerCallback,
    TrainingArguments,
)
from transformers.trainer_pt_utils import LengthGroupedSampler

from benchmarks.work import Setup, Work
from gaic_lab.arrays import Ints
from gaic_lab.runtime.corpus import Corpus, Sequences

Example = dict[str, Any]
MASK, FIRST_WORD = 4, 7
MASK_RATE = 0.15


def examples(corpus: Corpus, joined: Sequences, labels: Sequence[int], marks: bool = False) -> list[Example]:
    """With `marks`, the shared-token mark rides in the token types."""
    types = joined.side + (2 * joined.shared() if marks else 0)
    split = [torch.from_numpy(x).split(joined.lengths.tolist()) for x in (corpus.vocabulary.rows(joined.tokens), types)]
    return [{"input_ids": a, "token_type_ids": b, "labels": y} for a, b, y in zip(*split, labels, strict=True)]


def pad(batch: list[Example]) -> dict[str, Tensor]:
    """Faster than DataCollatorWithPadding."""
    inputs = {key: pad_sequence([x[key] for x in batch], batch_first=True) for key in ("input_ids", "token_type_ids")}
    return inputs | {
        "attention_mask": (inputs["input_ids"] > 0).long(),
        "labels": torch.tensor([x["labels"] for x in batch]),
    }


def masker(vocabulary: int) -> Any:
    def collate(batch: list[Example]) -> dict[str, Tensor]:
        inputs = pad(batch)
        ids, draw = inputs["input_ids"], torch.rand(inputs["input_ids"].shape)
        chosen = (draw < MASK_RATE) & (ids >= FIRST_WORD)
        hidden = torch.where(draw < 0.8 * MASK_RATE, MASK, torch.randint_like(ids, FIRST_WORD, vocabulary))
        inputs["input_ids"] = torch.where(chosen & (draw < 0.9 * MASK_RATE), hidden, ids)
        return inputs | {"labels": torch.where(chosen, ids, -100)}

    return collate


class TrickTrainer(Trainer):  # type: ignore[misc]
    """FGM and VAT as they are usually written."""

    fgm: float | None = None
    vat: float | None = None

    def training_step(self, model: Any, inputs: Any, num_items_in_batch: Any = None) -> Tensor:
        loss = super().training_step(model, inputs, num_items_in_batch)
        words = self.model.get_input_embeddings()
        if self.fgm:
            clean = words.weight.data.clone()
            words.weight.data.add_(self.fgm * words.weight.grad / words.weight.grad.norm().clamp(min=1e-12))
            super().training_step(model, inputs, num_items_in_batch)
            words.weight.data.copy_(clean)
        if self.vat:
            self._vat(model, words, self._prepare_inputs(inputs), self.vat)
        return loss

    def _vat(self, model: Any, words: Any, inputs: dict[str, Tensor], epsilon: float) -> None:
        def log_probabilities(change: Tensor | float) -> Tensor:
            rest = {key: inputs[key] for key in ("attention_mask", "token_type_ids")}
            return model(inputs_embeds=words(inputs["input_ids"]) + change, **rest).logits.float().log_softmax(-1)

        def sized(change: Tensor) -> Tensor:
            change = change * inputs["attention_mask"][..., None]
            return epsilon * F.normalize(change.flatten(1), eps=1e-30).view_as(change)

        def divergence(change: Tensor) -> Tensor:
            return F.kl_div(log_probabilities(change), clean, log_target=True, reduction="batchmean")

        model.eval()
        with torch.no_grad():
            clean = log_probabilities(0.0)
            probe = sized(torch.randn_like(words(inputs["input_ids"]))).requires_grad_()
        self.accelerator.backward(divergence(sized(torch.autograd.grad(divergence(probe), probe)[0])))
        model.train()


def make_trainer(model: Any, setup: Setup, data: list[Example], collate: Any, **arguments: Any) -> TrickTrainer:
    quiet = {"report_to": [], "save_strategy": "no", "logging_strategy": "no", "disable_tqdm": True}
    machine = {"use_cpu": setup.device == "cpu", "bf16": setup.precision == "bf16", "fp16": setup.precision == "fp16"}
    lean = {"optim": "adamw_torch_fused", "remove_unused_columns": False, "logging_nan_inf_filter": False}
    settings = TrainingArguments(tempfile.gettempdir(), weight_decay=0.01, **quiet, **machine, **lean, **arguments)
    trainer = TrickTrainer(model, settings, collate, data)
    trainer.remove_callback(PrinterCallback)
    return trainer


class _Clock(TrainerCallback):  # type: ignore[misc]
    def __init__(self) -> None:
        self.times: list[float] = []

    def on_epoch_end(self, *_: Any, **__: Any) -> None:
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        self.times.append(time.perf_counter())


def _grouped_rows(work: Work, corpus: Corpus) -> Ints:
    """Batches as length grouping makes them from the whole file, spread evenly from its longest to its shortest."""
    lengths = corpus.pair_lengths(corpus.pairs).tolist()
    order = np.array(
        list(LengthGroupedSampler(work.batch, lengths=lengths, generator=torch.Generator().manual_seed(0)))
    )
    batches = order[: len(order) // work.batch * work.batch].reshape(-1, work.batch)
    batches = batches[np.argsort(np.array(lengths)[batches].max(axis=1))]
    return batches[((np.arange(work.steps) + 0.5) * len(batches) / work.steps).astype(int)].ravel()


def _widened(collate: Any, multiple: int) -> Any:
    """Batches in few widths, since each width is a graph of its own."""

    def widen(batch: list[Example]) -> dict[str, Tensor]:
        return {
            key: F.pad(x, (0, -x.shape[1] % multiple), value=-100 * (key == "labels")) if x.ndim == 2 else x
            for key, x in collate(batch).items()
        }

    return widen


def step_seconds(work: Work, setup: Setup, corpus: Corpus, who: str) -> float:
    """Over the second of two epochs; the first warms up, and compiles."""
    rng = np.random.default_rng(0)
    is_grouped = who == "grouped"
    pairs = (
        corpus.pairs[_grouped_rows(work, corpus)] if is_grouped else rng.choice(corpus.pairs, work.steps * work.batch)
    )
    data = examples(corpus, corpus.join(pairs), rng.integers(2, size=len(pairs)).tolist())
    kind, collate = (
        (AutoModelForMaskedLM, masker(corpus.vocabulary.size))
        if work.kind == "mlm"
        else (AutoModelForSequenceClassification, pad)
    )
    trainer = make_trainer(
        kind.from_config(AutoConfig.for_model(**work.configuration(corpus))),
        setup,
        data,
        _widened(collate, 16) if who == "replayed" else collate,
        num_train_epochs=2,
        learning_rate=1e-4,
        per_device_train_batch_size=work.batch,
        per_device_eval_batch_size=work.batch,
        train_sampling_strategy="sequential",
        torch_compile=who in ("compiled", "replayed"),
        torch_compile_mode="reduce-overhead" if who == "replayed" else None,
    )
    trainer.fgm, trainer.vat = (0.5 if work.kind == name else None for name in ("fgm", "vat"))
    trainer.add_callback(clock := _Clock())
    if work.kind == "predict":
        for _ in range(2):
            trainer.predict(data)
            clock.on_epoch_end()
    else:
        trainer.train()
    return (clock.times[1] - clock.times[0]) / work.steps
