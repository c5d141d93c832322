"""Adding up a source's folders in bounded memory: a stretch of keys at a time, from the last key to the first.

All that lies beneath a folder has later keys than the folder's own entry, so it has been added up by then.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import pyarrow as pa

from fsarchive import schema, sql
from fsarchive.history import changed
from fsarchive.history.changed import Folders, Wanted
from fsarchive.history.roll_up import UNKNOWN_TIME, roll_up
from fsarchive.storage import duck
from fsarchive.tables import parquet, spans
from fsarchive.tables.spans import Range, Span
from fsarchive.tables.versioned import neighbours
from fsarchive.views.index.links import FEW, further_names, linked
from fsarchive.views.parts import with_parts
from fsarchive.views.state import State

_PARTS_AT_ONCE = 2
_SHARED = {"unknown_time": UNKNOWN_TIME, "most": 2**63 - 1}
_AMOUNTS = {"path": "VARCHAR"} | dict.fromkeys((*schema.COUNTS, *schema.NEWEST), "BIGINT")


class Counted(NamedTuple):
    rows: pa.Table
    stored: str  # the totals that they replace


class Since(NamedTuple):
    """What has changed since the stored totals were counted."""

    folders: Sequence[Folders]
    links: str | None = None  # `links_of` the source at that time, if any may have changed


def count(
    db: duck.Connection,
    state: State,
    errors: str,
    since: Since | None = None,
    refreshing: Collection[str] = (),
) -> Iterator[Counted]:
    """The totals of the state's one source, given the paths of its open errors.

    With `since`, only those of the changed folders and of all above them. `refreshing` has the folders
    of a refresh that is not in the log yet.
    """
    links = links_of(db, state, errors, refreshing)
    if not since:
        yield from _counted(db, state, _corrections(links, errors), None)
        return
    with ExitStack() as tables:
        folders = since.folders
        if since.links:
            links = tables.enter_context(duck.named(db, f"from {links}"))
            folders = [*folders, *_with_outdated_names(db, since.links, links)]
        wanted = tables.enter_context(changed.wanted(db, folders, state.sources[0].entries.current))
        state = with_parts(state, wanted.overlaps, ("entries", "totals"))
        yield from _counted(db, state, _corrections(links, errors, wanted), wanted)


def links_of(db: duck.Connection, state: State, errors: str, refreshing: Collection[str] = ()) -> str:
    unread = db.execute(f"select distinct path from {errors} limit {FEW + 1}").fetchall()
    return linked(state, spans.EVERYTHING, odd=[*(path for (path,) in unread), *refreshing])


def _with_outdated_names(db: duck.Connection, *links: str) -> tuple[Folders, ...]:
    """The folders of the names that count as hard links only because of another name.

    A folder counts each file once, whatever names it has elsewhere. So a change to one name affects no other's folder,
    unless it makes that name begin or cease to count as a link.
    """
    paths = (f"select parent as path from {each} where nlink <= 1" for each in links)
    return changed.ranges(db, sql.union(paths, {}))


def _counted(db: duck.Connection, state: State, corrections: str, wanted: Wanted | None) -> Iterator[Counted]:
    stretches = _stretches(state)
    with (
        duck.named(db, f"from {_starts(stretches)}") as starts,
        duck.named(db, _pending(corrections, starts, len(stretches) - 1)) as pending,
    ):
        for number, keys in reversed(list(enumerate(stretches))):
            # The present entries of a stretch are whole parts, and comparing each one's key is slow.
            whole = keys if state.at is not None else keys._replace(condition="true")
            entries = state.stored(_span(whole, wanted))
            own = sql.render("history/amounts", **_SHARED, entries=entries)
            amounts = (
                f"{own} union all by name select * exclude (stretch) from {pending} where stretch = {number}"
            )
            with _folders(db, state, entries, _span(keys, wanted), wanted) as (folders, stored):
                rows, left = roll_up(
                    *(db.sql(q).to_arrow_table(parquet.PART_ROWS) for q in (folders, amounts))
                )
                if number:
                    with duck.named(db, left) as left_over:
                        db.execute(f"insert into {pending} by name {_pending(left_over, starts, number - 1)}")
                yield Counted(rows, stored)


@contextmanager
def _folders(
    db: duck.Connection, state: State, entries: str, span: Span, wanted: Wanted | None
) -> Iterator[tuple[str, str]]:
    """The query of the span's folders, and the stored totals of those that are counted."""
    # In a past version, `last_seen` does not mean that a scan missed it.
    is_unseen = "last_seen is not null" if state.at is None else "false"
    folders = sql.render("history/folders", entries=entries, is_unseen=is_unseen)
    stored = state.as_of(None).totals(span)
    if not wanted:
        yield folders, stored
        return
    with duck.named(db, wanted.marked(stored, "path_of(parent, name)")) as marked:
        settled = f"(from {marked} where not is_wanted)"
        yield (
            sql.render("history/settled", **_SHARED, folders=f"({folders})", settled=settled),
            f"(from {marked} where is_wanted)",
        )


def _span(keys: Range, wanted: Wanted | None) -> Span:
    return Span("/", (wanted.entries_in(keys) if wanted else keys,))


def _corrections(links: str, errors: str, wanted: Wanted | None = None) -> str:
    repeated = "repeated"
    if wanted:
        repeated = f"(select * exclude (is_wanted) from ({wanted.marked(repeated, 'path')}) where is_wanted)"
    fragments = {"no_amounts": sql.rows(_AMOUNTS), "further": further_names(links), "errors": errors}
    return f"({sql.render('history/corrections', **_SHARED, **fragments, wanted=repeated)})"


def _pending(amounts: str, starts: str, latest: int) -> str:
    return sql.render("history/pending", **_SHARED, amounts=amounts, starts=starts, latest=latest)


def _stretches(state: State) -> list[Range]:
    """Ranges of keys that follow each other and together cover all keys."""
    starts = [run[0].first for run in neighbours(state.sources[0].entries.current, 0)[::_PARTS_AT_ONCE][1:]]
    return list(map(spans.between, [spans.FIRST, *starts], [*starts, spans.LAST]))


def _starts(stretches: list[Range]) -> str:
    rows = ({"stretch": number, "start": "\0".join(keys.low)} for number, keys in enumerate(stretches))
    return sql.rows({"stretch": "INTEGER", "start": "VARCHAR"}, rows)
