"""FTP. fsspec logs in; its own listing would take some errors for an empty folder."""

import ftplib
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from urllib.parse import urlsplit

from fsspec.implementations.ftp import FTPFileSystem

from fsarchive import names, schema, times
from fsarchive.sources.paged import Page, RemoteFile, Row, entry
from fsarchive.sources.remote.base import Once, RemoteTree
from fsarchive.sources.remote.ftp_connections import Connection, Connections
from fsarchive.sources.tree import Gap, kind_of_letter

Facts = dict[str, str]  # as RFC 3659 names them
_UNKNOWN_COMMAND = ("500", "502")
_LS_LINE = re.compile(
    r"(?P<type>[-a-z])\S{9,10} .*? (?P<size>\d+) [A-Za-z]{3} +\d+ +[\d:]{4,5} (?P<name>.+)", re.DOTALL
)
# How servers spell the fact `type` of what is neither a file nor a folder, after `OS.unix=`.
_UNIX_TYPES = {"slink": "symlink", "pipe": "fifo", "chr": "device", "blk": "device"}


class FtpTree(RemoteTree):
    def prepare(self) -> None:
        server = urlsplit(self.address.host)
        # Latin-1 carries any bytes, so names stay as the server has them unless an encoding is given.
        self._codec = "utf-8" if "encoding" in self.options else "latin-1"
        login = {
            key: self._sent(self.options[key]) for key in ("username", "password") if key in self.options
        }
        port = {"port": server.port} if server.port else {}
        log_in = partial(
            FTPFileSystem, server.hostname, **{"encoding": "latin-1"} | self.options | login | port
        )
        self._connections = Connections(log_in)
        self.resources.callback(self._connections.close)
        self._has_facts = Once(self._probe_facts)

    def folder_row(self, path: str) -> Row | None:
        row = self._row(path, {"type": "dir"})
        with suppress(ftplib.error_perm), self._connection() as connection:
            connection.ftp.cwd(self._sent(path))
            return row
        # FTP gives the same reply for "missing" and "forbidden". Listing the parent folder shows which it is.
        if path == "/":
            return row
        above = self.page(parent, "") if self.folder_row(parent := names.split(path)[0]) else Page([])
        return row if row in above.rows or above.gaps else None

    def page(self, folder: str, token: str) -> Page:
        lines, rows, gaps = list[str](), {}, []
        with self._connection() as connection:
            connection.ftp.cwd(self._sent(folder))
            reply = connection.ftp.retrlines("MLSD" if self._has_facts() else "LIST -a", lines.append)
        if "failed to open" in reply:  # vsftpd reports this failure with a success code
            raise OSError(reply)
        for line in lines:
            name, facts = _facts(line) if self._has_facts() else _ls_facts(line)
            if name in (".", "..") or facts.get("type", "").lower() in ("cdir", "pdir"):
                continue
            if name and "type" in facts and not {"/", "\0"} & {*name}:
                rows[name] = self._row(names.join(folder, names.encode(name.encode(self._codec))), facts)
            elif not re.fullmatch(r"total \d+", line):
                gaps = [Gap(folder, "unlisted", f"the server listed a line of an unknown form: {line!r}")]
        return Page(list(rows.values()), gaps=gaps)

    @contextmanager
    def file(self, path: str) -> Iterator[RemoteFile]:
        def look() -> Row:
            if self._has_facts():
                return self._row(
                    path, _facts(connection.ftp.sendcmd(f"MLST {sent}").split("\n")[1].lstrip())[1]
                )
            connection.ftp.voidcmd("TYPE I")
            return self._row(path, {"type": "file", "size": str(connection.ftp.size(sent))})

        with self._connection() as connection:
            sent = self._sent(path)
            if (row := look()).get("size") is None:
                raise OSError("its size is not known")
            yield RemoteFile(row, partial(connection.read, sent), lambda: look() != row)

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        self._has_facts()  # the first login, which is not tried again if it fails
        with self._connections.borrowed() as connection:
            yield connection

    def _probe_facts(self) -> bool:
        """Whether the server has MLSD and MLST. Otherwise it lists as `ls -l` does."""
        with self._connections.borrowed() as connection:
            ftp = connection.ftp
            try:
                ftp.sendcmd("MLST")
            except ftplib.error_perm as error:
                return not str(error).startswith(_UNKNOWN_COMMAND)
        return True

    def _sent(self, text: str) -> str:
        return names.decode(text).decode(self._codec)

    def _row(self, path: str, facts: Facts) -> Row:
        kind, url = _kind(facts["type"]), self.address.host + path
        if kind != "file":
            return entry(path, kind, url=url, size=0 if kind in schema.SPECIAL else None)
        return entry(
            path,
            kind,
            url=url,
            size=int(facts["size"]) if "size" in facts else None,
            mtime=_time(facts.get("modify", "")),
        )


def _kind(fact: str) -> str:
    word = re.split("[-:]", fact.lower().removeprefix("os.unix="))[0]  # a target or a number may follow
    return word if word in schema.KINDS else _UNIX_TYPES.get(word, "unknown")


def _facts(line: str) -> tuple[str, Facts]:
    facts, _, name = line.partition(" ")
    pairs = (fact.partition("=") for fact in facts.split(";"))
    return name, {key.lower(): value for key, _, value in pairs}


def _ls_facts(line: str) -> tuple[str, Facts]:
    """Parse a line of `ls -l`. Its time is ignored: it has no zone, and old files show no hour."""
    if not (found := _LS_LINE.fullmatch(line)):
        return "", {}
    name = found["name"].partition(" -> ")[0] if found["type"] == "l" else found["name"]
    return name, {"type": kind_of_letter(found["type"]), "size": found["size"]}


def _time(text: str) -> int | None:
    with suppress(ValueError):
        return times.from_datetime(datetime.strptime(text[:14], "%Y%m%d%H%M%S").replace(tzinfo=UTC))
    return None
