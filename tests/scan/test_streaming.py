"""Sections that are written while the walk goes on, against the plain model."""

import os
import shutil
import time
from itertools import pairwise
from random import Random
from unittest import mock

import pytest

from fsarchive.repository.store import Store
from fsarchive.scan import changes, ordering, workspace
from fsarchive.sources import walk
from fsarchive.sources.local import LocalTree
from fsarchive.tables import parquet
from tests.encrypted import also_encrypted
from tests.soak import SEEDS, long
from tests.support import assert_matches, column, make, model_entries, output_of, recorded_entries

NAMES = ["a", "a-b", "a.b", "a b", "a0", "b", "é", "z"]  # some sort between `a` and `a/x`


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(parquet, "PART_ROWS", 12)
    monkeypatch.setattr(walk, "BATCH", 2)


@pytest.fixture
def before_listing(monkeypatch):
    """Calls a function with the folders that are about to be listed."""
    real = LocalTree.list

    def before_listing(function):
        def listing(self, tasks):
            function([task.folder for task in tasks if not task.rest])
            return real(self, tasks)

        monkeypatch.setattr(LocalTree, "list", listing)

    return before_listing


@pytest.fixture
def interrupted(arc, root, monkeypatch, before_listing):
    """Scans until the walk comes to a folder, with a checkpoint after each listing."""
    monkeypatch.setattr(workspace, "FIRST_CHECKPOINT", 0)
    monkeypatch.setattr(workspace, "LONGEST_CHECKPOINT", 0)

    def interrupted(folder, **options):
        def stop(folders):
            if str(folder) in folders:
                raise KeyboardInterrupt

        before_listing(stop)
        with pytest.raises(KeyboardInterrupt):
            arc.ingest(root, workers=1, **options)
        before_listing((listed := []).extend)
        return listed

    return interrupted


def shelves(root, count=8):
    return make(root, {f"{shelf}/{number}": "x" * number for shelf in range(count) for number in range(7)})


def change(root, random, count):
    for _ in range(count):
        folder = random.choice([root, *sorted(path for path in root.rglob("*") if path.is_dir())])
        path = folder / random.choice(NAMES)
        if path.is_dir():
            shutil.rmtree(path)
        elif path.exists() and random.random() < 0.5:
            path.unlink()
        elif path.exists() or random.random() < 0.5:
            path.write_bytes(bytes(random.randrange(1, 999)))
        else:
            make(path, dict.fromkeys(random.sample(NAMES, 3), ""))


def assert_parts_follow_each_other(arc):
    [(_, source)] = Store(arc.path).head().sources()
    parts = source.entries.current
    assert all(one.last < other.first for one, other in pairwise(parts))
    assert max(part.rows for part in parts) <= 15


def test_parts_are_written_during_the_walk_and_no_listing_is_kept(arc, root, before_listing, monkeypatch):
    monkeypatch.setattr(workspace, "FIRST_CHECKPOINT", 1e9)
    seen = []
    before_listing(lambda _: seen.append([len([*arc.path.rglob(kind)]) for kind in ("current/*", "*.arrow")]))
    arc.ingest(shelves(root, 12), workers=1, memory_limit="600M")
    assert seen[-1][0] >= 3
    assert {work_files for _, work_files in seen} == {0}
    assert_matches(arc, root)
    assert_parts_follow_each_other(arc)


def test_only_the_parts_that_differ_are_compared_row_by_row(arc, root, monkeypatch):
    arc.ingest(shelves(root))
    compared = mock.Mock(wraps=changes._edits)
    monkeypatch.setattr(changes, "_edits", compared)
    (root / "3/4").write_text("longer than it was")
    assert (arc.ingest(root).changed, compared.call_count) == (1, 1)
    assert (arc.ingest(root).changed, compared.call_count) == (0, 1)


@long
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("most_ahead", [0, 50_000, 1 << 30])
def test_every_scan_equals_the_model(arc, root, monkeypatch, seed, most_ahead):
    monkeypatch.setattr(ordering, "MOST_AHEAD", most_ahead)
    random, states = Random(f"{seed} {most_ahead}"), {}
    for count in (50, 0, 3, 50, 10):
        change(root, random, count)
        states[arc.ingest(root, yes=True).id] = model_entries(root)
        assert_matches(arc, root)
        assert_parts_follow_each_other(arc)
    assert {scan: recorded_entries(arc, scan) for scan in states} == states
    assert not arc.check()


@also_encrypted
def test_a_resumed_run_keeps_the_finished_sections(arc, root, interrupted):
    listed = interrupted(shelves(root) / "6")
    assert arc.ingest(root).resumed
    assert set(listed) - {str(root)} == {str(root / "6"), str(root / "7")}
    assert_matches(arc, root)


@long
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", ["first", "again", "secured", "dropped", "files", "another disk"])
def test_runs_that_are_interrupted_while_names_change(arc, root, interrupted, mount, tmp_path, seed, kind):
    random = Random(f"{seed} {kind}")
    options = {"only": "files"} if kind == "files" else {}
    if kind == "another disk":
        options["temp_dir"] = mount(tmp_path / "work")
    change(shelves(root), random, 20)
    if kind != "first":
        arc.ingest(root, **options)
    if kind in ("secured", "dropped"):
        arc.columns("secure", f"[ctime, gid] secure by group:{os.getegid()}", name="some")
    if kind == "dropped":
        arc.columns("drop", "some", yes=True)
    for shelf in "47":
        for _ in range(5):
            make(root / str(random.randrange(8)), {f"new{random.random()}/f": ""})
        (root / str(random.randrange(8)) / shelf.replace("7", "1")).unlink()
        interrupted(root / shelf, **options)
        time.sleep(0.02)
    shutil.rmtree(root / "2")
    scan = arc.ingest(root, **options)
    assert (scan.resumed, scan.status) == (True, "ok")
    assert column(arc.sql("from files order by path")) == sorted(
        str(path) for path in root.rglob("*") if path.is_file()
    )
    assert not arc.check()


@pytest.mark.parametrize("at", ["", "0", "4", "6"])
def test_a_share_that_drops_out_at_any_point_is_not_deleted(arc, root, mount, before_listing, at):
    share = make(mount(shelves(root) / "6/share"), {f"d/{number}": "" for number in range(30)})
    arc.ingest(root)
    recorded = set(recorded_entries(arc))

    def unmount(folders):
        if str(root / at) in folders and os.path.ismount(share):
            output_of("umount", share)

    before_listing(unmount)
    scan = arc.ingest(root, workers=1)
    assert (scan.status, scan.removed, set(recorded_entries(arc))) == ("partial", 0, recorded)


def test_a_share_that_is_back_for_the_resumed_run(arc, root, mount, interrupted, tmp_path):
    disk = make(mount(tmp_path / "disk"), {"d/kept": ""})
    share = mount(shelves(root) / "0/share", "--bind", disk)
    arc.ingest(root)
    output_of("umount", share)
    interrupted(root / "6")
    mount(share, "--bind", disk)
    scan = arc.ingest(root)
    assert (scan.resumed, scan.status, scan.removed) == (True, "ok", 0)
    assert_matches(arc, root)
