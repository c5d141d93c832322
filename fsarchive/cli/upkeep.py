"""Commands that look after the archive."""

from typing import Annotated

from fsarchive.cli import app as shared
from fsarchive.cli.app import app, open_archive, option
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
