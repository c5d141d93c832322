"""What an archive needs from the place that keeps its files. Paths are relative, with `/` between names."""

import hashlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from pathlib import Path
from typing import BinaryIO, Protocol, TypeVar

import msgspec

from fsarchive.posix.durable import Access
from fsarchive.storage.files import File

T = TypeVar("T")
R = TypeVar("R")
Around = Callable[[int], range]  # for a position in a file, the bytes that are likely to be read with it


class Hash(Protocol):
    def update(self, data: bytes, /) -> None: ...

    def hexdigest(self) -> str: ...


class Record(msgspec.Struct, frozen=True):
    """What a lease says of its writer."""

    base: int  # the oldest commit that the writer may still read
    machine: str
    process: int
    renewed_at: int


class Lease(Protocol):
    """It tells vacuum that a writer is running. Vacuum revokes one before it deletes that writer's files."""

    @property
    def name(self) -> str: ...

    def record(self) -> Record | None: ...

    def is_running(self, silence: int | None = ...) -> bool:
        """Whether the writer may be alive.

        One that cannot be checked counts as alive until it has been silent for the given time. None means
        that the caller has claimed the whole archive.
        """

    def has_surely_died(self) -> bool: ...

    def renew(self, base: int) -> None: ...

    def revoke(self) -> None: ...

    def is_revoked(self) -> bool: ...

    def remove(self) -> None:
        """Delete what remains of the lease after it is revoked."""


class Backend(Protocol):
    """A missing file raises FileNotFoundError, and any other trouble another OSError."""

    is_remote: bool  # each call is a request, and takes a while
    workers: int  # how many calls are worth making side by side

    @property
    def pack_bytes(self) -> int:
        """The size at which the next pack is full."""

    @property
    def work_folder(self) -> Path:
        """On this machine, for the checkpoints of scans."""

    def locate(self, file: File, *, portable: bool = False) -> str:
        """A file's name for DuckDB: for ours, or with `portable` for a stock one in the archive's folder."""

    def read(self, path: str, start: int = 0, length: int = -1) -> bytes: ...

    def open(self, path: str) -> BinaryIO:
        """For reading many ranges of one file."""

    def open_file(self, file: File, around: Around | None = None) -> BinaryIO:
        """The same, for a file whose checksum is known. It may come from a cache."""

    def size(self, path: str) -> int | None:
        """None if there is no such file."""

    def stamp(self, path: str) -> str | None:
        """Text that changes if another file takes its name. A bucket knows it only for a manifest that was just listed."""

    def write(self, path: str) -> BinaryIO:
        """A new, private file, under a name that no other writer uses. It may be lost or partial until it is synced."""

    def open_to_readers(self, path: str, access: Access | None) -> None:
        """Give a written file this group and mode, or else open it to whoever its folder is shared with."""

    def sync(self, paths: Iterable[str]) -> None:
        """Make files that were written and closed outlast a power cut."""

    def create(self, path: str, data: bytes) -> None:
        """A file that appears whole and durable, or raises FileExistsError. Of racing writers, one wins."""

    def replace(self, path: str, data: bytes) -> None:
        """Like `create`, but it takes the place of any file that is there."""

    def move(self, path: str, target: str) -> None: ...

    def delete(self, path: str) -> None:
        """It is no error if the file is gone already."""

    def names(self, folder: str) -> list[str]:
        """What lies directly in a folder; nothing if there is no such folder."""

    def walk(self, folder: str = "") -> Iterator[str]:
        """The paths of all files beneath a folder."""

    def claim(self, keys: Sequence[str], *, wait: bool) -> AbstractContextManager[None]:
        """Lock the last key exclusively, and the others shared.

        Without `wait`, raises BlockingIOError if that is not possible.
        """

    def commit_lock(self) -> AbstractContextManager[object]:
        """Like a claim, this lock only keeps writers from wasting work. It may not work at all."""

    def lease(self, base: int) -> AbstractContextManager[Lease]: ...

    def leases(self) -> Sequence[Lease]: ...

    def is_alive(self, lease: str) -> bool:
        """Whether a lease's writer runs. A reader without permission to check assumes that it does."""

    # The rest is for back ends with a clock and a cache of their own.

    def age(self, path: str) -> int | None:
        """A lower bound on the time since a file was written, if the back end has a clock."""
        return None

    def is_pending(self, path: str) -> bool:
        """Whether a closed file is still on its way, so that `sync` would wait for it."""
        return False

    def read_clock(self) -> None:
        """Learn the server's time, which makes ages exact. It costs one write."""
        return

    def read_ahead(self, pack: File, spans: Collection[range] | None) -> int:
        """Begin to fetch the footer and these ranges, or with None all. Returns the bytes of memory that this takes."""
        return 0

    def enter_generation(self, name: str) -> bool:
        """Drop everything that was cached under another generation's name. Returns whether there was any."""
        return False

    def uncache(self, file: File | None = None) -> None:
        """One file, or all."""
        return

    # These keep an encrypted archive's names and sizes from giving anything away.

    def document_hash(self) -> Hash:
        """For the checksum of a document, which shows in its name."""
        return hashlib.sha256()

    def padded(self, size: int) -> int:
        """The size to which a pack is filled up."""
        return size

    def disguise_machine(self, disguised: Callable[[str], str]) -> None:
        """From now on, leases that name this machine do so through this function."""
        return


def side_by_side(backend: Backend, work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Run calls in parallel, for calls that mostly wait for the back end."""
    if backend.workers == 1 or len(items := list(items)) < 2:
        return list(map(work, items))
    with ThreadPoolExecutor(backend.workers) as pool:
        return list(pool.map(work, items))
