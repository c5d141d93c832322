"""A wrong "yes" is data loss."""

import os
import time

import pytest

import fsarchive
from fsarchive.repository.store import Store
from fsarchive.sample.memory import MemoryTree
from fsarchive.scan.ingest import ingest
from fsarchive.scan.options import Options
from fsarchive.sources.local_files import LocalFile
from tests import system
from tests.archives import Machine
from tests.copies.conftest import statuses
from tests.support import Link, column, make, only, output_of


def test_every_status_with_both_disks_offline(arc, a, b, cli, disk):
    disks = [disk().plug(side) for side in (a, b)]
    make(a, {"same": "1", "d/old": "22", "edited": "333", "lost": "4444", "link": Link("x"), "empty": ""})
    make(b, {"same": "1", "new": "22", "edited": "33!", "more": "55555", "link": Link("x"), "empty": ""})
    arc.ingest(a, content="hash", host="laptop", exclude="*.tmp")
    arc.ingest(b, content="hash", host="usb")
    for each in disks:
        each.unplug()
    result = arc.compare(f"laptop:{a}", f"usb:{b}")
    assert statuses(result) == {
        **dict.fromkeys(("same", "link", "empty"), "same"),
        "d/old": "elsewhere",
        "edited": "different",
        "lost": "missing",
        "more": "extra",
    }
    moved = only(result.where("status = 'elsewhere'"))
    assert (moved["copy"], moved["copy_checked_at"]) == (
        str(b / "new"),
        only(arc.scans(host="usb"))["scanned_at"],
    )
    verdict = cli("compare", a, b, status=1).out
    assert (
        verdict.count("scanned 20"),
        "another disk (4)" in verdict,
        "NO: B has no copy of 2 files" in verdict,
    ) == (
        2,
        True,
        True,
    )
    assert "YES" in cli("compare", a / "d", b).out
    assert arc.compare(a / "same", b).contained


def test_a_file_is_never_its_own_copy(arc, root, a, b, mount):
    make(root, {"a/x": "twin", "a/y": "twin", "b": {}})
    os.link(a / "x", b / "x")
    mount(root / "bound", "--bind", a)
    arc.ingest(root, content="hash")
    arc.ingest(root, content="hash", host="client", yes=True)
    for other in (a, b, root, root / "bound", f"client:{a}"):
        assert set(statuses(arc.compare(a, other)).values()) == {"missing"}


def test_an_old_record_of_the_same_file_is_no_copy(arc, a, b):
    arc.ingest(make(b, {"moved": "1", "rewritten": "22"}), content="hash", host="old")
    a.mkdir()
    (b / "moved").rename(a / "moved")
    make(b, {"draft": "22"})
    (b / "draft").rename(b / "rewritten")
    arc.ingest(a.parent, content="hash")
    assert statuses(arc.compare(a, f"old:{b}"))["moved"] == "missing"
    assert statuses(arc.compare(b, f"old:{b}"))["rewritten"] == "missing"


@pytest.mark.parametrize(
    ("volume", "first_inode"), [("server:/export", 0), ("0a1b-uuid", 0), ("fuse.mergerfs:/pool", 5)]
)
def test_one_share_under_two_names_is_not_its_own_backup(arc, volume, first_inode):
    for host, tree_volume, skip in (("server", "0a1b-uuid", 0), ("client", volume, first_inode)):
        tree = MemoryTree(tree_volume, {"u": (1, "lab")}, {"lab": 1})
        for number in range(skip):
            tree.put(f"/elsewhere/{number}", b"", "u", 1)
        tree.put(f"/{host}/f", b"data", "u", 1_700_000_000_123_456)
        ingest(
            Store(arc.path),
            f"{host}:/{host}",
            Options({"content": "hash"}, open_tree=lambda _, tree=tree: tree),
        )
    assert not arc.compare("/client", "/server").contained
    assert not arc.duplicates()


@pytest.mark.parametrize(("level_a", "level_b"), [("none", "hash"), ("hash", "none")])
def test_without_hashes_it_is_unknown(arc, a, b, level_a, level_b):
    arc.ingest(make(a, {"f": "1", "no such size": "22"}), content=level_a)
    arc.ingest(make(b, {"f": "1"}), content=level_b)
    result = arc.compare(a, b)
    assert statuses(result) == {"f": "unknown", "no such size": "missing"}
    assert "--content hash" in result.verdict


@pytest.mark.parametrize("locked", ["a/d", "a/d/f", "b/d", "b/d/f"])
def test_what_could_not_be_read_is_unknown(arc, root, a, b, unprivileged, locked):
    first = arc.ingest(make(root, {"a/d/f": "1", "b/d/f": "1"}), content="hash")
    (root / locked).chmod(0)
    second = arc.ingest(root)
    (root / locked).chmod(0o700)
    assert (statuses(arc.compare(a, b))["d/f"], arc.compare(a, b).contained) == ("unknown", False)
    assert arc.compare(a, b, refresh=True).contained
    assert [arc.compare(a, b, at=scan).contained for scan in (first, second)] == [True, False]


def test_a_folder_that_was_never_listed_is_unknown(arc, root, a, b, unprivileged):
    (make(root, {"a/d/f": "1", "b/g": ""}) / "a/d").chmod(0)
    arc.ingest(root, content="hash")
    (a / "d").chmod(0o700)
    assert statuses(arc.compare(a, b))["d"] == "unknown"


def test_a_changing_file_is_unknown(arc, a, b, monkeypatch, file_by_file):
    arc.ingest(make(b, {"f": "1"}), content="hash")
    monkeypatch.setattr(LocalFile, "has_changed", lambda _: True)
    arc.ingest(make(a, {"f": "1"}), content="hash")
    assert statuses(arc.compare(a, b)) == {"f": "unknown"}


def test_refresh_sees_a_deleted_copy_and_names_what_is_out_of_reach(arc, a, b):
    for side in (a, b):
        arc.ingest(make(side, {"f": "1", "g": "22"}), content="hash")
    (b / "f").unlink()
    assert arc.compare(a, b, trust_record=True).contained
    assert not arc.compare(a, b, refresh=True).contained
    assert not arc.compare(a, b, trust_record=True).contained
    Machine("far").scan(arc)
    with pytest.raises(fsarchive.NotFoundError, match="cannot refresh far:/r"):
        arc.compare(a, "far:/r", refresh=True)


def test_verify_tells_corruption_from_edits_and_compare_heeds_it(arc, a, b, cli):
    files = {"fine": "1", "rotten": "22", "edited": "333", "gone": "4444"}
    for side in (a, b):
        arc.ingest(make(side, files), content="hash")
    assert "4 ok" in cli("verify", b).out
    before = (b / "rotten").stat()
    time.sleep(0.02)
    make(b, {"rotten": "2!", "edited": "33!"})
    os.utime(b / "rotten", ns=(before.st_atime_ns, before.st_mtime_ns))
    (b / "gone").unlink()
    found = {os.path.basename(row["path"]): row["status"] for row in arc.verify(b)}
    assert found == {"fine": "ok", "rotten": "corrupt", "edited": "changed", "gone": "missing"}
    assert str(b / "rotten") in cli("verify", b, status=1).out
    assert statuses(arc.compare(a, b, trust_record=True)) == dict.fromkeys(files, "unknown") | {
        "fine": "same"
    }


def test_bit_rot_on_a_real_disk_stays_flagged_through_rescans(arc, a, b, mount, tmp_path):
    image, text = tmp_path / "disk.img", b"the only copy " * 400
    output_of(system.program("mkfs.ext4"), "-q", image, "8M")
    for side in (a, mount(b, "-o", "loop", image)):
        arc.ingest(make(side, {"f": text}), content="hash")
    output_of("umount", b)
    with pytest.raises(fsarchive.NotFoundError, match="not mounted"):
        arc.verify(b)
    image.write_bytes(image.read_bytes().replace(b"only", b"0nly", 1))
    mount(b, "-o", "loop", image)
    assert only(arc.verify(b))["detail"] == "other bytes, with the same size and times"
    assert statuses(arc.compare(a, b, refresh=True)) == {"f": "unknown"}


def test_a_folder_above_a_root_was_not_scanned(arc, root, a, b, cli):
    make(root, {"a/x/f": "1", "a/precious": "22", "b/x/f": "1"})
    arc.ingest([a / "x", b], content="hash")
    assert (statuses(arc.compare(a, b))[""], bool(arc.compare(a, b)), bool(arc.compare(a / "x", b))) == (
        "unknown",
        False,
        True,
    )
    assert cli("duplicates", "--folders", "--prefer", b, "-0").stdout == bytes(a / "x") + b"\0"


@pytest.mark.parametrize("limit", [{"only": "folders"}, {"max_depth": 1}, {"one_file_system": True}])
def test_what_a_limit_cut_off_is_unknown(arc, a, b, mount, limit):
    make(mount(a / "d"), {"precious": "22"})
    arc.ingest(a, content="hash", **limit)
    arc.ingest(make(b, {"other": "1"}), content="hash")
    assert not arc.compare(a, b) and not arc.compare(a / "d", b)


@pytest.mark.parametrize("gone", ["rm -r b", "rm b/f", "rm -r b; ln -s a b"])
@pytest.mark.parametrize("noticed_by", ["look", "refresh", "ingest"])
def test_a_backup_that_is_gone_from_its_disk_is_in_doubt(arc, root, a, b, gone, noticed_by):
    make(root, {"a/f": "1", "b/f": "1"})
    arc.ingest([a, b], content="hash")
    output_of("sh", "-c", gone, cwd=root)
    if noticed_by == "ingest":
        arc.ingest([b])
    if noticed_by == "refresh":
        with pytest.raises(fsarchive.ArchiveError, match=str(b)):
            arc.compare(a, b, refresh=True)
    assert statuses(arc.compare(a, b, trust_record=noticed_by != "look")) == {"f": "unknown"}
    assert not list(arc.removable(arc.duplicates(prefer=b), trust_record=True))
    assert not arc.check()


def scan_photo(arc, host, folder, volume, *, over_sshfs=False, mtime=1_700_000_000_123_456):
    """sshfs makes inodes up, and gives the mtime, in whole seconds, as the ctime too."""
    tree = MemoryTree(volume, {"u": (1, "lab")}, {"lab": 1})
    tree.put("/other/inodes" * (1 + over_sshfs), b"", "u", 1)
    tree.put(f"{folder}/2026/f", b"data", "u", mtime - mtime % 10**6 * over_sshfs)
    ingest(Store(arc.path), f"{host}:{folder}", Options({"content": "hash"}, open_tree=lambda _: tree))
    return f"{host}:{folder}"


@pytest.mark.parametrize(
    ("host", "mounted", "is_copy"),
    [
        ("laptop", "me@nas:/home/me/photos", False),
        ("laptop", "an-alias:/home/me/photos/", False),
        ("laptop", "NAS.example.org:photos", False),
        ("laptop", "nas:/me/photos", False),  # its SFTP server shows /home as the root
        ("nas", "localhost:photos", False),
        ("laptop", "other:photos", True),
    ],
)
def test_an_sshfs_view_is_not_a_backup(arc, host, mounted, is_copy):
    served = scan_photo(arc, "nas", "/home/me/photos", "0a1b-uuid")
    view = scan_photo(arc, host, "/mnt", mounted, over_sshfs=True)
    for result in (arc.compare(served, view), arc.compare(view, served)):
        assert result.contained == is_copy
        assert ("another server" if is_copy else "may be the very same") in result.verdict
    assert bool(arc.duplicates()) == is_copy


@pytest.mark.parametrize(
    ("mtime", "is_copy"), [(1_700_000_000_123_456, False), (1_700_000_050_000_000, True)]
)
def test_another_path_on_the_same_server_may_be_a_link_to_the_folder(arc, mtime, is_copy):
    served = scan_photo(arc, "nas", "/home/me/photos", "0a1b-uuid")
    view = scan_photo(arc, "laptop", "/mnt", "nas:/backup", over_sshfs=True, mtime=mtime)
    assert only(arc.compare(served, view))["status"] == ("same" if is_copy else "unknown")
    scan_photo(arc, "nas", "/home/me/photos", "0a1b-uuid")  # so it was not just moved
    assert bool(arc.duplicates().where("redundant")) == is_copy


def test_an_sshfs_view_is_known_after_the_file_was_touched(arc):
    served = scan_photo(arc, "nas", "/photos", "0a1b-uuid", mtime=1_600_000_000_123_456)
    assert not arc.compare(served, scan_photo(arc, "laptop", "/mnt", "nas:/photos", over_sshfs=True))


def test_a_copy_on_nfs_at_the_same_path_is_a_backup(arc):
    mine = scan_photo(arc, "laptop", "/photos", "0a1b-uuid", mtime=1_700_000_000_000_001)
    result = arc.compare(mine, scan_photo(arc, "laptop", "/mnt", "nas:/photos"))
    assert only(result)["evidence"] == "another server"


@pytest.mark.parametrize(("there", "is_copy"), [("a", False), ("link", False), ("elsewhere", True)])
def test_a_listing_of_the_folder_itself_is_no_copy(arc, root, a, tmp_path, there, is_copy):
    arc.ingest(make(root, {"a/f": "1", "link": Link("a")}) / "a", content="hash")
    (listed := tmp_path / "list").write_bytes(output_of(system.program("sha256sum"), "f", cwd=a))
    arc.import_(listed, host="friend", root=root / there)
    assert arc.compare(a, f"friend:{root / there}").contained == is_copy
    assert (
        bool(list(arc.removable(arc.duplicates(prefer=f"friend:{root / there}"), trust_record=True)))
        == is_copy
    )


@pytest.mark.parametrize(
    "text",
    [
        "/d/\n/d/a/\n/d/b/\n",
        "/d/a/\0/d/b/\0",
        "File Name,Size,Allocated,Modified,Attributes,Files,Folders\r\n"
        '"C:\\d\\",0,0,2026/01/01 10:00:00,0,5,1\r\n"C:\\d\\a\\",0,0,2026/01/01 10:00:00,0,5,0\r\n',
    ],
)
def test_a_listing_of_folders_alone_does_not_show_that_they_are_empty(arc, b, tmp_path, text):
    arc.ingest(make(b, {"f": "1"}), content="hash")
    (listed := tmp_path / "list").write_bytes(text.encode())
    arc.import_(listed, host="far")
    assert "only folders" in str(column(arc.compare("far:", b), "reason"))
