"""Record file systems as Parquet, and ask what is big, what grew and what is copied elsewhere."""

import logging
import sys
from importlib import import_module
from typing import TYPE_CHECKING

if sys.platform == "win32":
    raise ImportError("fsarchive runs on Linux and macOS. On Windows, install it in WSL (`wsl --install`).")

from fsarchive import names as names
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
from fsarchive.version import __version__

if TYPE_CHECKING:
    from fsarchive.api import Archive
    from fsarchive.api.batch import compact
    from fsarchive.api.opening import open, union
    from fsarchive.copies.compare import Comparison
    from fsarchive.output.result import Result
    from fsarchive.parquet_tools.join import merge_join
    from fsarchive.parquet_tools.tables import write_sorted
    from fsarchive.parquet_tools.union import sorted_union
    from fsarchive.scan.outcome import Scan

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


# Imported when they are first used. So the command line can set Python up before the heavy imports, and a
# worker of `derive` needs none of them.
_LATE = {
    "Archive": "api",
    "Comparison": "copies.compare",
    "Result": "output.result",
    "Scan": "scan.outcome",
    "compact": "api.batch",
    "merge_join": "parquet_tools.join",
    "open": "api.opening",
    "sorted_union": "parquet_tools.union",
    "union": "api.opening",
    "write_sorted": "parquet_tools.tables",
}


def __getattr__(name: str) -> object:
    """Heavy names are imported on first use, so `cli/startup` can run before them, and a worker loads none."""
    if name not in _LATE:
        raise AttributeError(f"module 'fsarchive' has no attribute '{name}'")
    return getattr(import_module(f"fsarchive.{_LATE[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_LATE})


def demo() -> "Archive":
    """A temporary archive of a made-up lab, with several owners, hosts and scans.

    It is deleted when Python exits.
    """
    from fsarchive.sample.lab import build

    return build()
