"""A CUDA device that computes on the CPU. Like a real one, it refuses to mix its tensors with the CPU's.

It shows that code moves each tensor where it belongs, from which threads, and that it waits for a stream
before it uses what the stream makes. It does not show CUDA's speed or rounding.
"""

import threading
from contextlib import contextmanager
from functools import partial
from unittest.mock import patch

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

CPU, CUDA = torch.device("cpu"), torch.device("cuda", 0)
MAY_MIX = {"copy_", "__getitem__", "__set__", "_has_compatible_shallow_copy_type"}


def on_gpu(tensor):
    return getattr(tensor.untyped_storage(), "on_gpu", False)


class Stream:
    """Does its work as late as CUDA may: when it is waited for."""

    def __init__(self):
        self.queued = []

    def synchronize(self):
        queued, self.queued = self.queued, []
        for work in queued:
            work()


class Graph:
    """Repeats the calls that it has captured, on the very tensors that they had."""

    def __init__(self, gpu):
        self.calls, self._gpu = [], gpu

    def replay(self):
        self._gpu.replays += 1
        self._gpu.current.queued.append(self._repeat)

    def _repeat(self):
        for call, made in self.calls:
            if isinstance(again := call(), Tensor):
                made.copy_(again)


class FakeGpu(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.threads = set()
        """Those that have made a tensor on it."""
        self.pinned = self.replays = 0
        self.current = self._capturing = None

    @contextmanager
    def stream(self, stream):
        self.current = stream
        try:
            yield
        finally:
            self.current = None

    @contextmanager
    def graph(self, graph, stream, capture_error_mode):
        self._capturing = graph
        yield
        self._capturing = None

    def __torch_function__(self, function, types, args=(), kwargs=None):
        call = partial(self._compute, function, args, kwargs or {})
        if self.current and function.__name__ == "copy_" and kwargs and kwargs.get("non_blocking"):
            return self.current.queued.append(call)
        if self.current and function.__name__ != "__getitem__":  # it follows what the stream has queued
            self.current.synchronize()
        result = call()
        if self._capturing:
            self._capturing.calls.append((partial(function, *args, **kwargs or {}), result))
        return result

    def _compute(self, function, args, kwargs):
        name, kwargs = function.__name__, dict(kwargs)
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, Tensor)]
        there = any(map(on_gpu, tensors))
        if there and function == Tensor.device.__get__:
            return CUDA
        if there and name in ("numpy", "__array__"):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        if name in ("to", "cpu"):
            device, dtype, *_ = torch._C._nn._parse_to(*(args[1:] if name == "to" else [CPU]), **kwargs)
            wanted = there if device is None else device.type == "cuda"
            return self._placed(args[0].to(dtype or args[0].dtype, copy=wanted != there), wanted)
        if name in MAY_MIX:
            there = on_gpu(args[0]) and name == "__getitem__"
        elif there and any(tensor.dim() and not on_gpu(tensor) for tensor in tensors):
            raise RuntimeError(f"{name}: expected all tensors to be on the same device")
        self.pinned += kwargs.pop("pin_memory", False)
        if kwargs.get("device") and torch.device(kwargs["device"]).type == "cuda":
            kwargs["device"], there = CPU, True
        return self._placed(function(*args, **kwargs), there)

    def _placed(self, result, there):
        for leaf in tree_leaves(result) if there else []:
            if isinstance(leaf, Tensor):
                leaf.untyped_storage().on_gpu = True
                self.threads.add(threading.current_thread())
        return result


@contextmanager
def fake_gpu():
    gpu, run = FakeGpu(), threading.Thread.run

    def run_with_it(thread):  # torch keeps its modes by thread
        with gpu:
            run(thread)

    cuda = patch.multiple(
        "torch.cuda",
        is_available=lambda: True,
        synchronize=lambda: None,
        Stream=Stream,
        stream=gpu.stream,
        CUDAGraph=partial(Graph, gpu),
        graph=gpu.graph,
    )
    with gpu, cuda, patch("threading.Thread.run", run_with_it):
        yield gpu
