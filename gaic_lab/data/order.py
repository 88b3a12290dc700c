"""Whether the two texts of a pair can change places without changing its label."""

import re
from statistics import fmean

from gaic_lab.data.column_names import are_unlike
from gaic_lab.data.pairs import Pairs
from gaic_lab.tasks.task import Task

_DIRECTED_LABEL = re.compile(r"entail|contradict|relevan|support|answer|蕴含|矛盾", re.IGNORECASE)
_LONGER, _MORE_VARIED = 1.25, 2.0


def why_order_may_matter(task: Task, pairs: Pairs) -> str | None:
    """A sign that the two sides play different parts, in words, or None if there is none."""
    if task.is_directed or any(map(_DIRECTED_LABEL.search, task.words)):
        return "labels such as these often depend on it"
    if are_unlike(pairs.columns):
        return "the two columns have names of different kinds"
    short, long = sorted(fmean(map(len, side)) for side in (pairs.a, pairs.b))
    if long > _LONGER * short:
        return "one side's texts are longer"
    few, many = sorted(len(set(side)) for side in (pairs.a, pairs.b))
    return "one side repeats its texts more" if many > _MORE_VARIED * few else None
