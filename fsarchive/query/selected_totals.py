"""Folders' totals of just the entries that a selection leaves."""

from dataclasses import replace

from fsarchive import names, sql
from fsarchive.query.places import Place
from fsarchive.tables import spans
from fsarchive.tables.index.summary_columns import MAY_BE_LINK, SAME_FILE
from fsarchive.views.state import State


def directories(state: State, place: Place, levels: int | None) -> str:
    """Like `State.directories`, for the folders that hold any of them."""
    top = names.depth(place.path)
    query = sql.render(
        "query/selected_totals",
        entries=state.stored(place.span),
        folders=f"[folder_at(place, level) for level in range({top}, least(depth_of(place), {top + (9999 if levels is None else levels)}) + 1)]",
        may_be_link=MAY_BE_LINK,
        same_file=SAME_FILE,
        top=sql.literal(place.path),
        directories=replace(state, selected=None).directories(spans.subtree(place.path, levels)),
    )
    return f"({query})"
