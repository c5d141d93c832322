"""Random edits and scans: every past scan must read back as the tree then was."""

import os
import shutil
import stat
import tempfile
from pathlib import Path
from unittest import mock

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

import fsarchive
from fsarchive import names
from fsarchive.scan import changes
from fsarchive.tables import parquet
from tests import system
from tests.soak import long
from tests.support import Totals, column, entry_of, make, recorded_entries, recorded_totals, walk

pytestmark = long

NAMES = st.sampled_from([b"a", b"a b", b"a0", b"b", b"c'\n"])
PICK = st.integers(0, 50)
EDITS = st.lists(
    st.tuples(
        st.sampled_from(
            ["write", "write", "mkdir", "remove", "move", "link", "symlink", "chmod", "lock", "unlock"]
        ),
        *(PICK, PICK, NAMES),
    ),
    max_size=4,
)


def inside(path, folder):
    return path == folder or path.startswith(folder + b"/")


def totals_of_scans(statuses, roots):
    """Rows of different scans may show one file in two states, or two files on one inode."""

    def file_of(path):
        status = statuses[path]
        return status.st_ino, status.st_size, status.st_mtime_ns // 1000

    def source_of(path):
        return max((root for root in roots if inside(path, root)), key=len)

    recorded = {path for path, status in statuses.items() if stat.S_ISDIR(status.st_mode)}
    # A folder between two sources is counted, but has no entry.
    present = (Path(os.fsdecode(root)) for root in roots if root in statuses)
    folders = recorded | {os.fsencode(above) for root in present for above in root.parents}
    has_names = {path for path in statuses.keys() - recorded if statuses[path].st_nlink > 1}
    linked = {(source_of(path), file_of(path)) for path in has_names}
    totals = {}
    for folder in recorded:
        dirs = [path for path in folders if inside(path, folder) and path != folder]
        files = [path for path in statuses.keys() - recorded if inside(path, folder)]
        shared = {(source_of(path), file_of(path)) for path in has_names.intersection(files)}
        blocks = {path: statuses[path].st_blocks for path in recorded if inside(path, folder)}
        for path in files:
            own = source_of(path), file_of(path)
            blocks[file_of(path) if own in shared else own if own in linked else path] = statuses[
                path
            ].st_blocks
        direct = (sum(os.path.dirname(path) == folder for path in paths) for paths in (dirs, files))
        size = sum(statuses[path].st_size for path in files)
        totals[folder] = Totals(*direct, len(dirs), len(files), size, 512 * sum(blocks.values()))
    return totals


class History(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp()).resolve()
        tree = {"a": {"a": {"f": "1"}, "b": "22"}, "b": {"b": {}, "g": "333"}, "h": "4444"}
        self.root = os.fsencode(make(self.folder / "data", tree))
        self.arc = fsarchive.open(self.folder / "a.fsa", create=True)
        self.locked = set()  # inodes of the folders that are unreadable during scans
        self.known = {}  # path: its lstat and entry, as last seen
        self.unseen, self.roots, self.past = set(), set(), []

    def paths(self, test=lambda mode: True):
        return sorted(path for path, status in walk(self.root).items() if test(status.st_mode))

    def edit(self, action, first, second, name):
        folders, everything = self.paths(stat.S_ISDIR), self.paths()[1:]
        new = folders[first % len(folders)] + b"/" + name
        old = everything[second % len(everything)] if everything else None
        is_folder, free = old in folders, not os.path.lexists(new)
        if action == "write" and (free or new in self.paths(stat.S_ISREG)):
            Path(os.fsdecode(new)).write_bytes(b"x" * second * 300)
        elif action == "mkdir" and free:
            os.mkdir(new)
        elif action == "symlink" and free:
            os.symlink(b"..", new)
        elif action == "unlock":
            self.locked.clear()
        elif action == "lock" and len(folders) > 1:
            self.locked.add(os.lstat(folders[1:][second % (len(folders) - 1)]).st_ino)
        elif old is None:
            return
        elif action == "remove":
            (shutil.rmtree if is_folder else os.unlink)(old)
        elif action == "move" and free and not inside(new, old):
            os.rename(old, new)
        elif action == "link" and free and not is_folder:
            os.link(old, new, follow_symlinks=False)
        elif action == "chmod" and not os.path.islink(old):
            os.chmod(old, 0o700 | first)

    @initialize(pick=PICK)
    def first_scan(self, pick):
        self.scan([], pick, None)

    @rule(edits=EDITS, pick=st.just(0) | PICK, content=st.sampled_from([None, None, "hash", "store"]))
    def scan(self, edits, pick, content):
        for edit in edits:
            self.edit(*edit)
        folders = self.paths(stat.S_ISDIR)
        locked = [path for path in folders[1:] if os.lstat(path).st_ino in self.locked]
        reachable = [path for path in folders if not any(inside(path, lock) for lock in locked)]
        place = reachable[pick % len(reachable)]
        for path in reversed(locked):
            os.chmod(path, 0)
        with (
            system.without_root_powers(),
            mock.patch.multiple(parquet, PART_ROWS=4, ROW_GROUP=2),
            mock.patch.object(changes, "ROUND_BYTES", 2000),
        ):
            scan = self.arc.ingest(place, content=content, yes=True)
            scope = names.decode(scan.path)
            seen = {path: (status, entry_of(path, status)) for path, status in walk(scope).items()}
        for path in locked:
            os.chmod(path, 0o755)

        assert inside(place, scope)
        blind = {path for path in locked if path in seen}
        kept = {
            path: value
            for path, value in self.known.items()
            if not inside(path, scope) or any(inside(path, folder) for folder in blind)
        }
        assert scan.status == ("partial" if blind else "ok")
        self.known = kept | seen
        self.past.append((scan, self.known))
        self.check(scan, self.known, at=None)

    def check(self, scan, known, at):
        assert recorded_entries(self.arc, at) == {path: entry for path, (_, entry) in known.items()}
        roots = [names.decode(root) for root in column(self.arc.ls(at=at), "root")]
        expected = totals_of_scans({path: status for path, (status, _) in known.items()}, roots)
        totals = recorded_totals(self.arc, "/", at)
        assert {path: totals[path] for path in expected} == expected

    def teardown(self):
        for scan, known in self.past:
            self.check(scan, known, at=scan.id)
        for (before, old), (after, new) in zip(self.past, self.past[2:], strict=False):
            # A source that was first scanned in between is compared from that scan.
            late = {*column(self.arc.ls(at=after), "root")} - {*column(self.arc.ls(at=before), "root")}
            for number, (scan, known) in enumerate(self.past):
                # One that was split off has the scans of the source that it was part of.
                if scan.path in late and scan.path not in column(
                    self.arc.ls(at=self.past[number - 1][0]), "root"
                ):
                    earlier = [names.decode(each.path) for each, _ in self.past[:number]]
                    others = [root for root in earlier if inside(root, names.decode(scan.path))]
                    own = {p: v for p, v in known.items() if inside(p, names.decode(scan.path))}
                    old = old | {p: v for p, v in own.items() if not any(inside(p, root) for root in others)}
            sizes = [
                sum(entry.size for _, entry in known.values() if entry.kind != "dir") for known in (old, new)
            ]
            for by in ("folder", "owner"):
                summary = self.arc.diff(from_=before, to=after, by=by, depth=5)
                assert sum(row["size_delta"] for row in summary) == sizes[1] - sizes[0]
            rows = list(self.arc.diff(from_=before, to=after))
            came = {names.decode(row["path"]) for row in rows if row["change"] in ("added", "moved")}
            went = {
                names.decode(row["old_path"] or row["path"])
                for row in rows
                if row["change"] in ("removed", "moved")
            }
            assert (came - went, went - came) == (new.keys() - old.keys(), old.keys() - new.keys())
            assert came & went <= old.keys() & new.keys()  # a move has left such a path, or taken it
        shutil.rmtree(self.folder)


TestHistory = History.TestCase
TestHistory.settings = settings(stateful_step_count=8, max_examples=settings().max_examples * 3 // 5)
