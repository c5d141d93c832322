"""Commands that record: ingest and config."""

import logging
from pathlib import Path
from typing import Annotated, Literal

import typer

from fsarchive import times
from fsarchive.cli import app as shared
from fsarchive.cli.app import app, argument, confirmed, open_archive, option, say
from fsarchive.cli.output import show
from fsarchive.errors import system_errors


def _switch(name: str, help: str, *flags: str) -> object:
    return option(help, f"--{name}/--no-{name}", *flags)


@app.command()
def ingest(
    places: Annotated[
        list[str] | None, argument("Folders; by default those that `config add` listed.", "[PLACE]...")
    ] = None,
    content: Annotated[
        Literal["none", "duplicates", "hash", "store"] | None,
        option("Open no file (at first the default); hash possible twins; hash all; or hash and store all."),
    ] = None,
    chunk_size: Annotated[
        str | None,
        option("Store in fixed chunks of N bytes; 0 means none, auto content-defined.", metavar="N"),
    ] = None,
    host: Annotated[
        str | None, option("Record under this name, as for a portable disk.", metavar="NAME")
    ] = None,
    exclude: Annotated[
        list[str] | None,
        option("As in .gitignore; repeat for more. Replaces those remembered; '' clears.", metavar="PATTERN"),
    ] = None,
    one_file_system: Annotated[
        bool | None, _switch("one-file-system", "Do not enter other mounts.", "-x")
    ] = None,
    xattrs: Annotated[bool | None, _switch("xattrs", "Record ACLs and extended attributes.")] = None,
    ignore_inodes: Annotated[
        bool | None, _switch("ignore-inodes", "Take no new inode or ctime for a change.")
    ] = None,
    snapshots: Annotated[bool | None, _switch("snapshots", "Enter .snapshot, .zfs and the like.")] = None,
    recall: Annotated[bool | None, _switch("recall", "Read offline files, which recalls them.")] = None,
    workers: Annotated[int | None, option("Threads that list and read.", metavar="N")] = None,
    memory_limit: Annotated[str | None, option("Spill to disk beyond this (1G).", metavar="SIZE")] = None,
    temp_dir: Annotated[
        str | None, option("For working files; by default the archive.", metavar="PATH")
    ] = None,
    restart: Annotated[bool, option("Do not resume an interrupted run.", "--restart")] = False,
    log_file: Annotated[str | None, option("Append timestamped events to a file.", metavar="FILE")] = None,
    yes: Annotated[
        bool, option("Accept an empty root, another disk or a lower level.", "--yes", "-y")
    ] = False,
    quiet: shared.Quiet = False,
    archive: shared.ArchivePath = None,
) -> None:
    """Scan folders into the archive. Each remembers its settings.

    \b
    fsarchive ingest /data --content hash --exclude '*.tmp'
    """
    if log_file:
        _log_to(log_file)
    arc = open_archive(archive, create=bool(places))
    options = {
        "content": content,
        "chunk_size": chunk_size,
        "host": host,
        "exclude": exclude,
        "xattrs": xattrs,
        "one_file_system": one_file_system,
        "ignore_inodes": ignore_inodes,
        "snapshots": snapshots,
        "recall": recall,
        "workers": workers,
        "memory_limit": memory_limit,
        "temp_dir": temp_dir,
        "restart": restart,
        "quiet": quiet,
    }
    if places and len(places) == 1:
        scans = [confirmed(lambda yes: arc.ingest(places[0], yes=yes, **options), yes)]
    else:
        scans = arc.ingest(places or None, yes=yes, **options)
    for scan in scans:
        if not quiet:
            print(scan.summary())
        for line in scan.trouble if scan.status != "skipped" or not quiet else ():
            say(f"fsarchive: {line}")
    statuses = {scan.status for scan in scans}
    raise typer.Exit(
        shared.FAILED if "failed" in statuses else shared.PARTIAL if "partial" in statuses else 0
    )


@app.command()
def config(
    action: Annotated[Literal["add", "remove", "list"], argument("What to do.", "add|remove|list")],
    key: Annotated[
        str | None, argument("A folder to scan, or a key such as exclude or content.", "[FOLDER|KEY]")
    ] = None,
    value: Annotated[str | None, argument("The key's value.", "[VALUE]")] = None,
    host: Annotated[
        str | None, option("Whose configuration; by default this machine's.", metavar="NAME")
    ] = None,
    format: shared.Format = None,
    output: shared.Output = None,
    auths: shared.Auths = None,
    archive: shared.ArchivePath = None,
) -> None:
    """Edit or list what a bare `fsarchive ingest` scans, and how.

    \b
    fsarchive config add /data
    fsarchive config add exclude '*.tmp'
    """
    show(open_archive(archive, auths).config(action, key, value, host=host), format, output)


class _LogFormat(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return f"{times.format_time(int(record.created * times.SECOND))} {record.levelname} {record.getMessage()}"


def _log_to(path: str) -> None:
    with system_errors(f"open the log file {path}"):
        # It names what was scanned, so it is as private as the archive.
        Path(path).expanduser().touch(0o600)
        handler = logging.FileHandler(Path(path).expanduser(), encoding="utf-8")
    handler.setFormatter(_LogFormat())
    logger = logging.getLogger("fsarchive")
    logger.addHandler(handler)
    logger.setLevel(logging.DEBUG)
