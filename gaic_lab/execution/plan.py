"""A trial's jobs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from gaic_lab.jobs.fold import FoldJob
from gaic_lab.jobs.job import Job
from gaic_lab.jobs.pretrain import PretrainJob
from gaic_lab.jobs.training_job import TrainingJob
from gaic_lab.jobs.versions import AS_GIVEN, CORE, GUARD, Version, base_part, handling_part, trick_part
from gaic_lab.spec.params import Params
from gaic_lab.store.tables import Role, Trial


@dataclass(frozen=True)
class Plan:
    """The jobs of one trial, with all that the trial records about them."""

    params: Params
    teacher: Params | None
    """The teacher's recipe, or None where no trick asks for a teacher."""
    seeds: list[int]
    precision: str
    identity: str
    """A digest that is equal where two plans on the same data have the same jobs, precision aside."""
    folds: dict[int, dict[int, Job]]
    """The jobs by fold, then by seed."""
    mends: Mapping[str, list[str]] = field(default_factory=dict)
    """By each base's name, the ways in which text is read for it otherwise than for a plain BERT."""
    for_refit: Sequence[Job] = ()
    """Stored inputs that only its refit needs, and that must be kept all the same."""

    @property
    def jobs(self) -> list[Job]:
        return [job for by_seed in self.folds.values() for job in by_seed.values()]

    @cached_property
    def roles(self) -> dict[str, Role]:
        """The role of every job that the trial needs, by key."""
        roles: dict[str, Role] = {
            key: "pretraining" if isinstance(behind, PretrainJob) else "teacher"
            for job in (*self.jobs, *self.for_refit)
            for key, behind in job.lineage().items()
        }
        return roles | {job.key: "fold" for job in self.jobs}

    def repeats(self, trial: Trial) -> bool:
        """Whether these are the very jobs of a stored trial, whichever folds each has. `trial` is loaded in detail."""
        ran = [(self.folds[result.fold][result.seed].key, result.job) for result in trial.fold_results]
        return all(own == stored for own, stored in ran) if ran else self.identity == trial.identity

    @cached_property
    def _training(self) -> list[TrainingJob]:
        return [job for job in self.jobs[0].lineage().values() if isinstance(job, TrainingJob)]

    @cached_property
    def version(self) -> Version:
        """The version of each piece of code, and of each base, that the jobs use."""
        version = {}
        for job in self._training:
            version[CORE] = str(job.version)
            version |= {trick_part(name): str(job.trick_version(name)) for name in job.tricks}
            if job.base and job.base_version:
                version[base_part(job.model.base, job.model.counts, job.model.corpus)] = job.base_version
                heads = any(other.base == job.base and other.takes_heads for other in self._training)
                version[handling_part(job.model.base)] = (
                    "+".join(self.mends[job.base.name] + ["heads"] * heads) or AS_GIVEN
                )
        folds = [behind for job in self.jobs for behind in job.lineage().values() if isinstance(behind, FoldJob)]
        if any(job.is_guarded or (len(job.part.withheld) and not job.inner) for job in folds):
            version[GUARD] = "on"
        return dict(sorted(version.items()))

    @property
    def sources(self) -> dict[str, str]:
        """The source of each of the user's tricks, by its version."""
        used = [(job.trick_version(name), trick) for job in self._training for name, trick in job.tricks.items()]
        return {str(version): trick.file_source for version, trick in used if trick.file_source}
