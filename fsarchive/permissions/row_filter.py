"""SQL for the versions that one user sees, and when.

A row must pass the lasting rules. In the past it is also hidden for some periods: those in which it was `closed`
by the earlier rules, and those in which it is `withheld`, because it lay beneath a folder that has ended.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

from fsarchive import names, sql
from fsarchive.permissions.accounts import evidence
from fsarchive.permissions.conditions import NO_PERIODS, by_source, is_outside, skipping
from fsarchive.permissions.rights import Rights
from fsarchive.permissions.rules import Rules, bearing_on
from fsarchive.tables import spans
from fsarchive.tables.spans import Span
from fsarchive.times import EARLIEST, LATEST
from fsarchive.views.folder_ends import history_of
from fsarchive.views.state import State


class RowFilter:
    def __init__(self, rights: Rights) -> None:
        self.rights, self._account = rights, rights.account
        rows_before = rights.folders.rows_before
        self.skipping = lru_cache(256)(
            lambda source, top: skipping(bearing_on(rights.rules[source].lasting, top), rows_before)
        )

    def unfiltered(self, state: State) -> State:
        """A view's sources, with all their rows and columns."""
        return replace(self.rights.everything, catalogs=state.catalogs, portable=state.portable)

    def lasting(self, state: State, rows: str, span: Span) -> str:
        """Of rows with a `source`, a `parent` and a `name`, those that the lasting rules leave."""
        reached = [source.id for source in state.sources if span.reaches(source.root)]
        if span.levels is None and not span.is_roots and len(reached) == 1:
            rows = f"(from {rows} where {self.skipping(reached[0], span.top)})"
        return f"(from {rows} where {self._by_source(state, span, Rules.condition, '(true)')})"

    def closed(self, state: State, span: Span) -> str:
        return self._by_source(state, span, Rules.periods, NO_PERIODS)

    def may_withhold(self, state: State) -> bool:
        return self._account.uid != 0 and any(source.entries.history for source in state.sources)

    def former(self, state: State) -> str:
        return self.rights.folders.former(self.unfiltered(state))

    def judged(self, state: State, versions: str, span: Span) -> str:
        """The versions that the lasting rules leave, with their `evidence`, and whether the user `may_read` them."""
        rows = f"(select *, {evidence(self.unfiltered(state))} from {self.lasting(state, versions, span)})"
        may_read = self._account.may("r")
        if self._account.uid != 0:
            may_read += f" and (valid_to is null or {self._account.owns})"
        return f"(select *, {may_read} as may_read from {rows})"

    def pieces(self, state: State, judged: str, span: Span) -> str:
        """The versions, cut down to the periods in which they are shown."""
        if not self.may_withhold(state) and self.closed(state, span) == NO_PERIODS:
            return judged
        query = sql.render(
            "permissions/pieces",
            rows=self._with_periods(state, judged, span),
            is_open_at_start=is_outside("hidden", "start"),
            is_pruned=is_pruned(state, "start", "coalesce(stop, epoch_us(valid_to))"),
        )
        return f"({query})"

    def withheld(self, state: State, top: str) -> str:
        """The versions in a folder that are withheld for some time, with `closed` and `withheld`."""
        span, since = spans.subtree(top), EARLIEST if state.at is None else state.at
        old = history_of(self.unfiltered(state)).stored(span, ever=True, since=since)
        return f"(from {self._with_periods(state, self.judged(state, old, span), span)} where withheld is not null)"

    def _with_periods(self, state: State, judged: str, span: Span) -> str:
        if not self.may_withhold(state):
            return f"(select *, {self.closed(state, span)} as closed, {NO_PERIODS} as withheld from {judged})"
        query = sql.render(
            "permissions/periods",
            versions=judged,
            closed=self.closed(state, span),
            former=self.former(state),
            low=sql.literal(names.split(span.top)[0]),
            high=sql.literal(span.top.rstrip("/") + "0"),
            owns=self._account.owns,
            may_enter=self._account.may("x"),
            may_list=self._account.may("r"),
        )
        return f"({query})"

    def _by_source(
        self, state: State, span: Span, sql_for: Callable[[Rules, Span], str], default: str
    ) -> str:
        found = {
            s.id: sql_for(self.rights.rules[s.id], spans.only(s.root) if span.is_roots else span)
            for s in state.sources
            if span.reaches(s.root)
        }
        return by_source(found, default)


def moments_of(state: State) -> dict[str, int]:
    """By source, the state's time."""
    return {
        source.id: LATEST if state.at is None else source.last_kept_time(state.at) for source in state.sources
    }


def moment_of(state: State) -> str:
    """The same as SQL, for a row with a `source`."""
    return by_source({source: str(time) for source, time in moments_of(state).items()}, "0")


def is_pruned(state: State, start: str, stop: str) -> str:
    """SQL for whether a period, of a row with a `source`, lies between two kept scans."""
    gaps = {source.id: f"{list(map(list, source.pruned))}::bigint[][]" for source in state.sources}
    return f"(len([p for p in {by_source(gaps, '[]::bigint[][]')} if p[1] < {start} and {stop} <= p[2]]) > 0)"
