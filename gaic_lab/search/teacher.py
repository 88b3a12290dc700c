"""Choosing a study's teacher: the one recipe that every trial's pseudo-labels and confident learning come from."""

from gaic_lab.errors import InputError
from gaic_lab.execution.planner import Planner
from gaic_lab.spec.params import Params
from gaic_lab.spec.study import StudyOutline


def choose_teacher(file: StudyOutline, planner: Planner, so_far: Params | None) -> Params:
    """The file's own teacher, else the one used `so_far` while the space still has it, else its first trial."""
    params = file.space.nearest(so_far or file.start or {}) if file.teacher is None else file.teacher
    taught = [name for name, trick in planner.recipe(params).tricks.items() if trick.needs_teacher]
    if taught and file.teacher is not None:
        raise InputError(f"teacher.tricks.{taught[0]}: a teacher cannot have a teacher of its own")
    return planner.recipe(params | {f"tricks.{name}.enabled": False for name in taught}).params
