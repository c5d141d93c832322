"""Removing a source or a path from all history, bytes included."""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from fsarchive import names, schema, sql, times
from fsarchive.contents.unneeded import without_unneeded
from fsarchive.errors import system_errors
from fsarchive.history import tags, totals
from fsarchive.history.earlier_names import END_TIME, during, earlier_stays, recorded_paths
from fsarchive.history.folders_above import with_others_sightings
from fsarchive.history.scan_log import scrubbed, with_forgotten
from fsarchive.history.split import without
from fsarchive.maintenance.removal import Removal, preview
from fsarchive.query.places import Place
from fsarchive.repository.catalog import Catalog, Forgotten, Source, Table
from fsarchive.repository.store import Store
from fsarchive.storage import duck
from fsarchive.storage.files import Files
from fsarchive.tables import spans
from fsarchive.tables.parquet import Tables
from fsarchive.tables.versioned import Versioned
from fsarchive.views import chains
from fsarchive.views.parts import without_damaged_sources
from fsarchive.views.run_log import storing_sources
from fsarchive.views.state import State
from fsarchive.views.stays import Stay
from fsarchive.views.unfiltered import unfiltered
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
        state = unfiltered(store, tuple(map(head.catalog, visible))).on(host)
        known = chains.load(state)
        scans = [
            f"{link.id}  {times.format_time(link.time)}  {source.host}:{source.root}"
            for source in state.sources
            for link in known[source.id]
            if link.is_retained and names.within(source.root, place.path)
        ]
        ids = sql.literal([source.id for source in state.sources])
        whole = {source.id for source in state.sources if names.within(source.root, place.path)}
        sound = without_damaged_sources(unfiltered(store, tuple(map(head.catalog, visible))))
        here = sound.on(host)
        stays = earlier_stays(here, place.path)
        certain = [stay for stay in stays if stay.certain]
        removed_condition = (
            f"(source in {ids} and (is_within(path, {sql.literal(place.path)}) or {during(certain)}))"
        )
        removal = replace(
            preview(head, scans, removed_condition, whole),
            set_aside=aside.amount(store)[0],
            earlier_names=[f"{host}:{path}" for path in recorded_paths(here, certain)],
            possible_names=[f"{host}:{path}" for path in _possible_names(here, stays, removed_condition)],
            same_bytes=_same_bytes(sound, removed_condition),
            unfinished=[f"{host}:{f}" for c in state.catalogs for f in c.unfinished_at(host, place.path)],
            note=note,
        )
        if dry_run:
            return removal
        removal = removal.confirmed(yes)
        with writing(store) as writer, duck.connect() as db:
            tables = Tables(writer, db)
            catalogs = {
                each: _without(
                    tables, _without_names(tables, head.catalog(each), host, certain), host, place.path
                )
                for each in visible
            }
            catalogs = {
                each: tags.forgotten(store, catalog, host, place.path, certain)
                for each, catalog in catalogs.items()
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
        if aside.delete(store, partial(_are_all_needed, store))[0]:
            vacuum.purge(store)  # of the cold packs that they named, which could not be moved aside
        return removal


def _possible_names(state: State, stays: list[Stay], removed_condition: str) -> list[str]:
    """What stays, but may be one of the files or folders that go."""
    hints = state.fetch(
        sql.render("maintenance/possible_names", versions=state.versions(), is_removed=removed_condition)
    )
    uncertain = recorded_paths(state, [stay for stay in stays if not stay.certain])
    return names.topmost([*uncertain, *(path for (path,) in hints)])


def _same_bytes(state: State, removed_condition: str) -> list[str]:
    found = state.fetch(
        sql.render("maintenance/same_bytes", versions=state.versions(), is_removed=removed_condition)
    )
    return [f"{host}:{path}" for host, path in found]


def _are_all_needed(store: Store, compartment: str, pieces: Files) -> bool:
    state = storing_sources(unfiltered(store, (store.head().catalog(compartment),)))
    unneeded = f"from {store.read(pieces, schema.PIECES)} anti join {state.versions()} using (digest)"
    return not state.fetch(f"{unneeded} limit 1")


def _without_names(tables: Tables, catalog: Catalog, host: str, stays: list[Stay]) -> Catalog:
    """Remove only what these paths held then. Something else may have had them before or since."""
    paths = names.topmost(stay.path for stay in stays)
    sources = [
        s for s in catalog.sources if s.host == host and any(names.overlap(s.root, path) for path in paths)
    ]
    if not sources:
        return catalog
    catalog = catalog.with_sources(*(_without_stays(tables, catalog, source, stays) for source in sources))
    for path in names.topmost(stay.path for stay in stays if stay.is_folder):
        if unfiltered(tables.writer.store, (catalog,)).on(host).has_versions(path):
            continue
        if any(names.within(source.root, path) for source in sources):
            catalog = _without(tables, catalog, host, path)
        else:
            catalog = scrubbed(tables, catalog, host, path)
    return without_unneeded(tables, catalog)


def _without_stays(tables: Tables, catalog: Catalog, source: Source, stays: list[Stay]) -> Source:
    def rewritten(name: str, table: Table, ended_at: str) -> Table:
        rows = f"(select *, path_of(parent, name) as path from stored) where not {during(stays, ended_at)}"
        return Versioned(tables, catalog.folder(source), name).rewritten(table, span, f"from {rows}")

    span, current = spans.subtree(names.common_folder(stay.path for stay in stays)), source.entries.current
    if any(stay.until == times.LATEST for stay in stays):  # a root has moved, and no scan has found it gone
        current = rewritten("entries", Table(current), "null::timestamptz").current
    history = rewritten("entries", Table(history=source.entries.history), "valid_to").history
    entries = Table(current, history, source.entries.indexes).without_stale_indexes()
    source = source.with_tables(entries=entries, moves=rewritten("moves", source.moves, END_TIME))
    paths, present = {stay.path for stay in stays}, source.mounts
    source = source.with_only_mounts(lambda point: point in present or not names.nearest(point, paths))
    return totals.rebuilt(tables, catalog, source)


def _without(tables: Tables, catalog: Catalog, host: str, path: str) -> Catalog:
    related = [s for s in catalog.sources if s.host == host and names.overlap(s.root, path)]
    if not related:
        catalog = scrubbed(tables, catalog, host, path)
        return without_unneeded(tables, catalog) if catalog.unfinished_at(host, path) else catalog
    inside = [source for source in related if names.within(source.root, path)]
    outer = [
        without(tables, catalog, source, spans.subtree(path), is_forgotten=True)
        for source in related
        if source not in inside
    ]
    # What the forgotten sources saw of the folders above must still close the others.
    leaving = unfiltered(tables.writer.store, (replace(catalog, sources=tuple(inside)),))
    staying = (source for source in catalog.sources if source not in inside)
    catalog = replace(
        catalog,
        sources=tuple(with_others_sightings(leaving, s) if inside and s.host == host else s for s in staying),
        forgotten=(*catalog.forgotten, Forgotten.of(host, path, times.now())),
    )
    return without_unneeded(tables, scrubbed(tables, catalog.with_sources(*outer), host, path))
