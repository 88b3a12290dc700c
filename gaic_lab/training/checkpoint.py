"""The timed checkpoints from which a killed job continues."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from gaic_lab.arrays import Outputs
from gaic_lab.model.tensor_file import save_tensors
from gaic_lab.training.step import Stepper


@dataclass
class Position:
    """How far a stage has come. Every random stream is named by the step, so this is the random state too."""

    step: int = 0
    loss_sum: float = 0.0
    """The sum of the losses of the epoch so far."""
    seconds: float = 0.0
    losses: list[float] = field(default_factory=list)
    predictions: list[Outputs] = field(default_factory=list)


def _live_tensors(stepper: Stepper) -> dict[str, Tensor]:
    weights = {f"model/{name}": tensor for name, tensor in stepper.run.model.state_dict().items()}
    return weights | {f"state/{name}": tensor for name, tensor in stepper.run.state.items()}


def save_checkpoint(path: Path, stepper: Stepper, position: Position) -> None:
    tensors = _live_tensors(stepper)
    for number, state in stepper.optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser/{number}/{name}": tensor for name, tensor in state.items()}
    tensors |= {f"predictions/{epoch}": torch.from_numpy(scores) for epoch, scores in enumerate(position.predictions)}
    facts = asdict(position) | {"predictions": len(position.predictions), "scaler": stepper.scaler.state_dict()}
    save_tensors(path, tensors, {"position": json.dumps(facts)})


def load_checkpoint(path: Path, stepper: Stepper) -> Position:
    """Restore the checkpoint if there is a whole one; otherwise start at the beginning."""
    try:
        with safe_open(path, "pt") as file:
            facts = json.loads(file.metadata()["position"])
            saved = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except (OSError, SafetensorError):
        return Position()
    live = _live_tensors(stepper)
    if any(name not in saved or saved[name].shape != tensor.shape for name, tensor in live.items()):
        return Position()  # Another release has laid the same model out otherwise.
    for name, tensor in live.items():
        tensor.copy_(saved[name])
    moments: dict[int, dict[str, Tensor]] = {}
    for key, tensor in saved.items():
        if key.startswith("optimiser/"):
            _, number, name = key.split("/")
            moments.setdefault(int(number), {})[name] = tensor
    stepper.optimiser.load_state_dict(stepper.optimiser.state_dict() | {"state": moments})
    stepper.scaler.load_state_dict(facts.pop("scaler"))
    predictions = [np.array(saved[f"predictions/{epoch}"].numpy()) for epoch in range(facts.pop("predictions"))]
    return Position(**facts, predictions=predictions)
