"""Where the large folders are, found from the top down, so that the work does not grow with the archive."""

from dataclasses import replace

from fsarchive import names
from fsarchive.tables import spans
from fsarchive.tables.spans import Span
from fsarchive.views.parts import with_parts
from fsarchive.views.state import State

_MOST = 50_000  # with more large folders, nearly every part has one
_MOST_SHARE = 0.5  # of the parts; they are read again for the answer, so more would save nothing


def beneath(state: State, top: str, total: str, least: int) -> Span:
    """Like `spans.beneath`, but it may leave out all that lies in a folder whose `total` is less than `least`.

    No folder is larger than its parent. So only the parts with the children of large folders have more of those.
    """
    whole = spans.beneath(top)
    # A user's totals are never more than the stored ones.
    state = replace(state, user=None).narrowed(lambda source: whole.reaches(source.root))
    # A folder above a root may be large because of that source.
    roots = {folder for source in state.sources for folder in (*names.ancestors(source.root), source.root)}
    folders = {top, *(folder for folder in roots if names.within(folder, top))}
    parts = [part for source in state.sources for part in source.totals.current if whole.overlaps(part)]
    read = set[str]()
    while len(folders) <= _MOST:
        children = whole.ranges[0]._replace(parents=sorted(folders))
        new = {part.path for part in parts if children.overlaps(part)} - read
        if len(read | new) > _MOST_SHARE * len(parts):
            break
        found = _large_in(state, new, whole, f"{total} >= {least:d}")
        if found <= folders:
            return whole._replace(ranges=(children,))
        read, folders = read | new, folders | found
    return whole


def _large_in(state: State, parts: set[str], span: Span, condition: str) -> set[str]:
    rows = with_parts(state, lambda part: part.path in parts, ["totals"]).totals(span)
    query = f"select distinct path_of(parent, name) from {rows} where {condition} limit {_MOST + 1}"
    return {path for (path,) in state.fetch(query)}
