"""An archive at a glance."""

from fsarchive import sql
from fsarchive.query.result import Result
from fsarchive.store import spans, views
from fsarchive.store.state import State

_EMPTY = (
    'Nothing here yet. Scan a folder with `fsarchive ingest FOLDER`, or in Python with arc.ingest("FOLDER").'
)


def sources(state: State) -> Result:
    """Each source with its own totals, without those of the sources nested in it."""
    roots = [f"from {state.narrowed(s.__eq__).totals(spans.only(s.root))}" for s in state.sources]
    totals = sql.union(roots or [f"from {state.totals()}"], {})
    query = sql.render("query/overview", sources=views.sources(state), totals=totals, scans=state.scans())
    return Result.of(state, query, explain=lambda _: "" if state.sources else _EMPTY)
