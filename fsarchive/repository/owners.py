"""Which source a path belongs to."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from fsarchive import names
from fsarchive.repository.catalog import Catalog, Source

Owner = tuple[Catalog, Source]


class Owners:
    def __init__(self, catalogs: Iterable[Catalog]) -> None:
        self._by_root = defaultdict[tuple[str, str], list[Owner]](list)
        every = ((catalog, source) for catalog in catalogs for source in catalog.sources)
        for catalog, source in sorted(
            every, key=lambda pair: (not pair[1].has_moved_away, pair[1].scanned_at)
        ):
            self._by_root[source.host, source.root].append((catalog, source))

    def of(self, host: str, path: str, at: int | None = None) -> Owner | None:
        return next(self.around(host, path, at), None)

    def source(self, host: str, path: str) -> Source | None:
        return next((source for _, source in self.around(host, path)), None)

    def around(self, host: str, path: str, at: int | None = None) -> Iterator[Owner]:
        """The sources whose roots hold a path, the nearest first.

        One whose folder has moved away counts only if `at` is no later than its last scan.
        """
        for root in (path, *reversed(names.ancestors(path))):
            for catalog, source in self._by_root.get((host, root), ()):
                if not source.has_moved_away or (at is not None and at <= source.scanned_at):
                    yield catalog, source

    def of_or_beneath(self, host: str, path: str, at: int | None = None) -> list[Owner]:
        """A path's source or, for a folder that no source holds, the sources beneath it."""
        owner = self.of(host, path, at)
        return [owner] if owner else self._beneath.get((host, path), [])

    @cached_property
    def _beneath(self) -> dict[tuple[str, str], list[Owner]]:
        found = defaultdict[tuple[str, str], list[Owner]](list)
        for (host, root), owners in self._by_root.items():
            for folder in names.ancestors(root):
                found[host, folder] += owners
        return found
