"""The paths at which a folder has been."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from fsarchive import names
from fsarchive.times import EARLIEST
from fsarchive.views.moves import Move, recorded
from fsarchive.views.state import State
from fsarchive.views.tags import FOREVER, Period, Periods, Tags


class Stay(NamedTuple):
    """The time that a file or folder spent at a path. All that was in it then belongs to its history."""

    path: str
    since: int
    until: int
    is_folder: bool = True
    certain: bool = True  # whether all the moves that lead here are


def stays(state: State, places: Iterable[tuple[str, str]]) -> dict[tuple[str, str], list[Stay]]:
    """For each host and path, where the folder that it has at the state's time has been, the latest first."""
    places, arrivals = list(places), defaultdict[tuple[str, str], list[Move]](list)
    departures = defaultdict[tuple[str, str], list[int]](list)
    for move in recorded(state) if places else ():
        arrivals[move.host, move.path].append(move)
        departures[move.host, move.old_path].append(move.left_at)

    def stays_of(host: str, path: str) -> Iterator[Stay]:
        before = until = FOREVER
        while True:
            moves = (move for top in (*names.ancestors(path), path) for move in arrivals.get((host, top), ()))
            earlier = [move for move in moves if move.came_at < before]
            if not earlier:
                break
            move = max(earlier, key=lambda move: (move.came_at, len(move.path)))
            yield Stay(path, move.came_at, until)
            path, before, until = names.rebased(path, move.path, move.old_path), move.came_at, move.left_at
        # Another folder may have had its first name, and moved away.
        tops = (*names.ancestors(path), path) if until != FOREVER else ()
        left = (time for top in tops for time in departures.get((host, top), ()) if time < min(before, until))
        yield Stay(path, max(left, default=EARLIEST), until)

    return {place: list(stays_of(*place)) for place in places}


def unchanging_tags(state: State) -> Tags:
    """As if each folder had always had its values of the state's time, so that retagging is not taken for growth."""

    def load() -> Periods:
        values = {key: state.tags.values(key, state.at) for key in state.tags.periods}
        lives = stays(state, {(host, path) for its in values.values() for host in its for path in its[host]})
        periods = {key: defaultdict[tuple[str, str], list[Period]](list) for key in values}
        for key, hosts in values.items():
            for host, tagged in hosts.items():
                for path, value in tagged.items():
                    for stay in lives[host, path]:
                        periods[key][host, stay.path].append(Period(stay.since, stay.until, value))
        return periods

    return Tags(load)
