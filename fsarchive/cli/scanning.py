"""Commands that record: ingest, import and config."""

import logging
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated

from fsarchive import names, times
from fsarchive.api import Archive
from fsarchive.api.scanning import checked_edit
from fsarchive.cli import startup
from fsarchive.cli.call import Call
from fsarchive.cli.commands import AUTHS, command
from fsarchive.cli.output import (
    FAILED,
    PARTIAL,
    Printer,
    say,
)
from fsarchive.errors import NotAnArchiveError, NotFoundError, UsageError, system_errors
from fsarchive.options import Help
from fsarchive.scan import change_list
from fsarchive.scan.outcome import Scan
from fsarchive.sources import addresses
from fsarchive.storage.destinations import refuse_inside_archive
from fsarchive.targets import local_path


@command(opens_with=())
def ingest(
    call: Call,
    places: Annotated[
        list[str] | None,
        Help("Folders or URLs; by default those that `config add` listed.", "PLACE", repeats=True),
    ] = None,
    *,
    columns: Annotated[str | None, Help("Secure columns first, as `columns secure` does.", "HINT")] = None,
    log_file: Annotated[
        str | None, Help("Append each scan's start, end and errors to a file.", "FILE")
    ] = None,
    log_folders: Annotated[bool, Help("In the log file, add a line for each folder.")] = False,
) -> int:
    """Scan folders into the archive. Each remembers its settings.

    \b
    fsarchive ingest /data --content hash --exclude '*.tmp'
    fsarchive ingest /data --changed paths.txt
    fsarchive ingest s3://photos/2026 --storage-option profile=lab
    """
    if "scheduler" not in call.given:  # Dask would warn that the workers have other packages
        startup.do_without_pandas()
    startup.connect_ahead()  # a scan has a database of its own
    if log_file:
        _log_to(log_file, logging.DEBUG if log_folders else logging.INFO)
    elif log_folders:
        raise UsageError("--log-folders needs --log-file")
    if "changed" in call.given:  # a pipe could not be read again after a confirmation
        call.given["changed"] = change_list.read(call.given["changed"])
    arc = _archive_for(call, places, _is_missing) if places else call.arc
    if columns:
        arc._secure_once(columns)
    if places and len(places) == 1:
        return _report([call.confirmed(arc.ingest, places[0])], call.quiet)
    return _report(arc.ingest(places, **call.given), call.quiet)


@command(opens_with=())
def import_(call: Call) -> int:
    """Record another tool's listing as a scan.

    \b
    fsarchive import photos.sha256 --host friend --root /photos
    fsarchive import files.csv --host nas --map size=Bytes --dated 2026-03-31
    """
    file = call.given["file"]
    arc = _archive_for(call, [file], _is_missing_file)
    scan = arc.import_(**call.given) if file == "-" else call.confirmed(arc.import_)
    return _report([scan], call.quiet)


def _archive_for(call: Call, inputs: list[str], is_missing: Callable[[str], bool]) -> Archive:
    """Open or create the archive.

    If no input exists, none is created, so a mistyped first command leaves nothing behind.
    """
    if not all(map(is_missing, inputs)):
        return call.open(create=True)
    try:
        return call.arc
    except NotAnArchiveError:
        raise NotFoundError(f"{inputs[0]} does not exist") from None


def _is_missing(place: str) -> bool:
    from fsarchive.scan.ingest import locate

    with suppress(UsageError):  # which the ingest itself reports
        if not addresses.parse(names.typed(place)):
            try:
                os.lstat(names.decode(locate(place, None)[1]))
            except OSError as error:
                return isinstance(error, FileNotFoundError)
    return False


def _is_missing_file(file: str) -> bool:
    return file != "-" and "://" not in file and not os.path.exists(os.path.expanduser(file))


def _report(scans: list[Scan], quiet: bool) -> int:
    for scan in scans:
        if not quiet:
            print(scan.summary())
        for line in scan.trouble if scan.status != "skipped" or not quiet else ():
            say(f"fsarchive: {line}")
    statuses = {scan.status for scan in scans}
    return FAILED if "failed" in statuses else PARTIAL if "partial" in statuses else 0


@command(AUTHS)
def config(call: Call, *, out: Printer) -> None:
    """Edit or list what a bare `fsarchive ingest` scans, and how.

    \b
    fsarchive config add /data
    fsarchive config add exclude '*.tmp'
    """
    edit = checked_edit(**call.given)  # so that a mistyped first command leaves no archive behind
    arc = call.open(create=bool(edit and not edit.removes), has_data=not out.is_table)
    out.show(arc.config(**call.given))


class _LogFormat(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return f"{times.format_time(int(record.created * times.SECOND))} {record.levelname} {record.getMessage()}"


class _LogFile(logging.FileHandler):
    def handleError(self, record: logging.LogRecord) -> None:
        """A full disk is worth one line, and must not stop the scan."""
        logging.getLogger("fsarchive").removeHandler(self)
        say(f"cannot write the log file {self.baseFilename}: {sys.exception()}")


def _log_to(path: str, level: int) -> None:
    with system_errors(f"open the log file {path}"):
        refuse_inside_archive(local_path(path))
        # The log names what was scanned, so it must be as private as the archive.
        local_path(path).touch(0o600)
        handler = _LogFile(local_path(path), encoding="utf-8")
    handler.setFormatter(_LogFormat())
    logger = logging.getLogger("fsarchive")
    logger.addHandler(handler)
    logger.setLevel(level)
