"""SFTP, through AsyncSSH: it keeps names as bytes, and has many requests under way on one connection."""

import re
import stat
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import asyncssh
from fsspec.asyn import get_loop, sync

from fsarchive import names
from fsarchive.sources.paged import Page, RemoteFile, Row, entry
from fsarchive.sources.remote.base import Once, RemoteTree
from fsarchive.sources.tree import Gap, Skipped, kind_of, kind_of_letter

_DEFAULTS = {"connect_timeout": 30, "keepalive_interval": 30}
_LONG_NAME = re.compile(rb"(.)[-rwxsStT*]{9}")  # most servers make it a line of `ls -l`


class SftpTree(RemoteTree):
    def prepare(self) -> None:
        self._client = Once(lambda: _wait(self._connect))

    async def _connect(self) -> asyncssh.SFTPClient:
        server = urlsplit(self.address.host)
        options: dict[str, Any] = _DEFAULTS | self.options | ({"port": server.port} if server.port else {})
        if "key_filename" in options:  # as fsspec calls it
            options["client_keys"] = options.pop("key_filename")
        try:
            connection = await asyncssh.connect(server.hostname or "", **options)
        except asyncssh.HostKeyNotVerifiable:
            raise ConnectionError(
                "its host key is not the one in known_hosts; check it with `ssh` first"
            ) from None
        self.resources.callback(get_loop().call_soon_threadsafe, connection.close)
        return await connection.start_sftp_client(path_encoding=None)

    def folder_row(self, path: str) -> Row | None:
        client, raw = self._client(), names.decode(path)
        try:
            found = _wait(lambda: client.lstat(raw))
        except FileNotFoundError:
            return None
        if (real := _wait(lambda: client.realpath(raw))) != raw:
            raise OSError(f"a link leads from there to {names.encode(real)}; scan that")
        if _kind(found) == "unknown":
            _wait(lambda: client.readdir(raw))  # which fails unless it is a folder
        return self._row(path, "dir", found) if _kind(found) in ("dir", "unknown") else None

    def page(self, folder: str, token: str) -> Page:
        client, raw = self._client(), names.decode(folder)
        found = {item.filename: item for item in _wait(lambda: client.readdir(raw))}
        if not found:  # OpenSSH omits what it cannot stat, which in a folder without `x` is everything
            _wait(lambda: client.stat(raw + b"/."))
        rows, gaps = [], []
        for name in found.keys() - {b".", b".."}:
            if not name or b"/" in name or b"\0" in name:
                raise ValueError("the server listed a name that no file can have")
            path = names.join(folder, names.encode(name))
            try:
                rows.append(self._listed_row(path, found[name]))
            except (OSError, asyncssh.SFTPError) as error:
                gaps.append(Gap(path, "unlisted", self.explain(error)))
        return Page(rows, gaps=gaps)

    @contextmanager
    def file(self, path: str) -> Iterator[RemoteFile]:
        client, raw = self._client(), names.decode(path)
        before = _wait(lambda: client.lstat(raw))
        if _kind(before) not in ("file", "unknown"):  # it was listed as a file
            raise Skipped("changing", "stopped being a file during the scan")
        file = _wait(lambda: client.open(raw, "rb"))

        def fetch(start: int, length: int) -> bytes:
            data = b""
            while len(data) < length and (more := _wait(file.read, length - len(data), start + len(data))):
                data += more
            return data

        def is_replaced() -> bool:
            now = _wait(file.stat)
            return bool((now.size, now.mtime) != (before.size, before.mtime))

        try:
            yield RemoteFile(self._row(path, "file", before), fetch, is_replaced)
        finally:
            _wait(file.close)

    def _listed_row(self, path: str, item: Any) -> Row:
        """Some servers leave the type bits out of a listing. The long name or an lstat may still give the kind."""
        found, kind = item.attrs, _kind(item.attrs)
        if kind == "unknown" and (line := _LONG_NAME.match(item.longname or b"")):
            kind = kind_of_letter(line[1].decode("latin-1"))
        if kind == "unknown" or found.permissions is None:
            found = _wait(self._client().lstat, names.decode(path))
        return self._row(path, _kind(found) if kind == "unknown" else kind, found)

    def _row(self, path: str, kind: str, found: Any) -> Row:
        target = _wait(self._client().readlink, names.decode(path)) if kind == "symlink" else None
        return entry(
            path,
            kind,
            size=found.size,
            mode=found.permissions and stat.S_IMODE(found.permissions),
            uid=found.uid,
            gid=found.gid,
            mtime=found.mtime and found.mtime * 10**6,
            atime=found.atime and found.atime * 10**6,
            link_target=target and names.encode(target),
            url=self.address.host + path,
        )


def _kind(attributes: Any) -> str:
    return kind_of(attributes.permissions or 0)


def _wait(request: Callable[..., Awaitable[Any]], *arguments: object) -> Any:
    async def ask() -> Any:
        try:
            return await request(*arguments)
        except asyncssh.SFTPNoSuchFile as error:
            raise FileNotFoundError(error.reason) from None

    return sync(get_loop(), ask)
