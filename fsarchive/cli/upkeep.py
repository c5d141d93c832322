"""Commands that look after the archive."""

from typing import Annotated

import typer

from fsarchive.cli import app as shared
from fsarchive.cli.app import app, open_archive, option
from fsarchive.cli.output import show
from fsarchive.units import counted, format_size


@app.command()
def vacuum(
    grace: Annotated[str, option("Keep what was superseded less long ago (1d).", metavar="DURATION")] = "1d",
    archive: shared.ArchivePath = None,
) -> None:
    """Delete the archive's superseded and abandoned files. No history is lost.

    \b
    fsarchive vacuum --grace 1h
    """
    freed = open_archive(archive).vacuum(grace=grace)
    print(f"Deleted {counted(freed.files, 'file')}, {format_size(freed.bytes)}")


@app.command()
def check(
    read_data: Annotated[bool, option("Hash the stored contents too.", "--read-data")] = False,
    repair: Annotated[bool, option("Rebuild what is derived, and drop damaged chunks.", "--repair")] = False,
    format: shared.Format = None,
    output: shared.Output = None,
    archive: shared.ArchivePath = None,
) -> None:
    """Test the archive itself, and name what is damaged.

    \b
    fsarchive check --read-data
    """
    result = open_archive(archive).check(read_data=read_data, repair=repair)
    show(result, format, output, closing=True)
    raise typer.Exit(shared.FAILED if result.where("not repaired") else 0)
