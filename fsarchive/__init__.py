"""Record file systems as Parquet, and ask what is big, what grew and what is copied elsewhere."""

import logging
import os
from collections.abc import Iterable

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
    "open",
]

logging.getLogger("fsarchive").addHandler(logging.NullHandler())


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
