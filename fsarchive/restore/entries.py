"""Restoring batches of entries. Whatever goes wrong with one is noted, and the rest go on."""

import errno
import os
import stat
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from itertools import groupby
from threading import Event, Lock
from typing import Any, NamedTuple

from fsarchive import names
from fsarchive.contents.reader import ContentReader, Piece
from fsarchive.digests import Block, content_key, filled
from fsarchive.errors import AccessError, ColdStorageError, DamagedError, SystemFailure, option
from fsarchive.posix import placing
from fsarchive.posix.attributes import acl_xattrs
from fsarchive.posix.opening import closing, open_quietly, reach_folder
from fsarchive.progress import Advance
from fsarchive.restore.cold import Postponed
from fsarchive.sources.local_files import LocalFile

_SMALL_FILE = 256 << 10


class Item(NamedTuple):
    path: str
    relative: str
    name: str
    kind: str
    size: int | None
    has_holes: bool
    mode: int | None
    uid: int | None
    gid: int | None
    atime: int | None
    mtime: int | None
    acl: str | None
    xattrs: dict[str, bytes] | None
    link_target: str | None
    digest: str | None
    is_sparse: bool
    content_flag: str | None
    pieces: list[tuple[Any, ...]] | None
    original: str | None
    look_alikes: list[str] | None  # its own name among them; None for the first of them

    @property
    def attributes(self) -> placing.Attributes:
        recorded = (self.xattrs or {}) | (acl_xattrs(self.acl) if self.acl else {})
        xattrs = {names.decode(key): value for key, value in recorded.items()}
        return placing.Attributes(self.mode, self.uid, self.gid, self.atime, self.mtime, xattrs)

    @property
    def stored_pieces(self) -> list[Piece]:
        return list(map(Piece._make, self.pieces or ()))

    @property
    def is_safe(self) -> bool:
        """A merged archive may hold any name."""
        steps = self.relative.split("/")
        return not self.relative or (
            steps[-1] == self.name and not {"", ".", ".."} & set(steps) and "\0" not in self.relative
        )

    @property
    def is_plain(self) -> bool:
        """A small stored file, with nothing to it but its bytes, owner, mode and times."""
        return (
            self.kind == "file"
            and bool(self.pieces and self.digest and self.size and self.size <= _SMALL_FILE)
            and not (self.has_holes or self.is_sparse or self.acl or self.xattrs or self.content_flag)
            and self.is_safe
        )


class Problem(NamedTuple):
    path: str
    reason: str
    damaged: bool = False

    def __str__(self) -> str:
        return names.printable(f"{self.path}: {self.reason}")


class _Refused(Exception):
    pass


class Restorer(ExitStack):
    """Leaving its `with` block stops the writes that are under way."""

    def __init__(self, reader: ContentReader, root: int, advance: Advance, *, overwrite: bool) -> None:
        super().__init__()
        self.counts: Counter[str] = Counter()
        self.problems: list[Problem] = []
        self.postponed = Postponed()
        self._reader, self._root, self._advance, self._overwrite = reader, root, advance, overwrite
        self._failed: set[str] = set()
        self._collided: set[str] = set()  # folders
        self._lock, self._stopped = Lock(), Event()
        self.callback(self._stopped.set)

    def make_folders(self, items: list[Item]) -> None:
        self._each(
            items,
            lambda at, name, item: placing.make_folder(at, name, item.attributes, overwrite=self._overwrite),
        )

    def finish_folders(self, items: list[Item]) -> None:
        made = [item for item in items if item.relative not in self._failed]
        self._each(made, lambda at, name, item: placing.finish_folder(at, name, item.attributes))

    def place(self, items: list[Item]) -> None:
        self._each(items, self._place)

    def place_in_bulk(self, items: list[Item]) -> None:
        """The plain files in one call, during which other threads run. It reads them even if they are in place."""
        self._go_on()
        plain, files, rest = [], [], list[Item]()
        for item in items:
            if self._collided or not item.is_plain:
                rest.append(item)
                continue
            try:
                data = self._reader.content(item.digest or "", self._readable_pieces(item))
            except (OSError, DamagedError) as error:
                self._note(item, error)
                continue
            plain.append(item)
            files.append((names.decode(item.relative), data, item.attributes))
        sizes = []
        for item, is_placed in zip(
            plain, placing.place_files(self._root, files, self._overwrite), strict=True
        ):
            if is_placed:
                sizes.append(item.size or 0)
            else:
                rest.append(item)
        self._advance(sum(sizes))
        self._count(files=len(sizes), bytes=sum(sizes))
        self.place(rest)

    def _each(self, items: list[Item], step: Callable[[int, bytes, Item], None]) -> None:
        for parent, siblings in groupby(items, lambda item: item.relative.rpartition("/")[0]):
            with ExitStack() as opened:
                folder = None
                for item in siblings:
                    try:
                        if not item.is_safe:
                            raise _Refused("its name would lead out of its folder")
                        if folder is None:
                            folder = opened.enter_context(
                                closing(reach_folder(names.decode(parent), self._root))
                            )
                        self._refuse_collision(folder, item)
                        step(folder, names.decode(item.name) if item.relative else b".", item)
                    except (OSError, DamagedError, _Refused) as error:
                        self._note(item, error)

    def _refuse_collision(self, folder: int, item: Item) -> None:
        if self._collided and not self._collided.isdisjoint(names.ancestors(f"/{item.relative}")):
            raise _Refused("its folder's name collides with another on the target")
        if item.look_alikes and placing.existing(folder, names.decode(item.name)):
            others = [name for name in item.look_alikes if name != item.name]
            if placing.has_second_spelling(folder, map(names.decode, item.look_alikes)):
                self._collided.add(f"/{item.relative}")
                raise _Refused(
                    f"the target takes its name and {others[0]} for one; restore it to another disk"
                )

    def _note(self, item: Item, error: Exception) -> None:
        self._failed.add(item.relative)
        if isinstance(error, ColdStorageError):
            self.postponed.add(item.stored_pieces, error)
            self._advance(item.size or 0)
            return
        code = getattr(error, "errno", None)
        has_store_failed = isinstance(error, ConnectionError | SystemFailure) and not isinstance(
            error, AccessError
        )
        if has_store_failed or code in (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EINTR):
            raise error  # the rest would fail alike
        reason = getattr(error, "strerror", None) or str(error)
        if code == errno.EEXIST:
            reason = f"something else is in its place; {option('overwrite', True)} replaces it"
        self.problems.append(Problem(item.path, reason, isinstance(error, DamagedError)))

    def _place(self, folder: int, name: bytes, item: Item) -> None:
        self._go_on()
        status = placing.existing(folder, name)
        if status and stat.S_ISDIR(status.st_mode):
            raise _Refused("a folder is in its place")
        if status and not self._overwrite:
            if not _is_in_place(folder, name, status, item):
                raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST))
            self._advance(item.size or 0)
            return self._count(present=1)
        if item.original is not None and item.original not in self._failed:
            with suppress(OSError):  # a file system without hard links gets a copy
                placing.place_hard_link(
                    folder, name, self._root, names.decode(item.original), overwrite=self._overwrite
                )
                return self._count(files=1)
        if item.kind == "file":
            placing.place_file(
                folder,
                name,
                self._blocks(item),
                item.attributes,
                sparse=item.has_holes,
                overwrite=self._overwrite,
            )
        elif item.kind == "symlink" and item.link_target and "\0" not in item.link_target:
            placing.place_link(
                folder, name, names.decode(item.link_target), item.attributes, overwrite=self._overwrite
            )
        elif item.kind == "fifo":
            placing.place_fifo(folder, name, item.attributes, overwrite=self._overwrite)
        else:
            raise _Refused(f"this {item.kind} cannot be restored")
        if item.content_flag == "changing":
            self.problems.append(Problem(item.path, "restored, but it was changing while it was stored"))
        return self._count(files=1, bytes=(item.size or 0) if item.kind == "file" else 0)

    def _blocks(self, item: Item) -> Iterator[Block]:
        if item.size == 0:
            return
        if not item.pieces or not item.digest:
            raise _Refused("its bytes are not in the archive, or not open to this reader")
        for block in self._reader.blocks(
            item.digest, self._readable_pieces(item), sparse=item.is_sparse, draft=True
        ):
            self._go_on()
            yield from [block] if item.has_holes else filled(block)
            self._advance(block if isinstance(block, int) else len(block))

    def _readable_pieces(self, item: Item) -> list[Piece]:
        self.postponed.require_readable(pieces := item.stored_pieces)
        return pieces

    def _go_on(self) -> None:
        if self._stopped.is_set():
            raise InterruptedError(errno.EINTR, "interrupted")

    def _count(self, **amounts: int) -> None:
        with self._lock:
            self.counts.update(amounts)


def _is_in_place(folder: int, name: bytes, status: os.stat_result, item: Item) -> bool:
    if item.kind == "symlink":
        return (
            stat.S_ISLNK(status.st_mode)
            and names.encode(os.readlink(name, dir_fd=folder)) == item.link_target
        )
    if item.kind == "fifo":
        return stat.S_ISFIFO(status.st_mode)
    if item.kind != "file" or not stat.S_ISREG(status.st_mode) or status.st_size != item.size:
        return False
    with closing(open_quietly(name, folder)) as descriptor:
        file = LocalFile("", name, descriptor, status, status.st_size)
        return not item.size or content_key(file, sparse=item.is_sparse) == item.digest
