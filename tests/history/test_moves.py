"""The view `moves`, and what keeps it true."""

import os
import shutil
from dataclasses import replace
from unittest import mock

import duckdb
import pytest

import fsarchive
from fsarchive.maintenance.retention import Rules
from fsarchive.repository.store import Store
from fsarchive.writing.writer import writing
from tests import system
from tests.archives import Machine, holds
from tests.support import column, make, output_of, without_birth_times


def moves(arc, top, **options):
    rows = arc.sql("select old_path, path, certain from moves", **options).rows()
    return sorted(
        (os.path.relpath(old, top), os.path.relpath(new, top), certain) for old, new, certain in rows
    )


def moved(arc, nas, old, new):
    nas.tree.move(f"/r/{old}", f"/r/{new}")
    return nas.scan(arc, content="none")


@pytest.fixture
def nas(arc):
    machine = Machine("nas")
    machine.scan(arc, content="none")
    return machine


def test_the_view_has_the_topmost_moves_up_to_its_time(arc, nas, monkeypatch):
    scan = moved(arc, nas, "a", "c")
    moved(arc, nas, "b/keep", "c/other")
    assert moves(arc, "/r") == [("a", "c", True), ("b/keep", "c/other", True)]
    assert list(arc.sql("from moves", at=scan.id).rows()) == [
        ("nas", "/r/a", "/r/c", scan.scanned_at, "inode", True)
    ]
    monkeypatch.chdir(arc.path)
    stock = duckdb.connect().execute((arc.path / "views.sql").read_text())
    assert sorted(stock.sql("from moves").fetchall()) == sorted(arc.sql("from moves").rows())


def test_without_birth_times_a_label_covers_a_folder_that_was_moved_and_refilled(arc, nas):
    nas.tree.move("/r/a", "/r/hr")
    nas.tree._nodes["/r/hr"].mtime += 1  # as a disk would, for the changes below
    nas.scan(arc, [("hr/keep", None), ("hr/new", b"other")], content="none")
    assert moves(arc, "/r") == []
    nas.scan(arc, folder="/hr", vis="hr")
    assert set(column(arc.sql("from versions"))) == {"/r", "/r/b", "/r/b/keep"}


def as_before_format_3(arc):
    with writing(Store(arc.path)) as writer:
        head = writer.store.head()
        [(catalog, source)] = head.sources()
        tables = {name: table for name, table in source.tables.items() if name != "moves"}
        writer.commit_on(head, [catalog.with_sources(replace(source, tables=tables, has_moves=False))])


@pytest.mark.parametrize("is_older", [False, True])
def test_prune_keeps_the_chain_of_names(arc, nas, is_older):
    for old, new in ("ac", "cd"):
        moved(arc, nas, old, new)
    nas.scan(arc, [("d/keep", b"edited")], content="none")
    if is_older:
        as_before_format_3(arc)
        assert moves(arc, "/r") == [("a", "c", True), ("c", "d", True)]
    with mock.patch.object(Rules, "kept", lambda _, scans, *others: {scans[0], scans[-1]}):
        arc.prune(keep_last=1, yes=True)
    assert moves(arc, "/r") == [("a", "c", True), ("c", "d", True)]
    arc.forget("/r/d", yes=True)
    assert set(column(arc.sql("from versions"))) == {"/r", "/r/b", "/r/b/keep"}
    assert not any(source.moves.history for _, source in Store(arc.path).head().sources())


def test_a_scan_records_the_moves_of_older_history_once(arc, nas):
    moved(arc, nas, "a", "c")
    as_before_format_3(arc)
    nas.scan(arc, content="none")
    [(_, source)] = Store(arc.path).head().sources()
    assert (source.has_moves, [file.rows for file in source.moves.history]) == (True, [2])


def test_what_was_away_for_some_scans_has_moved(arc, root, tmp_path):
    arc.ingest(make(root, {"a/f": "1", "other": "2"}))
    (root / "a").rename(tmp_path / "away")
    arc.ingest(root)
    arc.ingest(make(root, {"more": "3"}))
    (tmp_path / "away").rename(root / "b")
    arc.ingest(root)
    assert moves(arc, root) == [("a", "b", True)]


def test_deleting_what_has_a_backup_is_no_move(arc, root):
    arc.ingest(make(root, {"a/f": "1"}), content="hash")
    shutil.copytree(root / "a", root / "backup")
    arc.ingest(root)
    shutil.rmtree(root / "a")
    arc.ingest(root)
    assert moves(arc, root) == []


@pytest.mark.parametrize("has_births", [True, False])
def test_a_copy_on_reused_inodes_is_no_certain_move(arc, root, tmp_path, mount, monkeypatch, has_births):
    if not has_births:
        without_birth_times(monkeypatch)
    output_of(system.program("mkfs.ext4"), "-q", "-I", "256", tmp_path / "disk.img", "8M")
    skeleton, homes = (
        make(tmp_path / "skeleton", {"profile": "same", "papers": {}}),
        mount(root, "-o", "loop", tmp_path / "disk.img"),
    )
    output_of("cp", "-a", skeleton, homes / "ann")
    first = arc.ingest(make(homes, {"ann/papers/only": "precious"}), content="store")
    inode = (homes / "ann").stat().st_ino
    shutil.rmtree(homes / "ann")
    output_of("cp", "-a", skeleton, homes / "ben")
    assert (homes / "ben").stat().st_ino == inode
    arc.ingest(homes)
    assert not any(certain for *_, certain in moves(arc, homes))
    assert arc.forget(homes / "ben", yes=True).possible_names
    assert arc.cat(homes / "ann/papers/only", at=first.id) == b"precious"


def test_a_move_shows_only_to_those_who_may_see_both_ends(arc, top, tmp_path):
    arc.ingest(make(top, {"one": "1", "two": "2", "three": "3", "hr": {}, "closed": {}}))
    (top / "closed").chmod(0o700)
    for old, new in (("one", "hr/dismissal"), ("two", "closed/diary"), ("three", "four")):
        (top / old).rename(top / new)
    arc.ingest(top)
    arc.ingest(top / "hr", vis="hr")
    assert len(moves(fsarchive.open(auths="hr"), top)) == 3
    assert [old for old, *_ in moves(arc, top)] == ["three", "two"]
    assert not holds(arc.path / "public", "dismissal")
    view = fsarchive.open(as_user="4321:4321")
    exported = view.export(tmp_path / "part.fsa")
    assert moves(view, top) == moves(fsarchive.open(exported), top) == [("three", "four", True)]
    assert not holds(exported, "diary")


def test_a_merge_brings_the_end_that_another_sources_scan_found_and_none_that_was_forgotten(
    arc, root, tmp_path
):
    one, two = make(root / "one", {"case/f": "1", "k": ""}), make(root / "two", {"k": ""})
    arc.ingest([one, two])
    (one / "case").rename(two / "private")
    arc.ingest(one)
    copy = fsarchive.open(arc.export(tmp_path / "copy.fsa"))
    arc.ingest(two)
    copy.merge(arc)
    assert (
        moves(copy, root) == moves(fsarchive.union([arc, copy]), root) == [("one/case", "two/private", True)]
    )
    copy.forget(two / "private", yes=True)
    copy.merge(arc)
    assert moves(copy, root) == [] and not holds(copy.path, "'case'")


@pytest.mark.parametrize("is_found_gone", [False, True])
def test_forget_takes_the_source_that_a_moved_root_has_left(arc, root, is_found_gone):
    arc.ingest(make(root / "old", {"f": "SECRET"}), content="store")
    arc.ingest((root / "old").rename(root / "new"))
    if is_found_gone:
        arc.ingest(root / "old", yes=True)
    assert moves(arc, root) == [("old", "new", True)]
    arc.forget(root / "new", yes=True)
    assert not len(arc.sql("from sources")) and not holds(arc.path, "SECRET")


@pytest.mark.parametrize(
    ("old", "new", "there"), [("p/s", "p/t", "p/t"), ("p", "q", "q/s"), ("p/s", "e/t", "e")]
)
def test_a_root_that_came_back_has_only_passed_through(arc, root, old, new, there):
    home = root / "p/s"
    first = arc.ingest(make(root, {"p/s/x": "1", "p/s/old": "precious", "e/k": ""}) / "p/s", content="store")
    arc.tag("add", home, project="1")
    (home / "old").unlink()
    arc.ingest([home, root / "e"])
    (root / old).rename(root / new)
    arc.ingest(root / there)
    (root / new).rename(root / old)
    arc.ingest(home)
    away = "q/s" if new == "q" else new
    assert moves(arc, root) == sorted([("p/s", away, True), (away, "p/s", True)])
    assert column(arc.sql("select path from tags")) == [str(home)]
    arc.forget(root / away, yes=True)
    assert (arc.cat(home / "old", at=first.id), arc.cat(home / "x")) == (b"precious", b"1")


def test_forget_spares_the_origin_of_what_may_have_moved_on(arc, root):
    first = arc.ingest(make(root, {"a/f": "1", "private/k": ""}), content="store")
    (root / "a").rename(root / "private/a")
    arc.ingest(root)
    shutil.copytree(root / "private/a", root / "b")
    shutil.rmtree(root / "private/a")
    arc.ingest(root)
    assert arc.forget(root / "private", yes=True).possible_names
    assert arc.cat(root / "a/f", at=first.id) == b"1"


def test_a_subfolder_is_no_proof_for_the_folder_around_it(arc, nas):
    nas.scan(arc, [("a/sub/f", b"1")], content="none")
    nas.tree.move("/r/a", "/r/c")  # as if made on the freed inode, and given the subfolder
    nas.tree._nodes["/r/c/sub"].mtime += 1
    nas.scan(arc, [("c/keep", None)], content="none")
    assert moves(arc, "/r") == [("a", "c", False), ("a/sub", "c/sub", True)]


def test_a_snapshot_is_no_certain_move(arc, root, tmp_path, mount):
    disk, copy = tmp_path / "disk.img", tmp_path / "copy.img"
    files = make(tmp_path / "files", {"a/f": "1"})
    output_of(system.program("mkfs.ext4"), "-q", "-I", "256", "-d", files, disk, "8M")
    shutil.copy(disk, copy)
    live = mount(make(root, {"live": {}, "snapshot": {}}) / "live", "-o", "loop", disk)
    first = arc.ingest(make(live, {"a/later": "precious"}), content="store")
    shutil.rmtree(live / "a")
    arc.ingest(live)
    arc.ingest(mount(root / "snapshot", "-o", "loop,ro", copy))
    assert moves(arc, root) == [("live/a", "snapshot/a", False)]
    arc.forget(root / "snapshot", yes=True)
    assert arc.cat(live / "a/later", at=first.id) == b"precious"


@pytest.mark.parametrize("device", ["", "2049"])
def test_listings_of_two_disks_give_no_certain_move(arc, tmp_path, device):
    def listed(top, *files):
        rows = [f"{top},dir,0,2", *(f"{top}/{name},file,5,{inode}" for name, inode in files)]
        lines = [
            "path,kind,size,inode,mtime,device",
            *(f"{row},2020-01-01T00:00:00Z,{device}" for row in rows),
        ]
        arc.import_(make(tmp_path, {"list.csv": "\n".join(lines)}) / "list.csv", host="nas", yes=True)

    listed("/d", ("x", 12), ("k", 13))
    listed("/d", ("k", 13))
    listed("/e", ("y", 12), ("k", 13))
    assert moves(arc, "/") == [("d/x", "e/y", False)]


def test_prune_keeps_a_labelled_folder_until_the_other_sources_are_scanned(arc, root):
    arc.ingest(make(root, {"hr/sub/x": "1", "hr/z": "2", "e/k": ""}) / "hr", vis="hr")
    arc.ingest(root / "e")
    (root / "hr/sub").rename(root / "e/sub")
    hr = fsarchive.open(auths="hr")
    hr.ingest(root / "hr")
    assert str(root / "e") in hr.prune(keep_last=1, yes=True).note
    with pytest.raises(fsarchive.ConfirmationError, match="labelled 'hr'"):
        arc.ingest(root / "e")
    shutil.rmtree(root / "e/sub")
    arc.ingest(root / "e")
    hr.prune(keep_last=1, yes=True)
    assert str(root / "hr/sub") not in column(hr.sql("from versions"))


def test_a_name_that_only_a_move_still_has_can_be_forgotten(arc, nas):
    moved(arc, nas, "a", "dismissal")
    moved(arc, nas, "dismissal", "c")
    arc.prune(keep_last=1, yes=True)
    arc.forget("/r/dismissal", yes=True)
    assert moves(arc, "/r") == [] and not holds(arc.path, "dismissal")


def test_a_folder_takes_its_nested_sources_along(arc, root):
    arc.ingest(make(root, {"a/inner/f": "1"}))
    arc.ingest(root / "a/inner", content="hash")
    (root / "a").rename(root / "b")
    arc.ingest(root)
    assert moves(arc, root) == [("a", "b", True)]


def test_damaged_moves_stop_no_scan_and_are_found_again(arc, nas):
    moved(arc, nas, "a", "c")
    [file] = arc.path.glob("public/sources/*/moves/*")
    file.unlink()
    moved(arc, nas, "b", "d")
    arc.check(repair=True)
    assert (moves(arc, "/r"), len(arc.check())) == ([("a", "c", True), ("b", "d", True)], 0)


@pytest.mark.parametrize("forgotten", ["b/x", "private"])
def test_forget_spares_what_had_the_name_before_in_a_moved_folder(arc, nas, forgotten):
    first = nas.scan(arc, [("a/x/f", b"another's")])
    nas.scan(arc, [("a/x", None), ("b", None)])
    nas.scan(arc, [("a/x/g", b"SECRET")])
    nas.tree.move("/r/a", "/r/b")
    nas.scan(arc)
    if forgotten == "private":
        nas.tree.move("/r/b/x", "/r/private")
        nas.scan(arc)
    arc.forget(f"/r/{forgotten}", yes=True)
    assert arc.cat("/r/a/x/f", at=first.id) == b"another's" and not holds(arc.path, "SECRET")


def test_a_label_covers_the_moves_under_a_name_that_was_pruned(arc, nas):
    for old, new in (("a", "c"), ("c/keep", "c/dismissal"), ("c/dismissal", "c/done"), ("c", "hr")):
        moved(arc, nas, old, new)
    with mock.patch.object(Rules, "kept", lambda _, scans, *others: {scans[0], scans[-1]}):
        arc.prune(keep_last=1, yes=True)
    nas.scan(arc, folder="/hr", vis="hr")
    assert moves(arc, "/r") == [] and not holds(arc.path / "public", "dismissal")
    assert len(moves(fsarchive.open(auths="hr"), "/r")) == 4 and not arc.check()


def test_moves_show_to_a_reader_without_the_secured_columns(arc, nas, monkeypatch):
    moved(arc, nas, "a", "c")
    arc.columns("secure", f"[inode, ctime] secure by group:{os.getegid()}")
    moved(arc, nas, "b", "d")
    monkeypatch.chdir(arc.path)
    stock = duckdb.connect().execute((arc.path / "views.sql").read_text())
    assert sorted(stock.sql("select path from moves").fetchall()) == [("/r/c",), ("/r/d",)]
    arc.columns("drop", "inode-ctime", yes=True)
    assert (moves(arc, "/r"), len(arc.check())) == ([("a", "c", True), ("b", "d", True)], 0)
