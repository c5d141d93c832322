"""What ingest needs from any kind of source. Paths are stored text (see `names`)."""

import stat
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol, runtime_checkable

import pyarrow as pa

from fsarchive.content_file import Readable
from fsarchive.posix.mounts import Space

# Why a path, or what lies beneath it, is not in a scan as it is on disk.
Failed = Literal["unlisted", "unmounted", "unreadable", "changing"]
LeftOut = Literal["excluded", "too-deep", "snapshot", "pseudo", "other-file-system", "archive"]
GapKind = Failed | LeftOut | Literal["vanished", "gone", "offline", "archived"]


_KINDS = {"-": "file", "d": "dir", "l": "symlink", "p": "fifo", "s": "socket", "b": "device", "c": "device"}


def kind_of_letter(letter: str) -> str:
    """From the first letter of a line of `ls -l`."""
    return _KINDS.get(letter, "unknown")


def kind_of(mode: int) -> str:
    return kind_of_letter(stat.filemode(stat.S_IFMT(mode & 0xFFFF))[0])


class Traits(NamedTuple):
    """How a kind of source differs from a local disk."""

    folder_times: bool = True  # whether a folder's times show that its names changed; resuming relies on that
    shared_paths: bool = False  # a file and a folder may have one path; every entry then has a `url`
    digests: bool = False  # its entries come with `md5` and `sha256`, and there are no files to read


class Gap(NamedTuple):
    path: str
    kind: GapKind
    message: str = ""


class Task(NamedTuple):
    """A folder to list, or the rest of one."""

    folder: str
    inode: int | None = None  # as its parent's listing gave it
    rest: bytes = b""  # where to go on; only the tree knows what it means


@dataclass
class Listing:
    entries: pa.Table  # some of schema.OBSERVED
    unfinished: list[Task] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    # Where a cluster's worker has left the entries. `entries` then only names their folders, as `parent`.
    spooled: list[Any] = field(default_factory=list)
    spooled_rows: int = 0
    waits: int | None = None  # how often it waited for a disk or a server, if that is known


class Skipped(Exception):
    """A file was not read."""

    def __init__(self, kind: GapKind, message: str = "") -> None:
        self.kind, self.message = kind, message

    def __str__(self) -> str:
        return self.message or self.kind


class OpenFile(Readable, Protocol):
    """A read up to `size` raises Skipped if there are more bytes, although the file has not changed."""

    def settle(self) -> bool:
        """Call before reading. False if an edit made just now might leave the file's times as they are."""

    def has_changed(self) -> bool: ...


class Folder(Protocol):
    def open(self, name: str) -> AbstractContextManager[OpenFile]:
        """Raises Skipped, also from reads in its block."""


@runtime_checkable
class Measurable(Protocol):
    def spaces(self, points: Iterable[str]) -> dict[str, Space]:
        """By mount point, for those that tell."""


class Tree(Protocol):
    origin: str | None
    traits: Traits

    def mounts(self, root: str, expected: Iterable[str] = ()) -> dict[str, str | None]:
        """The mount that holds the root and those beneath it, each with its volume if known."""

    def pseudo_mounts(self) -> set[str]: ...

    def stat(self, path: str) -> Listing:
        """One entry; or none, with a gap unless the path does not exist. It may pass over all but folders."""

    def list(self, tasks: Sequence[Task]) -> Listing:
        """Some of the folders' children. Called from several threads."""

    def folder(self, path: str) -> AbstractContextManager[Folder]: ...

    def describe(self, files: Sequence[OpenFile]) -> pa.Table:
        """The entries of files as they were when opened."""
