"""The recipe of a blend's student: a small model of the kind that did best in the study."""

from gaic_lab.model.base import Base
from gaic_lab.spec.params import Params, names_a_trial, two_digits

_SCRATCH: Params = {"model.architecture": "nezha", "model.layers": 3, "model.hidden": 96, "model.heads": 4}
"""The largest model that answers a short pair within a millisecond. A smaller one stays further from its teachers."""
_BASE_SIZE, _FEWEST_BASE_LAYERS = 6 * 384**2, 3
"""A base keeps the lowest layers that fit the size of a six-layer MiniLM, and no fewer than these."""


def student_recipe(params: Params, base: Base | None, pairs: int) -> Params:
    """The recipe for a student of so many pairs, given the best neural trial's recipe and its base.

    Soft labels are hard to overfit, so the student does without the tricks, but for `swap`, which costs nothing.
    """
    dropped = "tricks.", "finetune.frozen", "finetune.accumulate"
    kept = {key: own for key, own in params.items() if key.startswith("tricks.swap.") or not key.startswith(dropped)}
    if names_a_trial(params["model.base"]):  # Its size is that trial's.
        return kept
    return kept | (_on_base(base, params.get("model.layers"), pairs) if base else _from_scratch(pairs))


def _on_base(base: Base, layers: int | None, pairs: int) -> Params:
    layers = min(layers or base.depth, max(_BASE_SIZE // base.width**2, _FEWEST_BASE_LAYERS))
    training = {
        "finetune.epochs": _within(60_000 / pairs, 1, 4),
        "finetune.lr": two_digits(1e-4 * (384 / base.width) ** 0.5),
    }
    return training | ({"model.layers": layers} if layers < base.depth else {})


def _from_scratch(pairs: int) -> Params:
    batch = _within(pairs / 400, 32, 128)
    return _SCRATCH | {
        "pretrain.epochs": _within(350_000 / pairs, 4, 20),
        "pretrain.lr": 4e-3,
        "finetune.epochs": _within(250_000 / pairs, 3, 8),
        "finetune.batch_size": batch,
        "finetune.lr": two_digits(3e-3 * (batch / 128) ** 0.5),
    }


def _within(count: float, fewest: int, most: int) -> int:
    return min(max(round(count), fewest), most)
