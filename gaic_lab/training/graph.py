"""Replaying a training step as a CUDA graph, which saves launching its kernels one by one."""

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from gaic_lab.training.step import Feed, Stepper

EAGER_STEPS = 2
_MOST_GRAPHS = 4


class GraphedStepper:
    """A shape runs eagerly at first, which trains as usual and warms its kernels up; after that it is replayed."""

    def __init__(self, stepper: Stepper) -> None:
        self._stepper = stepper
        self._stream = torch.cuda.Stream()
        self._pool = torch.cuda.graph_pool_handle()
        self._seen: dict[tuple[torch.Size, ...], int] = {}
        self._graphs: dict[tuple[torch.Size, ...], tuple[torch.cuda.CUDAGraph, list[Tensor], Tensor]] = {}

    def __call__(self, feed: Feed) -> Tensor:
        inputs = tree_leaves(feed)
        shape = tuple(tensor.shape for tensor in inputs)
        self._seen[shape] = self._seen.get(shape, 0) + 1
        if self._seen[shape] <= EAGER_STEPS:
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                loss = self._stepper(feed)
            torch.cuda.current_stream().wait_stream(self._stream)
            return loss
        if shape not in self._graphs:
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, pool=self._pool, stream=self._stream):
                loss = self._stepper(feed)
            self._graphs[shape] = graph, inputs, loss
            if len(self._graphs) > _MOST_GRAPHS:  # Shapes only grow, so the oldest will hardly come again.
                del self._graphs[next(iter(self._graphs))]
        graph, captured, loss = self._graphs[shape]
        torch._foreach_copy_(captured, inputs)
        graph.replay()
        return loss
