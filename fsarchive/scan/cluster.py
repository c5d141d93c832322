"""Other processes that list and read: a Dask cluster, or any `concurrent.futures` executor."""

import pickle
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import Any, TypeVar

from fsarchive.errors import ArchiveError, SystemFailure, UsageError, missing_extra, system_errors

T = TypeVar("T")
_FEWEST_SLOTS = 32


class Cluster:
    def __init__(
        self, executor: Executor, slots: Callable[[], int], threads: Callable[[], int] | None = None
    ) -> None:
        """`slots` tells how many tasks to have under way, and `threads` how many can run. Workers may join at any time."""
        self.slots, self.threads = slots, threads or slots
        self._executor, self._pending = executor, set[Future[Any]]()

    def submit(self, task: Callable[..., T], shared: bytes, *arguments: object) -> Future[T]:
        """Run `task(unpickled shared, *arguments)`. A worker unpickles `shared` only once."""
        # As bytes, since Dask would take tuples apart, and logs the arguments of a task that fails.
        inner = self._executor.submit(_run, _Sealed(shared, pickle.dumps((task, arguments))))
        outer = Future[T]()

        def settle(done: Future[T]) -> None:
            self._pending.discard(done)
            try:
                outer.set_result(done.result())
            except ArchiveError as error:
                outer.set_exception(error)
            except BaseException as error:
                reason = f"{type(error).__name__}: {error}".splitlines()[0]
                outer.set_exception(SystemFailure(f"the cluster could not finish a task ({reason})"))

        self._pending.add(inner)
        inner.add_done_callback(settle)
        return outer

    def cancel(self) -> None:
        for future in list(self._pending):
            future.cancel()


@contextmanager
def connected(scheduler: str | None, executor: Any, workers: int | None) -> Iterator[Cluster | None]:
    """`executor` may also be a `distributed.Client`. It stays open."""
    if scheduler is not None and executor is not None:
        raise UsageError("give a scheduler or an executor, not both")
    with ExitStack() as stack:
        if scheduler is not None:
            executor = stack.enter_context(_client(scheduler))
        if executor is None:
            yield None
            return
        if isinstance(executor, Executor):
            cluster = Cluster(executor, lambda: workers or _FEWEST_SLOTS)
        elif hasattr(executor, "get_executor"):
            cluster = Cluster(
                executor.get_executor(pure=False),
                lambda: workers or max(_FEWEST_SLOTS, 2 * sum(executor.nthreads().values())),
                lambda: sum(executor.nthreads().values()) or _FEWEST_SLOTS,
            )
        else:
            raise UsageError("executor= takes a distributed.Client or a concurrent.futures.Executor")
        stack.callback(cluster.cancel)
        yield cluster


def _client(scheduler: str) -> Any:
    with missing_extra("scans on a cluster", "dask"):
        from distributed import Client
    try:
        return Client(scheduler, set_as_default=False)  # type: ignore[no-untyped-call]
    except ValueError as error:
        raise UsageError(f"'{scheduler}' is not a scheduler's address, such as tcp://head:8786") from error
    except (OSError, RuntimeError) as error:
        raise SystemFailure(
            f"cannot reach the scheduler {scheduler}: {str(error).splitlines()[0]}"
        ) from error


class _Sealed:
    def __init__(self, shared: bytes, call: bytes) -> None:
        self.shared, self.call = shared, call


_unpickled = lru_cache(4)(pickle.loads)


def _run(sealed: _Sealed) -> Any:
    task, arguments = pickle.loads(sealed.call)
    with system_errors("write to the archive from a worker"):
        return task(_unpickled(sealed.shared), *arguments)
