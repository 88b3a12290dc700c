"""The work of training, counted in forward passes of one pair."""

from gaic_lab.jobs.fold import FoldJob
from gaic_lab.training.predict import views_of


def passes(trained: float = 1.0, further_losses: int = 0) -> float:
    """The cost of one training row, where that share of the layers is `trained`.

    A backward pass costs one forward pass for the hidden states, and one for the weights. A trick's further loss
    repeats the step, and takes its gradient down through the frozen layers too.
    """
    return (1 + further_losses) * (2 + trained) if further_losses else 1 + 2 * trained


def prediction_share(job: FoldJob, test_rows: int) -> float:
    """The cost of predicting the test rows, as a share of that of the job's training."""
    layers = job.model.layers or (job.base and job.base.depth) or 1
    each = passes(1 - (job.stage.frozen or 0) / layers, sum(trick.adds_losses for trick in job.tricks.values()))
    return test_rows * len(views_of(job.tricks)) / (job.stage.epochs * len(job.part.train) * each)
