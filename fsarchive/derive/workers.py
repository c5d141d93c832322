"""Runs a function over files in worker processes, here or on a cluster."""

import os
import sys
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from weakref import WeakSet

import cloudpickle
import psutil

from fsarchive import times
from fsarchive.derive import own_code, worker
from fsarchive.derive.workers_process import TICK, Job, Outcome, Task, Worker
from fsarchive.errors import UsageError, option
from fsarchive.reading import Batch, Opener
from fsarchive.scan.cluster import Cluster
from fsarchive.tasks import check_workers
from fsarchive.units import parse_size

__all__ = ["Limits", "Outcome", "run"]

_AHEAD = 4  # tasks for each worker, so that it has work while our caller stores results
_TASK_RESULTS = 4 << 20  # bytes, after which a task gives back its other files
_CLUSTER_TASK = 1.0  # seconds, likewise
_IDLE = 5.0  # seconds for which a cluster keeps a worker that has no task


@dataclass(frozen=True)
class Limits:
    """For one file. By default: 300 s and 1 s more for each MB read, and half of the machine's memory."""

    timeout: float | str | None = None  # seconds, or a duration such as "5min"
    memory_limit: int | str | None = None

    def __post_init__(self) -> None:
        if self.seconds is not None and not self.seconds > 0:
            raise UsageError(f"{option('timeout')} must be a number of seconds above 0, not {self.timeout!r}")
        if self.memory_bytes == 0:
            raise UsageError(f"{option('memory_limit')} must be a size above 0, such as 4G")

    @property
    def seconds(self) -> float | None:
        if self.timeout is None:
            return None
        with suppress(ValueError, TypeError):
            return float(self.timeout)
        return times.parse_duration(self.timeout) / times.SECOND  # type: ignore[arg-type]

    @property
    def memory_bytes(self) -> int | None:
        return None if self.memory_limit is None else parse_size(self.memory_limit)


def run(
    function: Callable[[Any], object],
    opener: Opener,
    batches: Iterable[Batch],
    *,
    limits: Limits,
    count: int | None = None,
    cluster: Cluster | None = None,
) -> Generator[list[Outcome], None, None]:
    """Yields what is finished several times a second, also just before it raises. Closing it stops the workers."""
    check_workers(count)
    pool = _Pool(_job(function, opener, limits), uuid.uuid4().hex)
    tasks = _OnCluster(pool, cluster) if cluster else _Here(pool, count or _cores())
    batches = iter(batches)
    try:
        while True:
            tasks.fill(lambda: next(batches, None))
            if not tasks.running:
                break
            tasks.wait()
            yield _take(tasks.finished)
    except GeneratorExit:
        raise
    except BaseException:
        tasks.stop()
        yield _take(tasks.finished)
        raise
    finally:
        tasks.stop()


def _job(function: Callable[[Any], object], opener: Opener, limits: Limits) -> Job:
    if worker.is_serving:  # each worker would start another, without end
        raise UsageError(
            "the function, or a module that it imports, runs `derive`; put that under a main guard"
        )
    pickled = own_code.pickled(function)
    folder = "."
    with suppress(FileNotFoundError):
        folder = os.getcwd()
    return Job(pickled, opener, limits.seconds, limits.memory_bytes, list(sys.path), folder)


def _cores() -> int:
    return len(psutil.Process().cpu_affinity()) if sys.platform == "linux" else os.cpu_count() or 1


def _take(finished: deque[Outcome]) -> list[Outcome]:
    return [finished.popleft() for _ in range(len(finished))]


class _Pool:
    """One run's workers in this process. Each process of a cluster unpickles a pool of its own."""

    def __init__(self, job: Job, run_id: str) -> None:
        self._job, self.run_id = job, run_id
        self._lock, self._is_stopped = threading.Lock(), False
        self._idle: list[Worker] = []
        self._busy: set[Worker] = set()
        self._timer: threading.Timer | None = None
        with _pools_lock:
            _pools.add(self)

    def __reduce__(self) -> tuple[object, ...]:
        return _Pool, (self._job, self.run_id)

    def do(self, task: Task) -> None:
        with self._lock:
            if self._is_stopped:
                return
            chosen = self._idle.pop() if self._idle else Worker(self._job)
            self._busy.add(chosen)
        is_sound = False
        try:
            chosen.do(task)
            is_sound = True
        finally:
            with self._lock:
                self._busy.remove(chosen)
                is_kept = is_sound and not self._is_stopped
                if is_kept:
                    self._idle.append(chosen)
            if not is_kept:
                chosen.close()

    def close_idle_later(self) -> None:
        """Nobody tells a cluster's process that the run is over."""
        with self._lock:
            if self._timer:
                self._timer.cancel()
            self._timer = threading.Timer(_IDLE, self._close_idle)
            self._timer.daemon = True
            self._timer.start()

    def stop(self) -> None:
        with self._lock:
            self._is_stopped = True
            for each in (*self._busy, *self._idle):
                each.stop()
        self._close_idle()

    def _close_idle(self) -> None:
        with self._lock:
            idle, self._idle = self._idle, []
        for each in idle:
            each.close()
        self._job.opener.containers.close_unused()


_pools, _pools_lock = WeakSet[_Pool](), threading.Lock()


class _Tasks:
    """The tasks under way, the outcomes that are not yet handed over, and the files that wait for a task."""

    def __init__(self) -> None:
        self.running: set[Future[Any]] = set()
        self.finished, self.waiting = deque[Outcome](), deque[Batch]()

    def wait(self) -> None:
        done, self.running = wait(self.running, TICK, FIRST_COMPLETED)
        for future in done:
            self._collect(future.result())

    def _collect(self, result: Any) -> None:
        pass


class _Here(_Tasks):
    """A task is a whole batch, until workers run out of work. Then slow tasks share out what they have left."""

    def __init__(self, pool: _Pool, count: int) -> None:
        super().__init__()
        self._pool, self._count, self._has_room = pool, count, False
        self._threads = ThreadPoolExecutor(count, "fsarchive-derive")

    def fill(self, next_batch: Callable[[], Batch | None]) -> None:
        while len(self.running) < _AHEAD * self._count:
            batch = self.waiting.popleft() if self.waiting else next_batch()
            if batch is None:
                break
            self.running.add(self._threads.submit(self._do, batch))
        self._has_room = len(self.running) < self._count

    def stop(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._pool.stop()
        # A thread may be stuck in a read from a server.
        wait([future for future in self.running if not future.cancelled()], timeout=2)
        self.running = set()

    def _do(self, batch: Batch) -> None:
        def should_recall(task: Task) -> bool:
            return task.result_bytes > _TASK_RESULTS or (self._has_room and task.seconds > 2 * TICK)

        self._pool.do(Task(batch, self.finished.append, self._share_out, should_recall))

    def _share_out(self, batch: Batch) -> None:
        size = -(-len(batch) // max(2, self._count))
        self.waiting.extend([batch[start : start + size] for start in range(0, len(batch), size)])


class _OnCluster(_Tasks):
    """A task tells nothing until it ends. So it gets as many files as the last one did in half a second."""

    def __init__(self, pool: _Pool, cluster: Cluster) -> None:
        super().__init__()
        self._run_id, self._cluster, self._size = pool.run_id, cluster, 1
        self._shared = cloudpickle.dumps(pool)
        self._slots, self._asked = 0, float("-inf")

    def fill(self, next_batch: Callable[[], Batch | None]) -> None:
        if time.monotonic() - self._asked > 1:  # asking is a request to the scheduler
            self._slots, self._asked = self._cluster.slots(), time.monotonic()
        while len(self.running) < self._slots:
            batch = self.waiting.popleft() if self.waiting else next_batch()
            if batch is None:
                break
            if len(batch) > self._size:
                self.waiting.appendleft(batch[self._size :])
            self.running.add(self._cluster.submit(_cluster_task, self._shared, batch[: self._size]))

    def stop(self) -> None:
        self._cluster.cancel()
        with _pools_lock:  # the executor may be one of threads
            pools = [pool for pool in _pools if pool.run_id == self._run_id]
        for pool in pools:
            pool.stop()

    def _collect(self, result: tuple[list[Outcome], list[Batch], float]) -> None:
        outcomes, left, seconds = result
        self.finished.extend(outcomes)
        self.waiting.extend(left)
        self._size = max(1, int(len(outcomes) * _CLUSTER_TASK / 2 / max(seconds, 0.001)))


def _cluster_task(pool: _Pool, batch: Batch) -> tuple[list[Outcome], list[Batch], float]:
    def should_recall(task: Task) -> bool:
        return task.result_bytes > _TASK_RESULTS or task.seconds > _CLUSTER_TASK

    outcomes: list[Outcome] = []
    left: list[Batch] = []
    task = Task(batch, outcomes.append, left.append, should_recall)
    try:
        pool.do(task)
    finally:
        pool.close_idle_later()
    return outcomes, left, task.seconds
