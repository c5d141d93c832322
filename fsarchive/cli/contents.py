"""Commands about files' contents."""

from fsarchive.cli import app as shared
from fsarchive.cli.app import app, open_archive
from fsarchive.cli.output import write


@app.command()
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
    with open_archive(archive, auths).open_file(place, at=at) as file:
        write(iter(lambda: file.read(1 << 20), b""), output)
