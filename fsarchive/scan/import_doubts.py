"""The folders that may hold more than a listing shows. They are recorded as unlisted, unless the user says --yes."""

import os
from contextlib import suppress

from fsarchive import names, sql, times
from fsarchive.posix import opening
from fsarchive.sources.listings import lost_end
from fsarchive.sources.listings.rows import Rows
from fsarchive.sources.listings.tree import ImportedTree
from fsarchive.storage import duck
from fsarchive.tables import spans
from fsarchive.views.directories import folder_totals
from fsarchive.views.state import State


def mark(
    state: State, db: duck.Connection, rows: Rows, tree: ImportedTree, *, is_here: bool, dated: int | None
) -> None:
    def doubt(folders: str, why: str) -> None:
        tree.add_unlisted(
            f"select path, {why} || '. `fsarchive import --yes` records it so' as message from ({folders})"
        )

    span, root = spans.subtree(tree.root), f"select {sql.literal(tree.root)} as path"
    recorded = state.withheld_as_null().entries(span) if state.sources else None
    if rows.doubtful:
        doubt(rows.doubtful(tree.tables), "message")
    doubt(tree.tables.query("sources/listings/only_folders"), "message")
    if rows.cut == "likely":
        doubt(root, "'the listing seems cut short, as its last line has no end'")
    elif recorded and rows.has_no_end_mark and lost_end.is_likely(db, tree, recorded, bool(rows.cut)):
        doubt(
            root, "'the listing may be cut short, as it lacks entries that could have followed its last line'"
        )
    if rows.maybe_unread:
        empty = rows.maybe_unread(tree.tables)
        if recorded:
            accepted = f"from {folder_totals(state.withheld_as_null(), span)} where complete and total_dirs + total_files = 0"
            empty = f"from ({empty}) anti join ({accepted}) using (path)"
        if is_here:
            seen = [path for (path,) in db.execute(empty).fetchall() if _is_empty(path, dated)]
            empty = f"from ({empty}) anti join (select unnest({sql.texts(seen)}) as path) using (path)"
        doubt(empty, "'is empty, which is also how the listing shows what could not be read'")
    if recorded and rows.has_folder_times:
        lacking = f"select distinct parent as path from {recorded} anti join {tree.tables.listed} using (parent, name) where path <> {sql.literal(tree.root)}"
        same_time = f"select path from {tree.tables.folders} semi join (from {recorded} where epoch_us(mtime) % 1000000 > 0) using (path, mtime)"
        doubt(
            f"from ({lacking}) semi join ({same_time}) using (path)",
            "'lacks entries although its time has not changed, as when a listing is cut short'",
        )


def _is_empty(path: str, since: int | None) -> bool:
    with (
        suppress(OSError),
        opening.closing(opening.open_quietly(names.decode(path), None, os.O_DIRECTORY)) as folder,
        os.scandir(folder) as entries,
    ):
        is_unchanged = since is None or int(os.stat(folder).st_mtime) <= since // times.SECOND
        return is_unchanged and next(entries, None) is None
    return False
