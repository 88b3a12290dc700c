"""What of a GPU can be had without one: a second device, and graphs that are recorded and replayed.

Neither has real kernels, streams or timings.
"""

import sys
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace
from unittest import mock

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from gaic_lab.inference import scoring
from gaic_lab.model.device import Device

_NEEDS_THE_HOST = ("_local_scalar_dense", "nonzero", "_unique", "unique", "masked_select", "lift_fresh")


def tensors_in(*trees):
    return [leaf for leaf in tree_leaves(trees) if isinstance(leaf, torch.Tensor)]


def take_cuda_branches(patch):
    """Have the code that asks about a tensor do what it does on a GPU."""
    patch.setattr(torch.Tensor, "is_cuda", property(lambda _: True), raising=False)
    patch.setattr(torch.Tensor, "is_cpu", property(lambda _: False), raising=False)


def use_meta_device(patch):
    """Let `meta`, whose tensors have no values, stand for the GPU. It has no autocast, and no fused kernels."""
    take_cuda_branches(patch)
    autocast = torch.autocast
    patch.setattr(torch, "autocast", lambda _, *options, **named: autocast("cpu", *options, **named))
    patch.setattr(torch, "is_autocast_enabled", lambda *_: False)
    patch.setattr(Device, "autocast", lambda _: nullcontext())
    patch.setattr(torch.Tensor, "pin_memory", lambda tensor: tensor, raising=False)
    patch.setitem(scoring._BATCH_TOKENS, "meta", 256)
    patch.setitem(vars(sys.modules["torch.optim.adam"]), "_device_dtype_check_for_fused", lambda *_, **__: None)
    patch.setattr("torch.nn.utils.clip_grad._device_has_foreach_support", lambda *_: True)
    patch.setattr("torch.utils._foreach_utils._get_foreach_kernels_supported_devices", lambda: ["meta"])


class OnlyOnDevice(TorchDispatchMode):
    """Fails on an operation that mixes devices. If `strict`, it fails on any that touches the host at all."""

    def __init__(self, strict=True):
        super().__init__()
        self.strict, self.operations = strict, 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        name, kwargs = operation.__name__, kwargs or {}
        places = {tensor.is_meta for tensor in tensors_in(args, kwargs)}
        assert len(places) < 2, f"{name} mixes a host tensor with the device's"
        self.operations += True in places
        if not self.strict and places == {True} and kwargs.get("device") == torch.device("cpu"):
            return torch.zeros(args[0].shape, dtype=args[0].dtype)  # The results come home.
        result = None if name.startswith("_fused_adamw_") else operation(*args, **kwargs)
        assert not self.strict or all(x.is_meta for x in tensors_in(args, result)), f"{name} touches a host tensor"
        return result


class Recording(TorchDispatchMode):
    """A CUDA graph's stand-in: a replay repeats the same operations, with the same constants, on the same memory."""

    def __init__(self):
        super().__init__()
        self.calls, self._overwritten = [], []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs, parameters = kwargs or {}, operation._schema.arguments
        assert not operation.__name__.startswith(_NEEDS_THE_HOST), f"{operation} cannot be captured"
        given = dict(zip((parameter.name for parameter in parameters), args, strict=False)) | kwargs
        written = [given.get(one.name) for one in parameters if one.alias_info and one.alias_info.is_write]
        self._overwritten += [(tensor, tensor.clone()) for tensor in tensors_in(written)]
        result = operation(*args, **kwargs)
        if operation.namespace == "aten" and not operation.is_view:
            self.calls.append((operation, *tree_map_only(torch.Tensor, _memory, (args, kwargs, result))))
        return result

    @contextmanager
    def capturing(self, **_):
        """Record the block, then take its effects back, since a capture runs nothing."""
        with (
            torch.random.fork_rng(devices=[]),
            mock.patch("torch.cuda.is_current_stream_capturing", lambda: True),
            self,
        ):
            yield
        while self._overwritten:
            tensor, before = self._overwritten.pop()
            tensor.data.copy_(before)

    @torch.no_grad()
    def replay(self):
        for operation, args, kwargs, recorded in self.calls:
            for kept, new in zip(tensors_in(recorded), tensors_in(operation(*args, **kwargs)), strict=True):
                if kept.data_ptr() != new.data_ptr():
                    kept.data.copy_(new)


def _memory(tensor):
    """The tensor's memory as it is shaped now, whatever is later done to the tensor itself."""
    return tensor if tensor.ndim == 0 or tensor._is_zerotensor() else tensor.data


def use_recorded_graphs(patch, recording=Recording):
    """Have CUDA's graphs and streams work on the CPU, with the dropout that a GPU uses."""
    take_cuda_branches(patch)
    stream = SimpleNamespace(wait_stream=lambda _: None)
    stand_ins = {"Stream": lambda: stream, "current_stream": lambda: stream, "stream": nullcontext}
    stand_ins |= {"graph_pool_handle": tuple, "CUDAGraph": recording, "graph": recording.capturing}
    for name, stand_in in stand_ins.items():
        patch.setattr(torch.cuda, name, stand_in)
