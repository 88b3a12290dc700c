"""What a run asks of the machine, from which the number of workers follows."""

from collections.abc import Iterable
from dataclasses import dataclass

from gaic_lab.execution.planner import Planner
from gaic_lab.spec.recipe import Recipe
from gaic_lab.training.trick import Trick

_PROCESS_BYTES = 2**30
_BYTES_A_PARAMETER = 48  # Weights, gradients, Adam's moments, a checkpoint's copy of them, and room for activations.


@dataclass(frozen=True)
class Workload:
    """The amount and the size of the work that a command has for the workers."""

    jobs: int
    """The number of jobs that could run side by side."""
    parameters: int
    """The size of the largest model."""

    @property
    def job_bytes(self) -> int:
        return _PROCESS_BYTES + _BYTES_A_PARAMETER * self.parameters


def largest_model(planner: Planner, recipes: Iterable[Recipe[Trick]]) -> int:
    """A rough count of the parameters of the largest model among the recipes."""

    def parameters(recipe: Recipe[Trick]) -> int:
        base = planner.base(recipe.model)
        hidden = base.config.get("hidden_size", 768) if base else recipe.model.hidden
        return 12 * (recipe.model.layers or (base.depth if base else 1)) * hidden**2 + 30_000 * hidden

    return max(map(parameters, recipes), default=0)
