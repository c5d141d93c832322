"""Scanning places afresh, before they are compared."""

from collections.abc import Callable, Sequence
from functools import partial

from fsarchive import names
from fsarchive.errors import ArchiveError, NotFoundError, option
from fsarchive.mounted import local_tree
from fsarchive.query.places import Place, concerned
from fsarchive.reading.reach import Reach
from fsarchive.repository.catalog import Source
from fsarchive.repository.settings import Settings
from fsarchive.repository.store import Store
from fsarchive.scan.ingest import record
from fsarchive.scan.options import Options
from fsarchive.sources.tree import Tree
from fsarchive.views.state import State


def refresh(store: Store, state: State, reach: Reach, places: Sequence[Place], *, progress: bool) -> None:
    """Scan each place again. Nothing is scanned unless all can be reached."""
    jobs = []
    for place in places:
        folder = place.path
        if place.container or place.kind != "dir":
            folder = names.split(place.container or place.path)[0]
        for source in concerned(state, place).sources:
            top = max(folder, source.root, key=len)
            if source.is_imported or not reach.tree(source):
                raise NotFoundError(
                    f"cannot refresh {source.host}:{top}, which is out of this machine's reach; "
                    f"without {option('refresh', True)}, its record answers for it"
                )
            jobs.append((source, top))
    for source, top in jobs:
        # The scan of a folder takes in the sources that are nested in it.
        if not any(
            other.host == source.host and above != top and names.within(top, above) for other, above in jobs
        ):
            options = Options(
                host=source.host, restart=True, progress=progress, open_tree=_opener(reach, source)
            )
            done = record(store, source.host, top, options)
            if done.status != "ok":
                raise ArchiveError(f"could not refresh all of {source.host}:{top}: {done.trouble[0]}")


def _opener(reach: Reach, source: Source) -> Callable[[Settings], Tree]:
    remount, tree = reach.disks.find(source), reach.tree(source)
    return (lambda _: tree) if tree and not remount else partial(local_tree, remount=remount)
