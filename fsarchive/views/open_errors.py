"""The errors that no later scan has resolved."""

from fsarchive import sql
from fsarchive.views.state import State


def open_errors(state: State, *, with_doubts: bool = False) -> str:
    """The kinds `missing` (a root) and `forgotten` (a path) only cast doubt.

    They belong to no scan's record, so the stored totals ignore them.
    """
    errors = f"(from {state.errors()} where {with_doubts} or kind not in ('missing', 'forgotten'))"
    rows = f"({sql.render('views/open_errors', errors=errors, scans=state.scans())})"
    if state.user:
        return f"(from {rows} union all by name {state.user.logs.closed_as_errors(state)})"
    return rows
