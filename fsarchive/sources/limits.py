"""Where a crawl does not go."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np
import pyarrow.compute as pc

from fsarchive import names
from fsarchive.sources.excludes import Excludes
from fsarchive.sources.tree import Gap, GapKind, Listing, Task

SNAPSHOT_NAMES = frozenset({".snapshot", ".snapshots", "#snapshot", "~snapshot", ".zfs"})
# The mount point itself is recorded, as `find -xdev` lists it.
_RECORDED = ("pseudo", "other-file-system")


@dataclass(frozen=True)
class ScanLimits:
    excludes: Sequence[Excludes]
    snapshots: bool  # go into them
    device: int | None  # stay on it
    pseudo_mounts: Set[str]
    own_folders: Set[tuple[int, int]]  # device and inode of the archive and its temporary folder
    elsewhere: Set[str]  # folders that another source owns, or that are not mounted
    deepest: int | None = None  # folders at this depth are recorded, but not entered
    own_paths: Set[str] = frozenset()  # that of the archive, if it is in this bucket

    @property
    def may_leave_out(self) -> bool:
        """Whether any limit applies to an imported listing, which has no devices or mounts."""
        return bool(self.excludes or self.elsewhere or self.deepest or not self.snapshots)

    def blocks(self, path: str, device: int | None, inode: int | None) -> GapKind | None:
        """Why a folder is not entered, excludes aside."""
        if (device, inode) in self.own_folders or path in self.own_paths:
            return "archive"
        if path in self.pseudo_mounts:
            return "pseudo"
        if not self.snapshots and path.rpartition("/")[2] in SNAPSHOT_NAMES:
            return "snapshot"
        return "other-file-system" if self.device not in (None, device) else None

    def enters_depth(self, folder: str) -> bool:
        return self.deepest is None or names.depth(folder) < self.deepest

    def is_excluded(self, path: str) -> bool:
        return any(excludes.matches_folder(path) for excludes in self.excludes)

    def apply(self, listing: Listing) -> list[Task]:
        """Take what is left out from a listing, noting it in the gaps. Returns the subfolders to list."""
        entries = listing.entries
        dropped = {
            row: path for excludes in self.excludes for row, path in excludes.matching(entries).items()
        }
        listing.gaps = [self._unless_excluded(gap) for gap in listing.gaps if gap.path not in self.elsewhere]
        listing.gaps += (Gap(path, "excluded") for path in dropped.values() if path not in self.elsewhere)
        rows = pc.indices_nonzero(pc.equal(entries["kind"], "dir").combine_chunks())
        folders = entries.select(["parent", "name", "device", "inode"]).take(rows).to_pydict().values()
        subfolders = []
        for row, parent, name, device, inode in zip(rows.to_pylist(), *folders, strict=True):
            path = names.join(parent, name)
            if row in dropped or path in self.elsewhere:
                dropped[row] = path
            elif reason := self.blocks(path, device, inode):
                listing.gaps.append(Gap(path, reason))
                if reason not in _RECORDED:
                    dropped[row] = path
            elif not self.enters_depth(path):
                listing.gaps.append(Gap(path, "too-deep"))
            else:
                subfolders.append(Task(path, inode))
        if dropped:
            listing.entries = entries.take(np.delete(np.arange(len(entries)), list(dropped)))
        return subfolders

    def _unless_excluded(self, gap: Gap) -> Gap:
        """A name that cannot even be statted is no error if the user has excluded it."""
        return Gap(gap.path, "excluded") if self.is_excluded(gap.path) else gap


@runtime_checkable
class Listable(Protocol):
    """A Tree that can give all its entries at once, and so needs no crawl."""

    def listings(self, top: str, limits: ScanLimits) -> Iterator[Listing]: ...
