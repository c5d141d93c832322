"""Commands that look after the archive."""

from typing import Annotated

from fsarchive.api import batch
from fsarchive.cli.call import Call
from fsarchive.cli.commands import AUTHS, command
from fsarchive.cli.output import (
    FAILED,
    PARTIAL,
    Printer,
)
from fsarchive.errors import ColdStorageError
from fsarchive.options import Help, options_of
from fsarchive.units import counted, format_size


@command(opens_with=())
def vacuum(call: Call) -> None:
    """Delete the archive's superseded and abandoned files. No history is lost.

    \b
    fsarchive vacuum --grace 1h
    """
    freed = call.arc.vacuum(**call.given)
    print(f"Deleted {counted(freed.files, 'file')}, {format_size(freed.bytes)}")


@command(AUTHS)
def check(call: Call, *, out: Printer) -> int:
    """Test the archive itself, and name what is damaged.

    \b
    fsarchive check --read-data
    """
    result = call.arc.check(**call.given)
    out.show(result.where("repaired is not null") if out.is_table else result, closing=True)
    return FAILED if result.where("not repaired") else PARTIAL if result.where("repaired is null") else 0


@command(opens_with=(), wraps=lambda: options_of(batch.compact))
def compact(
    call: Call,
    folders: Annotated[
        list[str] | None, Help("Archives, or plain trees of Parquet files.", "ARCHIVE", repeats=True)
    ] = None,
) -> None:
    """Join small files. No query's answer changes.

    \b
    fsarchive compact lab.fsa --compression zstd --dry-run
    """
    print(*call.confirmed(batch.compact, *folders or [str(call.arc.path)]), sep="\n")


@command(AUTHS)
def prune(call: Call) -> None:
    """Drop the scans that no rule keeps, and the versions and bytes that only they need.

    \b
    fsarchive prune --keep-daily 14 --keep-monthly 24
    """
    print(call.confirmed(call.arc.prune).summary(in_full="dry_run" in call.given))


@command(AUTHS)
def forget(call: Call) -> None:
    """Remove a source or a path from all history, bytes included. To keep it out, exclude it too.

    \b
    fsarchive forget /data/private
    """
    try:
        print(call.confirmed(call.arc.forget).summary(in_full="dry_run" in call.given))
    except ColdStorageError as error:
        print(*(each.key for each in error.objects), sep="\n")
        raise
