"""Listing a tree with many workers, so that on a network mount they wait for the server in parallel.

The folders with the first paths go first. A subfolder's path comes after its parent's, so the rows arrive nearly in
the order of their keys.
"""

import os
import time
from bisect import bisect_right
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from math import ceil
from operator import attrgetter
from queue import SimpleQueue

from fsarchive.sources.tree import Listing, Task, Tree

BATCH = 1024  # folders in one call, at most
_FOLDER = attrgetter("folder")

Descend = Callable[[Listing], list[Task]]  # trims a listing, and names the subfolders to go on with
Submit = Callable[[list[Task]], Future[Listing]]


def list_batch(tree: Tree, descend: Descend, batch: list[Task]) -> Listing:
    listing = tree.list(batch)
    listing.unfinished += descend(listing)
    return listing


class _Pace:
    """Adds threads while the listing waits for a server or a disk, and removes them while they only compete
    for the processor.
    """

    _INTERVAL = 0.1
    _BRISK = 200_000  # entries a second; at that rate idle processors mean the GIL or a quota, not waiting
    _SELDOM = 2000  # entries for each wait

    def __init__(self, most: int) -> None:
        self._entries = self._waits = 0  # since the last look
        self._cores = os.cpu_count() or 1
        self._most, self._fewest = most, min(most, max(2, self._cores), 8)
        self._threads, self._wall, self._cpu = self._fewest, time.monotonic(), time.process_time()

    def note(self, listing: Listing) -> None:
        self._entries += len(listing.entries)
        self._waits += len(listing.entries) if listing.waits is None else listing.waits

    def threads(self) -> int:
        wall, cpu = time.monotonic(), time.process_time()
        if (passed := wall - self._wall) >= self._INTERVAL:
            busy = max((cpu - self._cpu) / self._cores, self._entries / self._BRISK) / passed
            fewest = 2 * self._fewest  # one can work while another waits
            if self._waits * self._SELDOM < self._entries:  # so other programs have the processors
                busy, fewest = 1, self._fewest
            factor = 4 if busy < 0.3 else 2 if busy < 0.6 else 1 if busy < 0.85 else 0.8
            self._threads = min(self._most, max(fewest, int(self._threads * factor)))
            self._wall, self._cpu, self._entries, self._waits = wall, cpu, 0, 0
        return self._threads


class Walk:
    """Yields listings until no task is left. They are made by threads, or wherever `submit` has them made."""

    def __init__(
        self, tree: Tree, tasks: list[Task], descend: Descend, workers: int, submit: Submit | None = None
    ) -> None:
        self._tree, self._descend, self._workers, self._submit = tree, descend, workers, submit
        self._waiting = sorted(tasks, key=_FOLDER)
        self._running: dict[Future[Listing], list[Task]] = {}
        self._calls_run_out = False  # whether one has used up its time before its last folder

    @property
    def frontier(self) -> list[Task]:
        """All that is left after the listings yielded so far."""
        return self._waiting + [task for batch in self._running.values() for task in batch]

    @property
    def next_folder(self) -> str | None:
        """The first path that the frontier has. No later listing has a row with an earlier parent."""
        return min(
            (tasks[0].folder for tasks in (self._waiting, *self._running.values()) if tasks), default=None
        )

    def __iter__(self) -> Iterator[Listing]:
        finished: SimpleQueue[Future[Listing]] = SimpleQueue()
        pace = _Pace(self._workers)
        with ThreadPoolExecutor(self._workers, "fsarchive-list") as pool:
            submit = self._submit or (lambda batch: pool.submit(list_batch, self._tree, self._descend, batch))
            while self._waiting or self._running:
                width = self._workers if self._submit else pace.threads()
                while self._waiting and len(self._running) < width:
                    batch = self._share(width)
                    future = submit(batch)
                    self._running[future] = batch
                    future.add_done_callback(finished.put)
                future = finished.get()
                listing = future.result()
                self._calls_run_out |= self._running.pop(future)[-1] in listing.unfinished
                pace.note(listing)
                self._wait_for_a_worker(listing.unfinished)
                yield listing

    def _share(self, workers: int) -> list[Task]:
        """The next batch. Neighbouring folders are quickest to list and to merge.

        But if calls get through only their first folders, a batch that began further on would leave its rows far
        ahead. Then the folders are dealt like cards, so that every worker starts at the front.
        """
        if self._calls_run_out:
            dealt = slice(0, BATCH * workers, workers)
        else:
            dealt = slice(min(BATCH, ceil(len(self._waiting) / (workers - len(self._running)))))
        batch = self._waiting[dealt]
        del self._waiting[dealt]
        return batch

    def _wait_for_a_worker(self, tasks: list[Task]) -> None:
        """They belong near the front, so the rest need not be sorted again."""
        end = bisect_right(self._waiting, max(map(_FOLDER, tasks), default=""), key=_FOLDER)
        self._waiting[:end] = sorted(self._waiting[:end] + tasks, key=_FOLDER)
