"""A copy counts only if it will last, and if there is reason to think that it is still there."""

import hashlib
import os
import shutil
import time
import zipfile

import pytest

from fsarchive.copies import counts
from fsarchive.query.places import locate
from tests.copies.conftest import backdate, removable, statuses
from tests.support import column, make, only


def doubts_in_browser(arc, path):
    state = arc._state()
    found = only(arc.stat(path))
    query, _ = counts.others(state, locate(state, path), found["size"], found["sha256"])
    return [doubt for (doubt,) in state.fetch(f"select doubt from ({query})")]


@pytest.mark.parametrize("where", [".Trash-1000/files", "$RECYCLE.BIN", ".snapshots/7", "memory", "zip"])
def test_every_answer_passes_over_a_copy_that_will_not_last(arc, a, b, disk, mount, where):
    make(a, {"f": "precious"})
    disk().plug(b)
    if where == "memory":
        mount(b / where)
    if where == "zip":
        with zipfile.ZipFile(make(b, {".Trash/x": ""}) / ".Trash/old.zip", "w") as packed:
            packed.write(a / "f", "f")
        other = f"zip::{b}/.Trash/old.zip"
    else:
        make(other := b, {f"{where}/f": "precious"})
    arc.ingest([a, other], content="hash", snapshots=True)
    found = only(arc.compare(a, other).where("relative = 'f'"))
    assert found["status"] == "missing"
    assert ("memory" if where == "memory" else "trash or snapshot") in found["reason"]
    assert str(a / "f") not in column(arc.duplicates(prefer=other).where("redundant"))
    assert only(arc.report("copies", a))["volumes"] == 1
    assert all(doubts_in_browser(arc, a / "f"))


def test_a_lasting_copy_is_found_beside_one_in_the_trash(arc, a, b):
    arc.ingest([make(a, {"f": "1"}), make(b, {".Trash/f": "1", "z/f": "1"})], content="hash")
    assert only(arc.compare(a, b).where("relative = 'f'"))["copy"] == str(b / "z/f")


def test_a_disk_with_its_own_trash_can_be_consolidated(arc, a, b):
    make(a, {"f": "1", ".Trash/g": "22"})
    shutil.copytree(a, b / "from-old")
    arc.ingest([a, b], content="hash")
    assert arc.compare(a, b)
    assert not arc.compare(a / ".Trash", b)


def test_a_disk_that_is_mounted_in_memory_lasts(arc, a, b, mount, disk):
    make(disk().plug(mount(b) / "usb").folder, {"f": "1"})
    arc.ingest([make(a, {"f": "1"}), b], content="hash")
    assert arc.compare(a, b)


@pytest.mark.parametrize("folders", [False, True])
@pytest.mark.parametrize("moved", [False, True])
def test_a_copy_seen_before_the_file_appeared_may_be_that_file(arc, a, b, disk, folders, moved):
    usb = disk().plug(b)
    arc.ingest(make(b, {"d/f": "precious", "other": "1"}), content="hash", host="usb")
    (shutil.move if moved else shutil.copytree)(b / "d", a / "d")
    arc.ingest(make(a, {"more": "22"}), content="hash")
    asked = {"prefer": f"usb:{b}", "folders": folders}
    found = arc.duplicates(**asked)
    assert (column(found, "redundant"), column(found, "reclaimable")) == ([False] * 2, [0] * 2)
    assert "last seen before" in doubts_in_browser(arc, a / "d/f")[0]
    assert len(removable(arc, a, **asked)) == (0 if moved else 1)  # which reads the copy
    usb.unplug()
    for trust_record in (False, True):
        assert statuses(arc.compare(a / "d", f"usb:{b}", trust_record=trust_record))["f"] == "unknown"
        assert removable(arc, a, trust_record=trust_record, **asked) == []
    usb.plug(b)
    arc.ingest(b, host="usb")
    assert len(arc.duplicates(**asked).where("redundant")) == (0 if moved else 1)


def test_a_file_that_was_there_but_not_yet_scanned_is_redundant(arc, root):
    backdate(make(root, {"a/f": "1", "b/f": "1"}) / "a/f")
    for side in "ab":
        arc.ingest(root / side, content="hash")
    assert column(arc.duplicates().where("redundant")) == [str(root / "b/f")]


@pytest.mark.parametrize("edited", "ab")
def test_compare_reads_what_an_edit_could_leave_looking_the_same(arc, root, a, b, edited):
    make(root, {"a/f": "one", "b/f": "one"})
    arc.ingest([a, b], content="hash", ignore_inodes=True)
    assert arc.compare(a, b)
    before = (root / edited / "f").stat()
    time.sleep(0.02)
    os.utime(make(root / edited, {"f": "two"}) / "f", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert statuses(arc.compare(a, b)) == {"f": "different"}


@pytest.mark.parametrize("dated", ["2019-01-01", None])
def test_a_listing_vouches_only_for_files_that_are_older(arc, a, tmp_path, dated):
    arc.ingest(make(a, {"f": "1"}), content="hash")
    (listed := tmp_path / "list").write_text(f"{hashlib.sha256(b'1').hexdigest()}  f\n")
    arc.import_(listed, host="nas", root="/backup", dated=dated)
    assert statuses(arc.compare(a, "nas:/backup")) == {"f": "unknown" if dated else "same"}


def test_trash_and_snapshot_folders_are_known_by_their_whole_names(arc, a, b):
    fleeting = [".snap", ".ckpt", "@sharesnap", ".trashcan", "Network Trash Folder"]
    fleeting += ["timeshift/snapshots", "timeshift-btrfs/snapshots"]
    expected = dict.fromkeys(fleeting, "missing")
    expected |= dict.fromkeys(["snap", "model.ckpt", "snapshots", "timeshift"], "elsewhere")
    make(a, {str(number): name for number, name in enumerate(expected)})
    arc.ingest([a, make(b, {f"{name}/f": name for name in expected})], content="hash")
    found = statuses(arc.compare(a, b))
    assert {name: found[str(number)] for number, name in enumerate(expected)} == expected


def test_a_bind_mount_does_not_make_the_trash_last(arc, root, a, b, mount):
    make(root, {"a/f": "1", ".Trash/one/f": "1", ".Trash/two/f": "1"})
    mount(b, "--bind", root / ".Trash/one")
    arc.ingest([a, b, root / ".Trash/two"], content="hash")
    assert statuses(arc.compare(a, b)) == statuses(arc.compare(b, root / ".Trash/two")) == {"f": "missing"}
    assert "a/f" not in removable(arc, root, prefer=b)


@pytest.mark.parametrize("in_memory", [False, True])
def test_an_overlay_lasts_as_long_as_the_layer_that_it_writes_to(arc, root, a, b, mount, disk, in_memory):
    top = mount(root / "top") if in_memory else disk().plug(root / "top").folder
    make(root, {"a/f": "1", "low": {}, "top/up": {}, "top/work": {}})
    mount(b, "-t", "overlay", "o", "-o", f"lowerdir={root}/low,upperdir={top}/up,workdir={top}/work")
    backdate(a / "f")
    arc.ingest([a, make(b, {"f": "1"})], content="hash")
    assert statuses(arc.compare(a, b)) == {"f": "missing" if in_memory else "same"}
