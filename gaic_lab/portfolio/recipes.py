"""The portfolio: starting recipes, as `portfolio.toml` holds them."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import Field

from gaic_lab.portfolio.kind import Kind
from gaic_lab.spec.params import two_digits
from gaic_lab.spec.settings import SCRATCH, Settings


class SizedModel(Settings):
    """A model, with what it takes to tell its cost before it is downloaded."""

    kinds: list[Kind]
    """The kinds of data that it is for."""
    base: str = SCRATCH
    megabytes: int = 0
    layers: int = 0
    hidden: int = 0

    @property
    def operations(self) -> float:
        """The floating-point operations that one token takes in a forward pass."""
        return 24 * self.layers * self.hidden**2


class EpochRange(Settings):
    """The epochs of fine-tuning that suit a recipe."""

    fewest: float
    """The recipe is not chosen if fewer fit."""
    fair: float
    """More folds are run only if each gets this many."""
    most: float


class Starter(SizedModel):
    """A recipe for a study to start with."""

    epochs: EpochRange
    share: float
    """The share of the time by which it should have ended. The search has the rest."""
    every_fold: bool = False
    """Whether it is chosen only if all the folds fit."""
    pretraining: float = 0.0
    """The share of the time for MLM."""
    fewest_pretraining: float = 0.0
    """The fewest epochs of MLM that it is chosen with. With fewer, a narrower model does better."""
    lr: float | None = None
    """The learning rate of fine-tuning. By default, it falls as the model gets wider."""
    frozen: float = 0.0
    """The share of the layers that are frozen."""
    tricks: list[str] = Field(default_factory=list)
    """The tricks that are on in the first trial."""
    model: dict[str, Any] = Field(default_factory=dict)
    pretrain: dict[str, Any] = Field(default_factory=dict)
    finetune: dict[str, Any] = Field(default_factory=dict)
    """Further settings of those tables."""

    @property
    def rate(self) -> float:
        return self.lr or two_digits(min(3e-4, 1e-4 * (384 / self.hidden) ** 1.7) * (2 if self.frozen else 1))


class Portfolio(Settings):
    """Each list has the best first."""

    starters: list[Starter]
    any_base: list[Starter]
    """Recipes for a base that the user names, and that has none of its own."""
    encoders: list[SizedModel]
    """Sentence encoders for the trees."""


@cache
def portfolio() -> Portfolio:
    return Portfolio.parse(tomllib.loads(Path(__file__).with_name("portfolio.toml").read_text(encoding="utf-8")), "")
