"""Adding up a source's folders in bounded memory: a stretch of keys at a time, from the last key to the first.

All that lies beneath a folder has later keys than the folder's own entry, so it has been added up by then.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import pyarrow as pa

from fsarchive import schema, sql
from fsarchive.history import changed, hard_links
from fsarchive.history.changed import Folders, Wanted
from fsarchive.history.roll_up import UNKNOWN_TIME, roll_up
from fsarchive.repository.catalog import Json
from fsarchive.storage import duck
from fsarchive.tables import parquet, spans
from fsarchive.tables.spans import Range, Span
from fsarchive.tables.versioned import neighbours
from fsarchive.views.index.links import further_names
from fsarchive.views.parts import with_parts
from fsarchive.views.state import State

_PARTS_AT_ONCE = 2
_SHARED = {"unknown_time": UNKNOWN_TIME, "most": 2**63 - 1}
_AMOUNTS = {"path": "VARCHAR"} | dict.fromkeys((*schema.COUNTS, *schema.NEWEST), "BIGINT")


class Counted(NamedTuple):
    rows: pa.Table
    stored: str  # the totals that they replace


def count(db: duck.Connection, state: State, errors: str) -> Iterator[Counted]:
    """All totals of the state's one source, given the paths of its open errors."""
    with hard_links.found(db, state) as links:
        yield from count_with(db, state, errors, links.rows)


def count_with(
    db: duck.Connection, state: State, errors: str, links: str, folders: list[Folders] | None = None
) -> Iterator[Counted]:
    """With `folders`, only the totals of those and of all above them."""
    if folders is None:
        yield from _counted(db, state, _corrections(_repeated(links), errors), None)
        return
    with changed.wanted(db, folders, state.sources[0].entries.current) as wanted:
        # A file whose names all lie in one settled folder is in that folder's stored totals.
        spread = wanted.among(_joining(sql.render("history/spread", links=links)))
        with duck.named(db, f"select unnest(inodes) as inode from {spread}") as inodes:
            repeated = wanted.among(_repeated(hard_links.among(db, links, inodes)))
            state = with_parts(state, wanted.overlaps, ("entries", "totals"))
            yield from _counted(db, state, _corrections(repeated, errors), wanted)


def _counted(db: duck.Connection, state: State, corrections: str, wanted: Wanted | None) -> Iterator[Counted]:
    stretches = _stretches(state)
    with (
        duck.named(db, f"from {_starts(stretches)}") as starts,
        duck.named(db, _pending(corrections, starts, len(stretches) - 1)) as pending,
    ):
        for number, keys in reversed(list(enumerate(stretches))):
            entries = _entries(state, keys, wanted)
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


def _entries(state: State, keys: Range, wanted: Wanted | None) -> str:
    if state.at is not None:
        return state.stored(_span(keys, wanted))
    # The present ones are whole parts. Comparing each row's key, and planning its `checked_at`, would be slow.
    parts = state.read(filter(keys.overlaps, state.sources[0].entries.current), schema.ENTRIES)
    return f"(from {parts} where {_span(keys._replace(condition='true'), wanted).condition})"


def _span(keys: Range, wanted: Wanted | None) -> Span:
    return Span("/", (wanted.entries_in(keys) if wanted else keys,))


def _repeated(links: str) -> str:
    """The space of each file's further names, in the deepest folder that also holds the name before."""
    pairs = "prefix_of(parent) as one, prefix_of(previous) as other, sum(allocated) as allocated"
    return _joining(f"select {pairs} from {further_names(links)} group by all")


def _joining(pairs: str) -> str:
    return f"({sql.render('history/joining_folders', pairs=f'({pairs})')})"


def _corrections(repeated: str, errors: str) -> str:
    """The amounts that no entry has by itself: a hard-linked file takes its space once, and errors count."""
    selects = (
        f"from {sql.rows(_AMOUNTS)}",
        f"select path, -allocated as total_allocated from {repeated}",
        f"select path, 1 as total_errors from {errors}",
    )
    return f"({' union all by name '.join(selects)})"


def _pending(amounts: str, starts: str, latest: int) -> str:
    return sql.render("history/pending", **_SHARED, amounts=amounts, starts=starts, latest=latest)


def _stretches(state: State) -> list[Range]:
    """Ranges of keys that follow each other and together cover all keys."""
    starts = [run[0].first for run in neighbours(state.sources[0].entries.current, 0)[::_PARTS_AT_ONCE][1:]]
    return list(map(spans.between, [spans.FIRST, *starts], [*starts, spans.LAST]))


def _starts(stretches: list[Range]) -> str:
    rows: Iterator[Json] = (
        {"stretch": number, "start": "\0".join(keys.low)} for number, keys in enumerate(stretches)
    )
    return sql.rows({"stretch": "INTEGER", "start": "VARCHAR"}, rows)
