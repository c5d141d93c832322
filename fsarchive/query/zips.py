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
    if is_in_zip(state, place) or not any(source.is_zip for source in state.sources):
        return state
    return state.narrowed(lambda source: not source.is_zip)


def note(state: State, place: Place) -> str:
    left_out = [source for source in state.on(place.host).sources if source.is_zip]
    if not left_out or is_in_zip(state, place):
        return ""
    zips = counted(len({source.url for source in left_out}), "zip file")
    return f"The members of {zips} are not counted, as they take no space of their own."
