"""One source's share of an ingest."""

import os
from collections.abc import Iterable, Set
from dataclasses import dataclass
from pathlib import Path

from fsarchive import names, schema
from fsarchive.history.folders_above import with_folders_now
from fsarchive.posix.scratch import scratch
from fsarchive.repository.catalog import Catalog, FolderAbove, Source
from fsarchive.repository.snapshot import Snapshot
from fsarchive.scan.extent import Extent
from fsarchive.scan.look import Look
from fsarchive.scan.options import Options
from fsarchive.sources import addresses
from fsarchive.sources.excludes import Excludes
from fsarchive.sources.limits import ScanLimits
from fsarchive.sources.tree import Tree
from fsarchive.storage.location import BucketUrl, Location
from fsarchive.views.state import State
from fsarchive.views.unfiltered import unfiltered_source
from fsarchive.writing import exposure

_ALL_BUT_FOLDERS = ("*", "!*/")
_BUSY_PARTS = 16


@dataclass(frozen=True)
class Job:
    base: Snapshot
    catalog: Catalog
    source: Source  # with the settings for this scan
    scope: str  # the root, or the folder in it that is refreshed
    tree: Tree
    options: Options
    nested: bool = False  # scanned because a folder above it was asked for
    look: Look | None = None  # from a list of changes. The scope is then the root, but is not walked

    @property
    def extent(self) -> Extent:
        return self.look.extent if self.look else Extent.of([self.scope])

    @property
    def is_full(self) -> bool:
        """Whether it goes over the whole source."""
        return self.scope == self.source.root and not self.look

    @property
    def is_resumable(self) -> bool:
        return self.tree.traits.folder_times and not self.look

    @property
    def state(self) -> State:
        """The source alone, as it was before the scan."""
        return unfiltered_source(self.base.store, self.catalog, self.source)

    @property
    def is_held_back(self) -> bool:
        """Whether its last commit may be refused as showing a group too much, so that it commits nothing earlier."""
        if self.options.yes or self.catalog.label:
            return False
        return bool(exposure.unaccepted(self.base, [self.source.id]))

    @property
    def listed(self) -> schema.Columns:
        """The columns of its listing."""
        return schema.OBSERVED | ({"md5": "VARCHAR", "sha256": "VARCHAR"} if self.tree.traits.digests else {})

    def parts_that_may_wait(self, written: Source) -> int:
        """How many more parts than usual may go without an index. What one list names, the next often names again."""
        if not self.look:
            return 0
        before = {part.path for part in self.source.entries.current}
        return min(_BUSY_PARTS, sum(part.path not in before for part in written.entries.current))

    def folders_above(self, time: int) -> tuple[FolderAbove, ...]:
        return with_folders_now(self.base, self.state, self.tree, self.scope, time, from_list=bool(self.look))

    def limits(self, unmounted: Set[str] = frozenset(), work: Path | None = None) -> ScanLimits:
        store = self.base.store
        inner = {s.root for _, s in self.base.sources() if self.source.contains(s) and not s.has_moved_away}
        return limits_of(
            self.source,
            self.tree,
            filter(None, (store.path, store.work_folder, scratch(), work)),
            inner | unmounted,
        )

    def query_memory(self, listed: int = 0) -> int:
        """DuckDB's share of the memory. Where files are read, it grows with their number."""
        if self.source.settings.content == "none":
            return self.options.query_memory(0)
        recorded = sum(part.rows for part in self.source.entries.current)
        return self.options.query_memory(max(recorded, listed))

    def reaches(self, limits: ScanLimits, folder: str) -> bool:
        """Whether a crawl from the root would enter a folder."""
        return not any(
            step in limits.elsewhere
            or limits.is_excluded(step)
            or not limits.enters_depth(step)
            or limits.blocks(
                step, _field(self.tree, step, "device") or limits.device, _field(self.tree, step, "inode")
            )
            for step in names.steps(self.source.root, folder)
        )

    def has_folder(self, path: str) -> bool:
        return "dir" in self.tree.stat(path).entries["kind"].to_pylist()

    def has_left(self, path: str, inode: int, device: int | None) -> bool:
        """Whether a folder's own disk shows that it is gone. One that is unmounted or unlisted shows nothing."""
        for step in (path, *reversed(names.ancestors(path))):
            if (found := _field(self.tree, step, "inode")) is not None:
                return found != inode and device is not None and _field(self.tree, step, "device") == device
        return False


def limits_of(source: Source, tree: Tree, own_folders: Iterable[Location], elsewhere: Set[str]) -> ScanLimits:
    settings, own = source.settings, list(own_folders)
    in_buckets = filter(None, (addresses.parse(url) for url in own if isinstance(url, BucketUrl)))
    return ScanLimits(
        excludes=[
            Excludes(patterns, base)
            for patterns, base in (
                (settings.exclude, settings.exclude_base or source.root),
                (settings.host_exclude, source.root),
                (_ALL_BUT_FOLDERS if settings.only == "folders" else (), source.root),
            )
            if patterns
        ],
        snapshots=settings.snapshots,
        device=_field(tree, source.root, "device") if settings.one_file_system else None,
        pseudo_mounts=tree.pseudo_mounts(),
        own_folders={
            (status.st_dev, status.st_ino)
            for status in (os.stat(f) for f in own if isinstance(f, Path) and f.exists())
        },
        own_paths={address.path for address in in_buckets if address.host == tree.origin},
        elsewhere=elsewhere,
        deepest=source.limits.deepest or None,
    )


def _field(tree: Tree, path: str, column: str) -> int | None:
    values: list[int | None] = tree.stat(path).entries[column].to_pylist()
    return values[0] if values else None
