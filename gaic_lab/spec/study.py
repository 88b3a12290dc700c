"""Reading and checking a study file."""

import re
import tomllib
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Literal

from pydantic import field_validator

from gaic_lab.errors import InputError, faults_in, suggest
from gaic_lab.files import read_text
from gaic_lab.spec.params import Params, is_path, is_switch
from gaic_lab.spec.recipe import Recipe, idle_because
from gaic_lab.spec.settings import DATA_FILES, DataSettings, Precision, Search, Seed, Settings, Tokenising, Trees
from gaic_lab.spec.space import DECIDING, Range, Space

_SEARCHABLE = ("model", "pretrain", "finetune", "tricks")

type TrickTable[T: Settings] = Callable[[Params], Mapping[str, type[T]]]
"""A function that gives the tricks' classes by name, for parameters that may name users' trick files."""


class Heading(Settings):
    """The settings above a study file's first table."""

    name: str
    """The study's name. By default, the file's."""
    seed: Seed = 0
    """Seeds the search and the training."""
    precision: Precision | Literal["auto"] = "auto"
    """`auto` takes bf16 where the hardware has it, else fp16 on a GPU and fp32 on a CPU."""

    @field_validator("name")
    @classmethod
    def _safe(cls, name: str) -> str:
        name = unicodedata.normalize("NFC", name)  # macOS spells accents apart from their letters.
        if not re.fullmatch(r"\w[\w.\- ]{0,63}(?<![. ])", name):
            raise ValueError("should be up to 64 letters, digits, spaces, dots, dashes and underscores")
        return name


@dataclass(frozen=True)
class StudyOutline:
    """The parts of a study file that can be read without loading its tricks."""

    path: Path
    text: str
    heading: Heading
    data: DataSettings
    search: Search
    space: Space
    teacher: Params | None
    """The `[teacher]` table, where the file has one."""
    start: Params | None
    """The `[start]` table, where the file has one: the settings in which the first trial differs from the baseline."""
    trees: Trees | None

    @property
    def folder(self) -> Path:
        return self.path.parent

    @property
    def data_paths(self) -> list[Path]:
        """The data files that it names."""
        return [self.folder / name for kind in DATA_FILES for name in self.data.files(kind)]

    @property
    def recipe_paths(self) -> list[Path]:
        """The tricks' files and the bases' folders and files that it names."""
        choices = [(key, value) for key, dimension in self.space.dimensions.items() for value in dimension.extremes]
        settings = [*self.space.fixed.items(), *(self.teacher or {}).items(), *choices]
        settings += [("trees.encoder", self.trees.encoder)] if self.trees and self.trees.encoder else []
        return [self.folder / str(value) for key, value in settings if is_path(key)]

    @property
    def seeds(self) -> list[int]:
        return list(range(self.heading.seed, self.heading.seed + self.search.seeds))


@dataclass(frozen=True)
class StudyFile[T: Settings](StudyOutline):
    """A study file whose every setting has been checked."""

    tricks: TrickTable[T]

    def recipe(self, params: Params) -> Recipe[T]:
        return Recipe.parse(params, self.tricks(params))

    def probes(self) -> Iterator[Recipe[T]]:
        """Recipes that between them hold every choice and both ends of every range."""
        return map(self.recipe, _probe_points(self.space))


def load_outline(path: Path, text: str | None = None) -> StudyOutline:
    """Read the study file at `path`, or the `text` that it once had. None of the user's code runs."""
    text = read_text(path) if text is None else text
    with faults_in(path):
        return _parse(path, text)


def load_study[T: Settings](path: Path, tricks: TrickTable[T], text: str | None = None) -> StudyFile[T]:
    """Read and check the study file at `path`, or the `text` that it once had."""
    outline = load_outline(path, text)
    with faults_in(path):
        study = StudyFile(**vars(outline), tricks=tricks)
        study = replace(study, space=_with_real_ranges(study))
        _check(study)
    return study


def _parse(path: Path, text: str) -> StudyOutline:
    try:
        tables = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        hint = "; write a Windows path in single quotes or with /" if "\\" in text else ""
        raise InputError(f"not valid TOML: {error}{hint}") from None
    known = [*Heading.model_fields, "data", "search", "teacher", "start", "trees", *_SEARCHABLE]
    for key in tables:
        if key not in known:
            raise InputError(f"unknown key {key}; {suggest(key, known)}")
    heading = Heading.parse({"name": path.stem} | {k: v for k, v in tables.items() if k in Heading.model_fields}, "")
    data = DataSettings.parse(tables.get("data", {}), "data")
    tokenising = {"data": data.model_dump(include=set(Tokenising.model_fields), exclude_none=True)}
    space = Space.parse(tokenising | {key: tables[key] for key in _SEARCHABLE if key in tables})
    teacher = None
    if "teacher" in tables:
        if not isinstance(tables["teacher"], dict) or (own := Space.parse(tokenising | tables["teacher"])).dimensions:
            raise InputError("teacher must be a table of fixed settings")
        teacher = own.fixed
    start = _start(tables["start"], space) if "start" in tables else None
    trees = Trees.parse(tables["trees"], "trees") if "trees" in tables else None
    search = Search.parse(tables.get("search", {}), "search")
    return StudyOutline(path, text, heading, data, search, space, teacher, start, trees)


def _start(table: object, space: Space) -> Params:
    """The table's settings, each of which must be one that the space allows."""
    if not isinstance(table, dict) or (own := Space.parse(table)).dimensions:
        raise InputError("start must be a table of fixed settings")
    for key, value in own.fixed.items():
        if value not in space.dimensions.get(key, [space.fixed.get(key)]):
            raise InputError(f"start.{key} = {value!r} lies outside the study's space; change it, or take it out")
    return own.fixed


def _probe_points(space: Space) -> Iterator[Params]:
    deciding = [key for key in DECIDING if key in space.dimensions]
    for values in product(*(space.dimensions[key].extremes for key in deciding)):
        all_on = dict(zip(deciding, values, strict=True)) | dict.fromkeys(space.switches, True)
        yield space.near_start(all_on)
        for key, dimension in space.dimensions.items():
            for value in dimension.extremes:
                yield space.near_start(all_on | {key: value})


def _with_real_ranges[T: Settings](study: StudyFile[T]) -> Space:
    """The space, with `{low = 0, high = 1}` as a range of reals wherever the setting is a real number."""
    space, recipes = study.space, [recipe.params for recipe in study.probes()]
    dimensions = dict(space.dimensions)
    for key, dim in dimensions.items():
        if isinstance(dim, Range) and any(isinstance(params.get(key), float) for params in recipes):
            dimensions[key] = Range(low=float(dim.low), high=float(dim.high), log=dim.log)
    return Space(space.fixed, dimensions)


def _check[T: Settings](study: StudyFile[T]) -> None:
    """Refuse settings that no trial would use. Those under a switch that is off are checked as if it were on."""
    space, points = study.space, list(_probe_points(study.space))
    switched_on: Params = {key: True for key, value in space.fixed.items() if is_switch(key) and value is False}
    if space.fixed.get("pretrain.epochs") == 0:
        switched_on["pretrain.epochs"] = 1
    points = [point | switched_on for point in points]
    for point in _probe_points(Space(space.fixed | switched_on, space.dimensions)):
        study.recipe(point)
    for key in [*space.fixed, *space.dimensions]:
        if all(reasons := [idle_because(key, point) for point in points]):
            raise InputError(f"{key} {reasons[0]}")
    if study.teacher is not None:
        Recipe.parse(study.teacher, study.tricks(study.teacher))
