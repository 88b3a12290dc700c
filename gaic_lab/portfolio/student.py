"""The recipe of a blend's student: a small model of the kind that did best in the study."""

from gaic_lab.model.base import Base
from gaic_lab.spec.params import TRICKS, Params


def student_recipe(params: Params, base: Base | None, rows: int) -> Params:
    kept = {key: value for key, value in params.items() if not key.startswith(f"{TRICKS}.") or ".swap." in key}
    return kept
