"""The devices that this machine has, and that this build of torch can use."""

import re
import warnings
from functools import cache
from typing import NamedTuple

import torch

from gaic_lab.errors import InputError
from gaic_lab.spec.settings import Precision


class Card(NamedTuple):
    """A GPU."""

    device: str
    model: str = "GPU"
    capability: tuple[int, int] = (0, 0)
    memory: int = 0
    fault: str | None = None
    """Why torch cannot use it."""


@cache
def cards() -> list[Card]:
    """Every GPU that the driver lists. It lists some that CUDA cannot start, or that torch has no kernels for."""
    with warnings.catch_warnings(action="ignore"):  # They say what the faults do, at length.
        return [_examine(number) for number in range(torch.cuda.device_count())]


def _examine(number: int) -> Card:
    try:
        facts = torch.cuda.get_device_properties(number)
    except Exception as error:  # Starting CUDA raises several kinds.
        cause = re.split(r"\n|(?<=\.) ", str(error).strip())[0].rstrip(".")
        return Card(f"cuda:{number}", fault=f"CUDA {torch.version.cuda} cannot start: {cause}")
    card = Card(f"cuda:{number}", facts.name, (facts.major, facts.minor), facts.total_memory)
    built = [(kind, int(major), int(minor)) for kind, major, minor in _built_for()]
    # A binary runs on later cards of its own generation, and the portable form on any later card.
    runs = [
        (major, minor) <= card.capability and (kind != "sm" or major == facts.major) for kind, major, minor in built
    ]
    if any(runs) or not built:
        return card
    lack = f"torch {torch.__version__} has no kernels for the {facts.name} (sm_{facts.major}{facts.minor})"
    return card._replace(fault=f"{lack}; install a build that has, from pytorch.org")


def _built_for() -> list[tuple[str, str, str]]:
    return re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))


def device_names(wanted: str) -> list[str]:
    """The devices that `auto`, `cpu`, `cuda` or `cuda:0,2` stands for on this machine."""
    if wanted == "cpu":
        return ["cpu"]
    if not re.fullmatch(r"auto|cuda(:\d+(,\d+)*)?", wanted):
        raise InputError(f"--device {wanted}: should be auto, cpu, cuda, or GPUs by number, such as cuda:0,1")
    faults = {card.device: card.fault for card in cards()}
    names = [f"cuda:{n}" for n in re.findall(r"\d+", wanted)] or [name for name in faults if not faults[name]]
    if wanted == "auto":
        return names or ["cpu"]
    for name in names or list(faults) or [wanted]:
        if fault := faults.get(name, f"torch {torch.__version__} sees {len(faults)} GPU(s) here"):
            raise InputError(f"--device {wanted}: {fault}")
    return names


def unused_cards(wanted: str) -> str | None:
    """A sentence that says which cards `auto` or `cuda` passes over, and why, if there are any."""
    faulty = [card for card in cards() if card.fault] if wanted in ("auto", "cuda") else []
    if not faulty:
        return None
    lead = "The CPU is used" if len(faulty) == len(cards()) else f"{', '.join(c.device for c in faulty)} is not used"
    return f"{lead}, since {faulty[0].fault}."


def card_of(device: str) -> Card:
    return next(card for card in cards() if card.device == device)


def best_precision(device: str) -> Precision:
    """The fastest precision on the device.

    It is bf16 only where the hardware multiplies in it: emulated, it is slower than fp32.
    """
    if device != "cpu":
        return "bf16" if card_of(device).capability >= (8, 0) else "fp16"
    return "bf16" if torch.cpu._is_avx512_bf16_supported() else "fp32"


def core_count() -> int:
    from loky import cpu_count

    return min(torch.get_num_threads(), cpu_count())  # The first heeds OMP_NUM_THREADS, the second a container's quota.


def take_up(device: str, threads: int | None) -> None:
    """Set torch up for this process to work on the device."""
    torch.set_num_threads(threads or torch.get_num_threads())
    torch.set_flush_denormal(True)  # Adam's moments decay into denormals, which a CPU is very slow at.
    if device != "cpu":
        torch.cuda.set_device(device)
        torch.backends.cuda.enable_cudnn_sdp(False)  # It would plan its kernels anew for each of our many shapes.
