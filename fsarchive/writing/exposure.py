"""What a shared archive would give its group beyond what the disks do, and which sources may do so.

The group reads the files directly, so no view limits it.
"""

import grp
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from fsarchive import schema
from fsarchive.errors import ConfirmationError, option
from fsarchive.permissions.accounts import Account
from fsarchive.permissions.reader import Reader
from fsarchive.repository.catalog import Source
from fsarchive.repository.file_store import FileStore
from fsarchive.repository.snapshot import Snapshot
from fsarchive.storage.files import PUBLIC
from fsarchive.units import counted
from fsarchive.views import derived
from fsarchive.views.run_log import storing_sources
from fsarchive.views.state import State
from fsarchive.views.unfiltered import unfiltered
from fsarchive.writing import private


def shared_with(store: FileStore) -> int | None:
    """The gid that new files are opened to. A disk without modes, such as exFAT, is open to all, not shared."""
    if isinstance(store.path, Path):
        with suppress(FileNotFoundError):
            status = (store.path / PUBLIC).stat()
            if status.st_mode & 0o040 and not status.st_mode & 0o004:
                return status.st_gid
    return None


def unaccepted(head: Snapshot, source_ids: Collection[str]) -> set[str]:
    """Those of these unlabelled sources that must not give the group more than the disks do."""
    if (gid := shared_with(head.store)) is None:
        return set()
    # By gid, the sources that may show that group more than the disks do.
    accepted = private.read(head.store, "sharing").get(str(gid), {})
    # A source that has been labelled since is asked about again when it comes back.
    return {key for key in source_ids if not (key in accepted and head.catalog().source(key))}


def accept(store: FileStore, gid: int, sources: Collection[Source]) -> None:
    """It is kept beside the commits, so that no merge or export carries it to another archive."""
    with private.editing(store, "sharing") as accepted:
        accepted.setdefault(str(gid), {}).update({source.id: True for source in sources})


def accept_none(store: FileStore) -> None:
    with private.editing(store, "sharing") as accepted:
        accepted.clear()


def confirm_commit(head: Snapshot, new: Snapshot, *, yes: bool, adds_history: bool) -> None:
    """Before a scan, merge or derive commits: each source that it changes needs `yes` once, if it exposes anything.

    A scan adds no history that the group has not had already, so a deletion does not stop it.
    New derived values count for the sources that have their contents.
    """
    if (gid := shared_with(head.store)) is None:
        return
    before = {source.id: source for source in head.catalog().sources}
    has_new_values = new.catalog().declared != head.catalog().declared
    changed = {s.id: s for s in new.catalog().sources if has_new_values or s != before.get(s.id)}
    for source in (changed[key] for key in sorted(unaccepted(head, changed))):
        if source == before.get(source.id):
            excess = _new_values(head, new, gid, source)
        else:
            excess = _excess(new, gid, [source], with_history=adds_history)
        if not excess:
            continue
        if not yes:
            raise ConfirmationError(
                f"the archive is shared, and in {source.host}:{source.root} {excess}; nothing was recorded. "
                "A label would keep the source from the group. To accept it, "
                f"now and in future, add {option('yes', True)}"
            )
        accept(head.store, gid, [source])


def confirm_sharing(head: Snapshot, gid: int) -> None:
    if excess := _excess(head, gid, head.catalog().sources, with_history=True) or _unnamed_contents(head):
        raise ConfirmationError(
            f"{excess}. `fsarchive serve` shows each user only their own view. "
            f"To share it all the same, add {option('yes', True)}"
        )


def _excess(snapshot: Snapshot, gid: int, sources: Collection[Source], *, with_history: bool) -> str:
    """In words, what these sources hold and a view as a member of the group does not. Empty if nothing."""
    states = _states(snapshot, gid, sources)
    recorded, seen = (_counts(state, with_history) for state in states)
    roots, entries, stored, hashed = (every - own for every, own in zip(recorded, seen, strict=True))
    found = []
    if entries or roots:
        found.append(counted(entries or roots, "entry", "entries"))
    if stored:
        found.append(f"the bytes of {counted(stored, 'stored file')}")
    if hashed > stored:
        found.append(f"the hashes or extended attributes of {counted(hashed - stored, 'file')}")
    if valued := max(_excess_values(*states, with_history).values(), default=0):
        found.append(f"the derived values of {counted(valued, 'file')}")
    return _could_read(gid, " and ".join(found)) if found else ""


def _new_values(head: Snapshot, new: Snapshot, gid: int, source: Source) -> str:
    after = _excess_values(*_states(new, gid, [source]), with_history=True)
    more = after and after - _excess_values(*_states(head, gid, [source]), with_history=True)
    return _could_read(gid, f"the derived values of {counted(max(more.values()), 'file')}") if more else ""


def _could_read(gid: int, what: str) -> str:
    return f"the group {_group_name(gid)} could read {what} that it cannot see on the disks"


def _states(snapshot: Snapshot, gid: int, sources: Collection[Source]) -> tuple[State, State]:
    """These sources as they are recorded, and as a member of the group sees them."""
    ids = {source.id for source in sources}
    member = Account(_group_name(gid), None, frozenset({gid}), frozenset(source.host for source in sources))
    recorded, seen = (
        reader.state(snapshot).narrowed(lambda source: source.id in ids).withheld_as_null()
        for reader in (Reader(), Reader(account=member))
    )
    return recorded, seen


def _excess_values(recorded: State, seen: State, with_history: bool) -> Counter[tuple[str, str]]:
    """By table and its version, how many versions of files have values that the view lacks. Earlier ones are as readable."""
    excess = Counter[tuple[str, str]]()
    for name, version in {table.key for catalog in recorded.catalogs for table in catalog.declared}:
        every, own = (
            f"select host, path, content from {derived.valued_files(state, name, ever=with_history, version=version)}"
            for state in (recorded, seen)
        )
        [(excess[name, version],)] = recorded.fetch(f"select count(*) from ({every} except {own})")
    return +excess


def _counts(state: State, with_history: bool) -> tuple[int, int, int, int]:
    """Its sources and versions, and the versions with stored bytes, and with anything else that comes of reading."""

    def rows(state: State) -> str:
        if not with_history:
            return state.entries()
        # A view may cut a version into pieces, of which only the last counts.
        return f"(from {state.versions()} where {not state.user} or ended is distinct from 'excluded')"

    columns = (column for column in (*schema.DIGESTS, "xattrs") if column not in state.columns.secured)
    was_read = " or ".join(f"{column} is not null" for column in columns) or "false"
    [(versions, hashed)] = state.fetch(f"select count(*), count(*) filter ({was_read}) from {rows(state)}")
    [(stored,)] = state.fetch(f"select count(digest) from {rows(storing_sources(state))}")
    return len(state.sources), versions, stored, hashed


def _unnamed_contents(head: Snapshot) -> str:
    """An unfinished scan leaves stored bytes that no entry names, so nothing shows who may read them."""
    state = unfiltered(head.store, (head.catalog(),))
    pieces = state.read(head.store.contents(head.catalog()).pieces, schema.PIECES)
    [(count,)] = state.fetch(
        f"select count(distinct digest) from {pieces} anti join {state.versions()} using (digest)"
    )
    return (
        f"the group could read the bytes of {counted(count, 'file')} that an unfinished scan stored"
        if count
        else ""
    )


def _group_name(gid: int) -> str:
    with suppress(KeyError):
        return grp.getgrgid(gid).gr_name
    return str(gid)
