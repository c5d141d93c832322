"""The members of a `zip::` source take no space of their own, so they count only for a place in their zip file."""

from fsarchive.query.places import Place, concerned
from fsarchive.units import counted
from fsarchive.views.state import State


def is_in_zip(state: State, place: Place) -> bool:
    if not (place.host and any(source.is_zip for source in state.on(place.host).sources)):
        return False
    return all(source.is_zip for source in concerned(state, place).sources)


def counting(state: State, place: Place) -> State:
    """The sources from which to make any total, bill or reclaimable figure for a place."""
    return state if is_in_zip(state, place) else without_members(state)


def without_members(state: State) -> State:
    has_zips = any(source.is_zip for source in state.sources)
    return state.narrowed(lambda source: not source.is_zip) if has_zips else state


def note(state: State, place: Place) -> str:
    urls = {source.url for source in state.sources if source.is_zip and place.host in (None, source.host)}
    if not urls or is_in_zip(state, place):
        return ""
    return f"The members of {counted(len(urls), 'zip file')} are not counted, as they take no space of their own."
