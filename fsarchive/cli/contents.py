"""Commands about files' contents."""

from typing import Annotated

import typer

from fsarchive.cli import app as shared
from fsarchive.cli import startup
from fsarchive.cli.app import argument, command, open_archive, option, say
from fsarchive.cli.output import chosen_format, remark, show, write
from fsarchive.cli.scanning import StorageOptions, storage_options
from fsarchive.copies.compare import PROBLEMS
from fsarchive.errors import UsageError

Workers = Annotated[int | None, option("Threads that read and write.", metavar="N")]


@command()
def cat(
    place: shared.Place,
    at: shared.At = None,
    output: shared.Output = None,
    auths: shared.Auths = None,
    archive: shared.ArchivePath = None,
) -> None:
    """Print a stored file.

    \b
    fsarchive cat /data/results.csv --at 7d
    """
    from fsarchive.query.stored import SUSPECT

    arc = open_archive(archive, auths)
    with arc.open_file(place, at=at) as file:
        if any(row.get("content_flag") == "suspect" for row in arc.stat(place, at=at)):
            say(f"Warning: {SUSPECT}.")
        write(iter(lambda: file.read(1 << 20), b""), output)


@command()
def restore(
    place: shared.Place,
    target: Annotated[str, argument("The folder to write into; it is made if missing.", "TARGET")],
    overwrite: Annotated[bool, option("Replace files that are in the way.", "--overwrite")] = False,
    workers: Workers = None,
    quiet: shared.Quiet = False,
    at: shared.At = None,
    auths: shared.Auths = None,
    archive: shared.ArchivePath = None,
) -> None:
    """Write a stored file, or a folder's contents, into TARGET. Run it again to go on after an interruption.

    \b
    fsarchive restore /data/thesis ~/recovered --at 7d
    """
    startup.do_without_pandas()
    done = open_archive(archive, auths).restore(
        place, target, overwrite=overwrite, workers=workers, quiet=quiet, at=at
    )
    for problem in done.problems:
        say(f"fsarchive: {problem}")
    if not quiet:
        print(done.summary())
    raise typer.Exit(shared.FAILED if done.damaged else shared.PARTIAL if done.problems else 0)


@command()
def duplicates(
    place: shared.AnyPlace = None,
    folders: Annotated[bool, option("Find whole folders that are identical.", "--folders")] = False,
    prefer: Annotated[
        list[str] | None,
        option("Keep all that is in this place, on any disk; repeat for more.", metavar="PLACE"),
    ] = None,
    min_size: Annotated[
        str, option("Leave out smaller files; by default only empty ones.", metavar="SIZE")
    ] = "1",
    null: Annotated[
        bool, option("Read the copies, and print what may go, as raw paths for xargs -0.", "--null", "-0")
    ] = False,
    trust_record: Annotated[
        bool, option("With -0, accept a copy to keep that is on an offline disk.", "--trust-record")
    ] = False,
    host: shared.Host = None,
    bytes: shared.Bytes = False,
    at: shared.At = None,
    format: shared.Format = None,
    output: shared.Output = None,
    auths: shared.Auths = None,
    archive: shared.ArchivePath = None,
) -> None:
    """List groups of equal content, by the bytes that could be reclaimed. Nothing is deleted.

    \b
    fsarchive duplicates /data --prefer /data/originals
    """
    arc, chosen = open_archive(archive, auths), chosen_format(format, output)
    if null and (chosen or at):
        raise UsageError("-0 prints raw paths as they are now, so it cannot go with a format or --at")
    if trust_record and not null:
        raise UsageError("--trust-record goes with -0; without that, the answer is from the record anyway")
    result = arc.duplicates(
        place, folders=folders, prefer=prefer, min_size=min_size, host=host, at=at
    ).computed()
    if null:
        paths = arc.removable(result, folders=folders, trust_record=trust_record, warn=say)
        write((path + b"\0" for path in paths), output)
        remark(result)
    else:
        show(
            result.where("status <> 'unknown'") if chosen in (None, "table") else result,
            format,
            output,
            exact=bytes,
        )
    raise typer.Exit(shared.FAILED if result.tally("status").keys() == {"unknown"} else 0)


@command()
def compare(
    a: Annotated[str, argument("What you would like to delete.", "A")],
    b: Annotated[list[str], argument("Where its copies should be; a copy in any of them counts.", "B...")],
    refresh: Annotated[bool, option("First rescan every side, or fail.", "--refresh")] = False,
    trust_record: Annotated[
        bool, option("Answer from the record alone, without a look at the disks.", "--trust-record")
    ] = False,
    allow_excluded: Annotated[
        bool, option("Ignore excluded paths and snapshot folders in A.", "--allow-excluded")
    ] = False,
    storage_option: StorageOptions = None,
    all: Annotated[bool, option("In a table, show every row, not only the problems.", "--all")] = False,
    null: Annotated[
        bool, option("Print what B lacks, relative to A, for rsync --from0 --files-from=-.", "--null", "-0")
    ] = False,
    bytes: shared.Bytes = False,
    at: shared.At = None,
    format: shared.Format = None,
    output: shared.Output = None,
    auths: shared.Auths = None,
    archive: shared.ArchivePath = None,
) -> None:
    """Tell whether all of A is in B, by content. Exits with 0 only if it is.

    \b
    fsarchive compare laptop:/photos nas:/backup
    """
    startup.do_without_pandas()
    arc, chosen = open_archive(archive, auths), chosen_format(format, output)
    if null and (chosen or all):
        raise UsageError("-0 prints raw paths, so it cannot go with a format or --all")
    result = arc.compare(
        a,
        *b,
        refresh=refresh,
        trust_record=trust_record,
        allow_excluded=allow_excluded,
        storage_options=storage_options(storage_option),
        at=at,
    ).computed()
    if null:
        # rsync takes a line that starts with # or ; for a comment, even with --from0.
        paths = (b"./" * path.startswith((b"#", b";")) + path for path in result.lacking())
        write((path + b"\0" for path in paths), output, may_leave=False)
        remark(result)
    else:
        shown = result if all or chosen not in (None, "table") else result.where(PROBLEMS)
        show(shown, format, output, exact=bytes, closing=True)
    raise typer.Exit(0 if result.contained else shared.FAILED)


@command()
def verify(
    place: shared.Place,
    strict: Annotated[bool, option("Also fail on changed, missing and new files.", "--strict")] = False,
    workers: Workers = None,
    storage_option: StorageOptions = None,
    format: shared.Format = None,
    output: shared.Output = None,
    auths: shared.Auths = None,
    archive: shared.ArchivePath = None,
) -> None:
    """Read the live files again, and tell silent corruption from edits.

    \b
    fsarchive verify /data
    """
    result = open_archive(archive, auths).verify(
        place, strict=strict, workers=workers, storage_options=storage_options(storage_option)
    )
    is_table = chosen_format(format, output) in (None, "table")
    show(result.where("status <> 'ok'") if is_table else result, format, output, closing=True)
    found = result.tally("status")
    raise typer.Exit(
        shared.FAILED
        if found["corrupt"] or (strict and found.keys() & {"changed", "missing", "new"})
        else shared.PARTIAL
        if found["unreadable"] or found["unknown"]
        else 0
    )
