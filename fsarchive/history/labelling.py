"""Giving a source a label, its history included. No file mixes labels, so all of it moves."""

from collections.abc import Callable
from dataclasses import replace
from uuid import uuid4

from fsarchive import names, sql
from fsarchive.contents import declared, repack
from fsarchive.contents.unneeded import without_unneeded
from fsarchive.errors import ConfirmationError, DamagedError, option
from fsarchive.history import scan_log, tags
from fsarchive.history.earlier_names import during, earlier_stays, recorded_paths
from fsarchive.history.split import split
from fsarchive.repository.catalog import Catalog, Json, Source
from fsarchive.repository.owners import Owners
from fsarchive.repository.snapshot import Snapshot
from fsarchive.repository.store import Store
from fsarchive.sources import addresses
from fsarchive.storage import duck
from fsarchive.tables import spans
from fsarchive.tables.parquet import Tables
from fsarchive.tables.spans import EVERYTHING
from fsarchive.tables.versioned import copied_tables
from fsarchive.times import EARLIEST, LATEST
from fsarchive.views import move_detection, moves
from fsarchive.views.move_detection import facts_on_any_host
from fsarchive.views.parts import without_damaged_sources
from fsarchive.views.patterns import without_patterns_in
from fsarchive.views.state import State
from fsarchive.views.stays import Stay
from fsarchive.views.unfiltered import unfiltered
from fsarchive.writing import private, vacuum
from fsarchive.writing.claims import claim
from fsarchive.writing.writer import writing


def label(
    store: Store,
    host: str,
    path: str,
    wanted: str,
    new_source: Callable[[Snapshot, Source], Source],
    *,
    yes: bool,
    memory: int,
) -> None:
    """Prepare a folder for a scan with a label.

    If it lies in a source with another label, it is split off, as `new_source(head, outer)`.
    """

    def is_ready(head: Snapshot) -> bool:
        if owner := head.owner_of(host, path):
            return owner[0].label == wanted
        if not wanted:
            return True
        public, labelled = head.catalog(), head.labelled(wanted)
        has_open_tags = tags.relabelled(store, public, labelled, host, path)[0] != public
        return labelled.id in head.compartments and not (_named(public, host, path) or has_open_tags)

    if is_ready(store.head()):
        return
    with claim(store, None):
        with writing(store) as writer, duck.connect(memory_limit=memory) as db:
            if is_ready(head := store.head()):
                return
            tables, owner = Tables(writer, db), head.owner_of(host, path)
            old, new = owner[0] if owner else head.catalog(), head.labelled(wanted)
            if owner:
                if not wanted and not yes:
                    raise ConfirmationError(
                        f"{host}:{path} is labelled '{old.label}', and would be open to all; "
                        f"to go on, add {option('yes', True)}"
                    )
                following = _following_names(head, host, path, old, wanted, yes) if wanted else []
                outer, source = owner[1], new_source(head, owner[1])
                if outer.root != path:
                    old = split(tables, old, outer, source)
                old, new = moved(tables, old, old.source(source.id) or outer, new)
                # Unlabelled ones are left to `label_nested_and_renamed`.
                for inner in old.sources if old.label and wanted else ():
                    if inner.host == host and names.within(inner.root, path):
                        old, new = moved(tables, old, inner, new)
                for name in following:
                    old, new = _with_label(tables, old, new, host, name, is_earlier_name=True)
            else:
                old, new = tags.relabelled(store, old, new, host, path)
            mine = _named(old, host, path) or new.new_tags
            old, new = _with_configuration(old, new, host, path)
            writer.commit_on(head, [old, new], purge=bool(owner or mine))
        if owner or mine:
            vacuum.purge(store)
        else:  # only an unfinished scan can have listed it
            private.drop_work(store, only_stale=False)


def _following_names(head: Snapshot, host: str, path: str, old: Catalog, wanted: str, yes: bool) -> list[str]:
    """The earlier names that got the label from the folder and hold nothing else, the innermost first.

    Any other label on an earlier name stays, which needs consent.
    """
    following = []
    for catalog, name, stays in labelled_names(head, host, path, wanted):
        _, source = next(Owners([catalog]).around(host, name, EARLIEST))
        inner = [s for s in catalog.sources if source.contains(s) and names.within(s.root, name)]
        state = _state(head, catalog).on(host)
        others = f"select 1 from {state.versions(spans.subtree(name))} where not {during(stays)} limit 1"
        if catalog.id == old.id and source.is_earlier_name and not state.fetch(others):
            following += sorted({name, *(s.root for s in inner)}, key=names.depth, reverse=True)
        elif not yes:
            raise ConfirmationError(
                f"{host}:{path} has history under the earlier name {name}, which is labelled '{catalog.label}', "
                "and would stay open to those readers; nothing was changed. That path can get a narrower label "
                f"with {option('vis')}. To go on, add {option('yes', True)}"
            )
    return following


def labelled_names(
    head: Snapshot, host: str, path: str, wanted: str
) -> list[tuple[Catalog, str, list[Stay]]]:
    """A folder's earlier names that have some other label, each with all the folder's stays."""
    others = [c for c in head.catalogs() if c.label not in ("", wanted) and c.sources]
    stays = _folder_stays(head, host, path) if others else []
    return [
        (catalog, name, stays)
        for catalog in others
        for name in names.topmost(recorded_paths(_state(head, catalog).on(host), stays))
        if Owners([catalog]).of(host, name, EARLIEST)
    ]


def _folder_stays(head: Snapshot, host: str, path: str) -> list[Stay]:
    return [stay for stay in earlier_stays(_state(head, *head.catalogs()).on(host), path) if stay.is_folder]


def _state(head: Snapshot, *catalogs: Catalog) -> State:
    return unfiltered(head.store, catalogs).withheld_as_null()


def taken_names(head: Snapshot, host: str, path: str, wanted: str) -> list[str]:
    """The earlier names at which something else stands now, with the `wanted` label. No path's history is divided."""
    state, ends = _state(head, head.labelled(wanted)).on(host), dict[str, int]()
    for stay in _folder_stays(head, host, path):
        ends[stay.path] = max(stay.until, ends.get(stay.path, EARLIEST))
    query = f"select path, epoch_us(valid_from) from {state.versions(spans.among(ends or [path]))} where valid_to is null"
    return sorted(name for name, since in state.fetch(query) if since >= ends.get(name, LATEST))


def moved_behind_labels(head: Snapshot, host: str, since: int) -> list[tuple[str, str]]:
    """The folders that scans since some time have seen go from an open source to a labelled one; and the labels."""
    labels = {source.id: catalog.label for catalog, source in head.sources() if source.host == host}
    if all(labels.values()) or not any(labels.values()):
        return []

    def search(state: State) -> list[tuple[str, str]]:
        recent = f"is_folder and greatest(left_at, came_at) >= {sql.timestamp(since)}"
        found = state.fetch(
            f"select path, old_source, source from {moves.rows(state)} where {recent} order by all"
        )
        return [(path, labels[new]) for path, old, new in found if labels[new] and not labels[old]]

    state = _state(head, *head.catalogs()).on(host)
    try:
        return search(state)
    except DamagedError:  # damage elsewhere must not stop a scan
        return search(without_damaged_sources(state))


def label_nested_and_renamed(store: Store, host: str, path: str, wanted: str, memory: int) -> list[str]:
    """Give a folder's label to the unlabelled sources in it, and to its records under other names.

    Returns those.
    """
    covered = list[str]()
    while _open_parts(store.head(), host, path, wanted):
        with claim(store, None):
            with writing(store) as writer, duck.connect(memory_limit=memory) as db:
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
    public = _state(head, head.catalog())
    if not public.sources:
        return []
    own = (
        unfiltered(head.store, (head.labelled(wanted),))
        .on(host)
        .narrowed(lambda s: names.within(s.root, path))
    )
    folders = {(host, path), *_other_names(head, own, public, host, path)}
    nested = {
        (s.host, s.root)
        for s in public.sources
        if any(s.host == h and names.within(s.root, top) for h, top in folders)
    }
    return sorted(nested | (folders - {(host, path)}), key=lambda place: -names.depth(place[1]))


def _with_label(
    tables: Tables, public: Catalog, labelled: Catalog, host: str, path: str, *, is_earlier_name: bool
) -> tuple[Catalog, Catalog]:
    _, outer = next(Owners([public]).around(host, path, EARLIEST))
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
    mine = _named(old, host, path)
    sources = (without_patterns_in(s, [path]) if s.host == host else s for s in old.sources)
    return (
        replace(old, conf=tuple(row for row in old.conf if row not in mine), sources=tuple(sources)),
        replace(new, conf=(*new.conf, *mine)),
    )


def _named(catalog: Catalog, host: str, path: str) -> list[Json]:
    """The configuration that names the folder, or one in it that is no source of this catalog."""
    inner = [s.root for s in catalog.sources if s.host == host and names.within(s.root, path)]
    rows = (row for row in catalog.conf if row["key"] == "path" and place_of(row)[0] == host)
    return [
        row
        for row in rows
        if names.within(where := place_of(row)[1], path) and not names.nearest(where, inner)
    ]


def place_of(row: Json) -> tuple[str, str]:
    """The host and the path that a `path` row has scanned."""
    address = addresses.parse(row["value"])
    return (
        (address.host, address.path) if address and address.scheme != "file" else (row["host"], row["value"])
    )


def _other_names(
    head: Snapshot, labelled: State, public: State, host: str, path: str
) -> set[tuple[str, str]]:
    """The hosts and folders that are open to all, but record a labelled folder under another name."""
    machines = {source.machine for source in labelled.sources if source.is_disk}
    public = public.narrowed(lambda s: s.host == host or (s.is_disk and s.machine in machines))
    present, found = set[tuple[str, str]](), set[tuple[str, str]]()
    if labelled.sources:
        own, others = (state.stored(EVERYTHING, ever=True) for state in (labelled, public))
        refilled = public.fetch(sql.render("history/refilled_names", own=own, others=others))
        present = _unnoticed_names(labelled, public) | set(refilled)
    for its_host, top in {(host, path), *present}:
        stays = _folder_stays(head, its_host, top)
        found |= {(its_host, name) for name in recorded_paths(public.on(its_host), stays)}
    return {
        (its_host, name)
        for its_host, name in found | present
        if (found | present).isdisjoint((its_host, above) for above in names.ancestors(name))
    }


def _unnoticed_names(labelled: State, public: State) -> set[tuple[str, str]]:
    """Those that no scan has found gone: their scan is still to come, or they are on another host."""
    now, hosts = sql.timestamp(LATEST), {source.id: source.host for source in public.sources}
    own, others = labelled.stored(EVERYTHING), public.stored(EVERYTHING, ever=True)
    gone = f"(select * replace ({now} as valid_to) from {others} semi join {own} using (inode) where coalesce(ended = 'excluded', true))"
    if not public.fetch(f"select 1 from {gone} where kind = 'dir' limit 1"):
        return set()
    come = f"(select * replace ({now} as valid_from) from {own})"
    found = move_detection.between(facts_on_any_host(public, gone), facts_on_any_host(labelled, come))
    return {
        (hosts[source], was)
        for source, was in public.fetch(f"select old_source, old_path from {found} where is_folder")
    }


def moved(tables: Tables, old: Catalog, source: Source, new: Catalog) -> tuple[Catalog, Catalog]:
    home, store = new.folder(source), tables.writer.store
    scans, errors = scan_log.read(tables, old)
    its = f"source = {sql.literal(source.id)}"
    new = new.with_sources(replace(source, tables=copied_tables(tables, home, source, EVERYTHING)))
    new = scan_log.extended(
        tables, new, scans=f"(from {scans} where {its})", errors=f"(from {errors} where {its})"
    )
    new = repack.brought_along(tables, store, old, new)
    new = declared.brought_along(tables, unfiltered(store, (old,), tables.writer.groups), new)
    others = sql.literal([other.id for other in old.sources])
    ids = {
        "source": sql.literal(source.id),
        "host": sql.literal(source.host),
        "root": sql.literal(source.root),
    }
    left = sql.render("history/scans_left", scans=scans, others=others, **ids)
    old = replace(
        scan_log.rewritten(tables, old, scans=f"({left})", errors=f"(from {errors} where not {its})"),
        sources=tuple(other for other in old.sources if other.id != source.id),
        running={lease: run for lease, run in old.running.items() if run["source"] != source.id},
    )
    return tags.relabelled(store, without_unneeded(tables, old), new, source.host, source.root)
