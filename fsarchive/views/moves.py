"""The folders that scans found moved or renamed within their source."""

from collections import defaultdict
from typing import NamedTuple

from fsarchive import sql
from fsarchive.tables.spans import EVERYTHING
from fsarchive.views.state import State


class Move(NamedTuple):
    was: str
    path: str
    time: int


def moves_in(state: State) -> dict[str, list[Move]]:
    """By source, newest first."""
    found = defaultdict[str, list[Move]](list)
    if any(source.entries.history for source in state.sources):
        versions = state.stored(EVERYTHING, ever=True)
        for source, *move in state.fetch(sql.render("views/moves", versions=versions)):
            found[source].append(Move(*move))
    return dict(found)
