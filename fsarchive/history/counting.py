"""Adding up a source's folders in bounded memory: a few parts at a time, from the last key to the first.

All that lies beneath a folder has later keys than the folder's own entry, so it has been added up by then.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import pyarrow as pa

from fsarchive import names, schema, sql
from fsarchive.history.roll_up import UNKNOWN_TIME, roll_up
from fsarchive.storage import duck
from fsarchive.tables import parquet, spans
from fsarchive.tables.spans import Range, Span
from fsarchive.tables.versioned import neighbours
from fsarchive.views.index.links import FEW, further_names, linked
from fsarchive.views.parts import with_parts
from fsarchive.views.state import State

_PARTS_AT_ONCE = 2
_MOST_BYTES = 2**63 - 1
_AMOUNTS = {"path": "VARCHAR"} | dict.fromkeys((*schema.COUNTS, *schema.NEWEST), "BIGINT")


class Counted(NamedTuple):
    rows: pa.Table
    stored: str  # the totals that they replace


def count(
    db: duck.Connection,
    state: State,
    errors: str,
    changed: Collection[str] | None = None,
    refreshing: Collection[str] = (),
) -> Iterator[Counted]:
    """The totals of the state's one source, given the paths of its open errors.

    With `changed`, only those of the folders at, beneath and above these paths. `refreshing` has the folder
    of a refresh that is not in the log yet.
    """
    [source] = state.sources
    tops = names.topmost([source.root] if changed is None else changed)
    above = {folder for top in tops for folder in names.ancestors(top) if names.within(folder, source.root)}
    wanted = (spans.only(source.root), *map(spans.children, above), *map(spans.beneath, tops))
    ranges = [keys for span in wanted for keys in span.ranges]
    is_settled = "false"
    if above:
        is_settled = f"parent in ({sql.literals(above)}) and path_of(parent, name) not in ({sql.literals(above | {*tops})})"
    shared = {"unknown_time": UNKNOWN_TIME, "most": _MOST_BYTES}
    # In a past version, `last_seen` does not mean that a scan missed it.
    is_unseen = "last_seen is not null" if state.at is None else "false"
    unread = [
        path for (path,) in db.execute(f"select distinct path from {errors} limit {FEW + 1}").fetchall()
    ]
    links = linked(state, spans.EVERYTHING, odd=[*unread, *refreshing])
    with duck.named(db, _pending(links, errors)) as pending:
        state = with_parts(state, Span("/", tuple(ranges)).overlaps, ("entries", "totals"))
        for keys in reversed(_stretches(state)):
            inside = Span("/", tuple(r for r in ranges if r.low < keys.high and r.high > keys.low))
            span = Span("/", (keys._replace(condition=f"{keys.condition} and {inside.condition}"),))
            stored, entries = state.as_of(None).totals(span), state.stored(span)
            settled = f"(from {stored} where {is_settled})"
            reached = f"from {pending} where {spans.at_or_after(keys.low)}"
            folders = sql.render(
                "history/folders", **shared, entries=entries, settled=settled, is_unseen=is_unseen
            )
            amounts = sql.render("history/amounts", **shared, entries=entries, pending=f"({reached})")
            rows, left = roll_up(
                *(db.sql(query).to_arrow_table(parquet.PART_ROWS) for query in (folders, amounts))
            )
            if keys.low != spans.FIRST:
                with duck.named(db, left) as left_over:
                    keyed = f"select *, parent_of(path) as parent, name_of(path) as name from {left_over}"
                    db.execute(f"delete {reached}; insert into {pending} by name {keyed}")
            yield Counted(rows, f"(from {stored} where not ({is_settled}))")


def _pending(links: str, errors: str) -> str:
    return sql.render(
        "history/pending",
        no_amounts=sql.rows(_AMOUNTS),
        further=further_names(links),
        errors=errors,
        most=_MOST_BYTES,
    )


def _stretches(state: State) -> list[Range]:
    """Ranges of keys that follow each other and together cover all keys."""
    starts = [run[0].first for run in neighbours(state.sources[0].entries.current, 0)[::_PARTS_AT_ONCE][1:]]
    return list(map(spans.between, [spans.FIRST, *starts], [*starts, spans.LAST]))
