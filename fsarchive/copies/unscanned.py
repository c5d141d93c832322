"""How to settle a comparison whose place reaches beyond what was scanned."""

from collections.abc import Iterator

from fsarchive import names
from fsarchive.copies.evidence import ingest_command
from fsarchive.mounted import Disks
from fsarchive.posix import identity
from fsarchive.query import hosts
from fsarchive.query.coverage import Coverage
from fsarchive.repository.catalog import Source
from fsarchive.units import first_few

_HASH = ("--content", "hash")


def advice(coverage: Coverage) -> Iterator[str]:
    """The lines for a verdict, given the coverage of A."""
    state, place = coverage.state, coverage.place
    if state.user or not place.host or not (coverage.unscanned() or coverage.partly_scanned()):
        return
    disks = Disks(state)
    for source in hosts.partly_scanned(state, place.host) if place.is_host and state.at is None else ():
        yield from _scan_all_of(disks, source)
    if not place.is_host and not hosts.partly_scanned(state, place.host):
        yield f"To leave out the folders above the host's disks, write {place.host}: for A."
    elif roots := [r for r in names.topmost(s.root for s in coverage.owners.sources) if r != place.path]:
        folders = first_few([f"{place.host}:{root}" for root in roots], 3)
        yield f"To ask about only what was scanned, write {'in turn ' if roots[1:] else ''}{folders} for A."
    else:
        yield f"To ask about only what was scanned, write {place} for A."


def _scan_all_of(disks: Disks, source: Source) -> Iterator[str]:
    start = "To settle what is unknown,"
    if source.is_imported:
        return
    if not source.is_disk:
        yield f"{start} {ingest_command(disks, source, '/', *_HASH)}"
    elif source.host == identity.host_name():
        yield f"{source.host}: is all of this machine. {start} run: fsarchive ingest / {' '.join(_HASH)}"
    elif (real := disks.real_path(source, source.root)) and disks.holder(real).top != "/":
        yield (
            f"{disks.holder(real).path} shows only the folder {disks.holder(real).top} of its volume. "
            f"{start} mount the volume's top, and scan that under the same host."
        )
    else:
        yield f"{start} {ingest_command(disks, source, source.mount_point, *_HASH)}"
