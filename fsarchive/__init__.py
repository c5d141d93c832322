"""Record file systems as Parquet, and ask what is big, what grew and what is copied elsewhere."""

import logging
import os
import sys
from collections.abc import Iterable
from importlib import import_module
from typing import TYPE_CHECKING

if sys.platform == "win32":
    raise ImportError("fsarchive runs on Linux and macOS. On Windows, install it in WSL (`wsl --install`).")

from fsarchive import names
from fsarchive.api import Archive
from fsarchive.api.batch import compact
from fsarchive.copies.compare import Comparison
from fsarchive.errors import (
    AccessError,
    ArchiveError,
    BusyError,
    ColdStorageError,
    ConfirmationError,
    ConflictError,
    DamagedError,
    DamageWarning,
    FormatError,
    MissingExtraError,
    NotAnArchiveError,
    NotFoundError,
    NotStoredError,
    PassphraseError,
    QueryError,
    SystemFailure,
    UsageError,
)
from fsarchive.options import takes_options
from fsarchive.output.result import Result
from fsarchive.scan.outcome import Scan
from fsarchive.version import __version__

if TYPE_CHECKING:
    from fsarchive.parquet_tools.join import merge_join
    from fsarchive.parquet_tools.tables import write_sorted
    from fsarchive.parquet_tools.union import sorted_union

__all__ = [
    "AccessError",
    "Archive",
    "ArchiveError",
    "BusyError",
    "ColdStorageError",
    "Comparison",
    "ConfirmationError",
    "ConflictError",
    "DamageWarning",
    "DamagedError",
    "FormatError",
    "MissingExtraError",
    "NotAnArchiveError",
    "NotFoundError",
    "NotStoredError",
    "PassphraseError",
    "QueryError",
    "Result",
    "Scan",
    "SystemFailure",
    "UsageError",
    "__version__",
    "compact",
    "demo",
    "merge_join",
    "open",
    "sorted_union",
    "union",
    "write_sorted",
]

logging.getLogger("fsarchive").addHandler(logging.NullHandler())


# These need pyarrow, which would triple the time that a command takes to start.
_LATE = {
    "merge_join": "parquet_tools.join",
    "sorted_union": "parquet_tools.union",
    "write_sorted": "parquet_tools.tables",
}


def __getattr__(name: str) -> object:
    if name not in _LATE:
        raise AttributeError(f"module 'fsarchive' has no attribute '{name}'")
    return getattr(import_module(f"fsarchive.{_LATE[name]}"), name)


@takes_options
def open(
    path: str | os.PathLike[str] | None = None,
    *,
    create: bool = False,
    auths: str | Iterable[str] | None = None,
    columns: str | None = None,
    all_auths: bool = False,
    as_user: str | None = None,
    as_hosts: str | Iterable[str] = (),
    passphrase: str | None = None,
) -> Archive:
    """Open an archive. With no path: `$FSARCHIVE`, else the one in the user's data folder.

    `create` makes it if there is none, and says so. The folder around it must exist.
    `columns` is a hint that secures columns from the start, as `Archive.columns("secure", hint)` takes it.
    `as_user`, which is "NAME" or "[NAME=]UID:GID,GID", shows only what that user could see on this host and on `as_hosts`.
    `passphrase` opens an encrypted archive, or with `create` makes one. Without it, the environment or a prompt gives it.
    """
    arc = Archive(
        path,
        create=create,
        auths=auths,
        columns=columns,
        all_auths=all_auths,
        as_user=as_user,
        as_hosts=as_hosts,
        passphrase=passphrase,
    )
    if arc._is_new:
        print(names.printable(arc._describe_new()), file=sys.stderr)
    return arc


def union(
    archives: Iterable[Archive | str | os.PathLike[str]], *, auths: str | Iterable[str] | None = None
) -> Archive:
    """Read several archives as one, without copying. An `Archive` in the list is read with its own auths."""
    from fsarchive.api.union import Union

    return Union([each if isinstance(each, Archive) else Archive(each, auths=auths) for each in archives])


def demo() -> Archive:
    """A temporary archive of a made-up lab, with several owners, hosts and scans.

    It is deleted when Python exits.
    """
    from fsarchive.sample.lab import build

    return build()
