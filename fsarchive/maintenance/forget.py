"""Removing a source or a path from all history, bytes included."""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from fsarchive import names, schema, sql, times
from fsarchive.contents.repack import without_unneeded
from fsarchive.errors import system_errors
from fsarchive.history import tags, totals
from fsarchive.history.folders_above import with_others_sightings
from fsarchive.history.scan_log import scrubbed, with_forgotten
from fsarchive.history.split import without
from fsarchive.maintenance.earlier_names import Earlier, earlier_names, possible_names, same_bytes
from fsarchive.maintenance.removal import Removal, preview
from fsarchive.query.places import Place
from fsarchive.repository.catalog import Catalog, Forgotten, Table
from fsarchive.repository.store import Store
from fsarchive.storage import duck
from fsarchive.storage.files import Files
from fsarchive.tables import spans
from fsarchive.tables.parquet import Tables
from fsarchive.tables.versioned import Versioned
from fsarchive.views import chains
from fsarchive.views.state import State
from fsarchive.writing import aside, vacuum
from fsarchive.writing.claims import claim
from fsarchive.writing.writer import writing


def forget(store: Store, place: Place, visible: list[str], note: str, *, yes: bool, dry_run: bool) -> Removal:
    """Only in the `visible` compartments: nobody deletes what they were not shown."""
    with (
        system_errors(f"write to the archive {store.path}"),
        claim(store, None) if yes and not dry_run else ExitStack(),
    ):
        head, host = store.head(), place.host or ""
        state = State(store, tuple(map(head.catalog, visible))).on(host)
        known = chains.load(state)
        scans = [
            f"{link.id}  {times.format_time(link.time)}  {source.host}:{source.root}"
            for source in state.sources
            for link in known[source.id]
            if link.is_held and names.within(source.root, place.path)
        ]
        ids = sql.literal([source.id for source in state.sources])
        whole = {source.id for source in state.sources if names.within(source.root, place.path)}
        goes = f"(source in {ids} and is_within(path, {sql.literal(place.path)}))"
        sound = State(store, tuple(map(head.catalog, visible))).narrowed(
            lambda s: all(map(store.is_intact, s.entries.files(indexes=False)))
        )
        earlier = earlier_names(sound.on(host), place.path, goes)
        goes = f"({goes} or {earlier.condition})"
        removal = replace(
            preview(head, scans, goes, whole),
            set_aside=aside.amount(store)[0],
            earlier_names=[f"{host}:{path}" for path in sorted(earlier.paths)],
            possible_names=possible_names(sound.on(host), goes),
            same_bytes=same_bytes(sound, goes),
            note=note,
        )
        if dry_run:
            return removal
        removal = removal.confirmed(yes)
        with writing(store) as writer, duck.connect() as db:
            tables = Tables(writer, db)
            catalogs = {
                each: _without(tables, _without_names(tables, head.catalog(each), earlier), host, place.path)
                for each in visible
            }
            catalogs = {
                each: _without_tags(store, catalog, place, earlier) for each, catalog in catalogs.items()
            }
            # The source around the path may have another label, even one that the user cannot see.
            changed = with_forgotten(
                tables, [catalogs.get(c.id, c) for c in head.catalogs()], host, place.path
            )
            writer.commit_on(
                head, [c for c in changed if c.id in visible or c != head.catalog(c.id)], purge=True
            )
        vacuum.purge(store)
        # The other set-aside files may hold the path or its bytes.
        aside.delete(store, partial(_are_all_needed, store))
        return removal


def _are_all_needed(store: Store, compartment: str, pieces: Files) -> bool:
    state = State(store, (store.head().catalog(compartment),)).storing()
    unneeded = f"from {store.read(pieces, schema.PIECES)} anti join {state.versions()} using (digest)"
    return not state.fetch(f"{unneeded} limit 1")


def _without_names(tables: Tables, catalog: Catalog, earlier: Earlier) -> Catalog:
    """Remove only the versions that they had under those names. Something else may have had the path since."""
    for source in filter(None, map(catalog.source, earlier.sources)):
        named = f"(select *, {sql.literal(source.id)} as source, path_of(parent, name) as path from stored)"
        entries = Versioned(tables, catalog.folder(source), "entries")
        kept = entries.rewritten(
            Table(history=source.entries.history),
            earlier.span(source.id),
            f"from {named} where not coalesce({earlier.condition}, false)",
        )
        left = replace(source.entries, history=kept.history).without_stale_indexes()
        source = source.with_tables(entries=left, totals=Table())
        times = [
            link.time
            for link in chains.load(State(tables.writer.store, (catalog,)))[source.id]
            if link.is_held
        ]
        catalog = catalog.with_sources(totals.recompute_for_scans(tables, catalog, source, times))
        catalog = without_unneeded(tables, catalog)
        for stay in (stay for stay in earlier.folders if stay.source == source.id):
            if not State(tables.writer.store, (catalog,)).on(source.host).has_versions(stay.path):
                catalog = scrubbed(tables, catalog, source.host, stay.path)
    return catalog


def _without_tags(store: Store, catalog: Catalog, place: Place, earlier: Earlier) -> Catalog:
    host = place.host or ""
    for stay in earlier.folders:
        catalog = tags.without_stay(store, catalog, host, stay.path, stay.since, stay.until)
    return tags.without_path(store, catalog, host, place.path)


def _without(tables: Tables, catalog: Catalog, host: str, path: str) -> Catalog:
    related = [
        s
        for s in catalog.sources
        if s.host == host and (names.within(s.root, path) or names.within(path, s.root))
    ]
    if not related:
        return scrubbed(tables, catalog, host, path)
    inside = [source for source in related if names.within(source.root, path)]
    outer = [
        without(tables, catalog, source, spans.subtree(path), is_forgotten=True)
        for source in related
        if source not in inside
    ]
    # What the forgotten sources saw of the folders above must still close the others.
    leaving = State(tables.writer.store, (replace(catalog, sources=tuple(inside)),))
    staying = (source for source in catalog.sources if source not in inside)
    catalog = replace(
        catalog,
        sources=tuple(with_others_sightings(leaving, s) if inside and s.host == host else s for s in staying),
        forgotten=(*catalog.forgotten, Forgotten.of(host, path, times.now())),
    )
    return without_unneeded(tables, scrubbed(tables, catalog.with_sources(*outer), host, path))
