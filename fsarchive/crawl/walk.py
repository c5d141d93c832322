"""Listing a tree with many threads, which on a network mount hide each other's waiting."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from queue import SimpleQueue

from fsarchive.crawl.tree import Listing, Task, Tree

_BATCH = 512  # folders in one call, at most


class Walk:
    """Yields listings until no task is left. `descend` trims each, and names the subfolders to go on with."""

    def __init__(
        self, tree: Tree, tasks: list[Task], descend: Callable[[Listing], list[Task]], workers: int
    ) -> None:
        self._tree, self._descend, self._workers = tree, descend, workers
        self._waiting = tasks  # a stack: going deep first keeps it short
        self._running: dict[Future[Listing], list[Task]] = {}

    @property
    def frontier(self) -> list[Task]:
        """All that is left after the listings yielded so far."""
        return self._waiting + [task for batch in self._running.values() for task in batch]

    def __iter__(self) -> Iterator[Listing]:
        finished: SimpleQueue[Future[Listing]] = SimpleQueue()
        with ThreadPoolExecutor(self._workers, "fsarchive-list") as pool:
            while self._waiting or self._running:
                while self._waiting and (idle := self._workers - len(self._running)):
                    count = min(_BATCH, -(-len(self._waiting) // idle))
                    batch = self._waiting[-count:]
                    del self._waiting[-count:]
                    future = pool.submit(self._list, batch)
                    self._running[future] = batch
                    future.add_done_callback(finished.put)
                future = finished.get()
                listing = future.result()
                del self._running[future]
                self._waiting += listing.unfinished
                yield listing

    def _list(self, batch: list[Task]) -> Listing:
        listing = self._tree.list(batch)
        listing.unfinished += self._descend(listing)
        return listing
