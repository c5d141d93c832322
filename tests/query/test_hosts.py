"""`HOST:` means that host's disks."""

import shlex

import pytest

from fsarchive.posix import identity
from tests.copies.conftest import statuses
from tests.support import column, make, only

FILES = {"f": "1", "d/g": "22"}


def scanned(arc, folder, host, files=FILES, **options):
    arc.ingest(make(folder, files), host=host, content="hash", **options)
    return folder


def answer(comparison):
    return comparison.verdict.splitlines()[-1].partition(":")[0]


def test_a_question_starts_at_the_mount_point(arc, root, mount):
    old = scanned(arc, mount(root / "mnt/old"), "old")
    assert sorted(column(arc.ls("old:"), "name")) == ["d", "f"]
    assert column(arc.du("old:")) == [str(old), str(old / "d")]
    assert only(arc.stat("old:"))["path"] == str(old)
    assert str(old) in arc.report("summary", host="old")._repr_html_()
    assert arc.browse("old:").path == f"old:{old}"
    assert column(arc.du("old:/", depth=0)) == ["/"]


def test_a_disk_compares_wherever_it_is(arc, root, disk):
    old, new = disk().plug(root / "old"), disk().plug(root / "media/new")
    (old.folder / "lost+found").mkdir()
    scanned(arc, old.folder, "old")
    scanned(arc, new.folder, "new")
    assert statuses(arc.compare("old:", "new:")) == {"f": "same", "d/g": "same"}
    literal = arc.compare("old:/", "new:")
    assert answer(literal) == "UNKNOWN"
    assert "write old: for A" in literal.verdict
    old.unplug()
    assert arc.compare("old:", "new:")
    make(old.plug(root / "elsewhere").folder, {"lost+found/#12": "333"})
    assert answer(arc.compare("old:", "new:")) == "UNKNOWN"
    assert statuses(arc.compare("old:", "new:", refresh=True))["lost+found/#12"] == "missing"
    assert arc.compare("new:", "old:")


def test_several_disks_are_compared_without_the_folder_around_them(arc, root, disk, mount):
    scanned(arc, mount(root / "a"), "old", {"f": "1"})
    make(mount(mount(root / "b") / "nested"), {"g": "22"})
    scanned(arc, root / "b", "old", {})
    make(root, {"not on a disk": "333"})
    scanned(arc, disk(image=root / "new.img").plug(root / "new").folder, "new", {"a/f": "1", "g": "22"})
    expected = {"a/f": "same", "b/nested/g": "elsewhere", "b/nested": "unknown"}  # the mount may hide files
    assert statuses(arc.compare("old:", "new:")) == expected
    assert arc.compare("old:", "new:", allow_excluded=True)
    assert (column(arc.ls("old:"), "name"), arc.du("old:").note) == (["a", "b"], "")
    assert not arc.compare(f"old:{root}", "new:")
    scanned(arc, mount(root.parent / "secret"), "old", {"h": "4444"}, vis="hr")
    found = arc.compare("old:", "new:", allow_excluded=True)
    assert "labelled" in only(found.where("status = 'unknown'"))["reason"]


def test_totals_say_if_one_of_several_disks_was_scanned_in_part(arc, root, mount):
    scanned(arc, mount(root / "a"), "old")
    scanned(arc, mount(root / "b") / "sub", "old")
    scanned(arc, root / "b/other", "old")
    assert "only the scanned part" in arc.du("old:").note
    verdict = arc.compare("old:", scanned(arc, root / "copy", "new")).verdict
    assert verdict.count("To settle") == 1 and f"old:{root}/b/other, old:{root}/b/sub for A" in verdict


def test_a_part_of_a_disk_is_unknown_until_the_advice_is_followed(arc, root, mount, cli):
    old = make(mount(root / "old"), FILES)
    scanned(arc, root / "copy", "new")
    first = arc.ingest(old / "d", host="old", content="hash")
    found = arc.compare("old:", f"new:{root}/copy")
    assert (answer(found), statuses(found)) == ("UNKNOWN", {"": "unknown", "d/g": "same", "f": "extra"})
    [command] = [line for line in found.verdict.splitlines() if "run: fsarchive" in line]
    cli(*shlex.split(command.partition("run: fsarchive")[2]))
    assert arc.compare("old:", f"new:{root}/copy")
    assert not arc.compare("old:", f"new:{root}/copy", at=first)


def test_a_bind_mount_is_not_its_disk(arc, root, disk, mount):
    whole = make(disk().plug(root / "whole").folder, FILES)
    scanned(arc, mount(root / "part", "--bind", whole / "d"), "old", {})
    copy = scanned(arc, root / "copy", "new")
    found = arc.compare("old:", copy)
    assert answer(found) == "UNKNOWN"
    assert "shows only the folder /d of its volume" in found.verdict
    assert not arc.compare("old:", copy, trust_record=True)
    assert arc.compare(f"old:{root}/part", copy)
    arc.ingest(whole, host="old", content="hash", yes=True)
    assert arc.compare("old:", copy)


def test_a_machine_is_more_than_one_of_its_disks(arc, root, mount):
    scanned(arc, mount(root / "home"), None)
    found = arc.compare(f"{identity.host_name()}:", scanned(arc, root / "copy", "new"))
    assert answer(found) == "UNKNOWN"
    assert "run: fsarchive ingest / " in found.verdict


@pytest.mark.parametrize("auths", [None, "hr"])
def test_a_labelled_folder_is_part_of_its_disk(arc, root, mount, auths):
    old = scanned(arc, mount(root / "old"), "old")
    arc.ingest(old / "d", host="old", vis="hr")
    copy = scanned(arc, root / "copy", "new")
    assert bool(type(arc)(arc.path, auths=auths).compare("old:", copy)) == bool(auths)


def test_commands_that_change_or_copy_the_record_take_the_whole_host(arc, root, mount, tmp_path):
    old = mount(root / "old")
    arc.ingest(make(old, FILES), host="old", content="store")
    arc.tag("add", "old:", project="x")
    assert column(arc.tag("list", "old:")) == ["/"]
    arc.restore("old:", tmp_path / "back")
    assert (tmp_path / f"back{old}/f").read_text() == "1"
    arc.forget("old:", yes=True)
    assert (arc.hosts, len(arc.tag("list"))) == ([], 0)
