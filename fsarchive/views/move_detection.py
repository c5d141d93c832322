"""The one detector of moves. It pairs the versions that left a path with those that came to another.

| evidence   | the two have the same                                          | certain                                |
|------------|----------------------------------------------------------------|----------------------------------------|
| `birth`    | inode and birth time                                           | yes                                    |
| `inode`    | inode, and size and mtime, where there are no birth times      | a folder only if a ctime in it is kept |
| `contents` | name, size and mtime, or hash; for a folder, most of its files | no                                     |

No move is certain unless both ends are known to be on one disk, with one device number. So a snapshot gives
no certain move, and nor does a listing without devices. The ends may be scanned in either order. If a scan has seen
the original after the copy appeared, deleting the original is no move.
"""

from fsarchive import sql
from fsarchive.tables.spans import EVERYTHING
from fsarchive.views.folder_ends import history_of
from fsarchive.views.parts import with_parts
from fsarchive.views.state import State


def facts(state: State, versions: str) -> str:
    """What the detector needs of some versions of the state's sources."""
    unstable = sql.texts([source.id for source in state.sources if source.settings.ignore_inodes])
    return f"({sql.render('views/move_facts', versions=versions, unstable=unstable)})"


def facts_on_any_host(state: State, versions: str) -> str:
    """For comparing the records of one machine, which may have several host names."""
    return facts(state, f"(select * replace ('' as host) from {versions})")


def changed_since(state: State, time: int) -> State:
    """With only the current parts in which a version began after some time."""
    return with_parts(state, lambda part: part.since is None or part.since > time)


def ends_since(state: State, since: int, also_gone: str = "", also_come: str = "") -> str:
    """The common tables `gone` and `come`, for all that changed after some time. It reads only the changed parts."""
    history = history_of(state).stored(EVERYTHING, ever=True, since=since)
    if also_gone:
        history = f"(from {history} union all by name {also_gone})"
    return sql.render(
        "views/move_ends",
        history=facts(state, history),
        versions=facts(state, changed_since(state, since).stored(EVERYTHING, ever=True, since=since)),
        since=sql.timestamp(since),
        also_come=also_come and f"union from {facts(state, f'({also_come})')}",
    )


def between(gone: str, come: str) -> str:
    """The moves from some `facts` to others, where no scan has recorded both ends yet.

    As labels depend on it, a folder also counts if most of its own files have moved, whatever its subfolders hold.
    """
    return detected(
        f"gone as not materialized (from {gone}), come as not materialized (from {come})", is_wary=True
    )


def detected(ends: str, *, is_wary: bool = False) -> str:
    """The moves between two ends, with the columns of `moves.rows`."""

    def paired(rows: str, key: str, order: str) -> str:
        return sql.render("views/move_pairing", old=f"old_{rows}", new=f"new_{rows}", key=key, order=order)

    query = sql.render(
        "views/move_detection",
        ends=ends,
        is_wary=is_wary,
        by_inode=paired("inodes", "inode_key", "folder_inode, name, path"),
        by_likeness=paired("copies", "copy_key", "path"),
        by_digest=paired("others", "digest_key", "name, path"),
    )
    return f"({query})"
