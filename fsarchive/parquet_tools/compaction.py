"""What compacting an archive and compacting a plain folder have in common: the options and the report."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple, TypeVar

from fsarchive import names
from fsarchive.errors import UsageError, option
from fsarchive.options import Help
from fsarchive.tasks import worker_count
from fsarchive.units import counted, format_size, parse_size

T = TypeVar("T")
CODECS = ("zstd", "snappy", "gzip", "brotli", "lz4", "none")
_ALIASES = {"uncompressed": "none", "lz4_raw": "lz4"}


def codec_named(name: str) -> str:
    codec = _ALIASES.get(name.lower(), name.lower())
    if codec not in CODECS:
        raise UsageError(f"'{name}' is not a codec; choose from {', '.join(CODECS)}")
    return codec


@dataclass(frozen=True)
class Plan:
    compression: Annotated[
        str | None,
        Help("zstd, snappy, gzip, brotli, lz4 or none; by default as it is.", "CODEC", parse=codec_named),
    ] = None
    maximum_size: Annotated[int, Help("Close a file once it passes this (256M).", "N", parse=parse_size)] = (
        256 << 20
    )
    min_count_to_join: Annotated[int, Help("Join only N files or more (2); 1 rewrites all.", "N")] = 2
    max_threads: Annotated[int | None, Help("Tasks to run at once.", "N")] = None
    spawn_thread: Annotated[
        Literal["by-directory", "by-prefix"], Help("A task for each folder, or for each time prefix in it.")
    ] = "by-directory"
    dry_run: Annotated[bool, Help("Only show what would be done.")] = False

    def __post_init__(self) -> None:
        worker_count(self.max_threads)
        if self.maximum_size < 1 or self.min_count_to_join < 1:
            raise UsageError(f"{option('maximum_size')} and {option('min_count_to_join')} must be at least 1")

    def chosen(self, files: Iterable[T], size_of: Callable[[T], int]) -> list[T]:
        """The files of a group to write again: the small ones, if there are enough."""
        small = [file for file in files if self.min_count_to_join == 1 or size_of(file) < self.maximum_size]
        return small if len(small) >= self.min_count_to_join else []

    def pool(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(worker_count(self.max_threads))


class Joined(NamedTuple):
    """One group of files. In a dry run, nothing is known of what comes after."""

    group: str
    files_before: int
    bytes_before: int
    files_after: int | None = None
    bytes_after: int | None = None

    def __str__(self) -> str:
        before = f"{counted(self.files_before, 'file')}, {format_size(self.bytes_before)}"
        if self.files_after is None or self.bytes_after is None:
            return names.printable(f"{self.group}: would join {before}")
        return names.printable(
            f"{self.group}: {before} -> {counted(self.files_after, 'file')}, {format_size(self.bytes_after)}"
        )


@dataclass(frozen=True, repr=False)
class Compacted:
    folder: str
    groups: list[Joined]
    left_alone: list[str]
    dry_run: bool

    @property
    def total(self) -> Joined:
        total = Joined(
            self.folder, sum(g.files_before for g in self.groups), sum(g.bytes_before for g in self.groups)
        )
        files, size = (
            sum(g.files_after or 0 for g in self.groups),
            sum(g.bytes_after or 0 for g in self.groups),
        )
        return total if self.dry_run else total._replace(files_after=files, bytes_after=size)

    def __repr__(self) -> str:
        details = [f"  {line}" for line in (*self.groups, *map(names.printable, self.left_alone))]
        return "\n".join(
            [str(self.total) if self.groups else names.printable(f"{self.folder}: nothing to join"), *details]
        )
