import json
import os
import re
import shutil
from dataclasses import replace
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fsarchive
from fsarchive.repository import registry
from fsarchive.repository.store import Store
from fsarchive.storage import duck
from fsarchive.tables import parquet
from fsarchive.writing.writer import writing
from tests.archives import EDITS, Machine, answers, holds, state_at
from tests.soak import long
from tests.support import column, make, only


@pytest.fixture
def new(tmp_path):
    numbers = count()
    return lambda: fsarchive.open(tmp_path / f"{next(numbers)}.fsa", create=True)


def commits(arc):
    return Store(arc.path).head().manifest.number


STEPS = st.lists(
    st.tuples(
        st.integers(0, 2), EDITS, st.sampled_from(["scan", "subfolder", "split", "unreadable", "merge"])
    ),
    min_size=3,
    max_size=6,
)


@long
@settings(max_examples=settings().max_examples // 4)
@given(STEPS, st.permutations(range(3)))
def test_the_order_of_merges_changes_no_answer(tmp_path_factory, steps, order):
    folder = tmp_path_factory.mktemp("ring")
    ring = [fsarchive.open(folder / f"{number}.fsa", create=True) for number in range(3)]
    machines, history = [Machine(f"host{number}") for number in range(3)], []
    for number, edits, step in [(0, [], "scan"), *steps]:
        arc, machine = ring[number], machines[number]
        machine.tree.unreadable = {"/r/b"} if step == "unreadable" else set()
        if step == "merge":
            arc.merge(ring[number - 1])
            continue
        part = {"subfolder": {"folder": "/a"}, "split": {"folder": "/a", "content": "store", "chunk_size": 2}}
        scan = machine.scan(arc, edits, **part.get(step, {}) if machine.day else {})
        arc.config("add", f"{machine.host}:/r/{len(history)}")
        history.append((machine.host, scan.id, state_at_host(arc, machine.host, scan.id)))
    united = answers(fsarchive.union(ring), at_each_scan=False)

    hub = fsarchive.open(folder / "hub.fsa", create=True)
    for number in order:
        hub.merge(ring[number])
    for number in (0, 1, 2, 0):
        ring[number].merge(ring[number - 1])
    before = commits(hub)
    hub.merge(ring[1])

    assert commits(hub) == before
    assert answers(hub) == answers(ring[0]) == answers(ring[2])
    assert united == answers(hub, at_each_scan=False)
    assert [(host, scan, state_at_host(hub, host, scan)) for host, scan, _ in history] == history
    assert not hub.check(read_data=True)


def state_at_host(arc, host, scan):
    sizes = arc.du(f"{host}:/r", depth=9, at=scan).select("path", "total_size", "total_files", "complete")
    return sorted(arc.find(host=host, at=scan).select("path", "size", "mtime", "md5").rows()), sorted(
        sizes.rows()
    )


def test_only_what_is_new_is_transferred(new):
    laptop, hub, machine = new(), new(), Machine("laptop")
    machine.scan(laptop, [("big", bytes(range(256)) * 4000)])
    assert hub.merge(laptop).scans == 1
    files = set(hub.path.rglob("packs/*"))
    machine.scan(laptop, [("small", b"new")])
    merged = hub.merge(laptop)
    assert (merged.scans, merged.bytes_stored < 1000) == (1, True)
    assert files < set(hub.path.rglob("packs/*"))
    assert answers(hub) == answers(laptop)


def test_contents_can_be_left_out_and_come_later(new, cli):
    laptop, machine = new(), Machine("laptop")
    machine.scan(laptop)
    cli("merge", laptop.path, "--no-content")
    with pytest.raises(fsarchive.NotStoredError):
        fsarchive.open().cat("/r/b/keep")
    cli("merge", laptop.path)
    assert fsarchive.open().cat("/r/b/keep") == b"kept"


@pytest.mark.parametrize("how", ["forked", "separate", "nested", "around", "labelled"])
def test_what_does_not_fit_is_refused_with_a_way_out(new, how):
    ours, theirs, machine = new(), new(), Machine("nas")
    machine.scan(ours, folder="/a" * (how == "around"))
    if how in ("forked", "labelled"):
        theirs.merge(ours)
    if how == "forked":
        machine.scan(ours, [("mine", b"1")])
    machine.scan(
        theirs, [("theirs", b"2")], folder="/a" * (how == "nested"), vis="hr" if how == "labelled" else None
    )
    Machine("other").scan(theirs)
    before = commits(ours)
    with pytest.raises(fsarchive.ConflictError, match="host='nas=NEW'"):
        ours.merge(theirs)
    assert commits(ours) == before
    if how != "labelled":
        with pytest.raises(fsarchive.ConflictError):
            fsarchive.union([ours, theirs])

    for _ in range(2):
        ours.merge(theirs, host="nas=nas-b")
    reader = fsarchive.open(ours.path, auths="hr")
    assert (reader.hosts, commits(ours)) == (["nas", "nas-b", "other"], before + 1)
    assert len(set(column(reader.scans(), "id"))) == len(reader.scans())
    assert not ours.check()


@long
def test_pruning_neither_spreads_nor_is_undone(new):
    laptop, hub, late, whole, machine = new(), new(), new(), new(), Machine("laptop")
    scans = [machine.scan(laptop, [("f", b"%d" % number)]) for number in range(2)]
    hub.merge(laptop)
    scans += [machine.scan(laptop, [("f", b"%d" % number)]) for number in range(2, 5)]
    whole.merge(laptop)
    expected = {scan.id: state_at(laptop, scan) for scan in scans}
    laptop.prune(keep_last=1, yes=True)

    for arc in (hub, late):
        arc.merge(laptop)
    laptop.merge(whole)
    assert [len(arc.scans()) for arc in (laptop, hub, late)] == [1, 3, 1]
    assert not holds(fsarchive.open(laptop.path).export(laptop.path.parent / "copy"), "b'3'")
    assert state_at(hub, scans[3].scanned_at) == expected[scans[1].id]
    for arc in (hub, late):
        arc.merge(whole)
        assert {scan.id: state_at(arc, scan) for scan in scans} == expected
        assert not arc.check(read_data=True)


def test_forgetting_neither_spreads_nor_is_undone(new):
    laptop, hub, machine = new(), new(), Machine("laptop")
    machine.scan(laptop, [("a/diary", b"dear diary")])
    Machine("sold").scan(laptop)
    laptop.config("add", "sold:/r")
    hub.merge(laptop)
    hub.forget("laptop:/r/a/diary", yes=True)
    hub.forget("sold:/r", yes=True)
    machine.scan(laptop, [("a/diary", b"dear diary, again"), ("a/new", b"12345")])

    assert hub.merge(laptop).forgotten == ["laptop:/r/a/diary", "sold:/r"]
    laptop.merge(hub)

    assert holds(hub.path, "diary") == holds(hub.path, "sold") == []
    assert only(hub.du("/r/a", depth=0))["total_size"] == len(b"laptop12345")
    assert (len(laptop.find("diary")), laptop.hosts) == (1, ["laptop", "sold"])
    assert not hub.check()


def test_another_archives_configuration_scans_nothing(arc, new, root, tmp_path):
    twin, other = fsarchive.open(shutil.copytree(arc.path, tmp_path / "twin.fsa")), new()
    for source in (twin, other):
        source.config("add", root / source.path.name)
        source.config("add", "content", "store")
        arc.merge(source)
    assert len(arc.config()) == 3
    with pytest.raises(fsarchive.UsageError, match="config add"):
        arc.ingest()
    assert arc.ingest(root).content == "none"


def tampered(arc, change):
    with writing(Store(arc.path)) as writer, duck.connect() as db:
        writer.commit(lambda head: [change(parquet.Tables(writer, db), head.catalog())])


def test_another_archive_is_only_data(arc, new, tmp_path):
    def hostile(change, cause):
        other = new()
        Machine("x").scan(other)
        with pytest.raises(fsarchive.DamagedError, match=cause):
            change(other)
            arc.merge(other.path)
        assert not arc.scans()

    def source_with(**fields):
        return lambda other: tampered(
            other, lambda _, c: replace(c, sources=(replace(c.sources[0], **fields),))
        )

    def linked_out(other):
        [part] = other.path.rglob("current/*")
        part.symlink_to(part.rename(tmp_path / "outside.parquet"))

    def wrong_bytes(tables, catalog):
        held = tables.writer.store.contents(catalog)
        pieces = tables.read(held.pieces, registry.PIECES)
        swapped = f"(select a.* replace (b.digest as digest, a.digest as chunk) from {pieces} a join {pieces} b on a.digest <> b.digest)"
        held = replace(held, pieces=tables.write("public/data/pieces", registry.PIECES, swapped))
        return replace(catalog, contents=tables.writer.write_document("public", held))

    def named_outside(other):
        manifest = replace(Store(other.path).head().manifest, pages=("../../../test.fsa/public/catalog/a",))
        (other.path / f"manifests/{manifest.number:08}.json").write_bytes(manifest.dump())

    hostile(named_outside, "outside the archive")
    hostile(linked_out, "not a plain file")
    hostile(source_with(id="../../escape"), "not one that fsarchive wrote")
    hostile(source_with(origin=["a"]), "catalog/.* is ")
    hostile(lambda other: tampered(other, wrong_bytes), "wrong bytes")

    other = new()
    Machine("it's'); select error('ran'); --").scan(other)
    make(other.path, {"views.sql": f"copy (select 1) to '{tmp_path}/ran'"})
    arc.merge(other)
    assert json.dumps(arc.hosts) == json.dumps(column(arc.sql("from sources"), "host"))
    assert not (tmp_path / "ran").exists()


def test_a_union_reads_in_place_and_cannot_write(new, root):
    a, b = new(), new()
    Machine("a").scan(a)
    both = fsarchive.union([a, b.path])
    Machine("b").scan(b)
    assert both.cat("b:/r/a/keep") == b"b"
    assert column(both.duplicates(), "host") == ["a", "b"]
    assert column(both.find("keep", under="a:/r/a")) == ["/r/a/keep"]
    for write in (
        lambda: both.ingest(root),
        lambda: both.merge(a),
        both.compact,
        lambda: both.config("add", root),
    ):
        with pytest.raises(fsarchive.UsageError, match="read-only"):
            write()


def test_dropped_columns_do_not_spread(new, tmp_path):
    laptop, hub, machine = new(), new(), Machine("laptop")
    machine.scan(laptop)
    hub.merge(laptop)
    machine.scan(laptop)
    with pytest.raises(fsarchive.ConflictError, match="sha256"):
        hub.merge(laptop.export(tmp_path / "sizes.fsa", columns=["size"]))
    assert hub.cat("/r/b/keep") == b"kept"


def test_what_verify_found_comes_along(arc, new, root):
    hub = new()
    arc.ingest(make(root, {"a/f": "1", "b/f": "1"}), content="hash")
    hub.merge(arc)
    before = (root / "b/f").stat()
    os.utime(make(root, {"b/f": "2"}) / "b/f", ns=(before.st_atime_ns, before.st_mtime_ns))
    arc.verify(root)
    assert not fsarchive.union([hub, arc]).compare(root / "a", root / "b")
    hub.merge(arc)
    assert not hub.compare(root / "a", root / "b")
    assert answers(hub) == answers(arc)


@pytest.mark.parametrize("folder", ["", "/a"])
def test_labels_can_be_taken_over(new, folder):
    laptop, hub, machine = new(), new(), Machine("laptop")
    machine.scan(laptop, [("a/secret", b"classified")])
    hub.merge(laptop)
    machine.scan(laptop, folder=folder, vis="hr")
    with pytest.raises(fsarchive.ConflictError, match="take_labels=True"):
        hub.merge(laptop)
    hub.merge(laptop, take_labels=True)
    assert holds(hub.path / "public", "secret") == holds(hub.path / "public", "classified") == []
    assert fsarchive.open(hub.path, auths="hr").cat("/r/a/secret") == b"classified"
    assert not hub.check(read_data=True)


def test_what_was_forgotten_there_is_not_deleted_here(new):
    laptop, hub, machine = new(), new(), Machine("laptop")
    machine.scan(laptop)
    hub.merge(laptop)
    laptop.forget("/r/b", yes=True)
    machine.scan(laptop, exclude=("/b",))
    hub.merge(laptop)
    assert set(column(hub.diff(), "change")) == {"unknown"}


@pytest.mark.parametrize("columns", [["size"], ["owner", "sha256"]])
@pytest.mark.parametrize("scanned_since", [False, True])
def test_a_full_archive_fills_in_what_an_export_left_out(new, tmp_path, columns, scanned_since):
    laptop, hub, machine = new(), new(), Machine("laptop")
    for edits in ([("f", b"1"), ("gone", b"22")], [("f", b"333"), ("gone", None)]):
        machine.scan(laptop, edits)
    hub.merge(laptop.export(tmp_path / "part.fsa", columns=columns))
    if scanned_since:
        machine.scan(laptop, [("f", b"4444")])
    assert "Filled in" in repr(hub.merge(laptop))
    assert answers(hub) == answers(laptop)
    assert not hub.check(read_data=True)
    before = commits(hub)
    hub.merge(laptop)
    hub.merge(laptop.export(tmp_path / "again.fsa", columns=columns))
    assert commits(hub) == before


@pytest.mark.parametrize("forgotten", [False, True])
def test_past_totals_are_filled_in_though_no_entry_has_changed(new, tmp_path, forgotten):
    laptop, hub, machine = new(), new(), Machine("laptop")
    first = machine.scan(laptop)
    hub.merge(laptop.export(tmp_path / "part.fsa", columns=["owner"]))
    if forgotten:
        hub.forget("/r/a", yes=True)
    machine.scan(laptop)
    hub.merge(laptop)
    assert only(hub.du("/r", depth=0, at=first))["total_size"] == (4 if forgotten else 10)
    assert not hub.check()


def test_no_total_adds_up_only_the_sizes_that_could_be_filled_in(new, tmp_path):
    laptop, hub, machine = new(), new(), Machine("laptop")
    scans = [machine.scan(laptop, [("f", data)]) for data in (b"1", b"22")]
    hub.merge(laptop.export(tmp_path / "part.fsa", columns=["owner"]))
    laptop.prune(keep_last=1, yes=True)
    hub.merge(laptop)
    assert [only(hub.du("/r", depth=0, at=scan))["total_size"] for scan in scans] == [None, 12]
    assert not hub.check()


@pytest.mark.parametrize("folder", ["", "/a"])
def test_an_older_copy_fills_in_the_past_only_and_says_so(new, tmp_path, folder):
    laptop, old, hub, machine = new(), new(), new(), Machine("laptop")
    first = machine.scan(laptop, [("a/f", b"1")])
    old.merge(laptop)
    machine.scan(laptop, [("a/f", b"22")], folder=folder, chunk_size=2)
    hub.merge(laptop.export(tmp_path / "part.fsa", columns=["owner"]))
    assert re.search("Not filled in.*size", repr(hub.merge(old)))
    assert [only(hub.stat("/r/a/f", at=at))["size"] for at in (first, None)] == [1, None]
    assert only(hub.du("/r/a", depth=0, at=first))["total_size"] is None
    assert not hub.check()
    hub.merge(laptop)
    assert answers(hub) == answers(laptop)


def test_a_merged_export_without_inodes_takes_no_link_for_a_copy(arc, new, root, tmp_path):
    os.link(make(root, {"a/f": "1", "b": {}}) / "a/f", root / "b/f")
    arc.ingest(root, content="hash")
    hub = new()
    hub.merge(arc.export(tmp_path / "part.fsa", columns=["size", "sha256"]))
    assert only(hub.compare(root / "a", root / "b"))["status"] == "unknown"
    assert not hub.duplicates().where("redundant")
    hub.merge(arc)
    assert only(hub.compare(root / "a", root / "b"))["status"] == "missing"


def test_a_path_that_both_archives_forgot_can_be_used_again(arc, root, tmp_path):
    arc.ingest(make(root, {"keep": "keep", "docs/old": "SECRET"}), content="store")
    (copy := fsarchive.open(tmp_path / "copy.fsa", create=True)).merge(arc)
    for each in (arc, copy):
        each.forget(root / "docs", yes=True)
    (root / "docs/old").unlink()
    arc.ingest(make(root, {"docs/thesis": "new"}))
    assert not copy.merge(arc).forgotten
    assert copy.cat(root / "docs/thesis") == b"new" and not holds(copy.path, "SECRET")
    assert list(copy.du(root).rows()) == list(arc.du(root).rows()) and not copy.check(read_data=True)
