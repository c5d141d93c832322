"""Names are bytes and Parquet text is UTF-8: the mapping between them, and arithmetic on stored paths."""

import os
import re
from collections.abc import Iterable
from itertools import takewhile

ESCAPE_BASE = 0x10FF00
_NEEDS_ESCAPE = re.compile("[\udc80-\udcff\U0010ff00-\U0010ffff]")
_ESCAPED = re.compile("[\U0010ff80-\U0010ffff]")
# Control characters, line separators, direction overrides and invalid bytes.
_UNPRINTABLE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\udc80-\udcff\U0010ff80-\U0010ffff]",
)


def encode(raw: bytes) -> str:
    """The stored text for a name or path: byte b that is not valid UTF-8 becomes U+10FF00 + b."""
    return escaped(raw.decode("utf-8", "surrogateescape"))


def escaped(text: str) -> str:
    """The same for bytes that were decoded with `surrogateescape`."""
    return _NEEDS_ESCAPE.sub(_escape, text)


def _escape(match: re.Match[str]) -> str:
    return "".join(chr(ESCAPE_BASE + byte) for byte in match[0].encode("utf-8", "surrogateescape"))


def decode(text: str) -> bytes:
    """The bytes on disk for a stored name or path."""
    if text.isascii():
        return text.encode()
    with_surrogates = _ESCAPED.sub(lambda match: chr(0xDC00 + ord(match[0]) - ESCAPE_BASE), text)
    return with_surrogates.encode("utf-8", "surrogateescape")


def typed(text: str | bytes | os.PathLike[str]) -> str:
    """The stored form of what a user typed, or copied from a result."""
    return encode(text if isinstance(text, bytes) else decode(os.fspath(text)))


def printable(text: str) -> str:
    """Text that is safe on one line of a terminal."""
    return _UNPRINTABLE.sub(_spell_out, text)


def _spell_out(match: re.Match[str]) -> str:
    code = ord(match[0])
    return f"\\x{code & 0xFF:02x}" if code >= 0xDC80 else match[0].encode("unicode_escape").decode()


def split(path: str) -> tuple[str, str]:
    """A path's key, (parent, name). The root's is ('', '/')."""
    if path == "/":
        return "", "/"
    parent, _, name = path.rpartition("/")
    return parent or "/", name


def join(parent: str, name: str) -> str:
    return parent + name if parent in ("", "/") else f"{parent}/{name}"


def ancestors(path: str) -> list[str]:
    """The folders above a path, from the root down."""
    if path == "/":
        return []
    return ["/", *(path[:end] for end in range(1, len(path)) if path[end] == "/")]


def steps(folder: str, path: str) -> list[str]:
    """The paths on the way down from a folder, ending with the path itself."""
    return [*ancestors(path), path][depth(folder) + 1 :]


def depth(path: str) -> int:
    return 0 if path == "/" else path.count("/")


def within(path: str, folder: str) -> bool:
    """Whether the path is the folder itself or lies beneath it."""
    return path == folder or folder == "/" or path.startswith(folder + "/")


def relative(path: str, folder: str) -> str:
    return path[len(folder) :].lstrip("/")


def rebased(path: str, old: str, new: str) -> str:
    """Where a path in the folder `old` is, if that folder is at `new`."""
    return join(new, rest) if (rest := relative(path, old)) else new


def overlap(one: str, other: str) -> bool:
    return within(one, other) or within(other, one)


def nearest(path: str, folders: Iterable[str]) -> str | None:
    """The longest of the folders that holds the path."""
    return max((folder for folder in folders if within(path, folder)), key=len, default=None)


def topmost(paths: Iterable[str]) -> list[str]:
    """Those that lie in none of the others."""
    every = set(paths)
    return sorted(path for path in every if every.isdisjoint(ancestors(path)))


def common_folder(paths: Iterable[str]) -> str:
    """The longest path that is or holds each of them."""
    levels = zip(*(path.split("/") for path in paths), strict=False)
    return "/".join(level[0] for level in takewhile(lambda level: len(set(level)) == 1, levels)) or "/"


def split_place(place: str) -> tuple[str | None, str]:
    """`HOST:PATH` as (host, path), and a bare path as (None, path). `./a:/b` is a path."""
    host, colon, path = place.partition(":")
    if colon and host and "/" not in host and path[:1] in ("/", ""):
        return host, path or "/"
    return None, place
