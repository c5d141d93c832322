"""Listing a tree with many workers, which on a network mount hide each other's waiting."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from queue import SimpleQueue

from fsarchive.crawl.tree import Listing, Task, Tree

BATCH = 512  # folders in one call, at most

Descend = Callable[[Listing], list[Task]]  # trims a listing, and names the subfolders to go on with
Submit = Callable[[list[Task]], Future[Listing]]


def list_batch(tree: Tree, descend: Descend, batch: list[Task]) -> Listing:
    listing = tree.list(batch)
    listing.unfinished += descend(listing)
    return listing


class Walk:
    """Yields listings until no task is left. They are made by threads, or wherever `submit` has them made."""

    def __init__(
        self, tree: Tree, tasks: list[Task], descend: Descend, workers: int, submit: Submit | None = None
    ) -> None:
        self._tree, self._descend, self._workers, self._submit = tree, descend, workers, submit
        self._waiting = tasks  # a stack: going deep first keeps it short
        self._running: dict[Future[Listing], list[Task]] = {}

    @property
    def frontier(self) -> list[Task]:
        """All that is left after the listings yielded so far."""
        return self._waiting + [task for batch in self._running.values() for task in batch]

    def __iter__(self) -> Iterator[Listing]:
        finished: SimpleQueue[Future[Listing]] = SimpleQueue()
        with ThreadPoolExecutor(self._workers, "fsarchive-list") as pool:
            submit = self._submit or (lambda batch: pool.submit(list_batch, self._tree, self._descend, batch))
            while self._waiting or self._running:
                while self._waiting and (idle := self._workers - len(self._running)):
                    count = min(BATCH, -(-len(self._waiting) // idle))
                    batch = self._waiting[-count:]
                    del self._waiting[-count:]
                    future = submit(batch)
                    self._running[future] = batch
                    future.add_done_callback(finished.put)
                future = finished.get()
                listing = future.result()
                del self._running[future]
                self._waiting += listing.unfinished
                yield listing
