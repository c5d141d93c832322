"""A zip file, on this machine or behind a URL."""

import io
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from fsarchive import names
from fsarchive.containers import limits, zip_names, zips
from fsarchive.containers.streams import File
from fsarchive.containers.zip_names import Record
from fsarchive.content_file import Readable
from fsarchive.range_file import RangeFile
from fsarchive.sources import remote
from fsarchive.sources.local import LocalTree
from fsarchive.sources.paged import Page, RemoteFile, Row, entry
from fsarchive.sources.remote.base import Once, RemoteTree

_MARKED = re.compile(rf"(?<=/){zip_names.MARK}(?=\.{{0,2}}(?:/|\Z))")


class _Index(NamedTuple):
    files: dict[str, Record]  # by path
    folders: dict[str, list[tuple[str, bool]]]  # each one's children, and whether they are files


class ZipTree(RemoteTree):
    _holder: RemoteTree | None = None

    def prepare(self) -> None:
        if self.address.holder:
            self._holder = remote.open_tree(self.address.holder, self.options, recall=self.recall)
            self.resources.callback(self._holder.close)
            self.volume = self._holder.volume
        else:
            self.volume = next(iter(LocalTree().mounts(self.address.authority).values()), None)
        self._zip = Once(self._open)
        self._index = Once(lambda: _index(self._zip()))

    def explain(self, error: Exception) -> str:
        return self._holder.explain(error) if self._holder else super().explain(error)

    def mounts(self, root: str, expected: Iterable[str] = ()) -> dict[str, str | None]:
        """Its entries lie on the file's disk, but its paths are not that disk's."""
        return {"/": self.volume and f"a zip file on {self.volume}"}

    def folder_row(self, path: str) -> Row | None:
        return self._row(path) if path in self._index().folders else None

    def page(self, folder: str, token: str) -> Page:
        files, folders = self._index()
        children = folders.get(folder, ())
        return Page([self._row(path, files[path] if is_file else None) for path, is_file in children])

    @contextmanager
    def file(self, path: str) -> Iterator[RemoteFile]:
        if not (found := self._index().files.get(path)):
            raise FileNotFoundError
        if problem := zips.why_unreadable(found):
            raise limits.Damage(problem)
        start = zips.data_start(self._zip(), found)
        data = zips.Data(self._zip(), start, found.method, found.packed, found.size, found.crc)
        yield RemoteFile(self._row(path, found), data.read)

    def _row(self, path: str, member: Record | None = None) -> Row:
        key = _MARKED.sub("", path)[1:] + ("" if member or path == "/" else "/")
        url = f"zip://{key}::{self.address.authority}"
        return entry(path, "file", url=url, **_columns(member)) if member else entry(path, "dir", url=url)

    def _open(self) -> File:
        file: Readable
        if self._holder:
            file = self.resources.enter_context(self._holder.file(self._holder.address.path))
        else:  # as any scanned file: it keeps its access time, and is not recalled unasked
            parent, name = names.split(self.address.authority)
            folder = self.resources.enter_context(LocalTree(recall=self.recall).folder(parent))
            file = self.resources.enter_context(folder.open(name))
        raw = RangeFile(file.size, lambda start, end: file.read(start, end - start))
        return File(io.BufferedReader(raw, 1 << 20 if self._holder else 8192), file.size)


def _index(file: File) -> _Index:
    """If two members have the same name, the later one wins, as when they are unpacked."""
    members = [member for batch in zips.batches(file, zips.directory_of(file)) for member in batch]
    index = _Index({}, {"/": []})
    for path, member in zip(zip_names.paths(members), members, strict=True):
        if not path:
            continue
        _add_folder(index, folder := names.split(path)[0] or "/")
        if path.endswith("/"):
            continue
        if path not in index.files:
            index.folders[folder].append((path, True))
        elif zip_names.name_of(index.files[path]) != zip_names.name_of(member):
            raise ValueError(f"two members would have the path {path}")
        index.files[path] = member
    return index


def _add_folder(index: _Index, path: str) -> None:
    if path in index.folders:
        return
    if names.depth(path) > limits.MAX_DEPTH:
        raise ValueError(f"a member lies more than {limits.MAX_DEPTH} folders deep")
    for step in names.steps("/", path):
        if step not in index.folders:
            index.folders[step] = []
            index.folders[names.split(step)[0]].append((step, False))


def _columns(member: Record) -> Row:
    mode = zips.unix_mode(member)
    return {
        "size": member.size,
        "mtime": zips.modified(member),
        "mode": stat.S_IMODE(mode) if mode else None,
        "etag": f"crc32:{member.crc:08x}",
    }
