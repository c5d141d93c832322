"""Every error that fsarchive raises on purpose. A message is one line that names the cause and the remedy."""

import shlex
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

_FLAGS = {
    "as_user": "--as",
    "as_hosts": "--as-host",
    "from_": "--from",
    "storage_options": "--storage-option",
}
_is_command_line = False


@contextmanager
def command_line() -> Iterator[None]:
    """Spell options as flags while a command runs. Like its standard output, this holds in every thread."""
    global _is_command_line
    before, _is_command_line = _is_command_line, True
    try:
        yield
    finally:
        _is_command_line = before


def flag(name: str) -> str:
    """The command line's name for one of Python's arguments."""
    return _FLAGS.get(name, "--" + name.replace("_", "-"))


def option(name: str, value: object = None) -> str:
    """An option as the caller writes it: `option("yes", True)` is `--yes` or `yes=True`.

    Text that is stored, or made at import, has no caller yet. It names a whole command, in backticks.
    """
    if not _is_command_line:
        return f"{name}=" if value is None else f"{name}={value!r}"
    if value is None or value is True:
        return flag(name)
    if isinstance(value, dict):
        return " ".join(option(name, f"{key}={each}") for key, each in value.items())
    return f"{flag(name)} {shlex.quote(str(value))}"


class ArchiveError(Exception):
    """The base of all fsarchive errors."""


class UsageError(ArchiveError, ValueError):
    """An argument or option is invalid."""


class NoColumnError(UsageError, KeyError):
    """A result has no column of that name."""

    __str__ = Exception.__str__  # KeyError would put the message in quotes


class NotFoundError(ArchiveError, FileNotFoundError):
    """A path, host or scan is not there."""


class NotAnArchiveError(ArchiveError):
    """The folder holds no archive."""


class FormatError(ArchiveError):
    """The archive was written by a newer release."""


class DamagedError(ArchiveError):
    """A file of the archive is missing or is not what was written."""


class DecryptionError(DamagedError):
    """A file of an encrypted archive is not as it was written."""


class MissingFileError(DamagedError):
    """A file of the archive is missing."""


class DamageWarning(UserWarning):
    """The archive is damaged, but could still answer."""


class QueryError(ArchiveError):
    """DuckDB refused or could not finish a query."""


class DroppedColumnError(QueryError):
    """The answer needs a column that was dropped."""


class NotStoredError(ArchiveError):
    """The archive knows the file, but does not hold its bytes, and no live file can stand in."""

    def __init__(self, message: str, reason: str = "") -> None:
        super().__init__(f"{message}: {reason}" if reason else message)
        self.reason = reason


class ConfirmationError(ArchiveError):
    """The step could lose or misrecord data; `yes=True` allows it. `preview` says what it would do."""

    def __init__(self, message: str, preview: str = "") -> None:
        super().__init__(message)
        self.preview = preview
        if preview:
            self.add_note(preview)


class ConflictError(ArchiveError):
    """Two archives disagree about a source."""


class BusyError(ArchiveError):
    """Another writer is at work on the same data."""


class MissingExtraError(ArchiveError, ImportError):
    """An optional library is not installed."""


class SystemFailure(ArchiveError, OSError):
    """The system refused a read or a write, as on a full disk."""


class AccessError(SystemFailure, PermissionError):
    """File permissions forbid it."""


class PassphraseError(AccessError):
    """An encrypted archive's passphrase is missing or wrong."""


class NotReadableError(AccessError):
    """The user whose view it is could not read the file on its disk."""


class ColdObject(NamedTuple):
    """An object that its store will not give out until it is thawed."""

    url: str
    storage_class: str  # "unknown" if the store did not say
    reply: str  # the store's status and code

    @property
    def key(self) -> str:
        """Its name in the bucket, as the store's own tools take it."""
        return self.url.split("/", 3)[3]


def in_cold_storage(objects: Iterable[ColdObject]) -> str:
    """Such as `in cold storage (storage class GLACIER: 403 Forbidden, InvalidObjectState)`."""
    kinds = sorted({f"storage class {each.storage_class}: {each.reply}" for each in objects})
    return f"in cold storage ({' and '.join(kinds)})"


class ColdStorageError(SystemFailure):
    """The `objects` are in cold storage, such as Glacier, and must be thawed before they can be read."""

    def __init__(self, objects: Iterable[ColdObject]) -> None:
        self.objects = sorted(objects)
        first, *others = self.objects
        subject, them = f"{first.url} is", "it"
        if others:
            subject, them = f"{first.url} and {len(others):,} more are", "them"
        super().__init__(
            f"{subject} {in_cold_storage(self.objects)}; thaw {them} as docs/cold-storage.md shows, and try again"
        )

    def __reduce__(self) -> tuple[object, ...]:
        return ColdStorageError, (self.objects,)


@contextmanager
def system_errors(doing: str) -> Iterator[None]:
    """Raise the system's errors as ours, saying what was being done."""
    try:
        yield
    except ArchiveError:
        raise
    except OSError as error:
        kind = AccessError if isinstance(error, PermissionError) else SystemFailure
        raise kind(f"cannot {doing}: {error.strerror or error}") from error


@contextmanager
def missing_extra(purpose: str, extra: str) -> Iterator[None]:
    """Wraps the import of an optional library, to say which extra to install if it is missing."""
    try:
        yield
    except ImportError as error:
        raise MissingExtraError(
            f"{purpose} need {error.name or 'a library'}; in fsarchive's checkout, run: pip install '.[{extra}]'"
        ) from error
