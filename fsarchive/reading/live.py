"""Reading a live file, if it still holds what was recorded.

Its size, mtime and ETag must be those of its record. A precise ctime and inode, or an ETag, then vouch for its bytes.
Where they cannot, its hash must match. A file that has no hash is known only by its attributes, so all must match.
"""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import NamedTuple, cast

from fsarchive import times
from fsarchive.content_file import Readable
from fsarchive.digests import Extents, hash_like
from fsarchive.errors import ArchiveError, UsageError
from fsarchive.sources.local_files import LocalFile
from fsarchive.sources.paged import RemoteFile
from fsarchive.sources.tree import OpenFile, Skipped, Tree

SMALL = 1 << 20  # such a file is read whole, and checked against its hash whatever its attributes say

Trees = Mapping[str, Tree | str]  # by source: its tree, or why it has none

_CHANGED = "it has changed since the scan"
_WHY_SKIPPED = {
    "gone": "it is gone",
    "changing": _CHANGED,
    "offline": "it is offline, or in a cold storage class, and reading would recall it",
    "archived": "it is in an archive tier, and must be restored first",
}


class Unread(ArchiveError):
    """No copy of a content is stored, or as it was recorded. The text is the reason, and names no path."""


class Copy(NamedTuple):
    """A file's record. Times are microseconds. What is not known, or cannot be relied on, is None."""

    source: str
    parent: str
    name: str
    size: int | None
    digest: str | None
    is_sparse: bool
    md5: str | None
    etag: str | None
    mtime: int | None
    mtime_ns: int | None
    ctime: int | None
    ctime_ns: int | None
    inode: int | None
    listed_at: int | None
    has_true_ctime: bool
    is_flagged: bool
    is_past: bool


class LiveContent(ExitStack):
    """A Readable over the first copy that is as recorded. If that fails, even half-way, the next one takes over."""

    def __init__(self, trees: Trees, copies: list[Copy]) -> None:
        super().__init__()
        self._trees, self._copies, self._reason = trees, iter(copies), ""
        self._open_next()

    def extents(self) -> Extents:
        return self._file.extents()

    def read(self, start: int, length: int) -> bytes:
        length = min(length, self.size - start)
        while length > 0:
            try:
                data = self._file.read(start, length)
                if len(data) == length and not self._file.has_changed():
                    return data
                self._reason = "it changed while it was read"
            except Skipped as skipped:
                self._reason = _why(skipped)
            self._open_next()
        return b""

    def _open_next(self) -> None:
        self._file: OpenFile = Whole(b"")  # so that no later read goes to a closed descriptor
        try:
            self.close()
        except Skipped as skipped:
            self._reason = self._reason or _why(skipped)
        for copy in self._copies:
            try:
                self._file = self.enter_context(_opened(self._trees[copy.source], copy))
                self.size = self._file.size
                return
            except Skipped as skipped:
                self._reason = self._reason or _why(skipped)
            except (Unread, UsageError) as error:
                self._reason = self._reason or str(error)
        raise Unread(self._reason)


def _why(skipped: Skipped) -> str:
    return _WHY_SKIPPED.get(skipped.kind) or f"it cannot be read ({skipped})"


class Whole:
    """A small file that has been read."""

    def __init__(self, data: bytes) -> None:
        self.size, self._data = len(data), data

    def read(self, start: int, length: int) -> bytes:
        return self._data[start : start + length]

    def extents(self) -> Extents:
        return [(0, self.size)]

    def settle(self) -> bool:
        return True

    def has_changed(self) -> bool:
        return False


@contextmanager
def _opened(tree: Tree | str, copy: Copy) -> Iterator[OpenFile]:
    if isinstance(tree, str):
        raise Unread(tree)
    with tree.folder(copy.parent) as folder, folder.open(copy.name) as live:
        is_vouched_for = _check_attributes(live, copy)
        live.settle()
        file = Whole(live.read(0, live.size)) if live.size <= SMALL else live
        must_hash = (copy.digest or copy.md5) and (file is not live or copy.is_flagged or not is_vouched_for)
        if (must_hash and not _has_hash(file, copy)) or file.size != live.size or live.has_changed():
            raise Unread(_CHANGED)
        yield file


def _has_hash(file: Readable, copy: Copy) -> bool:
    found = hash_like(file, sparse=copy.is_sparse, md5=not copy.digest)
    return found.key == copy.digest if copy.digest else found.md5 == copy.md5


def _check_attributes(file: OpenFile, copy: Copy) -> bool:
    """Whether they vouch for the bytes. Raises Unread unless they do, or the hash can tell."""
    has_hash, is_same_file, has_proof = bool(copy.digest or copy.md5), True, False
    if isinstance(file, LocalFile):
        status = file.status
        looks_same = _is_time(status.st_mtime_ns, copy.mtime, copy.mtime_ns)
        is_same_file = _is_time(status.st_ctime_ns, copy.ctime, copy.ctime_ns)
        is_same_file &= copy.inode in (None, status.st_ino)
        is_same_file &= copy.listed_at is None or status.st_ctime_ns // 1000 <= copy.listed_at
        has_proof = copy.inode is not None and copy.has_true_ctime
    elif copy.etag:
        looks_same = has_proof = cast(RemoteFile, file).row.get("etag") == copy.etag
    else:
        mtime = cast(RemoteFile, file).row.get("mtime")
        micros = mtime if isinstance(mtime, int | None) else times.from_datetime(mtime)
        looks_same = copy.mtime in (None, micros)
    if not looks_same or copy.size not in (None, file.size) or not (is_same_file or has_hash):
        raise Unread(_CHANGED)
    # A later version with the same size and mtime could pass for a past one.
    if not (has_hash or has_proof) and (copy.is_past or copy.size is None or copy.mtime is None):
        raise Unread("its record has no hash, and too few attributes to tell that it is unchanged")
    return is_same_file and has_proof


def _is_time(nanos: int, micros: int | None, rest: int | None) -> bool:
    """Whether a live time is the recorded one, as far as that is known. A listing may give whole seconds."""
    if micros is None:
        return True
    if rest is not None:
        return nanos == micros * 1000 + rest
    return micros in (nanos // 1000, nanos // 10**9 * times.SECOND)
