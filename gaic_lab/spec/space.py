"""A search space: in the study file a value is fixed, a list is a choice and a {low, high} table is a range."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any, Self

from pydantic import model_validator

from gaic_lab.errors import InputError
from gaic_lab.spec.params import PRETRAIN_TRICK_TABLE, TRICK_TABLES, Params, is_switch
from gaic_lab.spec.recipe import idle_because
from gaic_lab.spec.settings import Settings

_LARGEST = 1e15


@dataclass(frozen=True)
class Choice:
    """A dimension that takes one of some listed values."""

    values: tuple[Any, ...]

    @property
    def start(self) -> Any:
        return self.values[0]

    @property
    def extremes(self) -> tuple[Any, ...]:
        return self.values

    def __contains__(self, value: object) -> bool:
        return value in self.values


class Range(Settings):
    """A dimension that takes a number between two bounds."""

    low: int | float
    high: int | float
    log: bool = False

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if max(abs(self.low), abs(self.high)) > _LARGEST:
            raise ValueError(f"low and high should lie within ±{_LARGEST:g}")
        if self.low >= self.high:
            raise ValueError(f"low = {self.low} should be below high = {self.high}")
        if self.log and self.low <= 0:
            raise ValueError("a log range needs low above 0")
        return self

    @property
    def whole(self) -> bool:
        return isinstance(self.low, int) and isinstance(self.high, int)

    @property
    def start(self) -> float:
        middle = math.sqrt(self.low) * math.sqrt(self.high) if self.log else self.low / 2 + self.high / 2
        return round(middle) if self.whole else self.tidy(middle)

    @property
    def extremes(self) -> tuple[float, ...]:
        return self.low, self.high

    @property
    def values(self) -> range | tuple[float]:
        """Every value of a whole range; a real one is stood for by its middle."""
        return range(int(self.low), int(self.high) + 1) if self.whole else (self.start,)

    def tidy(self, value: float) -> float:
        """The value to four significant digits, which is enough for any setting and which a person can retype."""
        return value if self.whole else min(max(float(f"{value:.4g}"), self.low), self.high)

    def __contains__(self, value: object) -> bool:
        return isinstance(value, int | float) and self.low <= value <= self.high


Dimension = Choice | Range

# Settings that decide whether others have an effect are chosen first.
DECIDING = ("model.base", "finetune.objective", "pretrain.epochs")


@dataclass(frozen=True)
class Space:
    """The fixed settings of a study, and the dimensions that it searches."""

    fixed: Params
    dimensions: dict[str, Dimension]

    @classmethod
    def parse(cls, tables: Mapping[str, Any]) -> "Space":
        fixed: Params = {}
        dimensions: dict[str, Dimension] = {}
        for key, value in _leaves(tables):
            if isinstance(value, dict):
                dimensions[key] = Range.parse(value, key)
            elif not isinstance(value, list):
                fixed[key] = value
            elif not value or any(isinstance(item, list | dict) for item in value):
                raise InputError(f"{key} = {value!r}: a choice is a list of plain values")
            elif len(values := list(dict.fromkeys(value))) == 1:
                fixed[key] = values[0]
            else:
                dimensions[key] = Choice(tuple(sorted(values, key=bool) if is_switch(key) else values))
        order = sorted(dimensions, key=lambda key: ((*DECIDING, key).index(key), not is_switch(key), key))
        return cls(fixed, {key: dimensions[key] for key in order})

    @property
    def switches(self) -> list[str]:
        """The tricks that the search turns on and off."""
        return [key for key in self.dimensions if is_switch(key)]

    def point(self, choose: Callable[[str, Dimension], Any]) -> Params:
        """A point, asking `choose` only for the dimensions that have an effect there."""
        params = dict(self.fixed)
        for key, dimension in self.dimensions.items():
            if not idle_because(key, params):
                params[key] = choose(key, dimension)
        return params

    def near_start(self, changes: Mapping[str, Any]) -> Params:
        """The baseline (fewest tricks, first choices, the middle of each range), but for `changes`."""
        return self.point(lambda key, dimension: changes.get(key, dimension.start))

    def points(self) -> Iterator[Params]:
        """Every point, lazily; a real range gives only its middle."""

        def extend(params: Params, keys: list[str]) -> Iterator[Params]:
            if not keys:
                yield params
            elif idle_because(keys[0], params):
                yield from extend(params, keys[1:])
            else:
                for value in self.dimensions[keys[0]].values:
                    yield from extend(params | {keys[0]: value}, keys[1:])

        return extend(dict(self.fixed), list(self.dimensions))

    def count(self, most: int) -> int:
        """The number of points, or `most` if there are more."""
        if any(isinstance(dimension, Range) and not dimension.whole for dimension in self.dimensions.values()):
            return most
        return len(list(islice(self.points(), most)))

    def nearest(self, params: Mapping[str, Any]) -> Params:
        """The point that agrees with `params` wherever this space allows it."""
        return self.near_start({key: params[key] for key, dim in self.dimensions.items() if params.get(key) in dim})


def _leaves(tables: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in tables.items():
        key = prefix + name
        is_trick = prefix.removesuffix(".") in TRICK_TABLES
        if "." in name:
            raise InputError(f"unknown key {key!r}; write it without the quotes")
        if is_trick and isinstance(value, dict):
            yield from _leaves({"enabled": True} | value, f"{key}.")
        elif is_trick:
            raise InputError(f"{key} should be a table: write [{key}] and, under it, enabled = …")
        elif not prefix or key == PRETRAIN_TRICK_TABLE:
            if not isinstance(value, dict):
                raise InputError(f"{key} must be a table, not {value!r}")
            yield from _leaves(value, f"{key}.")
        else:
            yield key, value
