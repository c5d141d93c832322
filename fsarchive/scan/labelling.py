"""Giving a source a label, its history included. No file mixes labels, so all of it moves."""

from dataclasses import replace
from uuid import uuid4

from fsarchive import names, sql
from fsarchive.contents import repack
from fsarchive.errors import ConfirmationError
from fsarchive.repository import registry
from fsarchive.repository.catalog import Catalog, Json, Source
from fsarchive.repository.snapshot import Snapshot
from fsarchive.repository.store import Store
from fsarchive.scan import config, plan
from fsarchive.scan.moved_labels import other_names
from fsarchive.scan.options import Options
from fsarchive.scan.split import split
from fsarchive.storage import duck
from fsarchive.tables.parquet import Tables
from fsarchive.tables.spans import EVERYTHING
from fsarchive.tables.versioned import copied_tables
from fsarchive.views.patterns import without_patterns_in
from fsarchive.views.state import State
from fsarchive.writing import private, vacuum
from fsarchive.writing.claims import claim
from fsarchive.writing.writer import writing


def label(store: Store, host: str, path: str, options: Options) -> None:
    """Prepare a folder for a scan with `options.label`.

    If it lies in a source with another label, it is split off.
    """
    wanted = options.label or ""

    def is_ready(head: Snapshot) -> bool:
        if owner := head.owner_of(host, path):
            return owner[0].label == wanted
        return not wanted or (
            head.labelled(wanted).id in head.compartments and not _named(head.catalog(), host, path)
        )

    if is_ready(store.head()):
        return
    with claim(store, None):
        with writing(store) as writer, duck.connect(memory_limit=options.memory) as db:
            if is_ready(head := store.head()):
                return
            tables, owner = Tables(writer, db), head.owner_of(host, path)
            old, new = owner[0] if owner else head.catalog(), head.labelled(wanted)
            if owner:
                if not wanted and not options.yes:
                    raise ConfirmationError(
                        f"{host}:{path} is labelled '{old.label}', and would be open to all; to go on, add --yes"
                    )
                old, new = moved(tables, *_alone(tables, head, owner, path, options), new)
                # Unlabelled ones are left to `cover`.
                for inner in old.sources if old.label and wanted else ():
                    if inner.host == host and names.within(inner.root, path):
                        old, new = moved(tables, old, inner, new)
            mine = _named(old, host, path)
            old, new = _with_configuration(old, new, host, path)
            writer.commit_on(head, [old, new], purge=bool(owner or mine))
        if owner or mine:
            vacuum.purge(store)
        else:  # only an unfinished scan can have listed it
            private.drop_work(store, only_stale=False)


def cover(store: Store, host: str, path: str, wanted: str, options: Options) -> list[str]:
    """Give a folder's label to the unlabelled sources in it, and to its records under other names.

    Returns those.
    """
    covered = list[str]()
    while _open_parts(store.head(), host, path, wanted):
        with claim(store, None):
            with writing(store) as writer, duck.connect(memory_limit=options.memory) as db:
                head, tables = store.head(), Tables(writer, db)
                public, labelled = head.catalog(), head.labelled(wanted)
                for place in _open_parts(head, host, path, wanted):
                    public, labelled = _with_label(
                        tables, public, labelled, *place, is_earlier_name=place[0] == host
                    )
                    covered.append(":".join(place))
                writer.commit_on(head, [public, labelled], purge=True)
            vacuum.purge(store)
    return covered


def _open_parts(head: Snapshot, host: str, path: str, wanted: str) -> list[tuple[str, str]]:
    """Hosts and folders, the innermost first."""
    public = State(head.store, (head.catalog(),)).lenient()
    if not public.sources:
        return []
    own = State(head.store, (head.labelled(wanted),)).on(host).narrowed(lambda s: names.within(s.root, path))
    folders = {(host, path), *other_names(own, public, host)}
    nested = {
        (s.host, s.root)
        for s in public.sources
        if any(s.host == h and names.within(s.root, top) for h, top in folders)
    }
    return sorted(nested | (folders - {(host, path)}), key=lambda place: -names.depth(place[1]))


def _with_label(
    tables: Tables, public: Catalog, labelled: Catalog, host: str, path: str, *, is_earlier_name: bool
) -> tuple[Catalog, Catalog]:
    outer = max(
        (s for s in public.sources if s.host == host and names.within(path, s.root)),
        key=lambda s: len(s.root),
    )
    source = outer
    if outer.root != path:
        settings = replace(
            outer.settings, exclude_base=outer.settings.exclude_base or outer.root, max_depth=0
        )
        source = Source(uuid4().hex, host, path, settings, is_earlier_name=is_earlier_name)
        public = split(tables, public, outer, source)
    return _with_configuration(
        *moved(tables, public, public.source(source.id) or source, labelled), host, path
    )


def _with_configuration(old: Catalog, new: Catalog, host: str, path: str) -> tuple[Catalog, Catalog]:
    """Configuration that names the folder, or something in it, moves to the folder's label too."""
    mine, sources = (
        _named(old, host, path),
        (without_patterns_in(s, [path]) if s.host == host else s for s in old.sources),
    )
    return (
        replace(old, conf=tuple(row for row in old.conf if row not in mine), sources=tuple(sources)),
        replace(new, conf=(*new.conf, *mine)),
    )


def _named(catalog: Catalog, host: str, path: str) -> list[Json]:
    """The configuration that names the folder, or one in it that is no source of this catalog."""
    inner = [s.root for s in catalog.sources if s.host == host and names.within(s.root, path)]
    rows = (row for row in catalog.conf if row["key"] == "path" and config.place_of(row)[0] == host)
    return [
        row
        for row in rows
        if names.within(where := config.place_of(row)[1], path) and not names.nearest(where, inner)
    ]


def _alone(
    tables: Tables, head: Snapshot, owner: tuple[Catalog, Source], path: str, options: Options
) -> tuple[Catalog, Source]:
    catalog, outer = owner
    job = plan.main_job(head, outer.host, path, replace(options, label=None), apart=True)
    plan.check_before_split(job, outer)
    if outer.root == path:
        return owner
    catalog = split(tables, catalog, outer, job.source)
    return catalog, next(source for source in catalog.sources if source.id == job.source.id)


def moved(tables: Tables, old: Catalog, source: Source, new: Catalog) -> tuple[Catalog, Catalog]:
    home, store = new.folder(source), tables.writer.store
    scans, errors = tables.read(old.scans, registry.SCANS), tables.read(old.errors, registry.ERRORS)
    its = f"source = {sql.literal(source.id)}"
    new = replace(
        new.with_sources(replace(source, tables=copied_tables(tables, home, source, EVERYTHING))),
        scans=tables.append(
            f"{new.id}/catalog/scans", registry.SCANS, new.scans, f"(from {scans} where {its})"
        ),
        errors=tables.append(
            f"{new.id}/catalog/errors", registry.ERRORS, new.errors, f"(from {errors} where {its})"
        ),
    )
    new = repack.brought_along(tables, store, old, new)
    others = sql.literal([other.id for other in old.sources])
    ids = {
        "source": sql.literal(source.id),
        "host": sql.literal(source.host),
        "root": sql.literal(source.root),
    }
    old = replace(
        old,
        sources=tuple(other for other in old.sources if other.id != source.id),
        scans=tables.write(
            f"{old.id}/catalog/scans",
            registry.SCANS,
            f"({sql.render('scan/scans_left', scans=scans, others=others, **ids)})",
        ),
        errors=tables.write(f"{old.id}/catalog/errors", registry.ERRORS, f"(from {errors} where not {its})"),
        running={lease: run for lease, run in old.running.items() if run["source"] != source.id},
    )
    return repack.without_unneeded(tables, old), new
