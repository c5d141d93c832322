"""What `duplicates` calls redundant, and what `-0` hands to rm."""

import os
import shutil

import pytest

import fsarchive
from tests import system
from tests.copies.conftest import backdate, removable
from tests.support import Link, column, make, output_of, relative


def test_bytes_are_compared_now_even_if_size_and_times_are_as_recorded(arc, root, disk):
    portable, text = disk().plug(root / "usb"), b"the only copy " * 400
    arc.ingest(make(root, {"usb/f": text, "home/f": text}), content="hash")
    assert removable(arc, root, prefer=root / "usb") == ["home/f"]
    portable.unplug()
    portable.image.write_bytes(portable.image.read_bytes().replace(b"only", b"0nly", 1))
    portable.plug(root / "usb")
    for preferred in ("usb", "home"):
        assert removable(arc, root, prefer=root / preferred, trust_record=True) == []


@pytest.mark.parametrize("folders", [False, True])
def test_a_copy_on_another_disk_mounted_offline_and_moved(arc, root, disk, cli, folders):
    disks = {name: disk().plug(root / name) for name in ("one", "two")}
    for name in disks:
        make(root / name, {"d/f": "same", "d/g": "too", name: name})
    for name in disks:
        arc.ingest(root / name, content="hash", host=name)
    asked, expected = {"prefer": f"one:{root}/one", "folders": folders}, ["d"] if folders else ["d/f", "d/g"]
    assert removable(arc, root / "two", f"two:{root}/two", **asked) == expected
    disks["one"].unplug()
    assert removable(arc, root, **asked) == []
    assert "--trust-record" in cli("duplicates", "-0", "--prefer", asked["prefer"]).err
    assert removable(arc, root / "two", trust_record=True, **asked) == expected
    disks["two"].unplug()
    make(root, {"two/d/f": "same", "two/d/g": "too"})  # not that disk's
    assert removable(arc, root, trust_record=True, **asked) == []
    disks["two"].plug(root / "moved")
    assert removable(arc, root / "moved", trust_record=True, **asked) == expected


@pytest.mark.parametrize(
    "change", ["rm -r k", "rm -r k; ln -s r k", "ln -sf ../r/f k/f", "mount --bind r k", "mount --bind k r"]
)
def test_a_copy_to_keep_that_is_gone_is_not_taken_for_offline(arc, root, mount, change):
    for name in "kr":
        arc.ingest(make(root / name, {"f": "same"}), content="hash", host=name)
    found = arc.duplicates(prefer=root / "k")
    if change.startswith("mount"):
        mount(root / change[-1], "--bind", root / change[-3])
    else:
        output_of("sh", "-c", change, cwd=root)
    assert not list(arc.removable(found, trust_record=True))


def test_another_hosts_paths_are_never_printed(arc, root, tmp_path):
    arc.ingest(make(root, {"a": "one", "b": "the only copy"}), content="hash")
    (listed := tmp_path / "list").write_bytes(
        output_of(system.program("sha256sum"), "a", cwd=root)[:66] + b"b\n"
    )
    arc.import_(listed, host="friend", root=root)
    assert removable(arc, root, trust_record=True) == []


def test_a_filtered_result_still_knows_its_copy_to_keep(arc, root):
    arc.ingest(make(root, {"k/f": "same", "x": "same", "y": "same"}), content="hash")
    found = arc.duplicates(prefer=root / "k").where("redundant and path like '%y'")
    assert list(arc.removable(found)) == [bytes(root / "y")]
    (root / "k/f").unlink()
    assert not list(arc.removable(found))


def test_the_past_marks_nothing_and_is_refused(arc, root, cli):
    scan = arc.ingest(make(root, {"d/a": "same", "e/a": "same"}), content="hash")
    for folders in (False, True):
        past = arc.duplicates(at=scan, folders=folders)
        assert column(past, "redundant") == [False, False]
        with pytest.raises(fsarchive.UsageError, match="past"):
            arc.removable(past, folders=folders)
    cli("duplicates", "-0", "--at", scan.id, status=2)


def test_all_in_any_preferred_place_stays(arc, root, cli):
    arc.ingest(make(root, dict.fromkeys(("m/1/p", "m/2/p", "n/p", "inbox/p"), "photo")), content="hash")
    for flags, printed in (([], "inbox/p"), (["--folders"], "inbox")):
        done = cli("duplicates", root, "--prefer", root / "m", "--prefer", root / "n", "-0", *flags)
        assert done.stdout == bytes(root / printed) + b"\0"
    assert removable(arc, root, root / "m/1", prefer=root / "m") == []


@pytest.mark.parametrize(
    "links",
    [
        {"d/l": "new"},
        {"elsewhere/l": "../d/./new"},
        {"d/l": "{root}/d/new"},
        {"elsewhere/dir": "../d", "elsewhere/l": "dir/new"},
        {"elsewhere/deep": "../d/sub", "elsewhere/l": "deep/../new"},
        {"d/l": "{outside}/d/new", "d/loop": "loop"},
    ],
)
def test_no_recorded_link_is_left_dangling(arc, root, tmp_path, links):
    (tmp_path / "outside").symlink_to(root)
    make(root, {"d": {"old": "same", "new": "same", "third": "same", "sub": {}}})
    make(root, {name: Link(to.format(root=root, outside=tmp_path / "outside")) for name, to in links.items()})
    arc.ingest(root, content="hash")
    assert removable(arc, root, root / "d", prefer=root / "d/old") == ["d/third"]


def test_what_a_preferred_place_reaches_through_links_stays(arc, root):
    make(root, {"originals/raw": Link("../raw"), "raw/more": Link("../more")})
    arc.ingest(make(root, dict.fromkeys(("a/x", "raw/x", "more/x"), "same")), content="hash")
    assert removable(arc, root, prefer=root / "originals") == ["a/x"]


def test_a_folder_that_a_link_leads_into_stays(arc, root):
    inner = {"f": "same", "own": Link("f")}
    arc.ingest(
        make(root, {"v1": inner, "v2": inner, "v3": inner, "v4": inner, "l": Link("v2"), "m": Link("v3/f")}),
        content="hash",
    )
    assert removable(arc, root, folders=True) == ["v4"]


@pytest.mark.parametrize("inside", [".git", ".hg", ".svn", "bare.git", "Tool.app", "Mine.photoslibrary"])
def test_repositories_and_packages_stay_whole(arc, root, inside):
    arc.ingest(
        make(root, {f"{top}/{inside}/data/f": "same" for top in ("one", "two")} | {"z": "same"}),
        content="hash",
    )
    assert removable(arc, root) == removable(arc, root, folders=True) == []
    assert relative(arc.duplicates().where("keep"), root) == ["z"]


@pytest.mark.parametrize(
    "trash", [".Trash-1000/files", ".local/share/Trash/files", "$RECYCLE.BIN", ".Trashes/501"]
)
def test_a_copy_in_the_trash_is_never_kept(arc, root, trash):
    make(root, {f"{trash}/d/f": "same", "z/f": "same", f"{trash}/g": "gone", f"{trash}/h": "gone"})
    backdate(root / trash / "d/f")
    arc.ingest(root, content="hash")
    assert (removable(arc, root), removable(arc, root, folders=True)) == ([f"{trash}/d/f"], [f"{trash}/d"])
    assert relative(arc.duplicates(prefer=root / trash).where("keep or redundant"), root) == ["z/f"]


@pytest.mark.parametrize("extra", ["x.tmp", ".snapshot/x", "hr/x", "later"])
def test_a_folder_goes_only_if_all_in_it_was_compared(arc, root, extra):
    make(root, {name: {"f": "same"} for name in ("a", "b", "c")} | {f"b/{extra}": "only"})
    if extra == "later":
        (root / "b/later").rename(root.parent / "later")
    if extra == "hr/x":
        arc.ingest(root / "b/hr", vis="hr")
    arc.ingest(root, content="hash", exclude="*.tmp")
    if extra == "later":
        (root.parent / "later").rename(root / "b/later")
    else:
        assert "b" not in relative(arc.duplicates(folders=True).where("redundant"), root)
    assert removable(arc, root, folders=True) == ["c"]


def test_shared_blocks_are_not_reclaimable(arc, root, disk):
    disk("xfs").plug(root)
    make(root, {"a/f": os.urandom(1 << 20), "b": {}, "c": {}})
    output_of("cp", "--reflink=always", root / "a/f", root / "b/f")
    arc.ingest(root, content="hash")
    assert [set(column(arc.duplicates(folders=f), "reclaimable")) for f in (False, True)] == [{0}, {0}]
    (root / "c/f").write_bytes((root / "a/f").read_bytes())
    arc.ingest(root)
    assert [set(column(arc.duplicates(folders=f), "reclaimable")) for f in (False, True)] == [{1 << 20}] * 2


def test_two_spellings_recorded_by_an_older_release_are_one_file(arc, root, disk, monkeypatch):
    disk("exfat").plug(root)
    backdate(make(root, {"Photos/p": "the only copy"}) / "Photos/p")
    with monkeypatch.context() as patched:
        patched.setattr("fsarchive.scan.ingest.true_path", os.path.realpath)
        arc.ingest([root / "Photos", root / "photos"], content="hash")
    assert len(arc.find("p")) == 2
    assert not arc.duplicates() and not arc.compare(root / "Photos", root / "photos")
    shutil.copytree(root / "Photos", root / "Copy")
    arc.ingest(root / "Copy", content="hash")
    assert arc.compare(root / "Photos", root / "Copy")


@pytest.mark.parametrize("folders", [False, True])
def test_a_repository_is_known_by_what_it_holds(arc, root, folders):
    for name in ("one", "two"):
        output_of(system.program("git"), "init", "--quiet", "--bare", root / name)
        make(root / name, {"objects/ab/cd": "object"})
    arc.ingest(root, content="hash")
    assert arc.duplicates(folders=folders) and removable(arc, root, folders=folders) == []


def test_a_link_in_a_labelled_folder_protects_its_target(arc, root):
    make(root, {"a/f": "1", "b/f": "1", "hr/a": Link("../a/f"), "hr/b": Link("../b/f")})
    arc.ingest(root / "hr", vis="hr")
    arc.ingest(root, content="hash")
    assert arc.duplicates() and removable(arc, root) == []


@pytest.mark.parametrize("folder", ["@Recently-Snapshot", ".stversions", ".dropbox.cache", "lost+found"])
def test_a_copy_that_will_expire_is_not_the_one_kept(arc, root, folder):
    backdate(make(root, {f"{folder}/f": "1", "live/f": "1"}) / folder / "f")
    arc.ingest(root, content="hash")
    assert removable(arc, root) == [f"{folder}/f"]


@pytest.mark.parametrize("folders", [False, True])
def test_the_copy_on_a_disk_is_kept_before_one_in_memory(arc, root, mount, folders):
    make(mount(root / "a"), {"d/f": "same"})
    arc.ingest(make(root, {"b/d/f": "same", "b/other": "other"}), content="hash")
    assert removable(arc, root, folders=folders) == ["a/d" if folders else "a/d/f"]


def test_a_zip_file_that_holds_a_copy_to_keep_stays(arc, root):
    shutil.copy(shutil.make_archive(root / "y", "zip", make(root / "d", {"f": "same"})), root / "z.zip")
    arc.ingest(root, content="hash")
    arc.ingest(f"zip::{root}/z.zip", content="hash")
    assert sorted(arc.removable(arc.duplicates(prefer=f"zip::{root}/z.zip"))) == [bytes(root / "d/f")]
