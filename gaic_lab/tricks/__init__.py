"""One file a trick. A new trick is a new file and a line in TRICKS."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gaic_lab.training.trick import Trick
from gaic_lab.tricks.both_orders import BothOrders
from gaic_lab.tricks.confident_learning import ConfidentLearning
from gaic_lab.tricks.fgm import Fgm
from gaic_lab.tricks.label_smoothing import LabelSmoothing
from gaic_lab.tricks.layer_decay import LayerDecay
from gaic_lab.tricks.loading import own_tricks
from gaic_lab.tricks.mixtext import MixText
from gaic_lab.tricks.mixup import Mixup
from gaic_lab.tricks.pseudo_labels import PseudoLabels
from gaic_lab.tricks.rdrop import RDrop
from gaic_lab.tricks.swap import Swap
from gaic_lab.tricks.transitive import Transitive
from gaic_lab.tricks.vat import Vat
from gaic_lab.tricks.weight_averaging import WeightAveraging

# Tricks apply in this order: rows are filtered, then derived, then pseudo-labelled.
TRICKS: dict[str, type[Trick]] = {
    "confident_learning": ConfidentLearning,
    "transitive": Transitive,
    "label_smoothing": LabelSmoothing,
    "pseudo_labels": PseudoLabels,
    "swap": Swap,
    "fgm": Fgm,
    "vat": Vat,
    "rdrop": RDrop,
    "mixup": Mixup,
    "mixtext": MixText,
    "layer_decay": LayerDecay,
    "weight_averaging": WeightAveraging,
    "both_orders": BothOrders,
}


def trick_table(params: Mapping[str, Any], folder: Path) -> dict[str, type[Trick]]:
    """The built-in tricks, then the user's own whose files `params` names."""
    return TRICKS | own_tricks(params, folder, taken=TRICKS)
