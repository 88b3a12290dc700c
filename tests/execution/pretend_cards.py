"""Cards with and without faults, for the check of graphs. This module is also imported by its throwaway process."""

import os

import pytest
import torch

from gaic_lab.execution.graph_check import answer
from gaic_lab.training import graph, graph_trial
from tests.training.pretend_gpu import Recording, use_recorded_graphs


class Differs(Recording):
    def replay(self):
        self.calls = [call for call in self.calls if "gelu_backward" not in str(call[0])]
        super().replay()


class RepeatsDropout(Recording):
    def replay(self):
        torch.manual_seed(0)
        super().replay()


class KeepsItsRate(Recording):
    def replay(self):
        self.calls = [call for call in self.calls if call[0] is not torch.ops.aten.mul.out]
        super().replay()


class Crashes(Recording):
    def replay(self):
        os._exit(139)


class Raises(Recording):
    def replay(self):
        raise RuntimeError("CUDA error: operation failed due to a previous error during capture\nand much more")


CARDS = {"agrees": Recording, "is slow": Recording, "differs": Differs, "repeats dropout": RepeatsDropout}
CARDS |= {"keeps its rate": KeepsItsRate, "crashes": Crashes, "raises": Raises}


def pretend(patch, card):
    """Time is counted, and not measured: an eager step takes two seconds, and a replay one or, if slow, four."""
    now = [0.0]

    def taking(seconds, call):
        def timed(*arguments):
            now[0] += seconds
            return call(*arguments)

        return timed

    use_recorded_graphs(patch, CARDS[card])
    patch.setattr(CARDS[card], "replay", taking(4 if card == "is slow" else 1, CARDS[card].replay))
    patch.setattr(graph.Stepper, "__call__", taking(2, graph.Stepper.__call__))
    patch.setattr(graph_trial, "perf_counter", lambda: now[0])


def answer_on(card, *arguments):
    pretend(pytest.MonkeyPatch(), card)
    answer(*arguments)
