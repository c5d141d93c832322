"""Which files of a folder to restore, and in what order."""

import os
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from fsarchive import names, sql
from fsarchive.contents.reader import ContentReader
from fsarchive.errors import ColdObject, ColdStorageError, NotStoredError, UsageError, option, system_errors
from fsarchive.posix import placing
from fsarchive.posix.opening import closing, reach_folder
from fsarchive.progress import progress_bar
from fsarchive.query.coverage import Coverage
from fsarchive.query.places import Place
from fsarchive.query.stored import LINKED_FILE, SUSPECT
from fsarchive.restore import fetching
from fsarchive.restore.entries import Item, Problem, Restorer
from fsarchive.storage import duck
from fsarchive.storage.duck_errors import translated_errors
from fsarchive.tasks import FilePool, batched, in_order, worker_count
from fsarchive.units import counted, format_size
from fsarchive.views.state import State

_AS_STORED = "length(pieces[1][4]), pieces[1][4], pieces[1][5], relative"  # a pack's name ends in its number
_DEPTH = "depth_of('/' || relative)"  # ordered by it, a folder's subfolders come together


@dataclass(repr=False)
class Restored:
    target: Path
    files: int = 0  # written, of any kind but folders
    bytes: int = 0
    present: int = 0  # found in place from an earlier run
    problems: list[Problem] = field(default_factory=list)
    cold: list[ColdObject] = field(default_factory=list)  # to be thawed, so that another run can finish

    @property
    def damaged(self) -> bool:
        return any(problem.damaged for problem in self.problems)

    def summary(self) -> str:
        text = f"Restored {counted(self.files, 'file')}, {format_size(self.bytes)}, into {self.target}"
        text += f"; {self.present:,} in place already" if self.present else ""
        return names.printable(
            text + (f"; {counted(len(self.problems), 'problem')}" if self.problems else "")
        )

    def __repr__(self) -> str:
        return "\n".join([self.summary(), *(f"  ! {problem}" for problem in self.problems[:20])])


def restore(
    state: State, place: Place, target: Path, *, overwrite: bool, workers: int | None, progress: bool
) -> Restored:
    target, threads = Path(os.path.realpath(target.expanduser())), worker_count(workers)
    if state.store.holds(target):
        raise UsageError(f"{target} is inside the archive; restore somewhere else")
    if target.exists() and not target.is_dir():
        raise UsageError(f"{target} is not a folder; a file, too, is restored into a folder")
    reader = ContentReader.of(state)
    with translated_errors(state.store), duck.connect() as db, system_errors(f"restore into {target}"):
        plan, size = _plan(db, state, place, reader)
        target.mkdir(parents=True, exist_ok=True)
        # Otherwise some files may be in place already, and their bytes are not read.
        writes_all = overwrite or not os.listdir(target)
        in_bulk = writes_all and placing.NATIVE
        with (
            closing(reach_folder(bytes(target))) as root,
            progress_bar("Restoring", "B", size, shown=progress) as advance,
            ThreadPoolExecutor(threads) if in_bulk else FilePool(threads, _size_of) as pool,
            Restorer(reader, root, advance, overwrite=overwrite) as restorer,
        ):
            # Files go in the order in which their chunks lie. Folders get their modes and times last.
            for batch in _items(db, plan, "kind = 'dir'", f"{_DEPTH}, relative"):
                restorer.make_folders(batch)
            # Each of these needs another name to be in place.
            last = "(original is not null or look_alikes is not null)"
            files = _items(db, plan, f"kind <> 'dir' and not {last}", _AS_STORED)
            step = restorer.place_in_bulk if in_bulk else restorer.place
            if writes_all and state.store.is_remote:
                fetching.place_all(pool, step, fetching.fetched(db, plan, reader, files), threads)
            else:
                deque(in_order(pool, step, files, threads), maxlen=0)
            for batch in _items(db, plan, f"kind <> 'dir' and {last}", "relative"):
                restorer.place(batch)
            for batch in _items(db, plan, "kind = 'dir'", f"{_DEPTH} desc, relative"):
                restorer.finish_folders(batch)
    blind = f"select path, message from {Coverage(state, place).unread()} where kind not in ('unreadable', 'changing', 'missing')"
    unseen = [
        Problem(path, f"only what the scans saw of it is restored: {why}") for path, why in state.fetch(blind)
    ]
    suspect = f"select path from {state.on(place.host).entries(place.span)} where content_flag = 'suspect'"
    unseen += (Problem(path, SUSPECT) for (path,) in state.fetch(suspect))
    if labelled := Coverage(state, place).labelled(
        f"not restored without their {option('auths')}: {{}} in it"
    ):
        unseen.append(Problem(place.path, labelled))
    if cold := restorer.postponed.objects(state):
        waiting = counted(restorer.postponed.files, "file")
        unseen.append(Problem(place.path, f"{waiting} not restored, as {ColdStorageError(cold)}"))
    counts = restorer.counts
    return Restored(
        target, counts["files"], counts["bytes"], counts["present"], sorted(restorer.problems + unseen), cold
    )


def _plan(db: duck.Connection, state: State, place: Place, reader: ContentReader) -> tuple[str, int]:
    """SQL for the items to restore, and their bytes."""
    here = state.on(place.host).withheld_as_null("size", "sha256", "sparse_digest", "link_target")
    base = sql.literal(place.path if place.kind == "dir" else names.split(place.path)[0])
    rows = {"entries": here.entries(place.span), "recipes": reader.recipes()}
    planned = duck.saved(db, sql.render("restore/plan", **rows, base=base, linked_file=LINKED_FILE))
    files = f"{planned} where kind = 'file'"
    [(size, stored)] = db.execute(f"select coalesce(sum(size), 0), count(pieces) from {files}").fetchall()
    if size and not stored:
        raise NotStoredError(
            f"the bytes of {place} are not in the archive; `fsarchive ingest --content store` stores files from then on"
        )
    look_alikes = duck.saved(db, sql.render("restore/look_alikes", planned=planned))
    first_names = duck.saved(
        db, f"select file, min(relative) as first_name from {planned} where file is not null group by file"
    )
    joined = f"{planned} left join {look_alikes} using (relative, kind) left join {first_names} using (file)"
    return f"(select *, nullif(first_name, relative) as original from {joined})", int(size)


def _items(db: duck.Connection, plan: str, condition: str, order: str) -> Iterator[list[Item]]:
    query = f"select {sql.listed(Item._fields)} from {plan} where {condition} order by {order}"
    return batched(map(Item._make, duck.stream(db, query)), _size_of)


def _size_of(item: Item) -> int:
    return item.size or 0
