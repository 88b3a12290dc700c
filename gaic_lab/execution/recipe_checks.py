"""Refusing a recipe whose settings do not suit the study's task, its files or its base."""

from collections.abc import Mapping

from gaic_lab.errors import InputError
from gaic_lab.model.base import Base
from gaic_lab.model.matcher import JOINT_TASKS
from gaic_lab.spec.recipe import Recipe
from gaic_lab.spec.settings import Model
from gaic_lab.tasks.task import Task
from gaic_lab.training.predict import views_of
from gaic_lab.training.trick import Trick


def check_recipe(recipe: Recipe[Trick], model: Model, base: Base | None, task: Task, *, has_test: bool) -> None:
    """Raise an InputError for the first such setting. `model` is the recipe's or, for `STUDY:N`, that trial's."""
    if recipe.finetune.objective == "joint" and task.name not in JOINT_TASKS:
        raise InputError(f'finetune.objective = "joint" answers no or yes, so it cannot learn a {task.name} task')
    for name, trick in recipe.tricks.items():
        if task.name not in trick.tasks:
            raise InputError(f"tricks.{name} has no meaning in a {task.name} task; take the trick out")
    for name, trick in recipe.pretrain_tricks.items():
        if not trick.pretrains:
            raise InputError(f"pretrain.tricks.{name}: it works on labelled pairs, and pretraining has none")
    tricks: Mapping[str, Trick] = recipe.pretrain_tricks | recipe.tricks
    for name, trick in tricks.items():
        if trick.needs_test and not has_test:
            raise InputError(f"tricks.{name} needs a test file: set data.test, or take the trick out")
        if trick.needs_layers and base and not base.is_packed:
            raise InputError(f"tricks.{name} needs an encoder of BERT's kin; {model.base} is {base.architecture}")
    views_of(recipe.tricks)
    if recipe.finetune.frozen and base and not base.has_own_layers:
        raise InputError(f"finetune.frozen needs layers with weights of their own, which {model.base} lacks")
    if (frozen := recipe.finetune.frozen) and frozen > (depth := model.layers or (base and base.depth) or frozen):
        raise InputError(f"finetune.frozen = {frozen}, but the model has only {depth} layers")
