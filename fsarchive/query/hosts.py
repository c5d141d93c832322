"""What `HOST:` means in a question: the host's disks, without the folders above their mount points.

To commands that change or copy the record, it stays `HOST:/`.
"""

from fsarchive import names
from fsarchive.query.places import Place, Typed
from fsarchive.repository.catalog import Source
from fsarchive.views.state import State


def meant(state: State, typed: Typed | None, place: Place) -> Place:
    """The place to answer for, given what `locate` found for the user's text."""
    if place.host and place.path == "/" and (typed is None or names.typed(typed).endswith(":")):
        return start(state, place.host)
    return place


def start(state: State, host: str) -> Place:
    """The mount point of a host's disk; for several disks, the folder that holds them all."""
    return Place(host, names.common_folder(mount_points(state, host)), is_host=True)


def mount_points(state: State, host: str | None) -> list[str]:
    """The topmost of those at which a host's sources were scanned."""
    return names.topmost(source.mount_point for source in state.on(host).sources)


def partly_scanned(state: State, host: str | None) -> list[Source]:
    """The outermost sources that are not known to hold all of their volume, at the state's time."""
    sources = state.on(host).sources
    roots = set(names.topmost(source.root for source in sources)) - {"/"}
    whole = [s for s in sources if s.whole_since and s.whole_since <= (state.at or s.whole_since)]
    # A scan of the whole volume, at any mount point, makes up for that of a bind mount.
    volumes = {source.volume for source in whole} - {None}
    return [s for s in sources if s.root in roots and s not in whole and s.volume not in volumes]
