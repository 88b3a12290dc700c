"""From a recipe to its jobs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gaic_lab.data.corpus import Corpus
from gaic_lab.data.dataset import Split, Texts
from gaic_lab.errors import InputError
from gaic_lab.hashing import digest
from gaic_lab.jobs.job import CORE_VERSION, FoldJob, FoldRows, Job, PretrainJob
from gaic_lab.jobs.lexical import LexicalJob
from gaic_lab.model.base import Base
from gaic_lab.model.build import check_base
from gaic_lab.model.corpora import build_corpus, reads_ids, retokenise
from gaic_lab.model.tokenizer import own_vocabulary, rows_by_frequency
from gaic_lab.spec.params import Params
from gaic_lab.spec.recipe import Recipe
from gaic_lab.spec.settings import SCRATCH, Model, Precision, Tokenising
from gaic_lab.spec.study import StudyFile
from gaic_lab.store.artifacts import Artifacts
from gaic_lab.store.tables import Role
from gaic_lab.training.trick import Trick
from gaic_lab.tricks import trick_table


@dataclass(frozen=True)
class Plan:
    params: Params
    teacher: Params | None
    """None where no trick asks for one."""
    seeds: list[int]
    precision: str
    identity: str
    folds: dict[int, dict[int, Job]]
    """By fold, then by seed."""

    @property
    def jobs(self) -> list[Job]:
        return [job for by_seed in self.folds.values() for job in by_seed.values()]

    @cached_property
    def roles(self) -> dict[str, Role]:
        roles: dict[str, Role] = {
            key: "pretraining" if isinstance(behind, PretrainJob) else "teacher"
            for job in self.jobs
            for key, behind in job.lineage().items()
        }
        return roles | {job.key: "fold" for job in self.jobs}


class Planner:
    """Plans for one study's data. This is where labels are dealt out: to each fold, those of its training rows."""

    def __init__(self, file: StudyFile[Trick], texts: Texts, split: Split, artifacts: Artifacts) -> None:
        self.file, self.texts, self.split, self.artifacts = file, texts, split, artifacts
        self.parts = {}
        for fold, valid in split.rows.items():
            train = np.flatnonzero(split.folds != fold)
            self.parts[fold] = FoldRows(train, split.labels[train], valid)
        self._bases: dict[Base, Base] = {}
        self._corpora: dict[str, Callable[[], Corpus]] = {}
        self._checked: set[tuple[Model, bool]] = set()

    def recipe(self, params: Params) -> Recipe[Trick]:
        known = self.file.table  # A trick's file is read once, so that editing it cannot change a running study.
        unseen = {key: value for key, value in params.items() if key.split(".")[-2:][0] not in known}
        return Recipe.parse(params, {**known, **trick_table(unseen, self.file.folder)})

    def base(self, model: Model) -> Base | None:
        if model.base == SCRATCH:
            return None
        base = Base.locate(model, self.file.folder)
        return self._bases.setdefault(base, base)  # The first one has its key and configuration cached.

    def plan(self, params: Params, teacher: Params, seeds: Sequence[int], precision: Precision) -> Plan:
        recipe = self.recipe(params)
        taught = any(trick.needs_teacher for trick in recipe.tricks.values())
        teacher_recipe = self.recipe(teacher) if taught else None
        folds = {
            fold: {seed: self._fold_job(recipe, teacher_recipe, part, seed, precision) for seed in seeds}
            for fold, part in self.parts.items()
        }
        identity = self.identity(params, teacher, seeds)
        return Plan(
            recipe.params, teacher_recipe.params if teacher_recipe else None, list(seeds), precision, identity, folds
        )

    def identity(self, params: Params, teacher: Params, seeds: Sequence[int]) -> str:
        recipe, teacher_recipe, part = self.recipe(params), self.recipe(teacher), next(iter(self.parts.values()))
        return digest([self._fold_job(recipe, teacher_recipe, part, seed, "fp32").key for seed in seeds])

    def lexical(self) -> Plan:
        corpus = self.corpus_key(Tokenising(tokens=self.file.data.tokens), None)
        folds: dict[int, dict[int, Job]] = {fold: {0: LexicalJob(corpus, part)} for fold, part in self.parts.items()}
        return Plan({}, None, [0], "", digest([jobs[0].key for jobs in folds.values()]), folds)

    def _fold_job(
        self, recipe: Recipe[Trick], teacher: Recipe[Trick] | None, part: FoldRows, seed: int, precision: Precision
    ) -> Job:
        def alone(of: Recipe[Trick]) -> FoldJob:
            base = self.base(of.model)
            corpus = self.corpus_key(of.tokenising, base)
            pretraining = PretrainJob(corpus, of.model, base, of.pretrain, of.pretrain_tricks, seed, precision)
            start = pretraining if of.pretrain.epochs else None
            return FoldJob(corpus, of.model, base, of.finetune, of.tricks, seed, precision, part, start)

        asked: dict[str, Job] = {}
        for trick in recipe.tricks.values():
            if trick.needs_teacher and teacher:
                asked |= trick.upstream(alone(teacher))
        return replace(alone(recipe), asked=asked)

    def corpus_key(self, settings: Tokenising, base: Base | None) -> str:
        ids = reads_ids(self.texts, settings)
        min_count = settings.min_count if base is None or ids else None
        key = digest(CORE_VERSION, self.texts.key, ids, settings.max_length, min_count, base and base.key)
        self._corpora[key] = lambda: build_corpus(self.texts, settings, base)
        return key

    def late_corpus_key(self, like: str, texts: Texts, base: Base | None) -> str:
        """For other pairs, tokenised as the corpus `like` is."""
        key = digest(like, texts.key)
        self._corpora[key] = lambda: retokenise(texts, self.corpus(like), base)
        return key

    def corpus(self, key: str) -> Corpus:
        self.provide(key)
        return self.artifacts.corpus(key)

    def provide(self, key: str) -> None:
        """See that the workers will find the corpus."""
        if not self.artifacts.is_whole("corpora", key):
            self.artifacts.save_corpus(key, self._corpora[key]())

    def check(self, recipe: Recipe[Trick]) -> None:
        """Refuse, before any training, a recipe that could not run on this data."""
        model, base, ids = recipe.model, self.base(recipe.model), reads_ids(self.texts, recipe.tokenising)
        for name, trick in recipe.pretrain_tricks.items():
            if not trick.pretrains:
                raise InputError(f"pretrain.tricks.{name}: it works on labelled pairs, and pretraining has none")
        tricks: Mapping[str, Trick] = recipe.pretrain_tricks | recipe.tricks
        for name, trick in tricks.items():
            if trick.needs_test and not self.texts.test_rows:
                raise InputError(f"tricks.{name} needs a test file: set data.test, or take the trick out")
            if trick.needs_layers and base and not base.is_packed:
                raise InputError(f"tricks.{name} needs a BERT or NeZha encoder; {model.base} is {base.architecture}")
        if base is None or (model, ids) in self._checked:
            return
        if not ids and (model.embeddings or model.counts or model.corpus):
            raise InputError("model.embeddings, counts and corpus apply only to ids; text uses the base's tokenizer")
        check_base(model, base)
        if not ids:
            own_vocabulary(base)
        elif model.embeddings != "random":
            rows_by_frequency(base)
        self._checked.add((model, ids))

    def teacher(self, stored: Params | None) -> Params:
        """The file's own teacher, else the one used so far while the space still has it, else the baseline."""
        if self.file.teacher is not None:
            recipe = self.recipe(self.file.teacher)
            for name, trick in recipe.tricks.items():
                if trick.needs_teacher:
                    raise InputError(f"teacher.tricks.{name}: a teacher cannot have a teacher of its own")
            return recipe.params

        def untaught(params: Params) -> Params:
            taught = [name for name, trick in self.recipe(params).tricks.items() if trick.needs_teacher]
            return self.recipe(params | {f"tricks.{name}.enabled": False for name in taught}).params

        return untaught(self.file.space.nearest(stored or {}))
