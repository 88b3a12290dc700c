"""Train also on a teacher's predictions for the test rows (Lee 2013).

Each fold's teacher is trained on that fold's training rows, so it has never seen the labels that score the student.
"""

from typing import Annotated

import numpy as np
from pydantic import Field

from gaic_lab.spec.settings import Positive
from gaic_lab.training.rows import Rows
from gaic_lab.training.run import Run
from gaic_lab.training.trick import Teacher, Trick


class PseudoLabels(Trick):
    needs_test = True
    needs_teacher = True

    share: Annotated[float, Field(gt=0, le=1)] = 1.0
    """The most confident share of each class's test rows to take; in regression, an even sample of them."""
    ratio: Positive = 1.0
    """The most pseudo-labelled rows for each training row; a random sample of them beyond that."""
    soft: bool = True
    """Use the teacher's probabilities instead of its likeliest class."""
    weight: Positive = 1.0
    """The weight of a pseudo-labelled row's loss."""

    def upstream(self, teacher: Teacher) -> dict[str, Teacher]:
        return {"teacher": teacher}

    def edit_rows(self, rows: Rows, run: Run, rng: np.random.Generator) -> Rows:
        task, outputs = run.task, run.upstream["teacher"].test
        surest, hard = task.surest(outputs, rows.targets, self.share)
        drawn = rng.permutation(len(surest))[: round(self.ratio * len(rows))]
        taken, hard = surest[drawn], hard[drawn]
        run.report["pseudo_labels.rows_added"] = len(taken)
        if positives := int(task.matches(hard).sum()):
            run.report["pseudo_labels.positives_added"] = positives
        targets = task.link(outputs[taken]) if self.soft else hard
        return rows + Rows.labelled(run.corpus.test[taken], targets, self.weight)
