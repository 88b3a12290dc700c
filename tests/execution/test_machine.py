"""Cards that cannot be used, threads, and the doctor."""

from types import SimpleNamespace

import pytest
import torch

from gaic_lab.errors import InputError
from gaic_lab.execution.options import Options, Reporter
from gaic_lab.execution.pools import LocalPool
from gaic_lab.execution.workload import Workload
from gaic_lab.lab import doctor
from gaic_lab.model import hardware

OLD_DRIVER = RuntimeError("The NVIDIA driver on your system is too old (found version 12040). Please update it.")


@pytest.fixture
def machine(monkeypatch):
    """A function that gives the machine cards, each as its compute capability or as its error at the start."""

    def install(*cards):
        def properties(number):
            if isinstance(cards[number], Exception):
                raise cards[number]
            return SimpleNamespace(name="card", major=cards[number][0], minor=cards[number][1], total_memory=2**34)

        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(cards))
        monkeypatch.setattr(torch.cuda, "get_device_properties", properties)
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_86", "sm_90a", "compute_100"])
        hardware.cards.cache_clear()

    yield install
    hardware.cards.cache_clear()


def open_pool(**options):
    reporter, said = Reporter(), []
    reporter.warn = said.append
    return LocalPool(Options(reporter=reporter, **options), Workload(100)), said


@pytest.mark.parametrize(("card", "why"), [(OLD_DRIVER, "is too old"), ((6, 0), "no kernels"), ((8, 0), "no kernels")])
def test_an_unusable_card_means_the_cpu_or_a_refusal(machine, card, why):
    machine(card)
    pool, (line,) = open_pool()
    assert pool.description.endswith("on cpu")
    assert line.startswith("The CPU is used")
    assert why in line
    for wanted in ("cuda", "cuda:0"):
        with pytest.raises(InputError, match=why):
            open_pool(device=wanted)
    assert open_pool(device="cpu")[1] == []


def test_usable_cards_are_taken_at_the_precision_that_all_have(machine):
    machine((7, 0), (7, 5), (8, 9), (12, 0))
    pool, (line,) = open_pool()
    assert (pool.description, pool.precision()) == ("3 worker(s) on cuda:1, cuda:2, cuda:3", "fp16")
    assert line.startswith("cuda:0 is not used")
    assert open_pool(device="cuda:2")[0].precision() == "bf16"
    with pytest.raises(InputError, match=r"sees 4 GPU"):
        open_pool(device="cuda:4")


def test_threads_decide_the_number_of_workers(monkeypatch):
    monkeypatch.setattr("gaic_lab.execution.pools.core_count", lambda: 4)
    monkeypatch.setattr(Workload, "job_bytes", 1)
    pools = [open_pool(device="cpu", **options)[0] for options in ({}, {"threads": 2}, {"threads": 1, "workers": 1})]
    assert [(pool.size, pool.threads, pool.threads_alone) for pool in pools] == [(4, 1, 4), (2, 2, 2), (1, 1, 1)]


def test_the_doctor_reports_an_unusable_card_and_times_a_step_on_the_cpu(lab, machine, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setitem(doctor._SIZES, "cpu", (1, 16))
    machine(OLD_DRIVER)
    facts = lab.json("doctor")
    assert (facts["device"], facts["graphs"], facts["software"]["torch"]) == ("cpu", None, torch.__version__)
    assert facts["step_seconds"] > 0 < facts["free_disk_bytes"]
    assert "is too old" in lab.call("doctor").stdout
    assert not (lab.folder / "db").exists()
