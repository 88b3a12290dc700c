"""Lower learning rates for lower layers (Howard and Ruder 2018)."""

from typing import Annotated

from pydantic import Field

from gaic_lab.training.run import Run
from gaic_lab.training.trick import Trick


class LayerDecay(Trick):
    pretrains = True

    decay: Annotated[float, Field(gt=0, le=1)] = 0.9
    """Each layer's rate, as a share of the one above."""

    def start(self, run: Run) -> None:
        run.report["layer_decay.lowest_rate"] = self.decay ** (run.model.encoder.depth + 1)

    def lr_scale(self, parameter: str, run: Run) -> float:
        above = run.model.layers_above(parameter)
        if above is None:  # Word vectors: a table made for our own vocabulary is new, and decay would starve it.
            above = 0 if run.corpus.vocabulary.words else run.model.encoder.depth + 1
        return self.decay**above
