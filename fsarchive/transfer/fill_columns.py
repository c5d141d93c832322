"""Filling in columns that an earlier merge brought as null, as from an export with `--columns`.

No record says which those are, so the two copies of each version are compared.
"""

from dataclasses import dataclass, field, replace

from fsarchive import names, schema, sql
from fsarchive.access.columns import SEPARABLE, stored_columns
from fsarchive.history import scan_log, totals
from fsarchive.repository import registry
from fsarchive.repository.catalog import Catalog, Source, Table
from fsarchive.repository.groups import dropped_columns
from fsarchive.repository.registry import Layout
from fsarchive.storage.files import Files
from fsarchive.tables import spans
from fsarchive.tables.parquet import Tables
from fsarchive.tables.versioned import Versioned
from fsarchive.transfer.align import Alignment
from fsarchive.views import chains
from fsarchive.views.state import State
from fsarchive.views.unfiltered import unfiltered, unfiltered_source

_COLUMNS = [column for column in stored_columns(SEPARABLE) if column in schema.ENTRIES]
_KEY = "parent, name, kind, valid_from"


@dataclass
class Completion:
    """Columns, by the place of their source."""

    filled: dict[str, list[str]] = field(default_factory=dict)
    unfilled: dict[str, list[str]] = field(default_factory=dict)  # their copy has them, but is too old


def complete(aligned: Alignment) -> Completion:
    """Changes `aligned.catalogs`, whose sources must have caught up."""
    tables, done = aligned.tables, Completion()
    dropped = dropped_columns(tables.writer.groups)
    if not (columns := [column for column in _COLUMNS if column not in dropped]):
        return done
    my_chains = chains.load(unfiltered(aligned.store, tuple(aligned.catalogs.values())))
    for home, source in aligned.mine:
        chain, before = my_chains[source.id], aligned.copies.get(source.id)
        is_new = before and not before.my_chain
        if is_new or not (other := _counterpart(aligned, source, chain)):
            continue
        catalog = aligned.catalogs[home.label]
        offered = _offered(_alone(tables, catalog, source), aligned.their_state(*other), columns)
        filled, unfilled = _fillable(tables, offered, columns)
        if filled:
            source = source.with_tables(entries=_filled(tables, catalog, source, offered, filled))
        # Catching up fills in the present entries, but not the totals of their past.
        caught_up = before and _sums(tables, catalog, source) > _sums(tables, catalog, before.mine)
        if caught_up or {"size", "allocated"} & {*filled}:
            source = _with_totals(tables, catalog, source, [link.time for link in chain if link.is_retained])
            catalog = _with_byte_counts(tables, catalog, aligned.foreign.logs(tables, other[0])[0])
        aligned.catalogs[home.label] = catalog.with_sources(source)
        for told, found in ((done.filled, filled), (done.unfilled, unfilled)):
            if shown := [column for column in found if column in SEPARABLE]:
                told[f"{source.host}:{source.root}"] = shown
    return done


def _counterpart(aligned: Alignment, mine: Source, chain: chains.Chain) -> tuple[Catalog, Source] | None:
    """Their copy of a source, or of the one that it was split off from."""
    related = (
        (catalog, source)
        for catalog, source in aligned.theirs
        if source.host == mine.host
        and names.within(mine.root, source.root)
        and (source.id == mine.id or not source.has_moved_away)
        and aligned.their_chains[source.id][0].id in {link.id for link in chain[:1]}
    )
    return max(related, key=lambda pair: (pair[1].id == mine.id, len(pair[1].root)), default=None)


def _alone(tables: Tables, catalog: Catalog, source: Source) -> State:
    return unfiltered_source(tables.writer.store, catalog, source)


def _offered(mine: State, theirs: State, columns: list[str]) -> str:
    values = (
        f"case when m.{c} is null then t.{c}::{schema.ENTRIES[c]} end as {c}, m.{c} is not null as own_{c}"
        for c in columns
    )
    is_level = sql.literal(theirs.sources[0].scanned_at >= mine.sources[0].scanned_at)
    rows = {"mine": mine.versions(), "theirs": theirs.versions()}
    return f"({sql.render('transfer/offered', **rows, is_level=is_level, values=', '.join(values))})"


def _fillable(tables: Tables, offered: str, columns: list[str]) -> tuple[list[str], list[str]]:
    """The columns that the offer can fill, and those that it cannot though our current entries lack them."""
    tests = (
        f"[bool_or({c} is not null and is_sound), "
        f"bool_or({c} is not null and not is_sound) and not bool_or(own_{c} and is_current)]"
        for c in columns
    )
    [found] = tables.connection.execute(f"select {', '.join(tests)} from {offered}").fetchall()
    answers = dict(zip(columns, found, strict=True))
    return [c for c in columns if answers[c][0]], [c for c in columns if answers[c][1]]


def _filled(tables: Tables, catalog: Catalog, source: Source, offered: str, columns: list[str]) -> Table:
    versioned = Versioned(tables, catalog.folder(source), "entries")
    any_gain = " or ".join(f"{column} is not null" for column in columns)
    gains = tables.saved(
        f"select distinct on ({_KEY}) {_KEY}, is_current, {sql.listed(columns)} "
        f"from {offered} where is_sound and ({any_gain})"
    )
    values = ", ".join(f"coalesce(m.{column}, g.{column}) as {column}" for column in columns)

    def written(files: Files, folder: str, layout: Layout, part: str) -> Files:
        if not tables.count(f"{gains} where {part}"):
            return files
        rows = f"select m.* replace ({values}) from {tables.read(files, layout)} m left join {gains} g using ({_KEY})"
        return tables.write(folder, layout, f"({rows})")

    return Table(
        written(source.entries.current, versioned.current_folder, registry.ENTRIES, "is_current"),
        written(source.entries.history, versioned.history_folder, registry.ENTRY_HISTORY, "not is_current"),
    )


def _sums(tables: Tables, catalog: Catalog, source: Source) -> int:
    """How many of its two sums of bytes the root has."""
    state = unfiltered_source(tables.writer.store, catalog, source)
    root = state.totals(spans.only(source.root))
    return int(state.fetch(f"select count(total_size) + count(total_allocated) from {root}")[0][0])


def _with_totals(tables: Tables, catalog: Catalog, source: Source, times: list[int]) -> Source:
    source = totals.rebuilt(tables, catalog, source)
    table = source.totals
    rows = sql.render(
        "transfer/known_totals",
        history=tables.read(table.history, registry.TOTAL_HISTORY),
        versions=_alone(tables, catalog, source).versions(),
        times=sql.rows({"time": "TIMESTAMPTZ"}, ({"time": time} for time in times)),
    )
    folder = Versioned(tables, catalog.folder(source), "totals").history_folder
    history = tables.write(folder, registry.TOTAL_HISTORY, f"({rows})")
    return source.with_tables(totals=replace(table, history=history))


def _with_byte_counts(tables: Tables, catalog: Catalog, theirs: str) -> Catalog:
    rows = sql.render(
        "transfer/offered_bytes", mine=tables.read(catalog.scans, registry.SCANS), theirs=theirs
    )
    return scan_log.rewritten(tables, catalog, scans=f"({rows})")
