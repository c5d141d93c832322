"""`check` and its repairs. They destroy nothing: what they take out of the archive is set aside."""

from contextlib import ExitStack, suppress
from dataclasses import replace

import pyarrow as pa

from fsarchive import labels, names, schema, sql
from fsarchive.contents import declared, rebuild, repack
from fsarchive.contents.packs import pack_name
from fsarchive.contents.reader import ContentReader
from fsarchive.contents.soundness import unsound
from fsarchive.errors import DamagedError, UsageError, in_cold_storage, option, system_errors
from fsarchive.history import totals
from fsarchive.maintenance.check import LOST_BYTES, Checker, Damage
from fsarchive.maintenance.lost import without_lost
from fsarchive.output.result import Result
from fsarchive.repository import registry
from fsarchive.repository.catalog import Catalog, Contents, Source, Table
from fsarchive.repository.declared_table import DeclaredTable
from fsarchive.repository.store import Store
from fsarchive.storage import duck
from fsarchive.storage.duck_errors import translated_errors
from fsarchive.storage.location import Location
from fsarchive.tables import parquet
from fsarchive.tables.parquet import Tables
from fsarchive.tables.versioned import Versioned
from fsarchive.units import counted, format_size
from fsarchive.views.run_log import storing_sources
from fsarchive.views.unfiltered import unfiltered
from fsarchive.writing import aside, mending
from fsarchive.writing.claims import claim
from fsarchive.writing.vacuum import vacuum
from fsarchive.writing.writer import writing

_COLUMNS = dict.fromkeys(Damage._fields, "VARCHAR") | {"repairable": "BOOLEAN", "repaired": "BOOLEAN"}


def check(
    store: Store,
    auths: labels.Auths,
    *,
    read_data: bool,
    repair: bool,
    donor: Location | None,
    yes: bool,
    progress: bool,
) -> Result:
    if (donor or yes) and not repair:
        raise UsageError(f"{option('from_')} and {option('yes', True)} go with {option('repair', True)}")
    with (
        system_errors(f"check {store.path}"),
        translated_errors(store),
        duck.connect() as db,
        ExitStack() as locks,
    ):

        def checked(*, read_data: bool) -> Checker:
            return Checker(store.afresh(), db, read_data, progress).run()

        if repair:
            locks.enter_context(claim(store, None))
        if store.is_remote:  # so that later answers come from what was checked
            store.drop_cache()
        first = last = checked(read_data=read_data)
        given_up = []
        if repair and (first.found or aside.amount(store)[0] or donor):
            mending.put_back(store.afresh(), _opened(donor, store) if donor else None)
            given_up = _repair(checked(read_data=read_data), auths, give_up=yes)
            last = checked(read_data=False)
            store.drop_cache()
        conclusion = _conclusion(first, last, given_up, aside.amount(store))
        if donor:
            conclusion += (
                f"\n`fsarchive merge {donor}` takes the scans and stored bytes that only the copy has."
            )
    hidden = {
        s.id for catalog in first.catalogs if not labels.allows(catalog.label, auths) for s in catalog.sources
    }
    remaining, rows = {damage.subject for damage in last.found}, []
    for damage in first.found:
        shown = damage._replace(host=None, path=None) if damage.source in hidden else damage
        rows.append(shown._asdict() | {"repaired": damage.subject not in remaining})
    for pack, cold in sorted(last.cold.items(), key=lambda pair: pair[0].path):
        rows.append({"problem": f"was not read, as it is {in_cold_storage([cold])}", "file": pack.path})
    table = pa.Table.from_pylist(rows, parquet.arrow_schema(_COLUMNS)).drop_columns("source")
    return Result.holding(table, shown=("file", "host", "path", "problem"), note=conclusion)


def _opened(donor: Location, original: Store) -> Store:
    if not (store := Store(donor, original.keyring.for_another_archive()).afresh()).manifest_numbers():
        raise UsageError(f"{donor} holds no archive; {option('from_')} takes a copy of the archive's folder")
    return store


def _conclusion(first: Checker, last: Checker, given_up: list[str], set_aside: tuple[int, int]) -> str:
    contents = (
        f"{'their ' if last.cold else ''}contents were read"
        if first.read_data
        else f"{option('read_data', True)} would hash the contents too"
    )
    lines = [f"No damage in {counted(first.files, 'file')}; {contents}."]
    if first.found:
        lines = [f"Damage found: {counted(len(first.found), 'problem')}."]
    if first.found and last is not first:
        lines.append(f"After the repair, {len(last.found):,} remain." if last.found else "None remain.")
    elif mendable := sum(damage.repairable for damage in first.found):
        command = (
            "`fsarchive check --repair --read-data`" if first.read_data else "`fsarchive check --repair`"
        )
        lines.append(f"{command} deals with {mendable:,}.")
    lines += (names.printable(f"Given up: {what}.") for what in given_up)
    if any(damage.problem == LOST_BYTES for damage in first.found):
        lines.append(
            "Where a repair cannot get stored bytes back, the next ingest stores afresh the files that still exist."
        )
    if lasting := [damage for damage in last.found if not damage.repairable]:
        lines.append("`fsarchive check --repair --from COPY` takes good files from a copy of the archive.")
        if any(damage.source for damage in lasting):
            lines.append(
                "Without a copy, scan a damaged source's root with `fsarchive ingest --restart --yes`, or forget it."
            )
        if any("/catalog/" in (damage.file or "") for damage in lasting):
            lines.append(
                "Without a copy, `fsarchive check --repair --yes` gives up what a lost log or document held."
            )
    if last.cold:
        packs = f"{counted(len(last.cold), 'pack')}, {format_size(sum(pack.bytes for pack in last.cold))}"
        lines.append(f"Present, but not read: {packs}, {in_cold_storage(last.cold.values())}.")
    if set_aside[0]:
        amount = f"{counted(set_aside[0], 'file')}, {format_size(set_aside[1])}"
        lines.append(f"Set aside by repairs: {amount}. `fsarchive vacuum --set-aside` deletes them.")
    return "\n".join(lines)


def _repair(checker: Checker, auths: labels.Auths, *, give_up: bool) -> list[str]:
    """Returns what it has given up, in words."""
    if not (head := checker.head) or ((checker.lost_documents or checker.would_lose_scan) and not give_up):
        return []
    with writing(checker.store, repairing=True) as writer:
        tables = Tables(writer, checker.db)
        mended = [_mended(checker, tables, catalog, give_up=give_up) for catalog in checker.catalogs]
        if not checker.found and mended == checker.catalogs:
            return []
        mended, given_up = without_lost(tables, head, mended, checker.lost_documents)
        writer.commit_repair(head, list(map(writer.indexed, mended)), checker.lost_documents)
    with suppress(DamagedError):  # then we cannot tell which files are garbage
        vacuum(checker.store, grace=0, set_aside=True)  # the superseded states hold the damage
    for catalog in checker.catalogs:
        for table in _damaged_tables(checker, catalog):
            name = f"derived.{table.name}" if labels.allows(catalog.label, auths) else "a labelled table"
            given_up.append(f"values of {name}, until `fsarchive derive` computes them again")
    store = checker.store
    for catalog in (c for c in mended if checker.bad_contents.get(c.id)):
        contents = store.read(store.contents(catalog).pieces, schema.PIECES)
        lost = f"select unnest({sql.texts(checker.bad_contents[catalog.id])}) except select digest from {contents}"
        if count := len(checker.db.execute(lost).fetchall()):
            given_up.append(f"the stored bytes of {counted(count, 'content')}, until a good copy is put back")
    return given_up


def _damaged_tables(checker: Checker, catalog: Catalog) -> list[DeclaredTable]:
    """Each goes whole: a content's rows may lie in two files, and half of them would pass for all."""
    return [table for table in catalog.declared if checker.intact(table.files) != table.files]


def _mended(checker: Checker, tables: Tables, catalog: Catalog, *, give_up: bool) -> Catalog:
    for table in _damaged_tables(checker, catalog):
        catalog = declared.emptied(catalog, table)
    if give_up:
        catalog = replace(
            catalog,
            scans=checker.intact(catalog.scans),
            errors=checker.intact(catalog.errors),
            tags=checker.intact(catalog.tags),
        )
    has_logs = not checker.is_damaged((*catalog.scans, *catalog.errors))
    for source in catalog.sources:
        sound = tuple(index for index in source.entries.indexes if not checker.is_damaged(index.files()))
        source = source.with_tables(entries=replace(source.entries, indexes=sound))
        if checker.is_damaged(source.moves.files()):  # they are found again in the history
            intact = Table(history=checker.intact(source.moves.history))
            source = replace(source.with_tables(moves=intact), has_moves=False)
        if source.id in checker.repeating:
            source = _without_repeats(tables, catalog.folder(source), source)
        if (
            source.id in checker.bad_totals
            and has_logs
            and not checker.is_damaged(source.entries.files(indexes=False))
        ):
            source = totals.rebuilt(tables, catalog, source)
        catalog = catalog.with_sources(source)
    if catalog.contents and checker.is_damaged([catalog.contents]):
        return replace(catalog, contents=None) if give_up else catalog
    if not has_logs or checker.is_damaged(f for s in catalog.sources for f in s.entries.files(indexes=False)):
        return catalog  # nothing tells which contents are needed
    needed = f"select digest, sparse_digest is not null as is_sparse from {storing_sources(unfiltered(checker.store, (catalog,))).versions()}"
    contents = _sound_contents(checker, tables, catalog, needed)
    contents = _with_recovered(tables, catalog.id, contents, needed, set(map(pack_name, checker.cold)))
    return repack.with_contents(tables, catalog, contents)


def _without_repeats(tables: Tables, folder: str, source: Source) -> Source:
    def once(rows: str, layout: registry.Layout) -> str:
        return f"(select distinct on ({layout.order}, kind = 'dir') * from {rows})"

    entries = Versioned(tables, folder, "entries").mapped(source.entries, once)
    return source.with_tables(entries=replace(entries, indexes=source.entries.indexes))


def _sound_contents(checker: Checker, tables: Tables, catalog: Catalog, needed: str) -> Contents:
    contents, bad = checker.store.contents(catalog), checker.bad_contents[catalog.id]
    if not bad and not checker.is_damaged(contents.files()):
        return contents
    intact = replace(
        contents, pieces=checker.intact(contents.pieces), recipes=checker.intact(contents.recipes)
    )
    if intact.pieces != contents.pieces:
        readable = replace(intact, packs=checker.intact(contents.packs))
        intact = repack.added(
            tables,
            catalog.id,
            intact,
            rebuild.missing_pieces(tables, readable, f"select digest from ({needed})"),
            (),
        )
    sound = _all_but(tables.read(intact.pieces, registry.PIECES), bad)
    damaged = [pack for pack in contents.packs if checker.is_damaged([pack])]
    kept = repack.retained(tables, catalog.id, intact, sound, damaged, exact=not checker.cold)
    return replace(
        kept, recipes=tables.write_recipes(catalog.id, kept.pieces), removals=contents.removals + 1
    )


def _all_but(pieces: str, digests: list[str]) -> str:
    return f"select digest from {pieces} except select unnest({sql.texts(digests)})"


def _with_recovered(
    tables: Tables, compartment: str, contents: Contents, needed: str, cold: set[str]
) -> Contents:
    """Add back the contents that an earlier repair dropped, if good copies of their files have turned up."""
    store = tables.writer.store
    for earlier in aside.contents(store, compartment):
        query = sql.render(
            "maintenance/recoverable",
            earlier=tables.read(earlier.pieces, registry.PIECES),
            contents=tables.read(contents.pieces, registry.PIECES),
            packs=sql.texts([pack_name(pack) for pack in earlier.packs]),
            needed=needed,
        )
        pieces, reader = tables.saved(query), ContentReader(store, [earlier])
        if tables.count(pieces):
            contents = repack.copied(tables, compartment, contents, reader, pieces)
            # A content may have been dropped because its chunks did not add up to it.
            wanted = f"(select distinct digest, size, is_sparse from {pieces} join ({needed}) using (digest))"
            reader = ContentReader(store, [contents])
            if bad := list(unsound(tables.connection, reader, wanted, progress=False, cold=cold)):
                every = tables.read(contents.pieces, registry.PIECES)
                contents = repack.retained(
                    tables, compartment, contents, _all_but(every, bad), exact=not cold
                )
    return contents
