"""Commands that record: ingest, import and config."""

import json
import logging
import os
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Literal, NoReturn

import typer

from fsarchive import names, times
from fsarchive.api import Archive
from fsarchive.cli import app as shared
from fsarchive.cli import startup
from fsarchive.cli.app import argument, command, confirmed, open_archive, option, say
from fsarchive.cli.output import show
from fsarchive.errors import NotAnArchiveError, NotFoundError, UsageError, system_errors
from fsarchive.sources import addresses
from fsarchive.storage.destinations import refuse_inside_archive
from fsarchive.targets import local_path

if TYPE_CHECKING:
    from fsarchive.scan.outcome import Scan


Vis = Annotated[str | None, option("Label the source and its history; '' removes a label.", metavar="EXPR")]


StorageOptions = Annotated[
    list[str] | None, option("For a URL's client; repeat for more. Never remembered.", metavar="KEY=VALUE")
]


def _switch(name: str, help: str, *flags: str) -> object:
    return option(help, f"--{name}/--no-{name}", *flags)


@command()
def ingest(
    places: Annotated[
        list[str] | None,
        argument("Folders or URLs; by default those that `config add` listed.", "[PLACE]..."),
    ] = None,
    content: Annotated[
        Literal["none", "duplicates", "hash", "store"] | None,
        option("Open no file (at first the default); hash possible twins; hash all; or hash and store all."),
    ] = None,
    chunk_size: Annotated[
        str | None,
        option("Store in fixed chunks of N bytes; 0 means none, auto content-defined.", metavar="N"),
    ] = None,
    vis: Vis = None,
    host: Annotated[
        str | None,
        option(
            "The host to record under, such as a name for a portable disk; by default this machine's name.",
            metavar="NAME",
        ),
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
        bool | None, _switch("ignore-inodes", "Do not count a new inode or ctime as a change.")
    ] = None,
    snapshots: Annotated[bool | None, _switch("snapshots", "Enter .snapshot, .zfs and the like.")] = None,
    recall: Annotated[bool | None, _switch("recall", "Read offline files, which recalls them.")] = None,
    max_depth: Annotated[int | None, option("Record only N levels; 0 means all.", metavar="N")] = None,
    only: Annotated[
        Literal["files", "folders", "both"] | None, option("Record only files, or only folders.")
    ] = None,
    storage_option: StorageOptions = None,
    scheduler: Annotated[str | None, option("Work on this Dask cluster.", metavar="ADDRESS")] = None,
    workers: Annotated[int | None, option("Threads that list and read.", metavar="N")] = None,
    memory_limit: Annotated[str | None, option("Spill to disk beyond this.", metavar="SIZE")] = None,
    temp_dir: Annotated[
        str | None, option("For working files; by default the archive.", metavar="PATH")
    ] = None,
    columns: Annotated[
        str | None, option("Secure columns first, as `columns secure` does.", metavar="HINT")
    ] = None,
    restart: Annotated[bool, option("Do not resume an interrupted run.", "--restart")] = False,
    redate: Annotated[
        bool, option("Move scans that a wrong clock dated in the future to just before this one.", "--redate")
    ] = False,
    log_file: Annotated[str | None, option("Append timestamped events to a file.", metavar="FILE")] = None,
    yes: Annotated[
        bool,
        option(
            "Accept an empty root, another disk, a lower level, a lost label, or showing a group more.",
            "--yes",
            "-y",
        ),
    ] = False,
    quiet: shared.Quiet = False,
    archive: shared.ArchivePath = None,
) -> None:
    """Scan folders into the archive. Each remembers its settings.

    \b
    fsarchive ingest /data --content hash --exclude '*.tmp'
    fsarchive ingest s3://photos/2026 --storage-option profile=lab
    """
    if not scheduler:  # Dask would warn that the workers have other packages
        startup.do_without_pandas()
    if log_file:
        _log_to(log_file)
    arc = _archive_for(archive, places, _is_missing, quiet) if places else open_archive(archive)
    if columns:
        arc = Archive(arc.path, columns=columns)
    options = {
        "content": content,
        "chunk_size": chunk_size,
        "vis": vis,
        "host": host,
        "exclude": exclude,
        "xattrs": xattrs,
        "one_file_system": one_file_system,
        "ignore_inodes": ignore_inodes,
        "snapshots": snapshots,
        "recall": recall,
        "max_depth": max_depth,
        "only": only,
        "storage_options": storage_options(storage_option),
        "scheduler": scheduler,
        "workers": workers,
        "memory_limit": memory_limit,
        "temp_dir": temp_dir,
        "restart": restart,
        "redate": redate,
        "quiet": quiet,
    }
    if places and len(places) == 1:
        scans = [confirmed(lambda yes: arc.ingest(places[0], yes=yes, **options), yes)]
    else:
        scans = arc.ingest(places or None, yes=yes, **options)
    _report(scans, quiet)


@command("import")
def import_(
    file: Annotated[
        str, argument("A table, an inventory or another listing; a URL; or - for standard input.", "FILE")
    ],
    host: Annotated[
        str | None, option("The host to record under; by default this machine's name.", metavar="NAME")
    ] = None,
    vis: Vis = None,
    root: Annotated[str | None, option("The folder that the listing describes.", metavar="PATH")] = None,
    format: Annotated[
        str | None,
        option(
            "If it is not detected: table, find, paths, s3-inventory, azure-inventory, hdfs, gpfs, "
            "rclone, hashdeep, wiztree, ncdu or checksums.",
            metavar="NAME",
        ),
    ] = None,
    map: Annotated[
        list[str] | None, option("A table's header for a column; repeat for more.", metavar="COLUMN=HEADER")
    ] = None,
    dated: Annotated[str | None, option("When the listing was made.", metavar="TIME")] = None,
    timezone: Annotated[
        str | None,
        option("For times without a zone, such as UTC or Europe/Paris; by default local.", metavar="ZONE"),
    ] = None,
    no_acls: Annotated[
        bool | None,
        option(
            "The listed files have no ACLs, so their modes decide who sees them. It is remembered.",
            "--no-acls/--acls",
        ),
    ] = None,
    storage_option: StorageOptions = None,
    yes: Annotated[
        bool,
        option(
            "Accept doubtful deletions, a listing older than the last, or showing a group more.",
            "--yes",
            "-y",
        ),
    ] = False,
    quiet: shared.Quiet = False,
    archive: shared.ArchivePath = None,
) -> None:
    """Record another tool's listing as a scan.

    \b
    fsarchive import photos.sha256 --host friend --root /photos
    fsarchive import files.csv --host nas --map size=Bytes --dated 2026-03-31
    """
    headers = dict(pair.partition("=")[::2] for pair in map or ())
    if len(headers) < len(map or ()):
        raise UsageError("--map names a column twice")
    arc = _archive_for(
        archive,
        [file],
        lambda file: file != "-" and "://" not in file and not os.path.exists(os.path.expanduser(file)),
        quiet,
    )

    def step(yes: bool) -> "Scan":
        return arc.import_(
            file,
            host=host,
            root=root,
            format=format,
            map=headers,
            dated=dated,
            timezone=timezone,
            no_acls=no_acls,
            storage_options=storage_options(storage_option),
            vis=vis,
            yes=yes,
            quiet=quiet,
        )

    _report([step(yes) if file == "-" else confirmed(step, yes)], quiet)


def _archive_for(
    path: str | None, inputs: list[str], is_missing: Callable[[str], bool], quiet: bool
) -> Archive:
    """Open or create the archive.

    If no input exists, none is created, so a mistyped first command leaves nothing behind.
    """
    if not all(map(is_missing, inputs)):
        return open_archive(path, create=True, quiet=quiet)
    try:
        return open_archive(path)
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


def storage_options(given: list[str] | None) -> dict[str, object]:
    return dict(map(_storage_option, given or ()))


def _storage_option(text: str) -> tuple[str, object]:
    """Numbers stay text, as a password may be one. No error repeats the value."""
    key, equals, value = text.partition("=")
    if not (equals and key.isidentifier()):
        raise UsageError("--storage-option takes KEY=VALUE")
    if value.lower() in ("true", "false"):
        return key, value.lower() == "true"
    try:
        return key, json.loads(value) if value.startswith('{"') else value
    except (ValueError, RecursionError):
        raise UsageError('a --storage-option value that starts with {" must be a JSON object') from None


def _report(scans: "list[Scan]", quiet: bool) -> NoReturn:
    for scan in scans:
        if not quiet:
            print(scan.summary())
        for line in scan.trouble if scan.status != "skipped" or not quiet else ():
            say(f"fsarchive: {line}")
    statuses = {scan.status for scan in scans}
    raise typer.Exit(
        shared.FAILED if "failed" in statuses else shared.PARTIAL if "partial" in statuses else 0
    )


@command()
def config(
    action: Annotated[Literal["add", "remove", "list"], argument("What to do.", "add|remove|list")],
    key: Annotated[
        str | None, argument("A folder to scan, or a key such as exclude or content.", "[FOLDER|KEY]")
    ] = None,
    value: Annotated[str | None, argument("The key's value.", "[VALUE]")] = None,
    host: Annotated[
        str | None, option("The host to configure; by default this machine's name.", metavar="NAME")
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
        refuse_inside_archive(local_path(path))
        # The log names what was scanned, so it must be as private as the archive.
        local_path(path).touch(0o600)
        handler = logging.FileHandler(local_path(path), encoding="utf-8")
    handler.setFormatter(_LogFormat())
    logger = logging.getLogger("fsarchive")
    logger.addHandler(handler)
    logger.setLevel(logging.DEBUG)
