"""The line that all uploads of this process share: its limit, its progress bar, and Ctrl-C."""

import math
import signal
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager
from functools import partial
from threading import Lock, Thread, current_thread, main_thread
from typing import Any, NamedTuple, TypeVar

from fsarchive.progress import Advance, progress_bar
from fsarchive.units import parse_rate

T = TypeVar("T")
POLL = 0.1  # seconds between two looks at whether to stop
_PATIENCE = 3.0  # seconds for a request after Ctrl-C, in which a slow line also has to drain


class _Run(NamedTuple):
    limit: float
    share: float
    advance: Advance


class Uplink:
    def __init__(self) -> None:
        self.interrupted_at = math.inf
        self._runs: list[_Run] = []
        self._free_at, self._has_given_up, self._lock = 0.0, False, Lock()

    @contextmanager
    def used(self, limit: float | str | None, *, progress: bool = False, share: float = 1) -> Iterator[None]:
        """Around a run that may upload. A cluster's task has a `share` of the limit, which is a rate."""
        with ExitStack() as stack:
            bars: list[Advance] = []

            def advance(count: int) -> None:
                if not bars:  # most runs upload nothing
                    bars.append(stack.enter_context(progress_bar("Uploading", "B", shown=progress, delay=1)))
                bars[0](count)

            if current_thread() is main_thread():
                stack.enter_context(self._noticing_signals())
            self._runs.append(run := _Run(math.inf if limit is None else parse_rate(limit), share, advance))
            try:
                yield
            finally:
                with self._lock:
                    self._runs.remove(run)

    @property
    def limit(self) -> float:
        runs = list(self._runs)
        return min(run.limit for run in runs) * min(1, sum(run.share for run in runs)) if runs else math.inf

    @property
    def block(self) -> int:
        """How many bytes to send at a time, so that they flow evenly."""
        return math.ceil(min(1 << 20, self.limit * POLL))

    @property
    def is_interrupted(self) -> bool:
        return self.interrupted_at < math.inf

    def is_overdue(self, began: float) -> bool:
        """Whether a request has had all the time that it gets after Ctrl-C."""
        return time.monotonic() >= max(began, self.interrupted_at) + _PATIENCE

    def admit(self, count: int) -> None:
        """Wait until the limit allows these bytes, and show them. The last commit after Ctrl-C does not wait."""
        while count > 0 and not self.is_interrupted:
            step, now = min(count, self.block), time.monotonic()
            with self._lock:
                self._free_at = free_at = max(self._free_at, now - POLL) + step / self.limit
                for run in self._runs:
                    run.advance(step)
            time.sleep(max(0, free_at - now))
            count -= step

    def asked(self, request: Callable[[], T]) -> T:
        """Make a request in a way that Ctrl-C can interrupt.

        After Ctrl-C a run still records what has arrived, but only as long as the store answers promptly.
        """
        if not self._runs:
            return request()
        if not self._has_given_up:
            began, reply = time.monotonic(), in_background(request)
            while not self.is_overdue(began):
                if wait([reply], POLL).done:
                    return reply.result()
        self._has_given_up = True
        raise ConnectionAbortedError("the store did not answer after the run was interrupted")

    @contextmanager
    def _noticing_signals(self) -> Iterator[None]:
        """Only the main thread gets a KeyboardInterrupt, and on its way out it waits for the others."""

        def notice(handler: Callable[..., Any], *arguments: object) -> None:
            try:
                handler(*arguments)
            except BaseException:
                self.interrupted_at = min(self.interrupted_at, time.monotonic())
                raise

        with ExitStack() as stack:
            for number in (signal.SIGINT, signal.SIGTERM):
                if callable(handler := signal.getsignal(number)):
                    signal.signal(number, partial(notice, handler))
                    stack.callback(signal.signal, number, handler)
            try:
                yield
            except Exception as error:
                if self.is_interrupted:  # tidying up has failed because of it
                    raise KeyboardInterrupt from error
                raise
            finally:
                self.interrupted_at, self._has_given_up = math.inf, False


def in_background(work: Callable[[], T]) -> Future[T]:
    """On a thread that nothing waits for, not even the end of the process."""
    future = Future[T]()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    Thread(target=run, name="fsarchive-request", daemon=True).start()
    return future


UPLINK = Uplink()
