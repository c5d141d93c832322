"""Record file systems as Parquet, and ask what is big, what grew and what is copied elsewhere."""

import logging
import os
from collections.abc import Iterable
from importlib import import_module
from typing import TYPE_CHECKING

from fsarchive.archive import Archive
from fsarchive.errors import (
    AccessError,
    ArchiveError,
    BusyError,
    ConfirmationError,
    DamagedError,
    FormatError,
    MissingExtraError,
    NotAnArchiveError,
    NotFoundError,
    NotStoredError,
    QueryError,
    SystemFailure,
    UsageError,
)
from fsarchive.ingest.outcome import Scan
from fsarchive.query.compare import Comparison
from fsarchive.query.result import Result
from fsarchive.version import __version__

if TYPE_CHECKING:
    from fsarchive.sorted import merge_join, sorted_union, write_sorted

__all__ = [
    "AccessError",
    "Archive",
    "ArchiveError",
    "BusyError",
    "Comparison",
    "ConfirmationError",
    "DamagedError",
    "FormatError",
    "MissingExtraError",
    "NotAnArchiveError",
    "NotFoundError",
    "NotStoredError",
    "QueryError",
    "Result",
    "Scan",
    "SystemFailure",
    "UsageError",
    "__version__",
    "demo",
    "merge_join",
    "open",
    "sorted_union",
    "write_sorted",
]

logging.getLogger("fsarchive").addHandler(logging.NullHandler())


def __getattr__(name: str) -> object:
    """These need pyarrow, which would triple the time that a command takes to start."""
    if name in ("merge_join", "sorted_union", "write_sorted"):
        return getattr(import_module("fsarchive.sorted"), name)
    raise AttributeError(f"module 'fsarchive' has no attribute '{name}'")


def open(
    path: str | os.PathLike[str] | None = None,
    *,
    create: bool = False,
    auths: str | Iterable[str] | None = None,
) -> Archive:
    """Open an archive. With no path: `$FSARCHIVE`, else the one in the user's data folder."""
    return Archive(path, create=create, auths=auths)


def demo() -> Archive:
    """A temporary archive of a made-up lab, with several owners, hosts and scans. It goes when Python ends."""
    from fsarchive.sample.lab import build

    return build()
