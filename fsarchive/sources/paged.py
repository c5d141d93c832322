"""A Tree made from three plain calls: describe a folder, list a page of it, and open a file."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

import pyarrow as pa

from fsarchive import names, schema
from fsarchive.sources.tree import Folder, Gap, Listing, OpenFile, Skipped, Task, Traits

Row = dict[str, Any]  # some of the columns below; times are microseconds or aware datetimes
_BUDGET = 0.1  # seconds in one call of `list`
_TIME = pa.timestamp("us", "UTC")
_SCHEMA = pa.schema(
    {name: pa.string() for name, kind in schema.OBSERVED.items() if kind == "VARCHAR"}
    | {name: _TIME for name, kind in schema.OBSERVED.items() if kind == "TIMESTAMPTZ"}
    | dict.fromkeys(("size", "allocated", "uid", "gid", "nlink", "block_size"), pa.int64())
    | dict.fromkeys(("device", "inode"), pa.uint64())
    | {"mode": pa.int32(), "replication": pa.int32(), "has_acl": pa.bool_()}
)
_WITH_DIGESTS = _SCHEMA.append(pa.field("md5", pa.string())).append(pa.field("sha256", pa.string()))


class Page(NamedTuple):
    rows: list[Row]
    token: str = ""  # with which the next page is asked for
    gaps: Sequence[Gap] = ()


class Replaced(Exception):
    """The object is no longer the one that was opened."""


def entry(path: str, kind: str, **columns: object) -> Row:
    parent, name = names.split(path)
    return {"parent": parent, "name": name, "kind": kind, **columns}


def _maybe_folder(row: Row) -> Gap:
    path = names.join(row["parent"], row["name"])
    return Gap(path, "unlisted", "the server does not say whether it is a file or a folder")


@dataclass
class RemoteFile:
    row: Row
    fetch: Callable[[int, int], bytes]  # from a start, a length, which may reach past the end
    is_replaced: Callable[[], bool] = bool  # needless where `fetch` raises Replaced
    guard: Callable[[], AbstractContextManager[None]] = nullcontext

    def __post_init__(self) -> None:
        self.size: int = self.row["size"]
        self._replaced = False

    def read(self, start: int, length: int) -> bytes:
        """Asks for one byte beyond the end, to detect contents that do not have the listed size."""
        if start and start >= self.size:
            return b""
        length = min(length, self.size - start)
        with self.guard():
            try:
                data = self.fetch(start, length + (start + length == self.size))
            except Replaced:
                self._replaced = True
                return b""
            if len(data) != length and not self.has_changed():
                amount = "more" if len(data) > length else "less"
                raise OSError(f"the server sent {amount} than it lists ({self.size:,} bytes)")
        return data[:length]

    def extents(self) -> list[tuple[int, int]]:
        return [(0, self.size)]

    def settle(self) -> bool:
        """With no ETag, only the mtime shows an edit, and it may count in steps of two seconds."""
        mtime = self.row.get("mtime")
        return bool(self.row.get("etag") or (mtime is not None and abs(time.time() - mtime / 1e6) > 3))

    def has_changed(self) -> bool:
        with self.guard():
            return self._replaced or self.is_replaced()


class PagedTree(ABC):
    """Any error from the client becomes a gap, so that entries which it failed to list are not treated as
    deleted.
    """

    traits = Traits(folder_times=False, shared_paths=True)
    origin: str | None = None
    volume: str | None = None

    @abstractmethod
    def folder_row(self, path: str) -> Row | None:
        """A folder as its parent's page gives it, or None if there is no such folder."""

    @abstractmethod
    def page(self, folder: str, token: str) -> Page: ...

    @abstractmethod
    def file(self, path: str) -> AbstractContextManager[RemoteFile]:
        """Raises FileNotFoundError for a file that is gone."""

    def explain(self, error: Exception) -> str:
        return str(error)

    def mounts(self, root: str, expected: Iterable[str] = ()) -> dict[str, str | None]:
        return {"/": self.volume}

    def pseudo_mounts(self) -> set[str]:
        return set()

    def stat(self, path: str) -> Listing:
        try:
            row = self.folder_row(path)
        except Exception as error:
            return Listing(self._table([]), gaps=[Gap(path, "unlisted", self.explain(error))])
        return Listing(self._table([row] if row else []))

    def folder(self, path: str) -> AbstractContextManager[Folder]:
        return nullcontext(_Folder(self, path))

    def describe(self, files: Sequence[OpenFile]) -> pa.Table:
        return self._table([cast(RemoteFile, file).row for file in files])

    @contextmanager
    def skipping(self) -> Iterator[None]:
        """Wrap only the client's calls.

        Otherwise a full disk under the archive would look like an unreadable file.
        """
        try:
            yield
        except Skipped:
            raise
        except FileNotFoundError:
            raise Skipped("gone") from None
        except Exception as error:
            raise Skipped("unreadable", self.explain(error)) from None

    def _table(self, rows: list[Row]) -> pa.Table:
        layout = _WITH_DIGESTS if self.traits.digests else _SCHEMA
        table = pa.Table.from_struct_array(pa.array(rows, pa.struct(layout)))
        volumes = pa.repeat(pa.scalar(self.volume, pa.string()), len(rows))
        return table.set_column(layout.get_field_index("volume"), "volume", volumes)

    def list(self, tasks: Sequence[Task]) -> Listing:
        """Goes on past empty pages, so that no entries and no gaps mean an empty folder."""
        waiting, rows, gaps, deadline = [*tasks], list[Row](), [], time.monotonic() + _BUDGET
        while waiting and not (rows and time.monotonic() > deadline):
            task = waiting.pop()
            try:
                page = self.page(task.folder, task.rest.decode())
            except Exception as error:
                gaps.append(Gap(task.folder, "unlisted", self.explain(error)))
                continue
            rows += page.rows
            gaps += page.gaps
            gaps += (_maybe_folder(row) for row in page.rows if row["kind"] == "unknown")
            if page.token and page.token.encode() == task.rest:
                gaps.append(Gap(task.folder, "unlisted", "the server sends one page over and over"))
            elif page.token:
                waiting.append(task._replace(rest=page.token.encode()))
        return Listing(self._table(rows), waiting, gaps)


class _Folder(NamedTuple):
    tree: PagedTree
    path: str

    @contextmanager
    def open(self, name: str) -> Iterator[OpenFile]:
        with self.tree.skipping():
            opening = self.tree.file(names.join(self.path, name))
            file = replace(opening.__enter__(), guard=self.tree.skipping)
        try:
            yield file
        finally:
            with self.tree.skipping():
                opening.__exit__(None, None, None)
