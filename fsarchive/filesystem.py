"""Recorded files through fsspec, as `fsarchive:///PATH` or `fsarchive://HOST:/PATH`. Read-only."""

import io
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any, NoReturn

from fsspec import AbstractFileSystem
from fsspec.spec import AbstractBufferedFile

from fsarchive import names
from fsarchive.api import Archive
from fsarchive.errors import AccessError, UsageError
from fsarchive.query.moments import When

_TYPES = {"file": "file", "dir": "directory", "symlink": "link"}


class ArchiveFileSystem(AbstractFileSystem):  # type: ignore[misc]
    """Storage options: `archive` (by default `$FSARCHIVE`), `at`, and those of `fsarchive.open` that say who reads, and `passphrase`."""

    protocol = "fsarchive"
    root_marker = "/"
    cachable = False  # the default archive may change between calls

    def __init__(
        self,
        archive: str | os.PathLike[str] | Archive | None = None,
        at: When | None = None,
        auths: str | Iterable[str] | None = None,
        *,
        all_auths: bool = False,
        as_user: str | None = None,
        as_hosts: str | Iterable[str] = (),
        passphrase: str | None = None,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        if not isinstance(archive, Archive):
            archive = Archive(
                archive,
                auths=auths,
                all_auths=all_auths,
                as_user=as_user,
                as_hosts=as_hosts,
                passphrase=passphrase,
            )
        elif as_user is not None:
            raise UsageError("an open archive has its reader already; give as_user to fsarchive.open")
        self._archive = archive
        self._at = at

    def info(self, path: str, **_: Any) -> dict[str, Any]:
        return self._described(path, self._archive.stat(self._place(path), at=self._at))[0]

    def ls(self, path: str, detail: bool = True, **_: Any) -> list[Any]:
        found = self._described(path, self._archive.ls(self._place(path), at=self._at))
        return found if detail else [entry["name"] for entry in found]

    def find(
        self,
        path: str,
        maxdepth: int | None = None,
        withdirs: bool = False,
        detail: bool = False,
        **options: Any,
    ) -> Any:
        start = self._opened(path)
        found = super().find(start, maxdepth, withdirs, detail=True, **options)
        if start != path:
            found.pop(self._strip_protocol(start), None)
        return found if detail else list(found)

    def walk(self, path: str, *args: Any, **options: Any) -> Iterator[Any]:
        for folder, *rest in super().walk(self._opened(path), *args, **options):
            yield folder.removesuffix("/."), *rest

    def modified(self, path: str) -> datetime:
        modified: datetime = self.info(path)["mtime"]
        return modified

    def get_file(self, rpath: str, lpath: Any = None, **options: Any) -> None:
        """A link is made again as a link. Pipes, sockets and devices have no bytes, and are passed over."""
        if not isinstance(lpath, str | os.PathLike):
            super().get_file(rpath, lpath, **options)
            return
        rows = {row["kind"]: row for row in self._archive.stat(self._place(rpath), at=self._at)}
        if "dir" in rows:  # first, so that nothing is written through a link with a folder's path
            os.makedirs(lpath, exist_ok=True)
        elif "file" in rows:
            if os.path.islink(lpath):
                os.unlink(lpath)
            super().get_file(rpath, lpath, **options)
        elif target := rows.get("symlink", {}).get("link_target"):
            os.makedirs(os.path.dirname(os.path.abspath(lpath)), exist_ok=True)
            with suppress(FileNotFoundError):
                os.unlink(lpath)
            os.symlink(names.decode(target), lpath)

    def _open(self, path: str, mode: str = "rb", **options: Any) -> io.BufferedReader | AbstractBufferedFile:
        if mode != "rb":
            self._refuse()
        reader = _SizedReader(self._archive.open_file(self._place(path), at=self._at).detach())
        # fsspec's own file class reads lines slowly, so use it only if the caller names a cache, as
        # `blockcache::` does.
        return _CachedFile(self, path, reader, options) if options.get("cache_type") else reader

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise AccessError("fsarchive:// is read-only")

    mkdir = makedirs = rmdir = rm = rm_file = cp_file = mv = touch = _refuse

    def _opened(self, path: str) -> str:
        """`raw.tar/` is a container as a folder. fsspec drops that slash, but keeps `/.`."""
        is_opened = _has_slash(path) and self.isfile(path.rstrip("/")) and self.isdir(path)
        return f"{path}." if is_opened else path

    def _place(self, path: str) -> str:
        """`HOST/PATH`, as URLs are usually written, means `HOST:/PATH`."""
        place: str = self._strip_protocol(path)
        if _has_slash(path) and not place.endswith("/"):
            place += "/"
        first, _, rest = place.partition("/")
        return f"{first}:/{rest}" if first in self._archive.hosts else place

    def _described(self, asked: str, rows: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
        """Named as the folder was asked for, which fsspec's globbing relies on."""
        first = self._strip_protocol(asked).partition("/")[0]
        prefix = first if first.removesuffix(":") in self._archive.hosts else ""
        return [
            {
                "name": (prefix + row["path"]).rstrip("/") or "/",
                "type": _TYPES.get(row["kind"], "other"),
                "size": row["size"] or 0,
            }
            | {key: row.get(key) for key in ("mtime", "mode", "uid", "gid", "owner", "md5", "sha256")}
            for row in rows
        ]


def _has_slash(path: str | os.PathLike[str]) -> bool:
    return os.fspath(path).endswith("/")


class _SizedReader(io.BufferedReader):
    @property
    def size(self) -> int:
        return int(getattr(self.raw, "size"))  # noqa: B009


class _CachedFile(AbstractBufferedFile):  # type: ignore[misc]
    def __init__(
        self, fs: ArchiveFileSystem, path: str, reader: _SizedReader, options: dict[str, Any]
    ) -> None:
        self._reader = reader
        super().__init__(fs, path, **options | {"size": reader.size})

    def _fetch_range(self, start: int, end: int) -> bytes:
        self._reader.seek(start)
        return self._reader.read(end - start)
