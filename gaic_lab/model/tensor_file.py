"""Writing tensors to a safetensors file, whole or not at all."""

from collections.abc import Mapping
from pathlib import Path

from safetensors.torch import save
from torch import Tensor

from gaic_lab.files import written_whole


def save_tensors(path: Path, tensors: Mapping[str, Tensor], metadata: dict[str, str] | None = None) -> None:
    with written_whole(path) as scratch:  # Through Python's own write, a full disk is an ordinary OSError.
        scratch.write_bytes(save({name: tensor.detach().contiguous() for name, tensor in tensors.items()}, metadata))
