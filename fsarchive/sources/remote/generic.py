"""Any other file system that fsspec knows."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any

import fsspec

from fsarchive import names, times
from fsarchive.errors import MissingExtraError, UsageError, option
from fsarchive.sources.paged import Page, RemoteFile, Row, entry
from fsarchive.sources.remote.base import Once, RemoteTree
from fsarchive.sources.tree import Gap, kind_of

Info = dict[str, Any]
_TESTED = ("local", "memory", "webhdfs")
_KINDS = {"directory": "dir", "file": "file", "link": "symlink", "symlink": "symlink"}
# What the implementations call each column.
_TEXTS = {"etag": ("etag", "ETag", "sha"), "owner": ("owner",), "group_name": ("group",)}
_NUMBERS = {
    "uid": ("uid",),
    "gid": ("gid",),
    "block_size": ("block_size", "blockSize"),
    "replication": ("replication",),
}


class FsspecTree(RemoteTree):
    def prepare(self) -> None:
        try:
            fsspec.get_filesystem_class(self.address.scheme)
        except ImportError as error:
            raise MissingExtraError(f"{self.address.scheme}:// URLs need another package: {error}") from None
        uncached = self.options | {"skip_instance_cache": True, "use_listings_cache": False}
        self._is_trusted = str(uncached.pop("allow_untested", "")).lower() == "true"
        self._fs = Once(lambda: fsspec.url_to_fs(self.address.host + "/", **uncached)[0])

    def check_contents(self) -> None:
        if self.address.scheme not in _TESTED and not self._is_trusted:
            raise UsageError(
                f"reading contents over {self.address.scheme}:// is untested, and a client's fault could give "
                f"wrong hashes; use {option('content', 'none')}, "
                f"or accept that with {option('storage_options', {'allow_untested': 'true'})}"
            )

    def folder_row(self, path: str) -> Row | None:
        try:
            row = self._row(path, self._fs().info(self._inner(path)))
        except FileNotFoundError:
            return None
        return row if row["kind"] == "dir" else None

    def page(self, folder: str, token: str) -> Page:
        prefix, rows, gaps = self._inner(folder).strip("/"), {}, []
        for info in self._fs().ls(self._inner(folder), detail=True):
            inner = info["name"].strip("/")
            above, _, name = inner.rpartition("/")
            if above == prefix and name not in ("", ".", "..") and "\0" not in name:
                row = self._row(names.join(folder, names.encode(name.encode(errors="surrogateescape"))), info)
                rows[name, row["kind"] == "dir"] = row
            elif inner != prefix or info.get("size"):  # else it only marks the folder
                gaps.append(
                    Gap(folder, "unlisted", f"fsspec cannot tell where {names.typed(info['name'])} lies")
                )
        return Page(list(rows.values()), gaps=gaps)

    @contextmanager
    def file(self, path: str) -> Iterator[RemoteFile]:
        def look() -> Row:
            return self._row(path, self._fs().info(self._inner(path)))

        row = look()
        if row["size"] is None:
            raise OSError("its size is not known")
        with self._fetcher(self._inner(path)) as fetch:
            yield RemoteFile(row, fetch, lambda: look() | {"atime": None} != row | {"atime": None})

    @contextmanager
    def _fetcher(self, inner: str) -> Iterator[Callable[[int, int], bytes]]:
        def fetch(start: int, length: int) -> bytes:
            stream.seek(start)
            return bytes(stream.read(length))

        with self._fs().open(inner, "rb") as stream:
            yield fetch

    def _inner(self, path: str) -> str:
        """The client's own path. It is not made from a URL, in which `?` and `#` would end it."""
        strip, plain = self._fs()._strip_protocol, names.decode(path).decode(errors="surrogateescape")
        inner = str(strip(strip(self.address.host + "/").rstrip("/") + plain))
        if not inner.endswith(plain.strip("/")):
            raise OSError("fsspec would take this name for another")
        return inner

    def _row(self, path: str, info: Info) -> Row:
        mode = info["mode"] if isinstance(info.get("mode"), int) else None
        kind = "symlink" if info.get("islink") else _KINDS.get(info.get("type", ""), kind_of(mode or 0))
        row = entry(
            path, kind, url=self.address.host + path, size=None if kind == "dir" else info.get("size")
        )
        for columns, wanted in ((_TEXTS, str), (_NUMBERS, int)):
            for column, keys in columns.items():
                row[column] = next((info[key] for key in keys if isinstance(info.get(key), wanted)), None)
        return row | {"mode": mode and mode & 0o7777, "mtime": _modified(info)}


def _modified(info: Info) -> int | None:
    value = next(
        (info[key] for key in ("mtime", "LastModified", "last_modified", "updated") if key in info), None
    )
    with suppress(ValueError, OverflowError, OSError):
        if isinstance(value, str):
            value = datetime.fromisoformat(value)
        if isinstance(value, int | float):
            value = datetime.fromtimestamp(value, UTC)
    if not isinstance(value, datetime):
        return None
    return times.from_datetime(value if value.tzinfo else value.replace(tzinfo=UTC))
