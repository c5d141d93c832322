"""Totals as a user sees them. Only the folders with something hidden beneath them are added up again.

They cannot come from the summaries, which lack each folder's newest times.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from fsarchive import names, schema, sql
from fsarchive.permissions.amounts import Amount, SharedAmounts
from fsarchive.permissions.conditions import ALWAYS, NO_PERIODS, Rule, is_outside
from fsarchive.permissions.rules import Rules
from fsarchive.repository.catalog import Json, Source
from fsarchive.tables import spans
from fsarchive.tables.index.summary_columns import SAME_FILE
from fsarchive.tables.spans import Span
from fsarchive.times import LATEST
from fsarchive.views.index import links

if TYPE_CHECKING:
    from fsarchive.views.state import State

HOLDING = "epoch_us(valid_from) <= moment and coalesce(epoch_us(valid_to) > moment, true)"
COLUMNS = (
    {"source": "VARCHAR", "moment": "BIGINT"}
    | schema.KEY
    | dict.fromkeys(schema.COUNTS, "BIGINT")
    | schema.NEWEST
)
_SUMS = ("total_dirs", "total_files", "total_size", "total_allocated")


def moments(times: Sequence[int]) -> str:
    return f"(select unnest({list(times)}::bigint[]) as moment)"


def recounted(
    state: State,
    source: Source,
    rules: Rules,
    top: str,
    times: tuple[int, ...],
    skipping: str,
    known: SharedAmounts,
) -> list[Json]:
    """Rows of COLUMNS for the folders in `top`. A closed folder has no counts, and none of them is complete."""
    top = max(top, source.root, key=len)
    inside = [rule for rule in rules.all if names.within(rule.folder, top)]
    folders = {folder for rule in inside for folder in (top, *names.steps(top, rule.folder))}
    if not folders:
        return []
    entered = folders - {rule.folder for rule in inside if rule.shown is None and rule.period == ALWAYS}
    named = f"with recounted as (select unnest({sql.texts(sorted(folders))})) from "
    whole = spans.subtree(top)
    shown = f"{rules.condition(whole)} and {is_outside('closed', 'moment')}"
    closed = NO_PERIODS if times == (LATEST,) else rules.periods(whole)
    shared = {"moments": moments(times), "holding": HOLDING, "shown": shown, "closed": closed}
    since, inner = min(times), defaultdict[str, set[str]](set)
    for folder in folders:
        inner[names.split(folder)[0]].add(folder)

    def read(parents: list[str]) -> list[Amount]:
        children = [spans.children_of(parents)] if parents else []
        span = Span(top, (*spans.only(top).ranges, *children))
        rows = {"children": state.stored(span, ever=True, since=since), "totals": state.total_versions(span)}
        return state.fetch(
            f"{named}({sql.render('permissions/amounts', **rows, **shared, unknown=LATEST + 1)})"
        )

    keys = {
        folder: (source.id, folder, times, frozenset(inner[folder]), rules.at_and_above(folder))
        for folder in entered
    }
    counts = _Counts(top, folders)
    for amount in known.get(keys, read):
        counts.add(amount)
    if source.has_links:
        linked = links.linked(state, whole, ("valid_from", "valid_to"), since)
        fragments = {
            "versions": f"(from {linked} where {skipping})",
            "same_file": SAME_FILE,
            "depths": sorted(set(map(names.depth, folders))),
        }
        for moment, folder, extra in state.fetch(
            f"{named}({sql.render('permissions/counted_twice', **fragments, **shared)})"
        ):
            counts.sums[moment, folder][-1] -= extra
    return [{"source": source.id} | row for row in counts.rows(inside, times)]


class _Counts:
    """What lies in and beneath some folders, by moment and folder."""

    def __init__(self, top: str, folders: set[str]) -> None:
        self._top, self._folders = top, folders
        self.sums = defaultdict[tuple[int, str], list[int]](lambda: [0] * len(_SUMS))
        self._newest = defaultdict[tuple[int, str], list[tuple[int, int]]](list)
        self._direct: dict[tuple[int, str], Json] = {}
        self._existing: set[tuple[int, str]] = set()

    def add(self, amount: Amount) -> None:
        moment, folder, dirs, files, mtime, atime, *amounts = amount
        if dirs is None:
            self._existing.add((moment, folder))
        else:
            self._direct[moment, folder] = {"dirs": dirs, "files": files}
        for key in self._down_to(moment, folder) if folder in self._folders else ():
            self._newest[key].append((mtime, atime))
            self.sums[key] = [total + more for total, more in zip(self.sums[key], amounts, strict=True)]

    def rows(self, rules: list[Rule], times: tuple[int, ...]) -> Iterator[Json]:
        """For the folders at and above those that a rule restricts."""
        holding = [
            (time, rule)
            for rule in rules
            for time in times
            if rule.period[0] <= time < rule.period[1] and (time, rule.folder) in self._existing
        ]
        closed = {(time, rule.folder) for time, rule in holding if rule.shown is None}
        for key in {key for time, rule in holding for key in self._down_to(time, rule.folder)}:
            row = {"moment": key[0], "total_errors": 1} | dict(
                zip(schema.KEY, names.split(key[1]), strict=True)
            )
            yield row if key in closed else row | self._counts(key)

    def _counts(self, key: tuple[int, str]) -> Json:
        direct = self._direct.get(key, {"dirs": 0, "files": 0})
        return direct | dict(zip(_SUMS, self.sums[key], strict=True)) | _newest(self._newest[key])

    def _down_to(self, moment: int, folder: str) -> list[tuple[int, str]]:
        return [(moment, above) for above in (self._top, *names.steps(self._top, folder))]


def _newest(pairs: list[tuple[int, int]]) -> Json:
    """The newest modification and access times. An unknown time counts as later than all others."""
    latest = (max((pair[n] for pair in pairs if pair[n] is not None), default=None) for n in (0, 1))
    return {
        name: None if time == LATEST + 1 else time for name, time in zip(schema.NEWEST, latest, strict=True)
    }
