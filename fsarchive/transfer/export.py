"""A new archive that holds only what one reader may see, to hand to someone else."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from uuid import uuid4

from fsarchive import names, schema, sql
from fsarchive.access.columns import SEPARABLE, stored_columns
from fsarchive.contents import declared, repack
from fsarchive.errors import AccessError, UsageError
from fsarchive.history import scan_log
from fsarchive.history.folders_above import with_others_sightings
from fsarchive.history.split import inherited_logs, inheriting
from fsarchive.posix import identity
from fsarchive.query.places import Place, concerned
from fsarchive.repository.catalog import Catalog, Source, Table
from fsarchive.repository.groups import Group, Groups
from fsarchive.repository.settings import Settings
from fsarchive.storage import duck
from fsarchive.storage.duck_errors import translated_errors
from fsarchive.storage.encryption.keyring import Keyring
from fsarchive.storage.files import Files
from fsarchive.storage.location import Location
from fsarchive.tables import spans
from fsarchive.tables.parquet import Tables
from fsarchive.tables.versioned import copied_tables
from fsarchive.transfer import as_user, tags
from fsarchive.views import chains
from fsarchive.views.patterns import for_partial_copy
from fsarchive.views.state import State
from fsarchive.views.visible import for_bucket
from fsarchive.writing.creation import drafted_archive
from fsarchive.writing.writer import writing


def export(
    state: State,
    place: Place,
    target: Location,
    columns: Iterable[str] | None,
    *,
    content: bool,
    compression: str,
    keyring: Keyring,
) -> None:
    """Labels and secured columns stay as they are.

    An export to a bucket leaves secured columns out, as it cannot protect them.
    """
    if isinstance(target, Path):
        target = Path(os.path.realpath(target.expanduser()))
    else:
        state = for_bucket(state)
    if place.kind != "dir":
        raise UsageError(f"{place} is not a folder")
    groups = _groups(state, columns)
    content = content and not any(group.dropped and "sha256" in group.columns for group in groups.values())
    with (
        drafted_archive(target, keyring) as draft,
        writing(draft) as writer,
        translated_errors(draft, state.store),
        duck.connect() as db,
    ):
        writer.groups, writer.compression = dict(groups), compression
        tables, wanted = Tables(writer, db), concerned(state, place, ever=True)
        catalogs: dict[str, Catalog] = {}
        for catalog in (c for c in wanted.catalogs if c.sources or not (place.host or state.user)):
            new = catalogs.get(catalog.label) or draft.head().labelled(catalog.label)
            catalogs[catalog.label] = _copied(tables, state, catalog, new, place, content=content)
        catalogs.setdefault("", draft.head().catalog())  # its tags may be above a labelled source
        indexed = [
            writer.indexed(c.with_tags(tags.exported(state, c.label, place))) for c in catalogs.values()
        ]
        writer.commit(lambda _: indexed, codec=writer.compression)


def _groups(state: State, columns: Iterable[str] | None) -> Groups:
    """The archive's column groups. Columns that are unwanted or forbidden become a dropped group."""
    every = stored_columns(SEPARABLE)
    wanted = every if columns is None else stored_columns(name.strip().lower() for name in columns)
    if columns is not None and (denied := [column for column in wanted if column in state.columns.withheld]):
        state.fetch(f"select {state.columns.withheld[denied[0]]}")
    omitted = tuple(
        c for c in every if c not in wanted or c in state.columns.withheld or c in state.columns.dropped
    )
    groups = {"omitted": Group(omitted, dropped=True)} if omitted else {}
    for name, group in state.columns.groups.items():
        if kept := tuple(column for column in group.columns if column not in omitted):
            try:
                gid, mode = identity.assignable_group(str(group.unix_group)), group.mode
            except (UsageError, AccessError):  # then for the owner alone
                gid, mode = os.getegid(), 0o600
            groups[name.replace("/", "-")] = replace(group, columns=kept, gid=gid, mode=mode)
    return groups


def _copied(
    tables: Tables, state: State, old: Catalog, new: Catalog, place: Place, *, content: bool
) -> Catalog:
    reading = replace(tables, origin=state.store)
    logs = replace(state, catalogs=(old,))
    # A part of a source gets a new id, so that a merge does not mistake it for a later state of the whole source.
    whole = [source.id for source in old.sources if names.within(source.root, place.path) and not state.user]
    is_all = f"({not (place.host or state.user)} or list_contains({sql.texts(whole)}, source))"
    scans = [f"from {logs.run_log()} where status <> 'running' and {is_all}"]
    all_errors = f"(select {sql.listed(schema.ERRORS)} from {logs.errors()})"
    errors = [f"from {all_errors} where list_contains({sql.texts(whole)}, source)"]
    for source in old.sources:
        part, root = source, max(source.root, place.path, key=len)
        if source.id not in whole:
            part = inheriting(
                Source(uuid4().hex, source.host, root, _settings_from(source, root)), logs.only(source)
            )
            its_scans, its_errors = inherited_logs(logs.scans(), all_errors, source, part)
            kept = sql.listed(schema.SCANS).replace("inherited", "false").replace("message", "null")
            scans.append(f"select {kept} from {its_scans}")
            errors.append(f"from {its_errors} where source = {sql.literal(part.id)}")
        if state.user:
            chain = chains.load(logs.only(source))[source.id]  # a view's sources name no latest scan
            part = replace(part, head=chain[-1].id, has_moves=False)  # they are found again in what is shown
            errors.append(as_user.errors_for_closed(logs.only(source), part))
            copies = {"entries": as_user.entries(reading, logs.only(source), new.folder(part), part)}
        else:
            readable = source.with_each_table(lambda _, table: _readable(table, state))
            copies = copied_tables(reading, new.folder(part), readable, spans.subtree(part.root))
        if place.host and not state.user:  # the other sources stay behind
            part = with_others_sightings(state, part)
        new = new.with_sources(replace(part, tables=copies))
    new = scan_log.extended(tables, new, scans=sql.union(scans, {}), errors=sql.union(errors, {}))
    new = replace(
        new, conf=() if place.host else (*new.conf, *(row for row in old.conf if not row["removed"]))
    )
    new = as_user.with_totals(tables, new) if state.user else new
    if not content:
        return new
    return declared.brought_along(tables, logs, repack.brought_along(tables, state.store, old, new))


def _settings_from(source: Source, root: str) -> Settings:
    settings = for_partial_copy(source, root).settings
    below = names.depth(root) - names.depth(source.root)
    max_depth = settings.max_depth and max(1, settings.max_depth - below)
    return replace(settings, exclude_base=settings.exclude_base or source.root, max_depth=max_depth)


def _readable(table: Table, state: State) -> Table:
    def allowed(files: Files) -> Files:
        return tuple(
            replace(f, secured=tuple(s for s in f.secured if s.columns[0] not in state.columns.withheld))
            for f in files
        )

    return Table(allowed(table.current), allowed(table.history))
