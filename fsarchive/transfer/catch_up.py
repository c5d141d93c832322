"""Updating one source's entries and totals from another archive's copy of that source."""

from dataclasses import dataclass, replace

from fsarchive import names, sql
from fsarchive.history import totals
from fsarchive.history.moves import with_ends_added
from fsarchive.repository import registry
from fsarchive.repository.catalog import Catalog, Source, Table
from fsarchive.repository.file_store import FileStore
from fsarchive.repository.groups import blanked
from fsarchive.repository.registry import ENTRIES, ENTRY_HISTORY
from fsarchive.tables import spans
from fsarchive.tables.parquet import Tables
from fsarchive.tables.versioned import Versioned
from fsarchive.times import EARLIEST
from fsarchive.views import chains
from fsarchive.views.chains import Chain
from fsarchive.views.checked import of_version
from fsarchive.views.unfiltered import unfiltered_source

_KEEP_CORRUPT = (
    ", case when m.content_flag = 'corrupt' then 'corrupt' else t.content_flag end as content_flag"
)


@dataclass(frozen=True)
class Copies:
    """Our copy of a source and the other archive's copy. Their chains of scans have not forked."""

    mine: Source
    theirs: Source
    my_chain: Chain
    their_chain: Chain
    forgotten: list[str]  # paths that must not come back

    @property
    def is_behind(self) -> bool:
        return (len(self.my_chain), self.mine.verified_at) < (len(self.their_chain), self.theirs.verified_at)

    @property
    def fillable(self) -> list[int]:
        """The times of scans that an earlier merge could not bring, and this one can."""
        pairs = zip(self.my_chain, self.their_chain, strict=False)
        return [theirs.time for mine, theirs in pairs if mine.status == "absent" and theirs.is_retained]

    @property
    def chain(self) -> Chain:
        theirs = {link.id: link for link in self.their_chain}
        known = [theirs[link.id] if link.time in self.fillable else link for link in self.my_chain]
        return known + [
            link if link.is_retained else link._replace(status="absent")
            for link in self.their_chain[len(known) :]
        ]


def caught_up(tables: Tables, origin: FileStore, catalog: Catalog, copies: Copies) -> Source:
    """`catalog` must have the merged logs already."""
    mine, folder, source = copies.mine, catalog.folder(copies.mine), copies.mine
    entries = Versioned(tables, folder, "entries")
    if copies.is_behind:
        source = replace(
            copies.theirs,
            tables={
                name: mine.table(name)
                if kind.is_log or (copies.forgotten and kind.is_derived)
                else _forward(
                    Versioned(tables, folder, name),
                    origin,
                    catalog,
                    copies,
                    mine.table(name),
                    copies.theirs.table(name),
                )
                for name, kind in registry.SOURCE_TABLES.items()
            },
            has_moves=copies.theirs.has_moves and (mine.has_moves or not copies.my_chain),
            verified_at=max(mine.verified_at, copies.theirs.verified_at),
        ).with_only_mounts(lambda path: not _is_forgotten(path, copies))
    source = replace(source, pruned=chains.gaps(copies.chain))
    retained = [link.time for link in copies.chain if link.is_retained]
    if copies.fillable:
        source = source.with_tables(
            entries=_filled_in(entries, origin, catalog, copies, source.entries), totals=Table()
        )
        return totals.recompute_for_scans(tables, catalog, source, retained)
    if copies.forgotten:  # their totals count what is forgotten here
        source = replace(source, has_newest=mine.has_newest)
        return totals.recompute_for_scans(
            tables, catalog, source, [t for t in retained if t > mine.scanned_at]
        )
    return source


def _last_covered(tables: Tables, catalog: Catalog, source: Source) -> str:
    """The merged log may have later scans than this copy of the source."""
    state = unfiltered_source(tables.writer.store, catalog, source).as_of(source.scanned_at)
    return of_version(state.checked.sql([source], spans.EVERYTHING))


def with_their_moves(tables: Tables, origin: FileStore, catalog: Catalog, copies: Copies) -> Catalog:
    """A source gains ends of moves also by the scans of others, and so even if it is not behind."""
    source, since = catalog.source(copies.mine.id), copies.mine.scanned_at
    if not source or all((file.until or 0) <= since for file in copies.theirs.moves.history):
        return catalog
    versioned = Versioned(tables, catalog.folder(source), "moves")
    ends = sql.render(
        "transfer/new_moves",
        theirs=_theirs(versioned, origin, copies, copies.theirs.moves, since),
        mine=tables.read(source.moves.history, registry.MOVES),
        versions=unfiltered_source(tables.writer.store, catalog, source).stored(spans.EVERYTHING, ever=True),
        last_scan=sql.timestamp(since),
    )
    return catalog.with_sources(with_ends_added(tables, catalog, source, f"({ends})"))


def _is_forgotten(path: str, copies: Copies) -> bool:
    return names.nearest(path, copies.forgotten) is not None


def _theirs(versioned: Versioned, origin: FileStore, copies: Copies, table: Table, since: int) -> str:
    reading = replace(versioned.tables, origin=origin)
    current = reading.read(table.current, versioned.current_layout)
    history = reading.read(
        (file for file in table.history if (file.until or 0) >= since), versioned.history_layout
    )
    allowed = " and ".join(f"not {spans.subtree(path).condition}" for path in copies.forgotten) or "true"
    columns = versioned.history_layout.columns
    typed = ", ".join(f"{name}::{kind} as {name}" for name, kind in columns.items())
    rows = f"(select {typed} from (from {current} union all by name from {history}) where {allowed})"
    return blanked(rows, columns, versioned.tables.writer.groups)


def _forward(
    versioned: Versioned, origin: FileStore, catalog: Catalog, copies: Copies, mine: Table, theirs: Table
) -> Table:
    """Use our history up to their first scan after our last one, and their history from then on."""
    tables, columns = versioned.tables, versioned.current_layout.columns
    later = copies.their_chain[len(copies.my_chain) :]
    turn = EARLIEST if not copies.my_chain else later[0].time if later else copies.mine.scanned_at + 1
    is_entries = "kind" in columns
    ending = (
        f"coalesce(last_seen, {_last_covered(tables, catalog, copies.mine)}) as last_seen"
        if is_entries
        else "name as name"
    )
    edits = sql.render(
        "transfer/forward",
        mine=tables.read(mine.current, versioned.current_layout),
        theirs=_theirs(versioned, origin, copies, theirs, turn),
        is_folder="kind = 'dir'" if is_entries else "true",
        columns=sql.listed(columns),
        ending=ending,
        # If they lack a version but have pruned nothing since, they forgot it. It was not deleted from
        # the disk.
        lacking="'excluded'" if all(link.is_retained for link in later) else "'removed'",
        flags=_KEEP_CORRUPT if is_entries and copies.mine.verified_at > copies.theirs.verified_at else "",
        turn=sql.timestamp(turn),
    )
    return versioned.update(mine, f"({edits})")


def _filled_in(
    versioned: Versioned, origin: FileStore, catalog: Catalog, copies: Copies, table: Table
) -> Table:
    tables, after = versioned.tables, copies.chain[len(copies.their_chain) :]
    rows = sql.render(
        "transfer/fill_in",
        current=tables.read(table.current, ENTRIES),
        history=tables.read(table.history, ENTRY_HISTORY),
        theirs=_theirs(versioned, origin, copies, copies.theirs.entries, min(copies.fillable)),
        times=sql.rows({"time": "TIMESTAMPTZ"}, ({"time": time} for time in copies.fillable)),
        next_scan=sql.timestamp(after[0].time if after else None),
        last_covered=_last_covered(tables, catalog, copies.theirs),
    )
    return replace(table, history=tables.write(versioned.history_folder, ENTRY_HISTORY, f"({rows})"))
