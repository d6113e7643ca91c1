"""Batching and thread parallelism for NumPy code, which releases the global interpreter lock."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from contextvars import ContextVar
from functools import cache

from threadpoolctl import ThreadpoolController

WORKER_COUNT = min(8, os.cpu_count() or 1)
ELEMENTS_PER_BATCH = 2**16  # array elements that fit the CPU cache
_get_controller = cache(ThreadpoolController)
_in_worker = ContextVar("in_worker", default=False)


def limit_blas_threads() -> AbstractContextManager[object]:
    """Return a context manager that limits BLAS to one thread.

    The matrices are small, and on a busy machine BLAS threads spend most of their time waiting.
    """
    return _get_controller().limit(limits=1, user_api="blas")


def map_parallel[Job, Output](function: Callable[[Job], Output], jobs: Sequence[Job]) -> list[Output]:
    """Apply `function` to each job in a thread pool, and return the results in order.

    A nested call runs serially. Callers split jobs independently of `WORKER_COUNT`, so that results are
    the same on every machine.
    """
    if len(jobs) < 2 or _in_worker.get():
        return [function(job) for job in jobs]
    pool = ThreadPoolExecutor(WORKER_COUNT, initializer=_in_worker.set, initargs=(True,))
    with limit_blas_threads(), pool:
        return list(pool.map(function, jobs))


def make_batches(count: int, batch_size: int) -> list[slice]:
    """Split `range(count)` into consecutive slices of at most `max(1, batch_size)` items."""
    step = max(1, batch_size)
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]
