"""The database's tables. A change here needs a migration, and its revision in `database.REVISION`."""

from __future__ import annotations

from collections.abc import Collection
from datetime import datetime
from math import fsum
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from sqlalchemy import JSON, Float, ForeignKey, String, UniqueConstraint
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

from gaic_lab.jobs.versions import DATA, Version
from gaic_lab.tasks.metrics import METRICS, Metric

if TYPE_CHECKING:
    from gaic_lab.tasks.task import Task

State = Literal["complete", "running", "pruned", "failed", "reference"]
Origin = Literal[
    "start",
    "baseline",
    "block",
    "search",
    "try",
    "ablate",
    "confirm",
    "distil",
    "import",
    "track",
    "merge",
    "lexical",
    "constant",
    "trees",
]
Role = Literal["pretraining", "fold", "teacher", "late"]
REFERENCES = {"lexical": -1, "constant": -2, "trees": -3}
"""The trial number of each of a study's references, by its name, which is also its origin."""


class TableBase(DeclarativeBase):
    """The base of our tables."""

    type_annotation_map: ClassVar = {
        float: Float,
        State: String,
        Origin: String,
        dict[str, Any]: JSON(none_as_null=True),
        list[Any]: JSON,
    }


class DataVersion(TableBase):
    """One version of a study's pairs and folds. The pairs themselves are an artifact under the same key."""

    __tablename__ = "lab_data"

    key: Mapped[str] = mapped_column(primary_key=True)
    split_key: Mapped[str]
    test_key: Mapped[str]
    report: Mapped[dict[str, Any]]


class Study(TableBase):
    """A study, as it last ran."""

    __tablename__ = "lab_studies"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    file: Mapped[str]
    """The study file's path. Like all stored paths, it is relative to the workspace if it lies inside."""
    text: Mapped[str]
    """The study file as it was last run."""
    inputs: Mapped[list[Any]]
    """The files that it reads, which no output may overwrite."""
    input_digests: Mapped[dict[str, Any]] = mapped_column(default=dict)
    """The digest of each of those files' bytes, when it was last seen to hold the study's data."""
    next_number: Mapped[int] = mapped_column(default=0)
    """The number of its next trial. A dropped trial's number is never used again."""
    data_key: Mapped[str] = mapped_column(ForeignKey(DataVersion.key))
    format_key: Mapped[str | None] = mapped_column("form_key")
    """The artifact that holds the submission's format, given a test file."""
    folds: Mapped[list[Any]] = mapped_column(default=list)
    """The folds that it runs."""
    task_record: Mapped[dict[str, Any]] = mapped_column("task", default=dict)
    metric_name: Mapped[str]
    keep: Mapped[int]
    teacher: Mapped[dict[str, Any]]
    last_run: Mapped[datetime]

    data: Mapped[DataVersion] = relationship(lazy="joined")

    @property
    def metric(self) -> Metric:
        return METRICS[self.metric_name]

    @property
    def task(self) -> Task:
        """Its task, with the labels as its train file spells them."""
        from gaic_lab.tasks.choice import restore_task  # It imports numpy, which a listing can do without.

        return restore_task(self.task_record)


class Trial(TableBase):
    """One recipe's run over the folds, a reference, an import, or a user's own script."""

    __tablename__ = "lab_trials"
    __table_args__ = (UniqueConstraint("study_id", "number", "data_key"), {"sqlite_autoincrement": True})

    id: Mapped[int] = mapped_column(primary_key=True)
    study_id: Mapped[int] = mapped_column(ForeignKey(Study.id, ondelete="CASCADE"))
    number: Mapped[int]
    data_key: Mapped[str] = mapped_column(ForeignKey(DataVersion.key))
    state: Mapped[State]
    origin: Mapped[Origin]
    identity: Mapped[str]
    """A digest that is equal where two trials would run the same jobs, precision aside."""
    params: Mapped[dict[str, Any]]
    seeds: Mapped[list[Any]]
    precision: Mapped[str]
    version: Mapped[dict[str, Any]] = mapped_column(default=dict)
    """The version of each piece of code, and of each base, that it ran with. See `jobs.versions`."""
    pinned: Mapped[bool] = mapped_column(default=False)
    """Whether the user has asked to keep its models."""
    folds: Mapped[list[Any]] = mapped_column(default=list)
    """The folds that it has finished, in order."""
    scores: Mapped[dict[str, Any]] = mapped_column(default=dict)
    """For each metric, the score of each of those folds, as a mean over the seeds."""
    seconds: Mapped[float] = mapped_column(default=0.0)
    """What it would have cost with nothing cached."""
    note: Mapped[str] = mapped_column(default="")
    failure: Mapped[str] = mapped_column(default="")
    retry: Mapped[bool] = mapped_column(default=False)
    """Whether it stopped through no fault of its recipe, so that a later run takes it up again."""
    finished: Mapped[datetime | None]

    # Listings of thousands of trials do without these.
    teacher: Mapped[dict[str, Any] | None] = mapped_column(deferred_group="detail")
    jobs: Mapped[dict[str, Any]] = mapped_column(default=dict, deferred_group="detail")
    """The Role of every job that it plans, by key. A key names the job's predictions and weights."""
    pretraining_losses: Mapped[list[Any]] = mapped_column(default=list, deferred_group="detail")
    software: Mapped[dict[str, Any]] = mapped_column("versions", default=dict, deferred_group="detail")
    """The releases of Python and of the main libraries."""
    log: Mapped[str] = mapped_column(default="", deferred_group="detail")

    study: Mapped[Study] = relationship()
    data: Mapped[DataVersion] = relationship()
    fold_results: Mapped[list[FoldResult]] = relationship(
        order_by="FoldResult.fold, FoldResult.seed", cascade="all, delete-orphan"
    )

    ranked_on = frozenset[int]()
    """The folds that its score is taken on, where it stands beside trials that have not run all of its own."""

    @property
    def name(self) -> str:
        return self.origin if self.is_reference else str(self.number)

    @property
    def full_name(self) -> str:
        return f"{self.study.name}:{self.name}"

    @property
    def has_recipe(self) -> bool:
        """Whether gaic-lab trained it from a recipe, unlike a reference or an external trial."""
        return not self.is_reference and not self.is_external

    @property
    def is_external(self) -> bool:
        """Whether only its predictions are known, since it was imported or its own script trained it."""
        return self.origin in ("import", "track")

    @property
    def is_reference(self) -> bool:
        return self.origin in REFERENCES

    @property
    def full_version(self) -> Version:
        """Its `version`, with that of the unlabelled data: all but its recipe and seeds that can change its scores."""
        return self.version | {DATA: self.data_key} if self.has_recipe else {}

    @property
    def is_whole(self) -> bool:
        """Whether it has predicted every fold that was asked of it."""
        return self.state in ("complete", "reference")

    def fold_scores(self, metric: Metric) -> list[float]:
        return self.scores.get(metric.name, [])

    def by_fold(self, metric: Metric) -> dict[int, float]:
        return dict(zip(self.folds, self.fold_scores(metric), strict=False))

    def score(self, metric: Metric, folds: Collection[int] = ()) -> float | None:
        """The mean over the given folds or else those that it is ranked on. If it has none of them, over its own."""
        scores = self.fold_scores(metric)
        if folds := folds or self.ranked_on:
            scores = [score for fold, score in self.by_fold(metric).items() if fold in folds] or scores
        return fsum(scores) / len(scores) if scores else None


class FoldResult(TableBase):
    """One fold of a trial under one seed."""

    __tablename__ = "lab_folds"

    trial_id: Mapped[int] = mapped_column(ForeignKey(Trial.id, ondelete="CASCADE"), primary_key=True)
    fold: Mapped[int] = mapped_column(primary_key=True)
    seed: Mapped[int] = mapped_column(primary_key=True)
    job: Mapped[str]
    pretraining: Mapped[str | None]
    """The key of the pretraining job that it started from."""
    auc: Mapped[float | None]
    aucs: Mapped[list[Any]]
    """The AUC after each epoch, in a task that has one."""
    losses: Mapped[list[Any]]
    report: Mapped[dict[str, Any]]
    """What the tricks did."""
    seconds: Mapped[float]
    """The time of this fold, of its teachers, and of its share of the pretraining."""


class TrickSource(TableBase):
    """The text of one version of a user's trick, so that its trials do not depend on the file."""

    __tablename__ = "lab_trick_sources"

    version: Mapped[str] = mapped_column(primary_key=True)
    source: Mapped[str]


class Alias(TableBase):
    """The digest under which release 0.1.0 knew a trick or a base. Keys keep it, so that their work is still found."""

    __tablename__ = "lab_aliases"

    digest: Mapped[str] = mapped_column(primary_key=True)
    stored_as: Mapped[str]


class Output(TableBase):
    """A file that gaic-lab wrote for the user, and so may replace while it is unchanged."""

    __tablename__ = "lab_outputs"

    file: Mapped[str] = mapped_column(primary_key=True)
    digest: Mapped[str]


class Disowned(TableBase):
    """The key of artifacts that this database once named, which `gc` may therefore delete."""

    __tablename__ = "lab_disowned"

    key: Mapped[str] = mapped_column(primary_key=True)


class Submission(TableBase):
    """An entry in the log of submissions."""

    __tablename__ = "lab_submissions"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[int] = mapped_column(primary_key=True)
    study_id: Mapped[int] = mapped_column(ForeignKey(Study.id, ondelete="CASCADE"))
    file: Mapped[str]
    digest: Mapped[str]
    rows: Mapped[int]
    late_test: Mapped[str | None]
    """The file that was scored, if not the study's own test file."""
    method: Mapped[str]
    """The kind of blend, or `trial` for a single trial."""
    members: Mapped[list[Any]]
    """The trials in it, each as `{id, trial, weight}`."""
    split_key: Mapped[str]
    """The key of the data and folds that `score` was taken on."""
    metric_name: Mapped[str]
    score: Mapped[float]
    """The score in cross-validation. A blend's is cross-fitted."""
    threshold: Mapped[float | None]
    public: Mapped[float | None]
    written: Mapped[datetime]

    study: Mapped[Study] = relationship(lazy="joined")
