"""Feed rows through a GPU, so that one batch is copied while another is computed.

A *tile* is the fixed number of rows that the network sees at once, and a batch is one to `MOST_TILES` of
them. Each size of batch is captured once as a CUDA graph, which then launches all its kernels in one call.
All buffers are made once, those on the host in pinned memory.
"""

from collections.abc import Callable
from functools import partial
from itertools import cycle

import numpy as np
import torch

from models.weights import Rows

MOST_TILES = 4

Forward = Callable[[torch.Tensor, torch.Tensor], None]
"""Given whole tiles of rows (B, inputs), it fills in their answers (B, outputs)."""


class GpuPipeline:
    """Runs `forward` on the GPU, for one thread at a time. With `graphs`, it replays CUDA graphs of it."""

    def __init__(self, forward: Forward, inputs: int, outputs: int, tile: int, graphs: bool) -> None:
        self._outputs, self._batch_rows = outputs, MOST_TILES * tile
        self._lanes = [_Lane(forward, inputs, outputs, tile, graphs) for _ in range(2)]

    def __call__(self, rows: Rows) -> Rows:
        """Any number of rows (B, inputs) to their answers (B, outputs)."""
        answers = np.empty((len(rows), self._outputs), np.float32)
        for first, lane in zip(range(0, len(rows), self._batch_rows), cycle(self._lanes)):
            batch = slice(first, first + self._batch_rows)
            lane.finish()
            lane.start(rows[batch], answers[batch])
        for lane in self._lanes:
            lane.finish()
        return answers


class _Lane:
    """A CUDA stream with buffers of its own, which carries one batch at a time."""

    def __init__(self, forward: Forward, inputs: int, outputs: int, tile: int, graphs: bool) -> None:
        self._tile, self._stream = tile, torch.cuda.Stream()
        self._host_rows, self._host_answers = (
            torch.zeros(MOST_TILES * tile, width, dtype=torch.float32, pin_memory=True)
            for width in (inputs, outputs)
        )
        self._rows, self._answers = self._host_rows.to("cuda"), self._host_answers.to("cuda")
        torch.cuda.synchronize()  # these and the weights were made on another stream
        sizes = range(tile, len(self._rows) + 1, tile)
        passes = [partial(forward, self._rows[:size], self._answers[:size]) for size in sizes]
        self._passes = [_captured(each, self._stream) if graphs else each for each in passes]
        self._awaited: Rows | None = None

    def start(self, rows: Rows, answers: Rows) -> None:
        """Queue a batch, whose `answers` are filled in by `finish`. Older rows pad its last tile."""
        count = len(rows)
        self._host_rows.numpy()[:count] = rows
        with torch.cuda.stream(self._stream):
            self._rows[:count].copy_(self._host_rows[:count], non_blocking=True)
            self._passes[(count - 1) // self._tile]()
            self._host_answers[:count].copy_(self._answers[:count], non_blocking=True)
        self._awaited = answers

    def finish(self) -> None:
        if (answers := self._awaited) is not None:
            self._stream.synchronize()
            answers[:] = self._host_answers.numpy()[: len(answers)]
            self._awaited = None


def _captured(work: Callable[[], None], stream: torch.cuda.Stream) -> Callable[[], None]:
    """A function that repeats the kernels of `work`, on the same tensors, in one launch."""
    with torch.cuda.stream(stream):
        work()  # cuBLAS sets itself up at its first call on a stream, which a graph cannot hold
    graph = torch.cuda.CUDAGraph()
    # By default, CUDA would refuse the calls of all other threads meanwhile, such as those of a trainer.
    with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
        work()
    return graph.replay
