"""Keeping writers off each other's folders. A claim covers a host's folder and all beneath it."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from fsarchive import names
from fsarchive.repository.store import Store


@contextmanager
def claim(
    store: Store, place: tuple[str, str] | None, on_busy: Callable[[], None] = lambda: None
) -> Iterator[None]:
    """Wait for a (host, folder), or with None for the whole archive. `on_busy` is called first, and may raise."""
    keys = [""]
    if place:
        host, folder = place
        keys += [f"{host}\0{path}" for path in (*names.ancestors(folder), folder)]
    hashed = [hashlib.sha256(key.encode()).hexdigest()[:16] for key in keys]
    with ExitStack() as locks:
        try:
            locks.enter_context(store.backend.claim(hashed, wait=False))
        except BlockingIOError:
            on_busy()
            locks.enter_context(store.backend.claim(hashed, wait=True))
        store.commits.refresh()
        with store.commits.steady():
            yield
