"""A scan counts only the folders that it may have changed, and gets the totals of a full count and of du."""

import os
import random
import shutil
from stat import S_ISDIR

import pytest

from fsarchive import names
from fsarchive.history import changed, counting
from fsarchive.history.changed import Folders
from fsarchive.storage import duck
from fsarchive.tables import parquet
from fsarchive.tables.index import building
from fsarchive.tables.index.summary_columns import MAY_BE_LINK
from tests.soak import IS_SOAK, SEEDS
from tests.support import make, model_totals, recorded_totals, walk

# Some of these sort between `a` and `a/x`.
NAMES = ("a", "a-b", "a b", "a!", "a0", "b", "é")


@pytest.fixture
def counted(monkeypatch):
    """The paths of the folders that have been counted."""
    paths, roll_up = set(), counting.roll_up

    def noting(folders, amounts):
        rows, left = roll_up(folders, amounts)
        paths.update(map(names.join, rows["parent"].to_pylist(), rows["name"].to_pylist()))
        return rows, left

    monkeypatch.setattr(counting, "roll_up", noting)
    return paths


def assert_sound(arc):
    """`check` counts all folders again."""
    assert list(arc.check()) == []


def test_a_changed_hard_link_counts_only_the_folders_of_its_names(arc, root, counted):
    make(root, {name: {"in": {"f": "x" * 5000}, "other/f": "1"} for name in "abc"})
    os.link(root / "a/in/f", root / "c/in/link")
    arc.ingest(root)
    arc.ingest(root)  # it sees the access times that the first scan set
    counted.clear()
    (root / "a/in/f").write_text("x" * 50_000)
    arc.ingest(root)
    assert counted == {str(root / path) for path in ("", "a", "a/in", "c", "c/in")}
    assert recorded_totals(arc, root) == model_totals(walk(root))


def test_scattered_changes_count_only_their_folders(arc, root, counted, monkeypatch):
    monkeypatch.setattr(parquet, "PART_ROWS", 32)
    make(root, {f"{number:03}/in/f": "" for number in range(140)})
    arc.ingest(root)
    arc.ingest(root)
    counted.clear()
    edited = [root / f"{number:03}" for number in range(0, 140, 2)]
    make(root, {f"{folder.name}/in/f": "12" for folder in edited})
    arc.ingest(root)
    assert counted == {str(path) for folder in edited for path in (root, folder, folder / "in")}
    assert recorded_totals(arc, root) == model_totals(walk(root))


def test_a_name_that_ceases_to_count_as_a_link_has_its_folder_counted(arc, root):
    make(root, {"in/a/f": "x" * 50_000, "in/b": {}, "out": {}})
    arc.ingest(root)
    os.link(root / "in/a/f", root / "in/b/f")
    arc.ingest(root / "in/b")
    assert_sound(arc)
    # The record now has both names that the link count tells of, and so the old one passes for another file.
    os.rename(root / "in/a/f", root / "out/f")
    arc.ingest(root / "out")
    assert_sound(arc)


def test_an_outdated_name_is_remembered_and_other_parts_are_not_searched(arc, root, monkeypatch):
    monkeypatch.setattr(parquet, "PART_ROWS", 8)
    arc.ingest(make(root, {f"{folder}/{name}": "x" * 9000 for folder in "abcde" for name in "stuvwxyz"}))
    os.link(root / "b/u", root / "e/link")
    refresh = arc.ingest(root / "e")
    [source] = arc._state().sources
    [unrelated] = (part for part in source.entries.current if part.first[0] == f"{root}/c")
    (arc.path / unrelated.path).rename(away := root.parent / "away")
    arc.ingest(make(root, {"e/new": ""}) / "e")
    away.rename(arc.path / unrelated.path)
    assert recorded_totals(arc, root) == model_totals(walk(root))
    for at in (None, refresh.id):
        assert list(arc.du(root, owner=os.getuid(), at=at)) == list(arc.du(root, at=at))


def test_a_damaged_summary_stops_no_scan(arc, root, monkeypatch):
    monkeypatch.setattr(parquet, "PART_ROWS", 8)
    monkeypatch.setattr(building, "LAG", 0)
    make(root, {f"{folder}/{name}": "x" for folder in "abc" for name in "stuvwxyz"})
    os.link(root / "a/z", root / "b/link")
    arc.ingest(root)
    monkeypatch.setattr(building, "LAG", 100)
    for index in arc._state().sources[0].entries.indexes:
        path = arc.path / index.summary.path
        path.write_bytes(bytes(index.summary.footer.start) + path.read_bytes()[index.summary.footer.start :])
    arc.ingest(make(root, {"c/z": "longer"}) / "c")
    assert not arc._state().sources[0].entries.indexes
    assert recorded_totals(arc, root) == model_totals(walk(root))


def test_an_error_that_comes_and_goes_counts_only_the_folders_above_it(arc, root, counted, unprivileged):
    make(root, {"a/closed": {}, "b/f": "1"})
    arc.ingest(root)
    arc.ingest(root)
    for mode, is_complete in ((0, False), (0o700, True)):
        counted.clear()
        (root / "a/closed").chmod(mode)
        arc.ingest(root)
        assert str(root / "b") not in counted
        assert [row["complete"] for row in arc.du(root, depth=0)] == [is_complete]
        assert_sound(arc)


def test_the_wanted_folders_take_in_all_above_them():
    chance = random.Random(0)
    paths = sorted({"/" + "/".join(chance.choices(NAMES, k=chance.randint(0, 3))) for _ in range(300)})

    def some_range():
        start = chance.randrange(len(paths))
        return Folders(*sorted(chance.choices(paths[start : start + 9], k=2)))

    def among(ranges):
        return {path for path in paths if any(first <= path <= last for first, last in ranges)}

    with duck.connect() as db:
        for _ in range(100):
            ranges = [some_range() for _ in range(chance.choice([1, 3, 40]))]
            needed = {above for path in among(ranges) for above in (path, *names.ancestors(path))}
            with changed.wanted(db, ranges, ()) as wanted:
                assert among(wanted.folders) >= needed & {*paths}


def change(root, chance):
    """One random change. Returns a folder that holds some of it."""
    found = {os.fsdecode(path): S_ISDIR(status.st_mode) for path, status in sorted(walk(root).items())}
    folders, files = ([path for path in found if found[path] == is_dir] for is_dir in (True, False))
    folder = chance.choice(folders)
    new = f"{folder}/{chance.choice(NAMES)}"
    action = chance.choice(
        ["folder", "file", "link", "link", "move", "resize", "remove", "move folder", "clear"]
    )
    if new in found:
        new += str(chance.randrange(10**6))
    if action == "folder":
        os.makedirs(f"{new}/{chance.choice(NAMES)}")
    elif action == "file" or not files:
        make(root, {new: "x" * chance.randrange(20_000)})
    elif action in ("link", "move"):
        (os.link if action == "link" else os.rename)(chance.choice(files), new)
    elif action == "resize":
        make(root, {(file := chance.choice(files)): "x" * chance.randrange(20_000)})
        return os.path.dirname(file)
    elif action == "remove":
        os.remove(file := chance.choice(files))
        return os.path.dirname(file)
    elif action == "move folder" and not names.within(new, moved := chance.choice(folders)):
        os.rename(moved, new)
    elif action == "clear" and names.depth(folder) > names.depth(str(root)) + 1:
        shutil.rmtree(folder)
        return os.path.dirname(folder)
    return folder


@pytest.mark.parametrize(
    "seed", SEEDS if IS_SOAK else [1, *(pytest.param(n, marks=pytest.mark.long) for n in (0, 2))]
)
def test_counting_what_changed_gives_the_totals_of_a_full_count(arc, root, monkeypatch, seed):
    if seed % 3:
        monkeypatch.setattr(parquet, "PART_ROWS", 16)
    if seed % 3 == 2:  # with summaries, and with folders joined into ranges
        monkeypatch.setattr(building, "LAG", 0)
        monkeypatch.setattr(changed, "_IN_A_PART", 1)
        monkeypatch.setattr(changed, "_FAR_APART", 2)
    chance = random.Random(seed)
    for _ in range(80):
        change(root, chance)
    arc.ingest(root)
    for step in range(9):
        for _ in range(chance.randint(1, 4)):
            folder = change(root, chance)
        is_full = step % 3 == 2
        recorded = {os.fsdecode(path) for path in recorded_totals(arc, root)}
        arc.ingest(root if is_full else names.nearest(folder, recorded))
        assert_sound(arc)
        if is_full:
            assert recorded_totals(arc, root) == model_totals(walk(root))
    state = arc._state()
    for part in state.sources[0].entries.current:
        rows = state.store.read([part], parquet.ENTRIES.columns)
        assert state.fetch(f"select bool_or({MAY_BE_LINK}) from {rows}") == [(part.has_links,)]
