"""Which folders `find -0` must not print, since `rm -r` would delete something in them that the filters keep."""

from collections.abc import Callable
from typing import NamedTuple

import pyarrow as pa

from fsarchive import names, sql
from fsarchive.output.result import Result
from fsarchive.posix.access_times import may_lack_atime
from fsarchive.sources.local import LocalTree
from fsarchive.sources.tree import Task
from fsarchive.sources.walk import Walk
from fsarchive.storage import duck
from fsarchive.tasks import batched
from fsarchive.views.state import State

_AT_ONCE = 8192
_LISTED = dict.fromkeys(("host", "folder", "name", "kind"), "VARCHAR") | {"matches": "BOOLEAN"}

Folder = tuple[str, str]  # host and recorded path


class Contents(NamedTuple):
    """What may be deleted along with a folder: entries that are among the `recorded` rows, and meet the
    `condition` on the disk.
    """

    recorded: Result
    condition: str
    needs_atime: bool


def spared_folders(
    state: State, hits: Result, contents: Contents, real_path: Callable[[Folder], str | None]
) -> set[Folder]:
    """Lists each folder at or beneath a hit once. `real_path` gives None for one that cannot be looked into."""
    recorded = contents.recorded.select("host", "path", "kind").computed()
    folders = recorded.then(
        "select distinct host, path from (select *, unnest(list_append(ancestors_of(path), path)) as above from result where kind = 'dir') "
        f"semi join (select host, path_of(parent, name) as above from ({hits.query}) where kind = 'dir') using (host, above)"
    )
    spared = set[Folder]()
    with state.store.database.cursor() as db, duck.named(db, f"from {sql.rows(_LISTED)}") as listed:
        for batch in batched(folders.rows(), lambda _: 0, (_AT_ONCE, 1)):
            real = {folder: path for folder in batch if (path := real_path(folder))}
            unlisted = _list(db, real, contents, into=listed)
            spared.update(folder for folder in batch if folder not in real or real[folder] in unlisted)
        spared.update(
            db.execute(
                f"select distinct host, folder from {listed} where not coalesce(matches, false) "
                f"union select host, folder from (select *, path_of(folder, name) as path from {listed}) "
                f"anti join ({recorded.query}) using (host, path, kind)"
            ).fetchall()
        )
    return spared | {(host, above) for host, path in spared for above in names.ancestors(path)}


def _list(db: duck.Connection, real: dict[Folder, str], contents: Contents, *, into: str) -> set[str]:
    """Adds the folders' live entries to a table. Returns the real folders that could not be tested in full."""
    if not real:
        return set()
    places = pa.table([*zip(*real, strict=True), list(real.values())], ["host", "folder", "parent"])
    unlisted = set[str]()
    for listing in Walk(LocalTree(), list(map(Task, set(real.values()))), lambda _: [], 64):
        gaps = (gap.path for gap in listing.gaps if gap.kind != "vanished")
        unlisted.update(path for gap in gaps for path in (gap, names.split(gap)[0]))
        if contents.needs_atime:
            keys = zip(*listing.entries.select(["parent", "name"]).to_pydict().values(), strict=True)
            unlisted.update(key[0] for key in keys if may_lack_atime(names.decode(names.join(*key))))
        with duck.named(db, listing.entries) as live, duck.named(db, places) as folders:
            db.execute(
                f"insert into {into} select host, folder, name, kind, {contents.condition} from {live} join {folders} using (parent)"
            )
    return unlisted
