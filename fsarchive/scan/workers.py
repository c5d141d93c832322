"""Where a scan's writing tasks run. Each is called with `Tables` of its own, and then its arguments."""

from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any

from fsarchive.tables.parquet import Tables

Task = Callable[..., Any]
Submit = Callable[[Task, tuple[Any, ...], bool], Future[Any]]  # also told whether no more will follow


@contextmanager
def on_threads(tables: Tables, threads: int, advance: Callable[[int], object]) -> Iterator[Submit]:
    """Submitting waits for a free thread, so that the tasks' rows cannot pile up in memory."""
    running: set[Future[Any]] = set()

    def run(task: Task, arguments: tuple[Any, ...]) -> Any:
        with tables.on_new_cursor() as own:
            result = task(own, *arguments)
        advance(1)
        return result

    def submit(task: Task, arguments: tuple[Any, ...], is_last: bool) -> Future[Any]:
        finished = wait(running, None if len(running) >= threads else 0, FIRST_COMPLETED).done
        running.difference_update(finished)
        for future in finished:
            future.result()  # a failure ends the scan now
        if is_last:  # on this thread, which Ctrl-C stops at once
            future = Future()
            future.set_result(run(task, arguments))
            return future
        future = pool.submit(run, task, arguments)
        running.add(future)
        return future

    with ThreadPoolExecutor(threads, "fsarchive-write") as pool:
        yield submit


def on_cluster(send: Callable[..., Future[Any]], advance: Callable[[int], object]) -> Submit:
    def submit(task: Task, arguments: tuple[Any, ...], _: bool) -> Future[Any]:
        future = send(task, *arguments)
        future.add_done_callback(lambda _: advance(1))
        return future

    return submit
