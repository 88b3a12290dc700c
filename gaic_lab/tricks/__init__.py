"""One file a trick. A new trick is a file of its name here, and a line in TRICKS.

This list imports none of them, so that results can be shown without torch.
"""

from typing import NamedTuple


class BuiltInTrick(NamedTuple):
    """What is known about a built-in trick without importing it."""

    short_name: str
    """What a leaderboard calls the trick."""
    version: int = 1
    """Part of the job key. Raise it when the same settings come to give another result."""


# Tricks apply in this order: rows are filtered, then derived, then pseudo-labelled, then smoothed.
TRICKS = {
    "confident_learning": BuiltInTrick("cl", version=2),
    "transitive": BuiltInTrick("trans"),
    "pseudo_labels": BuiltInTrick("pseudo"),
    "distillation": BuiltInTrick("distil"),
    "label_smoothing": BuiltInTrick("smooth", version=2),
    "swap": BuiltInTrick("swap"),
    "fgm": BuiltInTrick("fgm"),
    "vat": BuiltInTrick("vat"),
    "rdrop": BuiltInTrick("rdrop"),
    "mixup": BuiltInTrick("mixup"),
    "mixtext": BuiltInTrick("mixtext"),
    "layer_decay": BuiltInTrick("decay"),
    "weight_averaging": BuiltInTrick("avg"),
    "both_orders": BuiltInTrick("both"),
}
