"""The list of changed paths that an ingest is given: reading it, and finding what each path may mean."""

import codecs
import os
import posixpath
import sys
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import IO, Any

from fsarchive import names
from fsarchive.errors import NotFoundError, UsageError, option, system_errors
from fsarchive.sources import addresses

TypedPath = str | bytes | os.PathLike[str]
# For each path of a list, the recorded paths that it may mean; none if it lies outside the folder.
Meanings = list[tuple[str, ...]]


def read(given: TypedPath | IO[Any] | Iterable[TypedPath]) -> tuple[str, ...]:
    """The distinct paths, as stored text: of a file, of standard input for `-`, or those given."""
    if isinstance(given, str | bytes | os.PathLike):
        paths = _split(_bytes_of(os.fsdecode(given)))
    elif hasattr(given, "read"):
        data = given.read()
        paths = _split(data if isinstance(data, bytes) else names.decode(data))
    else:
        paths = list(map(names.typed, given))
    if any("\0" in path for path in paths):
        raise UsageError(f"a path in {option('changed')} holds a NUL character")
    return tuple(dict.fromkeys(filter(None, paths)))


def _bytes_of(file: str) -> bytes:
    with system_errors(f"read the list of changes {file}"):
        try:
            return sys.stdin.buffer.read() if file == "-" else Path(file).expanduser().read_bytes()
        except FileNotFoundError:
            raise NotFoundError(f"the list of changes {file} does not exist") from None


def _split(data: bytes) -> list[str]:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = data.decode("utf-16", "replace").encode()
    text = names.encode(data.removeprefix(codecs.BOM_UTF8))
    if "\0" not in text:
        return [line for line in text.split("\n") if line != "\r"]
    *paths, last = text.split("\0")
    return [*paths, last] if last.strip("\r\n") else paths


def on_disk(paths: Iterable[str], typed: str, real: str, recorded: str) -> Meanings:
    """For a folder as it was `typed`, as it is without links, and as the archive knows it.

    Looking at a path does no harm. So where one can be read in several ways, it means them all: a relative path
    starts at the folder or at the working folder, and a link on the way may be new or may lead to what changed.
    """

    @cache
    def folders(written: str) -> set[str]:
        raw = names.decode(written)
        found = {posixpath.join(names.decode(real), raw), posixpath.join(here, raw)}
        return {
            addresses.normal(names.encode(way(each))) for each in found for way in (bytes, os.path.realpath)
        }

    def meanings(path: str) -> Iterable[str]:
        folder, name = posixpath.split(path.rstrip("/") or "/")
        whole = folders(path) if name in ("", ".", "..") else (names.join(f, name) for f in folders(folder))
        return (
            names.rebased(each, top, recorded)
            for each in whole
            for top in {real, typed}
            if names.within(each, top)
        )

    with system_errors("find the working folder"):
        here = os.getcwdb()
    return _of_each(paths, meanings)


def at_url(paths: Iterable[str], top: addresses.Address) -> Meanings:
    """A path is a URL, or starts at the folder or at the server's top."""

    def meanings(path: str) -> Iterable[str]:
        if "://" in path or path.startswith("zip::"):
            written = [path]
        elif top.scheme == "zip":
            written = [f"{top.host}:{posixpath.join(start, path)}" for start in {top.path, "/"}]
        else:
            written = [top.host + posixpath.join(start, path.removeprefix("./")) for start in {top.path, "/"}]
        found = filter(None, map(_address, written))
        return (each.path for each in found if each.host == top.host and names.within(each.path, top.path))

    return _of_each(paths, meanings)


def _address(text: str) -> addresses.Address | None:
    try:
        return addresses.parse(text)
    except UsageError:
        return None


def _of_each(paths: Iterable[str], meanings: Callable[[str], Iterable[str]]) -> Meanings:
    def spellings(path: str) -> Iterable[str]:
        """A carriage return or a space may just end the line, or belong to the name, as in macOS's icon files.

        So may the quotes around a path, which a spreadsheet or a file manager adds.
        """
        bare = path.rstrip(" \t\r")
        found = {path, path.removesuffix("\r"), bare}
        if bare.startswith('"') and bare.endswith('"'):
            found.add(bare[1:-1].replace('""', '"'))
        return filter(None, found)

    return [tuple({each for spelling in spellings(path) for each in meanings(spelling)}) for path in paths]
