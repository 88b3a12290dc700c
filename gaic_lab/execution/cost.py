"""The work of training, counted in forward passes of one pair."""

from gaic_lab.jobs.training_job import TrainingJob
from gaic_lab.training.predict import views_of


def row_passes(frozen: float = 0.0, further_losses: int = 0) -> float:
    """The cost of one training row, where that share of the layers is `frozen`.

    A backward pass costs one forward pass for the hidden states, and one for the weights. A trick's further loss
    repeats the step, and takes its gradient down through the frozen layers too.
    """
    return (1 + further_losses) * (3 - frozen) if further_losses else 3 - 2 * frozen


def training_passes(job: TrainingJob, rows: int) -> float:
    """The cost of all of a job's epochs over that number of rows."""
    frozen = getattr(job.stage, "frozen", 0) / job.depth
    return job.stage.epochs * rows * row_passes(frozen, sum(trick.adds_losses for trick in job.tricks.values()))


def prediction_passes(job: TrainingJob, rows: int) -> float:
    return rows * len(views_of(job.tricks))
