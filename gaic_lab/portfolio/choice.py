"""Choosing the best starting recipe that fits the time, and fetching its base."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gaic_lab.errors import InputError
from gaic_lab.execution.cost import row_passes
from gaic_lab.execution.options import Reporter
from gaic_lab.execution.pace import Pace
from gaic_lab.execution.planner import Planner
from gaic_lab.model.base import Base
from gaic_lab.model.heads import has_token_head
from gaic_lab.portfolio.kind import Kind
from gaic_lab.portfolio.recipes import SizedModel, Starter, portfolio
from gaic_lab.portfolio.sizing import Contest, Size, size_for
from gaic_lab.runtime.corpus import Corpus
from gaic_lab.spec.params import names_a_trial
from gaic_lab.spec.settings import SCRATCH, Model, Tokenising
from gaic_lab.tricks.loading import BUILT_IN

_ENCODER_SHARE = 0.4
_PIECES_A_WORD = 1.15
_SMALL_WIDTH = 100
"""A model of this width runs at half the speed of a wide one."""


@dataclass(frozen=True)
class FirstRecipe:
    """What a study starts with."""

    starter: Starter
    size: Size
    encoder: str | None


@dataclass(frozen=True)
class Chooser:
    """Chooses for one study's data, machine and time."""

    planner: Planner
    kind: Kind
    contest: Contest
    speed: float
    """The machine's floating-point operations a second."""
    measure: Callable[[Starter], Pace]
    """A function that times a few real steps of a recipe."""
    reporter: Reporter

    def choose(self, base: str | None) -> FirstRecipe:
        """The choice for the `base` that the user names or, with none, from the whole portfolio."""
        starters = self._starters(base)
        lacking: set[str] = set()
        encoder = next((one for one in portfolio().encoders if self.kind in one.kinds and base != SCRATCH), None)
        encoding = self._encoding_seconds(encoder) if encoder else 0
        if encoder and (encoding > _ENCODER_SHARE * self.contest.seconds or not self._fetch(encoder, lacking)):
            encoder, encoding = None, 0
        for starter in starters:
            # Only a recipe that should fit is downloaded, and timed.
            is_last = starter is starters[-1]
            if not is_last and not size_for(starter, self.contest, self._guess(starter), encoding).fits:
                continue
            if base is None and not self._fetch(starter, lacking):
                continue
            starter = self._for_base(starter)
            if (size := size_for(starter, self.contest, self.measure(starter), encoding)).fits or is_last:
                break
        if base is None and self.kind != "ids" and starter.base == SCRATCH:
            self.reporter.say(
                f"The model trains from scratch, since no base {'can be had' if lacking else 'fits the time'}."
            )
        return FirstRecipe(starter, size, encoder.base if encoder else None)

    def _starters(self, base: str | None) -> list[Starter]:
        own = [one for one in portfolio().starters if self.kind in one.kinds and base in (None, one.base)]
        if base in (None, SCRATCH):
            return own
        assert base is not None
        found = self._base(base)
        shape = {"base": base, "layers": found.depth or 12, "hidden": found.width} if found else {"base": base}
        if found is None or names_a_trial(base):  # A trial's model keeps that trial's rates.
            inherited = self.planner.recipe({"model.base": base}).finetune.lr
            shape = {"layers": 2, "hidden": 128} | shape | {"lr": inherited}
        kind = self.kind if found else "ids"
        general = [one.model_copy(update=shape) for one in portfolio().any_base if kind in one.kinds]
        return own if any(one.frozen for one in own) else own + general  # Its own may all need more time.

    def _base(self, name: str) -> Base | None:
        return self.planner.base(Model.parse({"base": name}, "model"))

    def _for_base(self, starter: Starter) -> Starter:
        """The recipe less what its base cannot use: dropout that it never had, MLM with no head, or frozen layers."""
        if (base := self._base(starter.base)) is None:
            return starter
        pretrains = self.kind == "ids" or has_token_head(base)
        model = starter.model | ({"dropout": 0.0} if base.dropout == 0 else {})
        frozen = starter.frozen * base.has_own_layers
        return starter.model_copy(
            update={"model": model, "pretraining": starter.pretraining * pretrains, "frozen": frozen}
        )

    def _fetch(self, model: SizedModel, lacking: set[str]) -> bool:
        """Download the model unless it is here. If it cannot be had, add it to `lacking` and return False."""
        if model.base in lacking or (base := self._base(model.base)) is None:
            return model.base not in lacking
        self.reporter.say(f"{model.base}: {model.megabytes} MB, {'here already' if base.is_here else 'downloading'}.")
        try:
            return bool(base.weight_files)
        except InputError as error:
            self.reporter.warn(f"{model.base} cannot be had: {str(error).partition('downloaded: ')[2] or error}")
            lacking.add(model.base)
            return False

    @cached_property
    def _words(self) -> Corpus:
        """The pairs as words, whose number stands for that of any base's tokens."""
        return self.planner.corpora[self.planner.corpus_key(Tokenising(), None)]

    def _token_seconds(self, model: SizedModel) -> float:
        pieces = 1 if model.base == SCRATCH or self.kind in ("ids", "chinese") else _PIECES_A_WORD
        return pieces * model.operations * (1 + (_SMALL_WIDTH / model.hidden) ** 1.5) / self.speed

    def _guess(self, starter: Starter) -> Pace:
        """The pace that the recipe's arithmetic should allow."""
        corpus = self._words
        forward = float(corpus.pair_lengths(corpus.pairs).mean()) * self._token_seconds(starter)
        forward *= 1 if "pooling" in starter.finetune else 1 - 0.8 / starter.layers  # The last layer reads [CLS] only.
        training = forward * row_passes(starter.frozen, sum(BUILT_IN[name]().adds_losses for name in starter.tricks))
        return Pace(forward * row_passes() * bool(starter.pretraining), training, forward)

    def _encoding_seconds(self, encoder: SizedModel) -> float:
        corpus = self._words
        sentences = np.unique(corpus.pairs[: corpus.train_rows + corpus.test_rows])
        return float((corpus.lengths[sentences] + 2).sum()) * self._token_seconds(encoder)
