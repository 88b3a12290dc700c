"""From a recipe to its jobs."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from itertools import product
from typing import Self, cast

from gaic_lab.data.fold_rows import FoldRows, deal_rows, refit_rows
from gaic_lab.data.split import Split
from gaic_lab.data.texts import Texts
from gaic_lab.errors import InputError, faults_in
from gaic_lab.execution.corpora import Corpora
from gaic_lab.execution.plan import Plan
from gaic_lab.execution.recipe_checks import check_recipe
from gaic_lab.hashing import digest, stream
from gaic_lab.jobs.constant import ConstantJob
from gaic_lab.jobs.fold import FoldJob
from gaic_lab.jobs.job import Job
from gaic_lab.jobs.lexical import LexicalJob
from gaic_lab.jobs.pretrain import PretrainJob
from gaic_lab.jobs.similarity import SimilarityJob
from gaic_lab.jobs.soft_labels import NOT_STORED, SoftLabelsJob
from gaic_lab.jobs.training_job import TrainingJob
from gaic_lab.jobs.trees import TreesJob
from gaic_lab.jobs.versions import describe_parts, differing_parts
from gaic_lab.model.base import Base
from gaic_lab.model.build import check_base, try_adapter
from gaic_lab.model.corpora import CORPUS_VERSION, LOWERCASE, build_corpus, reads_ids, tokenizer_mends
from gaic_lab.model.tokenizer import own_vocabulary, rows_by_frequency
from gaic_lab.spec.params import Params, names_a_trial, nest
from gaic_lab.spec.recipe import Recipe
from gaic_lab.spec.settings import SCRATCH, Model, Precision, Tokenising, Trees
from gaic_lab.store.queries import find_study, find_trial
from gaic_lab.store.sources import aliases, trick_sources
from gaic_lab.store.tables import Study, Trial
from gaic_lab.store.workspace import Workspace
from gaic_lab.training.trick import Trick
from gaic_lab.tricks.loading import TrickLoader

_INHERITED = {
    "model.dropout",
    "finetune.lr",
    "finetune.batch_size",
    "pretrain.lr",
    "pretrain.batch_size",
    "pretrain.mask_rate",
}
"""The settings whose defaults a recipe takes from the trial that its `model.base` names."""

Sources = Mapping[str, str] | None
"""Recorded sources of users' tricks, by the trick's name, to run instead of what the files hold now."""


def _stored_inputs(recipe: Recipe[Trick]) -> dict[str, str]:
    return {key: name for trick in recipe.tricks.values() for key, name in trick.stored_inputs().items()}


class Planner:
    """Turns recipes into jobs, for one version of a study's data."""

    def __init__(
        self,
        workspace: Workspace,
        tricks: TrickLoader,
        texts: Texts,
        split: Split,
        folds: Collection[int] = (),
        corpora: Corpora | None = None,
    ) -> None:
        self.workspace, self.texts, self.split = workspace, texts, split
        self.corpora = corpora or Corpora(workspace.artifacts)
        self._every_part = deal_rows(texts, split)
        self.parts = self._parts(folds) or self._every_part
        """The rows of each fold that is run: the given `folds`, or else all."""
        self._tricks, self._aliases = tricks, aliases(workspace)
        self._bases: dict[Base, Base] = {}
        self._tokenizer_mends = cache(tokenizer_mends)
        self._checked: set[tuple[Model, bool]] = set()
        self._origins: dict[str, tuple[Params, PretrainJob]] = {}

    @classmethod
    def from_store(
        cls,
        workspace: Workspace,
        study: Study,
        data_key: str,
        corpora: Corpora | None = None,
        late: Texts | None = None,
    ) -> Self:
        """A planner for data that the study has run on. It reads neither the study file nor the data files.

        Any `late` pairs become the test rows.
        """
        tricks, artifacts = TrickLoader(workspace.folder_of(study)), workspace.artifacts
        texts = artifacts.texts(data_key)
        return cls(
            workspace, tricks, texts.with_test(late) if late else texts, artifacts.split(data_key), study.folds, corpora
        )

    def _parts(self, folds: Collection[int]) -> dict[int, FoldRows]:
        return {fold: part for fold, part in self._every_part.items() if fold in folds}

    @cached_property
    def refit_part(self) -> FoldRows:
        return refit_rows(self.texts, self.split)

    def recipe(self, params: Params, sources: Sources = None) -> Recipe[Trick]:
        if names_a_trial(base := params.get("model.base")):  # Its rates are those that suit that trial's model.
            params = {key: value for key, value in self._origin(str(base))[0].items() if key in _INHERITED} | params
        return Recipe.parse(params, self._tricks.table(params, sources))

    def _origin(self, name: str) -> tuple[Params, PretrainJob]:
        """The recipe and the pretraining of the trial that a `model.base` names as `STUDY:N`."""
        if name not in self._origins:
            with faults_in(f"model.base = {name!r}"):
                trial = find_trial(self.workspace, find_study(self.workspace, name.partition(":")[0]), name)
                planner = Planner.from_store(self.workspace, trial.study, trial.data_key, self.corpora)
                start = planner.replan(trial).jobs[0].starts_from if trial.has_recipe else None
                if not isinstance(start, PretrainJob):
                    raise InputError("that trial has no pretraining")
            self._origins[name] = trial.params, start
        return self._origins[name]

    def _resolved(self, model: Model) -> tuple[Model, PretrainJob | None]:
        """The model itself or, for `STUDY:N`, that trial's, with the pretraining to start from."""
        if not names_a_trial(model.base):
            return model, None
        start = self._origin(model.base)[1]
        return start.model.model_copy(update={"dropout": model.dropout}), start

    def base(self, model: Model) -> Base | None:
        if start := self._resolved(model)[1]:
            return start.base
        if model.base == SCRATCH:
            return None
        base = Base.locate(self._tricks.folder, model.base, model.counts, model.corpus)
        return self._bases.setdefault(base, base)  # The first one has its key and configuration cached.

    def plan(
        self,
        params: Params,
        teacher: Params,
        seeds: Sequence[int],
        precision: Precision,
        sources: Sources = None,
        folds: Collection[int] = (),
    ) -> Plan:
        """The jobs of a recipe, on the given `folds` or else on those that are run."""
        recipe, taught_by = self._recipes(params, teacher, sources)
        jobs = {
            fold: {seed: self._fold_job(recipe, taught_by, part, seed, precision) for seed in seeds}
            for fold, part in (self._parts(folds) or self.parts).items()
        }
        identity = self.identity(params, teacher, seeds, sources)
        used = [(one.tokenising, self.base(one.model)) for one in filter(None, (recipe, taught_by))]
        mends = {base.name: self._keyed_mends(settings, base) for settings, base in used if base}
        for_refit = [self.soft_labels(name, self.refit_part) for name in _stored_inputs(recipe).values()]
        teacher_params = taught_by.params if taught_by else None
        return Plan(recipe.params, teacher_params, list(seeds), precision, identity, jobs, mends, for_refit)

    def soft_labels(self, name: str, part: FoldRows) -> Job:
        """The job under whose key these rows' student finds the soft labels of that name."""
        return SoftLabelsJob(self.corpus_key(Tokenising(), None), name, part)

    def examples(self, recipe: Recipe[Trick]) -> list[TrainingJob]:
        """A job for each of the recipe's stages, with no teacher."""
        job = self._fold_job(recipe, None, next(iter(self.parts.values())), 0, "fp32")
        return [stage for stage in job.lineage().values() if isinstance(stage, TrainingJob)]

    def identity(self, params: Params, teacher: Params, seeds: Sequence[int], sources: Sources = None) -> str:
        """The identity that the plan would have, for less work."""
        recipes, part = self._recipes(params, teacher, sources), next(iter(self._every_part.values()))
        return digest([self._fold_job(*recipes, part, seed, "fp32").key for seed in seeds])

    def plan_today(self, trial: Trial) -> Plan:
        """The jobs that a stored trial's recipe and recorded sources give today, on its folds and the study's."""
        sources, precision = trick_sources(self.workspace, trial), cast(Precision, trial.precision)
        return self.plan(
            trial.params, trial.teacher or {}, trial.seeds, precision, sources, {*self.parts, *trial.folds}
        )

    def replan(self, trial: Trial) -> Plan:
        """The very jobs of a stored trial, loaded in detail. If they cannot be had, an InputError says why."""
        plan = self.plan_today(trial)
        if not plan.repeats(trial):
            parts = describe_parts(differing_parts([plan.version, trial.version])) or "gaic-lab"
            raise InputError(f"it ran with another version of {parts}")
        return plan

    def reference(self, name: str, settings: Tokenising, params: Params, more: Collection[int] = ()) -> Plan:
        """The plan of a reference, on the folds that are run and any `more`. `params` are from the `[trees]` table."""
        parts = self._parts({*self.parts, *more})
        folds = {fold: {0: self.reference_job(name, settings, params, part)} for fold, part in parts.items()}
        return Plan(params, None, [0], "", digest([jobs[0].key for jobs in folds.values()]), folds)

    def reference_job(self, name: str, settings: Tokenising, params: Params, part: FoldRows) -> Job:
        corpus = self.corpus_key(Tokenising(tokens=settings.tokens), None)
        part = part.sample(params.get("trees.rows", len(part.train)), stream("reference rows"))
        if name != "trees":
            return (LexicalJob if name == "lexical" else ConstantJob)(corpus, part)
        trees, similarity = Trees.parse(nest(params)["trees"], "trees"), None
        if trees.encoder:
            with faults_in("trees.encoder"):
                encoder = self.base(Model(base=trees.encoder))
                if encoder is None or reads_ids(self.texts, settings, encoder):
                    raise InputError("it takes a pretrained model, and plain text")
                similarity = SimilarityJob(self.corpus_key(Tokenising(tokens=settings.tokens), encoder), encoder)
        return TreesJob(corpus, part, trees.graph, similarity)

    def refit(self, trial: Trial, settings: Tokenising) -> list[Job]:
        """For each of a stored trial's seeds, its job on every labelled row. `settings` are its study's."""
        part = self.refit_part
        if not trial.has_recipe:
            return [self.reference_job(trial.name, settings, trial.params, part)]
        plan = self.replan(trial)  # The trial's score stands only for the code that it ran with.
        recipes = self._recipes(trial.params, trial.teacher or {}, trick_sources(self.workspace, trial))
        return [self._fold_job(*recipes, part, seed, cast(Precision, plan.precision)) for seed in trial.seeds]

    def _recipes(self, params: Params, teacher: Params, sources: Sources) -> tuple[Recipe[Trick], Recipe[Trick] | None]:
        """The recipe, and its teacher's if one of its tricks asks for a teacher."""
        recipe = self.recipe(params, sources)
        if not any(trick.needs_teacher for trick in recipe.tricks.values()):
            return recipe, None
        # Loading both at once refuses a trick's name that stands for two files.
        self._tricks.table(params | {f"teacher.{key}": value for key, value in teacher.items()}, sources)
        return recipe, self.recipe(teacher, sources)

    def _fold_job(
        self, recipe: Recipe[Trick], teacher: Recipe[Trick] | None, part: FoldRows, seed: int, precision: Precision
    ) -> Job:
        def untaught(of: Recipe[Trick]) -> FoldJob:
            base, (settings, start) = self.base(of.model), self._resolved(of.model)
            model = self.corpus_key(of.tokenising, base), of.tokenising, settings, base
            run = seed, precision, self._aliases
            if of.pretrain.epochs:
                start = PretrainJob(*model, of.pretrain, of.pretrain_tricks, *run, start)
            stored = {key: self.soft_labels(name, part) for key, name in _stored_inputs(of).items()}
            return FoldJob(*model, of.finetune, of.tricks, *run, part, start, stored)

        teachers = dict((job := untaught(recipe)).teachers)
        for trick in recipe.tricks.values():
            if trick.needs_teacher and teacher:
                teachers |= cast(dict[str, Job], trick.upstream(untaught(teacher)))
        return replace(job, teachers=teachers)

    def corpus_key(self, settings: Tokenising, base: Base | None) -> str:
        """The key under which `corpora` has the study's pairs, tokenised in this way."""
        ids, mends = reads_ids(self.texts, settings, base), self._keyed_mends(settings, base)
        min_count = settings.min_count if base is None or ids else None
        base_version = base and self._aliases.get(base.key, base.key)
        key = digest(CORPUS_VERSION, self.texts.key, ids, settings.max_length, min_count, base_version, *mends)
        return self.corpora.define(key, lambda: build_corpus(self.texts, settings, base, self._mends(settings, base)))

    def _mends(self, settings: Tokenising, base: Base | None) -> list[str]:
        return [] if base is None or reads_ids(self.texts, settings, base) else self._tokenizer_mends(base)

    def _keyed_mends(self, settings: Tokenising, base: Base | None) -> list[str]:
        """Those that change how this study's own pairs are read."""
        return [mend for mend in self._mends(settings, base) if mend != LOWERCASE or self.texts.have_capitals]

    def check(self, recipe: Recipe[Trick]) -> None:
        """Refuse, before any training, a recipe that could not run on this data."""
        model, base = self._resolved(recipe.model)[0], self.base(recipe.model)
        ids = reads_ids(self.texts, recipe.tokenising, base)
        check_recipe(recipe, model, base, self.split.task, has_test=bool(self.texts.test_rows))
        for name, part in product(_stored_inputs(recipe).values(), self.parts.values()):
            if not self.workspace.artifacts.is_whole("results", self.soft_labels(name, part).key):
                raise InputError(f"tricks.distillation.soft_labels = {name!r}: {NOT_STORED}")
        if base is None or (model, ids) in self._checked:
            return
        if not ids and (model.embeddings or model.counts or model.corpus):
            raise InputError("model.embeddings, counts and corpus apply only to ids; text uses the base's tokenizer")
        check_base(model, base)
        if not ids:
            own_vocabulary(base)
        elif model.embeddings != "random":
            rows_by_frequency(base)
        if not base.is_packed:
            try_adapter(model, base, self.corpora[self.corpus_key(recipe.tokenising, base)])
        self._checked.add((model, ids))
