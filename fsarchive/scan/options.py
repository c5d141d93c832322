"""What the user asked of an ingest, checked and applied to a source's remembered settings."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fsarchive import labels, names, times, units
from fsarchive.contents.chunking import MAX_FIXED_CHUNK
from fsarchive.errors import UsageError, option
from fsarchive.posix import identity
from fsarchive.posix.mounts import Remount
from fsarchive.repository.catalog import Settings
from fsarchive.schema import LEVELS
from fsarchive.sources.excludes import Excludes
from fsarchive.sources.local import LocalTree
from fsarchive.sources.tree import Tree
from fsarchive.tasks import check_workers, worker_count

if TYPE_CHECKING:
    from fsarchive.scan.cluster import Cluster

MIN_MEMORY = 200 << 20
DEFAULT_MEMORY = 1 << 30
# Measured with the benchmark's made-up entries.
_FOR_THE_PROGRAM, _FOR_A_WRITER, _FOR_AN_INDEXED_PART = 400 << 20, 600 << 20, 32 << 20

Changes = dict[str, Any]  # fields of Settings


def local_tree(settings: Settings, remount: Remount | None = None) -> Tree:
    return LocalTree(
        xattrs=settings.xattrs, recall=settings.recall, remount=remount, file_acls=settings.content != "none"
    )


@dataclass(frozen=True)
class Options:
    changes: Changes = field(default_factory=dict)
    host: str | None = None
    label: str | None = None  # None: as the source has it
    yes: bool = False
    restart: bool = False
    redate: bool = False
    wait: bool = True  # for another scan of the same folders to end
    progress: bool = False
    workers: int | None = None
    memory_limit: int | None = None
    temp_dir: Path | None = None
    storage_options: Mapping[str, Any] = field(default_factory=dict, repr=False)  # they hold credentials
    cluster: "Cluster | None" = None
    dated: int | None = None  # when an imported listing was made
    note: str = ""  # what else it tells, for the run log
    open_tree: Callable[[Settings], Tree] = local_tree
    clock: Callable[[], int] = times.now

    def __post_init__(self) -> None:
        labels.allows(self.label or "", frozenset())  # refuses a bad one
        check_workers(self.workers)
        if self.memory_limit is not None and self.memory_limit < MIN_MEMORY:
            raise UsageError(f"{option('memory_limit')} must be at least {units.format_size(MIN_MEMORY)}")
        if self.temp_dir and not self.temp_dir.is_dir():
            raise UsageError(f"{option('temp_dir', self.temp_dir)} is not a folder")

    @property
    def listers(self) -> int:
        """The most threads that list. On a network mount they mostly wait, so far more than there are cores."""
        return self.workers or 64

    def readers(self, on_disk: bool) -> int:
        """Threads that read files. Each holds some 32 MB. Those that read URLs mostly wait."""
        wanted = worker_count(self.workers) if on_disk else self.workers or 16
        return min(wanted, max(1, self.memory // (128 << 20)))

    @property
    def memory(self) -> int:
        return self.memory_limit or DEFAULT_MEMORY

    @property
    def writers(self) -> int:
        """Threads that write parts or indexes."""
        return max(1, min(os.cpu_count() or 1, self._task_memory // _FOR_A_WRITER))

    @property
    def indexed_parts(self) -> int:
        """How many parts one of those threads can index at once."""
        return max(1, self._task_memory // self.writers // _FOR_AN_INDEXED_PART)

    @property
    def _task_memory(self) -> int:
        return self.memory_limit - _FOR_THE_PROGRAM if self.memory_limit else identity.physical_memory() // 4

    def query_memory(self, files_to_read: int) -> int:
        """DuckDB's share of the memory; Arrow's buffers and the threads need the rest.

        Without a limit, it grows with the amount to read.
        """
        if self.memory_limit:
            return max(MIN_MEMORY // 2, self.memory_limit // (2 if files_to_read else 4))
        return min(max(384 << 20, 90 * files_to_read), identity.physical_memory() // 2)

    def applied_to(self, settings: Settings) -> Settings:
        return replace(settings, **self.changes)


def setting_changes(
    content: str | None = None,
    chunk_size: int | str | None = None,
    exclude: str | Iterable[str] | None = None,
    max_depth: int | None = None,
    only: str | None = None,
    **switches: bool | None,
) -> Changes:
    """The settings that were given. None leaves one as the source remembers it."""
    changes: Changes = {name: value for name, value in switches.items() if value is not None}
    if content is not None:
        if content not in LEVELS:
            raise UsageError(f"'{content}' is not a content level; choose from {', '.join(LEVELS)}")
        changes["content"] = content
    if chunk_size is not None:
        size = 0 if chunk_size == "auto" else units.parse_size(chunk_size)
        implied = "store" if size or chunk_size == "auto" else "none"
        if content not in (None, implied):
            raise UsageError(
                f"{option('chunk_size', chunk_size)} means {option('content', implied)}, "
                f"so it cannot go with {content}"
            )
        if size > MAX_FIXED_CHUNK:
            raise UsageError(f"{option('chunk_size')} can be at most {units.format_size(MAX_FIXED_CHUNK)}")
        changes |= {"content": implied, "chunk_size": size}
    if exclude is not None:
        patterns = tuple(map(names.typed, filter(None, [exclude] if isinstance(exclude, str) else exclude)))
        Excludes(patterns, "/")  # refuses a bad one
        changes |= {"exclude": patterns, "exclude_base": None}
    if max_depth is not None:
        if max_depth < 0:
            raise UsageError(f"{option('max_depth')} cannot be negative ({max_depth}); 0 lifts the limit")
        changes["max_depth"] = max_depth
    if only is not None:
        if only not in ("files", "folders", "both"):
            raise UsageError(f"{option('only')} takes files, folders or both, not '{only}'")
        changes["only"] = only
    return changes
