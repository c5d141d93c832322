"""DuckDB's errors as ours."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

import duckdb

from fsarchive.errors import (
    AccessError,
    ArchiveError,
    ColdObject,
    ColdStorageError,
    DamagedError,
    QueryError,
    SystemFailure,
    option,
)

# DuckDB passes on only the text of an error that our SQL or our file system raises. So that begins with its type's mark.
_MARKS: dict[type[ArchiveError], str] = {
    AccessError: "permission denied:",
    SystemFailure: "request failed:",
    DamagedError: "damaged object:",
}
# A failed request's text, if it is that of a ColdStorageError.
_COLD = re.compile(r"(.+) is in cold storage \(storage class (.+?): (.+)\)")
_FULL = (os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT))


class NamedFiles(Protocol):
    """The files of an archive that SQL has named."""

    def damage_behind(self, message: str, *, is_from_decoder: bool) -> str | None: ...


def marked(kind: type[ArchiveError], message: str) -> str:
    """The text of an error that keeps its type on the way through DuckDB. What follows it is for a stock DuckDB."""
    return f"{_MARKS[kind]} {message};"


@contextmanager
def translated_errors(*archives: NamedFiles | None) -> Iterator[None]:
    """An error is called damage only if a file of one of these archives proves to be damaged."""
    try:
        yield
    except duckdb.Error as error:
        raise _translated(error, list(filter(None, archives))) from error
    except RuntimeError as error:
        if isinstance(error.__cause__, KeyboardInterrupt) or error.args == ("Query interrupted",):
            raise KeyboardInterrupt from None
        raise


def _translated(error: duckdb.Error, archives: list[NamedFiles]) -> ArchiveError:
    message = " ".join(str(error).split("\n\n")[0].split())
    if isinstance(error, duckdb.OutOfMemoryException):
        return SystemFailure(
            "out of memory or temporary space; "
            f"see {option('memory_limit')} and {option('temp_dir')} ({message})"
        )
    if isinstance(error, duckdb.ProgrammingError) and not isinstance(error, duckdb.InvalidInputException):
        return QueryError(message)  # it may quote the user's text, and so any mark
    for kind, mark in _MARKS.items():
        if mark in message:
            text = message.partition(mark)[2].partition(";")[0].strip()
            if kind is DamagedError:
                return _damage(text)
            if cold := _COLD.fullmatch(text):
                return ColdStorageError([ColdObject(*cold.groups())])
            return kind(f"{mark} {text}" if kind is AccessError else text)
    if any(reason in message for reason in _FULL):
        return SystemFailure(message)
    for archive in archives:
        if damage := archive.damage_behind(message, is_from_decoder=_is_from_decoder(message)):
            return _damage(damage)
    return QueryError(message)


def _damage(what: str) -> DamagedError:
    return DamagedError(f"{what}. If this result is not older than a day, run `fsarchive check`")


def _is_from_decoder(message: str) -> bool:
    """Most errors of DuckDB's Parquet decoders have no type of their own, and Arrow's streams drop any type."""
    kind, is_typed, text = message.partition(" Error: ")
    return not is_typed or kind == "INTERNAL" or text.startswith(("Parquet file", "Failed to read"))
