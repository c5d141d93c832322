"""A scan from a true list of changes against a full scan of the same disk."""

import os
import random
import shutil
import stat

import pytest
from hypothesis import given
from hypothesis import strategies as st

import fsarchive
from fsarchive import names, sql
from fsarchive.scan import extent
from fsarchive.scan.extent import Extent
from fsarchive.storage import duck
from fsarchive.tables import parquet, spans
from fsarchive.tables.index import building
from tests import system
from tests.soak import SEEDS, long
from tests.strategies import AWKWARD_NAMES
from tests.support import assert_matches, make, walk, without_birth_times

_PATHS = st.lists(st.sampled_from(["a", "a-b", "a0", "b'\n"]), max_size=3).map(
    lambda parts: "/" + "/".join(parts)
)


@pytest.fixture(scope="module")
def db():
    with duck.connect() as connection:
        yield connection


@given(st.lists(_PATHS, max_size=5), st.lists(_PATHS, max_size=5), st.lists(_PATHS, min_size=1), st.data())
def test_an_extent_holds_what_it_was_given(db, tmp_path, monkeypatch, trees, entries, others, data):
    monkeypatch.setattr(extent, "_FEW", data.draw(st.sampled_from([0, 16])))
    monkeypatch.setattr(extent, "_FEW_FOLDERS", data.draw(st.sampled_from([0, 200])))
    monkeypatch.setattr(extent, "_SPELT_OUT", data.draw(st.sampled_from([0, 4096])))
    keys = sorted(set(map(names.split, (*trees, *entries, *others))))
    low, high = sorted(data.draw(st.lists(st.sampled_from([*keys, spans.LAST]), min_size=2, max_size=2)))
    paths = {names.join(*key) for key in keys if low <= key < high}
    expected = {path for path in paths if path in entries or names.nearest(path, trees)}

    looked = Extent.of(trees, entries).kept_in(tmp_path)

    rows = sql.rows(
        {"parent": "VARCHAR", "name": "VARCHAR"},
        (dict(zip(("parent", "name"), names.split(p), strict=True)) for p in paths),
    )
    found = db.execute(f"select path_of(parent, name) from {rows} where {looked.condition(low, high)}")
    assert {path for (path,) in found.fetchall()} == expected == set(filter(looked.holds, paths))
    assert looked.meets(low, high) or not expected


class Editor:
    """Changes a tree at random, and lists no more than a watcher would: of a folder, only its own name."""

    def __init__(self, root, seed):
        self.root, self.random, self.listed = os.fsencode(root), random.Random(seed), set()
        self.linked = set()  # if a link comes and goes between two scans, only the list can tell of its file

    def edit(self):
        found = walk(self.root)
        self.folders = sorted(path for path, status in found.items() if stat.S_ISDIR(status.st_mode))
        self.files = sorted(path for path, status in found.items() if stat.S_ISREG(status.st_mode))
        self.paths = sorted(found.keys() - {self.root})
        ways = [self.create, self.plant]
        if self.files:
            ways += [
                self.append,
                self.link,
                self.copy,
                self.remove,
                self.move,
                self.move,
                self.replace,
                self.chmod,
            ]
        self.random.choice(ways)()

    def _free(self, outside=b"/nowhere"):
        folder = self.random.choice([f for f in self.folders if not (f + b"/").startswith(outside + b"/")])
        free = [name for name in AWKWARD_NAMES if not os.path.lexists(folder + b"/" + name)]
        self.listed.add(path := folder + b"/" + self.random.choice(free))
        return path

    def _some(self, paths):
        self.listed.add(path := self.random.choice(paths))
        return path

    def _write(self, path):
        with open(path, "ab") as file:
            file.write(self.random.randbytes(self.random.choice([1, 20, 5000])))

    def _plant(self, path):
        os.makedirs(path + b"/a/b")
        for name in (b"/x", b"/a/y", b"/a/b/z"):
            self._write(path + name)

    def _remove(self, path):
        ending = {status.st_ino for status in walk(path).values()} & self.linked
        self.listed |= {other for other in self.files if os.lstat(other).st_ino in ending}
        (shutil.rmtree if path in self.folders else os.unlink)(path)

    def create(self):
        self._write(self._free())

    def plant(self):
        self._plant(self._free())

    def append(self):
        self._write(self._some(self.files))

    def link(self):
        os.link(file := self.random.choice(self.files), self._free())
        self.linked.add(os.lstat(file).st_ino)

    def copy(self):
        shutil.copyfile(self.random.choice(self.files), self._free())

    def remove(self):
        self._remove(self._some(self.paths))

    def move(self):
        old = self._some(self.paths)
        new = self._free(outside=old)
        os.rename(old, new)
        self.listed |= {new + path[len(old) :] for path in self.listed if path.startswith(old + b"/")}

    def replace(self):
        self._remove(path := self._some(self.paths))
        self.random.choice([self._plant, self._write, lambda link: os.symlink(self.root, link)])(path)

    def chmod(self):
        os.chmod(self._some(self.files + self.folders[1:]), self.random.choice([0o700, 0o755, 0o775]))


def rows(arc, query):
    return sorted(arc.sql(query).rows(), key=repr)


@long
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    "case", ["plain", "hashed", "excludes and depth", "nested and labelled", "no birth times"]
)
def test_a_true_list_gives_what_a_full_scan_does(root, tmp_path, monkeypatch, case, seed):
    system.linux()
    monkeypatch.setattr(parquet, "PART_ROWS", 16)
    monkeypatch.setattr(building, "LAG", 5)
    monkeypatch.setattr(extent, "_FEW", 1)
    monkeypatch.setattr(extent, "_SPELT_OUT", 8)
    if case == "no birth times":
        without_birth_times(monkeypatch)
    settings = {
        "hashed": {"content": "hash"},
        "excludes and depth": {"exclude": ["y", "a?*/"], "max_depth": 4},
    }.get(case, {})
    editor = Editor(make(root, {"inner/deep/file": "labelled"}), f"{case} {seed}")
    archives = [fsarchive.open(tmp_path / name, create=True, all_auths=True) for name in ("full", "listed")]
    full, listed = archives
    if case in ("nested and labelled", "excludes and depth"):
        editor.link = editor.create  # a listed name leads to the others only if one source has them all
    for _ in range(8):
        editor.edit()
    for arc in archives:
        arc.ingest(root, **settings)
        if case == "nested and labelled" and (root / "inner").is_dir() and not (root / "inner").is_symlink():
            arc.ingest(root / "inner", vis="secret")

    for round_ in range(4):
        editor.listed, editor.linked = set(), set()
        for _ in range(5):
            editor.edit()
        expected, scan = full.ingest(root, yes=True), listed.ingest(root, changed=editor.listed, yes=True)

        assert scan.from_list
        assert (scan.added, scan.changed, scan.removed) == (
            expected.added,
            expected.changed,
            expected.removed,
        )
        # Only a full scan sees a file beside its copy, and so knows that the copy was no move.
        moves = f"select old_path, path, evidence, certain from moves where {not round_} or evidence <> 'contents'"
        for query in (
            "select * exclude (atime, indexed_at, checked_at) from entries",
            "select path, kind, inode, size, ctime, ended from versions",
            "select path, total_dirs, total_files, total_size, total_allocated, complete from directories",
            moves,
        ):
            assert rows(listed, query) == rows(full, query), query
    if not settings:
        assert_matches(listed, root)
    assert not list(listed.check())
