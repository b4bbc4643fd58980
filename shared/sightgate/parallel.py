"""One frame to a core: cheaper than splitting each frame's arithmetic across cores."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import cv2
from threadpoolctl import threadpool_limits

# Capped, because each worker may hold a decoded frame.
WORKERS = min(8, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)


def one_thread_per_frame() -> threadpool_limits:
    """Stop BLAS and OpenCV from starting threads of their own, which would only spin."""
    cv2.setNumThreads(0)
    return threadpool_limits(1, user_api="blas")


def stream_map[T, R](work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map` on all cores, in order, with a bounded number of results in memory."""
    running: deque[Future[R]] = deque()
    with one_thread_per_frame(), ThreadPoolExecutor(WORKERS) as pool:
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > 2 * WORKERS:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
