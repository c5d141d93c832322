"""A search that the index of names has answered. Its other columns are read only for the hits that are asked for."""

from typing import NamedTuple

from fsarchive import sql
from fsarchive.query.patterns import FEW_GLOBS, Patterns, name_glob
from fsarchive.tables import spans
from fsarchive.tables.spans import Span
from fsarchive.views.index import search
from fsarchive.views.parts import with_parts_for
from fsarchive.views.state import State

COLUMNS = ("host", "path", "parent", "name")
_MOST_LISTED = 20_000  # with more hits, most row groups have to be read anyway
_MOST_GLOBS = 100  # each takes a look-up of its own
_MOST_CANDIDATES = 100_000  # of many globs; with more, reading every name once is quicker
_IN_ONE_LIST = 200  # DuckDB does not use a much longer list to skip row groups


class Hits(NamedTuple):
    state: State
    rows: str  # of `COLUMNS`, as SQL
    listed: (
        list[tuple[str, str, str]] | None
    )  # each source, parent and name, in order; None if they are too many

    def entries(self, span: Span, count: int | None) -> str:
        """SQL for rows that include the first `count` hits, or all of them."""
        if self.listed is None:
            return self.state.entries(span)
        keys = sorted({(parent, name) for _, parent, name in self.listed[:count]})
        ranges = []
        for some in (keys[start : start + _IN_ONE_LIST] for start in range(0, len(keys), _IN_ONE_LIST)):
            around = spans.between(some[0], (some[-1][0], some[-1][1] + "\1"))
            parents, names = map(sql.literals, zip(*some, strict=True))
            wanted = (
                f"parent in ({parents}) and name in ({names}) and {around.condition} and {span.condition}"
            )
            ranges.append(around._replace(condition=wanted))
        return with_parts_for(self.state, keys).entries(span._replace(ranges=tuple(ranges)))


def look_up(state: State, span: Span, patterns: Patterns) -> Hits | None:
    """None if no index helps."""
    globs = list(filter(None, map(name_glob, patterns.globs)))
    if not 0 < len(globs) <= _MOST_GLOBS or len(globs) < len(patterns.globs):
        return None
    if not (candidates := search.candidates(state, span, globs)):
        return None
    if len(globs) > FEW_GLOBS and state.fetch(
        f"select 1 from {candidates} limit 1 offset {_MOST_CANDIDATES}"
    ):
        return None
    # An entry that several globs match counts for the first of them.
    cases = " ".join(f"when {patterns.matches([glob])} then {n}" for n, glob in enumerate(patterns.globs))
    numbered = f"(select *, path_of(parent, name) as path, case {cases} end as earliest from {candidates})"
    found = f"(from {numbered} where coalesce(number, earliest) = earliest)"
    listed = state.fetch(f"select source, parent, name from {found} limit {_MOST_LISTED + 1}")
    hosts = {source.id: source.host for source in state.sources}
    if len(listed) > _MOST_LISTED:
        rows = f"(select {sql.listed(COLUMNS)} from {found} join {state.source_rows()} on source = id)"
        return Hits(state, rows, None)
    listed.sort(key=lambda hit: (hosts[hit[0]], *hit[1:]))
    host, parent, name = (
        sql.texts(column)
        for column in ([hosts[hit[0]] for hit in listed], *([hit[n] for hit in listed] for n in (1, 2)))
    )
    keys = f"select unnest({host}) as host, unnest({parent}) as parent, unnest({name}) as name"
    return Hits(state, f"(select host, path_of(parent, name) as path, parent, name from ({keys}))", listed)
