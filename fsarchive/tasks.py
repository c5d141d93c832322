"""Spreading work on many files over threads, in bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from typing import TypeVar

from fsarchive.errors import UsageError

T = TypeVar("T")
R = TypeVar("R")
MAX_WORKERS = 1024
Amount = tuple[int, int]  # files and bytes
BATCH: Amount = 512, 16 << 20


def check_workers(workers: int | None) -> None:
    if workers is not None and not 1 <= workers <= MAX_WORKERS:
        raise UsageError(f"--workers must be between 1 and {MAX_WORKERS}, not {workers}")


def worker_count(workers: int | None) -> int:
    check_workers(workers)
    return workers or min(16, 1 + (os.cpu_count() or 1))


def batched(files: Iterable[T], size_of: Callable[[T], int], limit: Amount = BATCH) -> Iterator[list[T]]:
    batch: list[T] = []
    size = 0
    for file in files:
        batch.append(file)
        size += size_of(file)
        if len(batch) == limit[0] or size >= limit[1]:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def in_order(pool: Executor, work: Callable[[T], R], items: Iterable[T], workers: int) -> Iterator[R]:
    """Like `pool.map`, but it takes items only a little ahead of the results."""
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 16 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()
