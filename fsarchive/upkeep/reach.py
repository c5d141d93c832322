"""Whether a source's own disk is at hand, and scanning it afresh if so."""

from fsarchive import names
from fsarchive.crawl.tree import Tree
from fsarchive.errors import NotFoundError
from fsarchive.ingest.options import Options
from fsarchive.ingest.run import record
from fsarchive.posix import identity
from fsarchive.query import physical
from fsarchive.query.places import Place
from fsarchive.store.catalog import Source
from fsarchive.store.state import State


def reach(source: Source) -> Tree | None:
    """The same path on another machine, or with another disk mounted, is not the source."""
    tree = Options().open_tree(source.settings)
    mounts = tree.mounts(source.root, source.mounts)
    holders = names.nearest(source.root, mounts), names.nearest(source.root, source.mounts)
    volume = mounts.get(holders[0] or "")
    if volume and source.volume:
        same = volume == source.volume
    else:
        here = tree.machine == source.machine if source.machine else source.host == identity.host_name()
        same = here and holders[1] in (None, holders[0])
    return tree if same else None


def refresh(places: list[tuple[State, Place]], *, progress: bool) -> list[str]:
    """Scan what can be reached of each place, and say what could not."""
    remarks = []
    for state, place in places:
        folder = place.path if place.kind == "dir" else names.split(place.path)[0]
        for source in physical.concerned(state, place).sources:
            if reach(source):
                options = Options(host=source.host, restart=True, progress=progress)
                try:
                    record(state.store.for_writing(), source.host, max(folder, source.root, key=len), options)
                except NotFoundError as error:  # which leaves its files in doubt
                    remarks.append(str(error))
            else:
                remarks.append(
                    f"Not refreshed, since it is not on a disk that is mounted here: {source.host}:{source.root}"
                )
    return remarks
