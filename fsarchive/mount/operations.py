"""The answers to FUSE's requests, as mfusepy asks for them."""

import errno
import os
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import wraps
from itertools import chain, islice
from typing import Concatenate, ParamSpec, TypeVar

import duckdb

from fsarchive import names
from fsarchive.errors import ArchiveError, DamagedError, NotReadableError
from fsarchive.mount.files import Files
from fsarchive.mount.folders import Batch, Folders, Node, NoSuchFolder
from fsarchive.mount.pinned import Pinned
from fsarchive.posix.attributes import acl_xattrs
from fsarchive.query.stored import SUSPECT
from fsarchive.storage.duck_errors import translated_errors
from fsarchive.views.state import State

P = ParamSpec("P")
R = TypeVar("R")

# The record does not tell a block device from a character device. An unknown kind shows as an unreadable file.
_TYPES = {
    "dir": stat.S_IFDIR,
    "symlink": stat.S_IFLNK,
    "fifo": stat.S_IFIFO,
    "socket": stat.S_IFSOCK,
    "device": stat.S_IFCHR,
}
_NO_ATTRIBUTE = getattr(errno, "ENOATTR", errno.ENODATA)
_PAGE = 1 << 32  # an offset in a listing is its page's number times this, plus its place in the page
_MOST_TOLD = 20


class _Answer(OSError):
    """An errno that needs no explanation."""


def _answering(
    method: Callable[Concatenate["Operations", str, P], R],
) -> Callable[Concatenate["Operations", str, P], R]:
    """Give a method the stored path. A failure becomes an errno, and its reason is told."""

    @wraps(method)
    def answer(self: "Operations", asked: str, /, *arguments: P.args, **options: P.kwargs) -> R:
        path = self.stored_path(asked)
        try:
            try:
                self.pinned.keep_up()
                self.renew()
                return method(self, path, *arguments, **options)
            except (DamagedError, duckdb.Error):  # as when a vacuum has just deleted a file
                if not self.pinned.move_on():
                    raise
                self.renew()
                return method(self, path, *arguments, **options)
        except _Answer:
            raise
        except NoSuchFolder:
            raise _Answer(errno.ENOENT, "") from None
        except Exception as error:
            self.tell(f"{path}: {self.explained(error)}")
            raise OSError(errno.EACCES if isinstance(error, NotReadableError) else errno.EIO, "") from None

    return answer


class Operations:
    """It keeps nothing for an open file or folder."""

    use_ns = True

    def __init__(self, pinned: Pinned, top: str, on_mounted: Callable[[], None]) -> None:
        self.pinned, self._top, self._on_mounted = pinned, top, on_mounted
        self._told: set[str] = set()
        self._uid, self._gid = os.getuid(), os.getgid()
        self._shown: State | None = None
        self.renew()

    def renew(self) -> None:
        """Drop what was read from an earlier commit."""
        state = self.pinned.state
        if state is not self._shown:
            self._folders, self._files = Folders(state, self._top, self.tell), Files(state)
            self._shown = state

    def explained(self, error: Exception) -> Exception:
        try:
            with translated_errors(self.pinned.state.store):
                raise error
        except Exception as translated:
            return translated

    def stored_path(self, asked: str) -> str:
        if asked == "/":
            return self._top
        return names.join(self._top, asked[1:] if asked.isascii() else names.escaped(asked[1:]))

    def tell(self, text: str) -> None:
        """Only the first few, so that a pipe that nobody reads cannot fill up."""
        if text in self._told or len(self._told) > _MOST_TOLD:
            return
        self._told.add(text)
        line = "further problems are not shown" if len(self._told) > _MOST_TOLD else text[-1000:]
        with suppress(OSError):
            print(f"fsarchive: {names.printable(line)}", file=sys.stderr, flush=True)

    def init(self, _: str) -> None:
        self._on_mounted()

    @_answering
    def getattr(self, path: str, _: int | None = None) -> dict[str, int]:
        node, batch = self._found(path)
        mtime = (node.mtime or 0) * 1000 + (node.mtime_ns or 0)
        unknown_mode = 0o700 if node.kind == "dir" else 0o600
        return {
            "st_mode": _TYPES.get(node.kind, stat.S_IFREG)
            | (unknown_mode if node.mode is None else node.mode),
            "st_ino": node.number,
            "st_nlink": node.nlink or 1,
            "st_uid": self._uid if node.uid is None else node.uid,
            "st_gid": self._gid if node.gid is None else node.gid,
            "st_size": node.size or 0,
            "st_blocks": self._blocks(node, batch),
            "st_mtime": mtime,
            "st_ctime": mtime if node.ctime is None else node.ctime * 1000 + (node.ctime_ns or 0),
            "st_atime": mtime if node.atime is None else node.atime * 1000,
        }

    @_answering
    def opendir(self, path: str) -> int:
        self._refuse_unseen(path)
        return 0

    @_answering
    def readdir_with_offset(
        self, path: str, offset: int, _: int
    ) -> Iterator[tuple[str, dict[str, int], int]]:
        first, skipped = divmod(offset, _PAGE)
        for number, page in enumerate(self._folders.pages(path, first), first):
            dots = [] if number else self._dots(path)
            if skipped < len(dots) + len(page):
                return _listed(islice(chain(dots, page.items()), skipped, None), number * _PAGE + skipped)
            skipped = 0
        return iter(())

    @_answering
    def readlink(self, path: str) -> str:
        target = self._found(path)[0].link_target
        if not target or "\0" in target:
            raise ArchiveError("the link's target is not in the archive, or not open to this reader")
        return _real(target)

    @_answering
    def open(self, path: str, _: int) -> int:
        node, batch = self._found(path)
        self._files.pieces(node, batch)  # so that `cp` fails before it makes an empty copy
        if node.content_flag == "suspect":
            self.tell(f"{path}: {SUSPECT}")
        return 0

    @_answering
    def read(self, path: str, length: int, start: int, _: int) -> bytes:
        return self._files.read(*self._found(path), start, length)

    @_answering
    def listxattr(self, path: str) -> list[str]:
        return list(self._xattrs(path))

    @_answering
    def getxattr(self, path: str, name: str, _: int = 0) -> bytes:
        if (value := self._xattrs(path).get(name)) is None:
            raise _Answer(_NO_ATTRIBUTE, "")
        return value

    def _found(self, path: str) -> tuple[Node, Batch]:
        if found := self._folders.find(path):
            return found
        self._refuse_unseen(names.split(path)[0])
        raise _Answer(errno.ENOENT, "")

    def _refuse_unseen(self, path: str) -> None:
        """A folder of which nothing is known must not pass for an empty one."""
        folder = self._found(path)[0]
        if (folder.is_complete and folder.may_read) or any(self._folders.pages(path)):
            return
        if not folder.may_read:
            raise NotReadableError("the user whose view this is may not list the folder")
        raise ArchiveError("the scans did not see what the folder holds; the view scan_errors may say why")

    def _dots(self, path: str) -> list[tuple[str, Node]]:
        above = path if path == self._top else names.split(path)[0]
        return [(".", self._found(path)[0]), ("..", self._found(above)[0])]

    def _blocks(self, node: Node, batch: Batch) -> int:
        blocks = -(-((node.size or 0) if node.allocated is None else node.allocated) // 512)
        if blocks or not node.size or node.kind != "file":
            return blocks
        # `tar --sparse` takes a file without blocks for all zeros, and does not read it.
        with suppress(ArchiveError):
            return int(any(piece.pack for piece in self._files.pieces(node, batch)))
        return 0

    def _xattrs(self, path: str) -> dict[str, bytes]:
        node = self._found(path)[0]
        recorded = (node.xattrs or {}) | (acl_xattrs(node.acl) if node.acl else {})
        return {_real(name): value for name, value in recorded.items()}


def _listed(entries: Iterator[tuple[str, Node]], offset: int) -> Iterator[tuple[str, dict[str, int], int]]:
    for next_offset, (name, node) in enumerate(entries, offset + 1):
        yield (
            _real(name),
            {"st_mode": _TYPES.get(node.kind, stat.S_IFREG), "st_ino": node.number},
            next_offset,
        )


def _real(stored: str) -> str:
    """As mfusepy takes bytes."""
    return stored if stored.isascii() else names.decode(stored).decode("utf-8", "surrogateescape")
