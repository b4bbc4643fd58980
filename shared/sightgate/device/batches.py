"""Tiles from many threads, through a network in batches.

A batch always has the same length, however few tiles wait. So each size of tile needs one CUDA graph, the self-test
runs the very kernels that serve, and a score does not depend on the load.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import torch
from torch import Tensor

from sightgate.arrays import Floats, Pixels
from sightgate.device.choice import DeviceError

# (tiles, height, width, 3) bytes to (tiles, ...) floats.
Network = Callable[[Tensor], Tensor]
Shape = tuple[int, ...]
_MOST_TILES, _MOST_PIXELS = 8, 2**20

# One for all networks, because a process may capture only one CUDA graph at a time.
_THREAD = ThreadPoolExecutor(1, "device")


def batch_length(tile: Shape) -> int:
    return max(1, min(_MOST_TILES, _MOST_PIXELS // (tile[0] * tile[1])))


class Batcher:
    """Never waits for a batch to fill: tiles gather while the device is busy."""

    def __init__(self, network: Network, device: str) -> None:
        self._network, self._device = network, device
        self._waiting: dict[Shape, deque[tuple[Pixels, Future[Floats]]]] = {}
        self._runners: dict[Shape, Callable[[Sequence[Pixels]], list[Floats]]] = {}

    def __call__(self, tiles: Sequence[Pixels]) -> Iterator[Floats]:
        """The tiles have one size. Reading an answer may raise DeviceError."""
        shape, answers = tiles[0].shape, deque(Future[Floats]() for _ in tiles)
        self._waiting.setdefault(shape, deque()).extend(list(zip(tiles, answers, strict=True)))
        for _ in range(0, len(tiles), batch_length(shape)):
            _THREAD.submit(self._run_batch, shape)
        return (answers.popleft().result() for _ in tiles)

    def _run_batch(self, shape: Shape) -> None:
        waiting = self._waiting[shape]
        if not (batch := [waiting.popleft() for _ in range(min(len(waiting), batch_length(shape)))]):
            return
        try:
            if shape not in self._runners:
                self._runners[shape] = _runner(self._network, self._device, shape)
            outputs = self._runners[shape]([tile for tile, _ in batch])
        except Exception as error:  # whatever it is, the callers must hear of it
            for _, answer in batch:
                answer.set_exception(DeviceError(f"{self._device} reports: {first_line(error)}"))
        else:
            for (_, answer), output in zip(batch, outputs, strict=True):
                answer.set_result(output)


def first_line(error: Exception) -> str:
    """CUDA's errors go on with advice on debugging."""
    return (str(error) or repr(error)).splitlines()[0].rstrip(".")


def _runner(network: Network, device: str, tile: Shape) -> Callable[[Sequence[Pixels]], list[Floats]]:
    is_cuda = device == "cuda"
    sent = torch.zeros((batch_length(tile), *tile), dtype=torch.uint8, pin_memory=is_cuda)
    given = sent.to(device, copy=True)
    compute = _captured(network, given) if is_cuda else lambda: network(given)
    received = torch.empty(compute().shape, dtype=torch.float32, pin_memory=is_cuda)
    inputs, outputs = sent.numpy(), received.numpy()

    def run(tiles: Sequence[Pixels]) -> list[Floats]:
        for row, pixels in enumerate(tiles):
            inputs[row] = pixels
        given.copy_(sent)
        received[: len(tiles)].copy_(compute()[: len(tiles)])  # waits for the device
        return [outputs[row].copy() for row in range(len(tiles))]

    return run


def _captured(network: Network, given: Tensor) -> Callable[[], Tensor]:
    """The network on whatever `given` then holds, as one launch. Each call overwrites the last one's output."""
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    # By default cuDNN would round fp32 to TF32. The graph keeps the kernels that these flags choose.
    with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False), torch.cuda.stream(stream):
        for _ in range(3):  # the libraries set themselves up on first use, which cannot be captured
            network(given)
        with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            output = network(given)

    def replay() -> Tensor:
        graph.replay()
        return output

    return replay
