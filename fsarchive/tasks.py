"""Spreading work on many files over threads, in bounded memory."""

import os
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from itertools import islice
from typing import Generic, TypeVar

from fsarchive.errors import UsageError, option

T = TypeVar("T")
R = TypeVar("R")
MAX_WORKERS = 1024
AHEAD = 24  # tasks under way for each worker
Amount = tuple[int, int]  # files and bytes
BATCH: Amount = 512, 16 << 20
_SMALL_FILE = 32 << 10
_QUICK_FILE = 0.001  # seconds


def check_workers(workers: int | None) -> None:
    if workers is not None and not 1 <= workers <= MAX_WORKERS:
        raise UsageError(f"{option('workers')} must be between 1 and {MAX_WORKERS}, not {workers}")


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


def in_order(
    pool: Executor, work: Callable[[T], R], items: Iterable[T], workers: int
) -> Generator[R, None, None]:
    """Like `pool.map`, but it takes items only a little ahead of the results."""
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > AHEAD * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def interleaved(pool: Executor, streams: Iterator[Iterator[T]], count: int) -> Iterator[T]:
    """The items of all streams, as they come. `count` streams run at once, each one item ahead."""
    running: dict[Future[T | None], Iterator[T]] = {}

    def advance(*some: Iterator[T]) -> None:
        running.update({pool.submit(next, stream, None): stream for stream in some})

    advance(*islice(streams, count))
    while running:
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            stream, item = running.pop(future), future.result()
            if item is None:
                advance(*islice(streams, 1))
            else:
                advance(stream)
                yield item


class FilePool(ThreadPoolExecutor, Generic[T]):
    """Runs a task on each batch of files, in threads.

    With small files, several threads only compete for the GIL between system calls. So batches of small files
    go to a single thread, unless each file takes so long that it must be waiting for a server or a disk.
    """

    def __init__(self, threads: int, size_of: Callable[[T], int], *, on_disk: bool = True) -> None:
        super().__init__(threads, "fsarchive-files")
        self._size_of, self._is_quick = size_of, on_disk
        self._single = ThreadPoolExecutor(1, "fsarchive-small-files")

    def submit(self, work: Callable[[list[T]], R], batch: list[T], /) -> Future[R]:  # type: ignore[override]
        if self._max_workers == 1 or sum(map(self._size_of, batch)) > _SMALL_FILE * len(batch):
            return super().submit(work, batch)
        future = Future[R]()

        def run() -> None:
            if future.set_running_or_notify_cancel():
                began = time.monotonic()
                try:
                    future.set_result(work(batch))
                except BaseException as error:
                    future.set_exception(error)
                self._is_quick = time.monotonic() - began < _QUICK_FILE * len(batch)

        self._single.submit(lambda: run() if self._is_quick else ThreadPoolExecutor.submit(self, run))
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._single.shutdown(wait, cancel_futures=cancel_futures)
        super().shutdown(wait, cancel_futures=cancel_futures)
