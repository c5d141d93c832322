"""Scans that a wrong clock dated in the future. Each scan is dated after the last, so all later ones would be too."""

from collections.abc import Mapping
from dataclasses import replace

from fsarchive import names, sql, times
from fsarchive.errors import ArchiveError
from fsarchive.history import scan_log
from fsarchive.repository import registry
from fsarchive.repository.catalog import Catalog, Source, Table
from fsarchive.repository.registry import Layout
from fsarchive.repository.snapshot import Snapshot
from fsarchive.repository.store import Store
from fsarchive.scan.options import Options
from fsarchive.storage import duck
from fsarchive.tables.parquet import Tables
from fsarchive.tables.versioned import Versioned
from fsarchive.writing.claims import claim
from fsarchive.writing.writer import writing

_DATED = ("valid_from", "valid_to", "last_seen", "scanned_at", "started_at", "finished_at")


def check(store: Store, host: str, path: str, options: Options) -> None:
    """Refuse to scan a folder whose last scan lies ahead of this machine's clock, or with `redate` move that scan."""
    now = options.clock()
    if not (ahead := _ahead(store.head(), host, path, now)):
        return
    if not options.redate:
        source = ahead[0][1]
        raise ArchiveError(
            f"the last scan of {host}:{source.root} is dated {times.format_time(source.scanned_at)}, but this "
            f"machine's clock says {times.format_time(now)}; nothing was recorded. If this clock is wrong, set it. "
            "If that scan's clock was, run `fsarchive ingest --redate` on the folder"
        )
    with claim(store, None), writing(store) as writer, duck.connect(memory_limit=options.memory) as db:
        base = store.head()
        tables, catalogs = Tables(writer, db), dict[str, Catalog]()
        for catalog, source in _ahead(base, host, path, now):
            catalogs[catalog.id] = _redated(tables, catalogs.get(catalog.id, catalog), source, now)
        writer.commit_on(base, catalogs.values())


def _ahead(head: Snapshot, host: str, path: str, now: int) -> list[tuple[Catalog, Source]]:
    owner = head.owner_of(host, path)
    return [
        (catalog, source)
        for catalog, source in head.sources()
        if source.host == host and source.scanned_at > now + times.SKEW
        if names.within(source.root, path) or (owner and owner[1].id == source.id)
    ]


def _redated(tables: Tables, catalog: Catalog, source: Source, now: int) -> Catalog:
    """The scans from `now` on keep their order, a microsecond apart, and end just before it."""
    its = f"source = {sql.literal(source.id)}"
    scans, errors = scan_log.read(tables, catalog)
    dates = f"select distinct epoch_us(scanned_at) from {scans} where {its}"
    wrong = [time for (time,) in tables.connection.execute(f"{dates} order by 1").fetchall() if time >= now]
    moved: Mapping[int, int] = {time: now - len(wrong) + number for number, time in enumerate(wrong)}
    cases = " ".join(f"when {sql.timestamp(old)} then {sql.timestamp(new)}" for old, new in moved.items())

    def redated(rows: str, layout: Layout, wanted: str = "true") -> str:
        values = ", ".join(
            f"if({wanted} and {column} >= {sql.timestamp(now)}, "
            f"case {column} {cases} else {sql.timestamp(now - 1)} end, {column}) as {column}"
            for column in _DATED
            if column in layout.columns
        )
        return f"(select * replace ({values}) from {rows})"

    def table(name: str, old: Table) -> Table:
        return Versioned(tables, catalog.folder(source), name).mapped(old, redated)

    source = replace(
        source.with_each_table(table),
        scanned_at=moved.get(source.scanned_at, source.scanned_at),
        fully_scanned_at=moved.get(source.fully_scanned_at, source.fully_scanned_at),
        listed_at=moved.get(source.listed_at, source.listed_at),
        earlier_limits=tuple(
            replace(e, until=moved.get(e.until, min(e.until, now))) for e in source.earlier_limits
        ),
        pruned=tuple((moved.get(since, since), moved.get(until, until)) for since, until in source.pruned),
        verified_at=min(source.verified_at, now),
    )
    scans, errors = redated(scans, registry.SCANS, its), redated(errors, registry.ERRORS, its)
    return scan_log.rewritten(tables, catalog.with_sources(source), scans=scans, errors=errors)
