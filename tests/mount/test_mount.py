"""`mount`. The truth is the tree that was scanned, as ordinary tools see it."""

import errno
import mmap
import multiprocessing
import os
import random
import shutil
import signal
import subprocess
import sys
import time

import psutil
import pytest

import fsarchive
from fsarchive import MissingExtraError, SystemFailure, UsageError
from fsarchive.mount import folders
from fsarchive.posix.mounts import mount_table
from tests import system
from tests.access.people import ANN, homes
from tests.encrypted import also_encrypted
from tests.support import COMMAND, HOST, Link, command_line, make, output_of, walk

LARGE = random.Random(1).randbytes(9 << 20)


@pytest.fixture
def then(tmp_path):
    """Where to mount."""
    system.enter_private_mounts()
    system.program("fusermount3")
    yield tmp_path.resolve() / "then"
    assert not is_mounted(tmp_path.resolve() / "then")


def is_mounted(folder):
    return str(folder) in mount_table()


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def errno_of(call, *arguments):
    with pytest.raises(OSError) as raised:
        call(*arguments)
    return raised.value.errno


def described(folder, fields="%P %y %m %n %U %G %s %b %T@ %C@ %l"):
    return sorted(output_of("find", folder, "-printf", fields + r"\0").split(b"\0"))


@pytest.mark.parametrize("library", ["fuse3", ""])
def test_ordinary_tools_see_the_tree_as_it_was(arc, root, then, tmp_path, monkeypatch, library):
    monkeypatch.setenv("FUSE_LIBRARY_NAME", library)  # mfusepy prefers libfuse 2 where there is one
    odd = dict.fromkeys((b"n\xe8", b"n\xe9", "a\nb", "it's", "\U0010ff80", "-rf", "é"), "x")
    links = {"link": Link("a/f"), "dangling": Link(b"/no\xff")}
    make(root, {"a/f": "one", "a-b/large": LARGE, "a/empty": "", "none": {}, b"d\xff": odd} | links)
    os.link(root / "a/f", root / "a-b/same")
    with (root / "sparse").open("wb") as file:
        file.truncate(3 << 20)
    os.utime(root / "a/empty", ns=(0, -(10**18) + 1))
    os.setxattr(root / "a/f", "user.note", b"\0kept")
    (root / "a/f").chmod(0o4750)
    arc.ingest(root, content="store", xattrs=True)
    before, size = described(root), output_of("du", "-s", root).split()[0]
    root.rename(was := tmp_path / "was")
    arc.ingest(make(root, {"later": "x"}), yes=True)

    with arc.mount(root, then, at="previous") as shown:
        assert shown == then and described(then) == before
        assert output_of("du", "-s", then).split()[0] == size
        output_of("diff", "-r", "--no-dereference", was, then)
        assert output_of("rsync", "-aHXcni", f"{then}/", was) == b""
        output_of("cp", "-a", then, copy := tmp_path / "copy")
        with (
            (then / "a-b/large").open("rb") as file,
            mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as pages,
        ):
            assert pages[5_000_000:7_000_000] == LARGE[5_000_000:7_000_000]
        assert errno_of((then / "new").touch) == errno.EROFS
        assert errno_of((then / "later").stat) == errno.ENOENT
        assert {"ro", "nosuid", "nodev"} <= set(mount_table()[str(then)].options.split(","))
        stranger = ["setpriv", "--reuid=1234", "--regid=1234", "--clear-groups", "ls", "."]
        assert b"Permission denied" in subprocess.run(stranger, cwd=then, capture_output=True).stderr
    assert (copy / "a/f").samefile(copy / "a-b/same") and os.getxattr(copy / "a/f", "user.note") == b"\0kept"
    assert not then.exists()


def test_batches_and_pages_hold_every_entry_in_bounded_memory(arc, root, monkeypatch):
    monkeypatch.setattr(folders, "BATCH", 6)
    monkeypatch.setattr(folders, "KEPT", 20)
    wide = {f"a-b/{n:02}": "" for n in range(18)}
    make(root, {"a/x/y": "", "a.c/x": "", "a0/x/y/z": "", "b": {}, "a-b/05d/e": "", "c/inner/f": ""} | wide)
    for folder in ("a", "a-b", "a.c", "a0", "b", "c/inner"):
        arc.ingest(root / folder)
    shown, found = folders.Folders(arc._state(), str(root), pytest.fail), [str(root)]
    for path in found:
        if shown.find(path)[0].kind == "dir":
            found += (node.path for page in shown.pages(path) for node in page.values())
        assert sum(batch.size for batch in shown._batches.values()) <= 20
    assert sorted(map(os.fsencode, found)) == sorted(walk(root))
    assert all(shown.find(path)[0].path == path for path in reversed(found))
    assert shown.find(f"{root}/a-b/99") is None
    numbers = [node.number for page in shown.pages(f"{root}/a-b") for node in page.values()]
    assert numbers == sorted(set(numbers))  # or `find` would read a page for each entry


def test_what_the_archive_lacks_is_an_error(arc, root, then, capfd):
    make(root, {"stored/damaged": LARGE, "listed/f": "live", "listed/closed/f": "x", "listed/empty": {}})
    (root / "listed/closed").chmod(0)
    arc.ingest(root / "stored", content="store")
    with system.without_root_powers():
        arc.ingest(root / "listed", content="hash")
    [pack] = arc.path.rglob("packs/*.parquet")
    pack.chmod(0o600)
    with pack.open("r+b") as file:
        file.seek(6 << 20)
        file.write(bytes(100))
    with arc.mount(root, then):
        assert (then / "listed/f").stat().st_size == 4 and os.listdir(then / "listed/empty") == []
        assert errno_of((then / "listed/f").read_bytes) == errno.EIO
        assert errno_of((then / "stored/damaged").read_bytes) == errno.EIO
        assert errno_of(os.listdir, then / "listed/closed") == errno.EIO
        assert errno_of(os.stat, then / "listed/closed/f") == errno.EIO
    told = capfd.readouterr().err
    assert "--content store" in told and "are damaged" in told and "did not see" in told


def test_labels_and_a_users_view_hold(arc, top, then):
    make(homes(top), {"secret/plan": "x"})
    (top / "home").chmod(0o755)
    arc.ingest(top / "secret", vis="hr", content="store")
    arc.ingest(top, content="store")
    with fsarchive.open(arc.path, as_user=str(ANN)).mount(top, then):
        assert sorted(os.listdir(then)) == ["home", "pub"]
        assert (then / "home/ann/notes").read_bytes() == (top / "home/ann/notes").read_bytes()
        assert errno_of((then / "pub/key").read_bytes) == errno.EACCES
        assert errno_of(os.listdir, then / "home/bob") == errno.EACCES
    with fsarchive.open(arc.path, auths="hr").mount(top, then):
        assert (then / "secret/plan").read_text() == "x"


@also_encrypted
def test_an_archive_in_a_bucket_needs_no_disk(arc, root, then, open_bucket, monkeypatch):
    url = open_bucket("s3").url
    arc.ingest(make(root, {"d/f": "one"}), content="store")
    arc.export(url)
    shutil.rmtree(root)
    remote = fsarchive.open(url)
    monkeypatch.delenv("FSARCHIVE_PASSPHRASE", raising=False)
    with remote.mount(root, then):
        assert (then / "d/f").read_text() == "one"


def test_keys_that_are_no_file_names_do_not_spoil_a_listing(arc, then, tmp_path, capfd):
    keys = ["a", "a/b", "d//x", "d/../y", "d/ok"]
    (tmp_path / "keys.csv").write_text("path,size\n" + "".join(f"s3://lab/{key},1\n" for key in keys))
    command_line("import", tmp_path / "keys.csv")
    with arc.mount(f"{arc.hosts[0]}:/", then):
        assert os.listdir(then / "a") == ["b"] and "ok" in os.listdir(then / "d")
        output_of("ls", "-lR", then)
    assert "/a is left out" in capfd.readouterr().err


def test_a_mount_outlasts_the_files_of_its_commit(arc, root, then):
    arc.ingest(make(root, {"d/f": "one"}), content="store")
    with arc.mount(root, then):
        arc.ingest(make(root, {"d/f": "two", "d/g": "new"}))
        arc.compact()
        arc.vacuum(grace="0")
        assert os.listdir(then / "d") == ["f"] and (then / "d/f").read_text() == "one"


def test_a_mount_is_never_taken_for_a_copy(arc, root, then):
    ours, backup = make(root / "ours", {"d/f": "one"}), make(root / "backup", {"d/f": "one"})
    arc.ingest(root, content="store")
    assert arc.compare(ours, backup).contained
    shutil.rmtree(backup)
    with arc.mount(ours, backup):
        assert not arc.compare(ours, backup).contained
        assert not list(arc.removable(arc.duplicates(prefer=backup)))
        for folder in (backup, backup / "d"):
            with pytest.raises(UsageError, match="mount of an archive"):
                arc.ingest(folder, host="other")
        arc.ingest(root)
        assert len(arc.find("f")) == 1


@pytest.mark.parametrize("ignore_inodes", [False, True])
def test_a_mount_in_the_place_of_a_disk_is_not_that_disk(arc, root, then, disk, ignore_inodes):
    usb, ours = disk().plug(root / "usb"), make(root / "ours", {"f": "one"})
    arc.ingest([ours, make(usb.folder, {"f": "one"})], content="store", ignore_inodes=ignore_inodes)
    usb.unplug()
    place = f"{HOST}:{root}/usb"
    offline = arc.compare(ours, place).verdict
    with arc.mount(place, root / "usb"):
        assert not list(arc.removable(arc.duplicates(prefer=place)))
        assert arc.compare(ours, place).verdict == offline
        assert not arc.compare(ours, root / "usb")
        with pytest.raises(fsarchive.ArchiveError):
            arc.verify(place)


def test_a_scan_keeps_the_record_of_a_disk_in_whose_place_a_mount_is(arc, root, then, disk):
    usb = disk().plug(root / "usb")
    arc.ingest(make(root, {"usb/f": "one", "f": "one"}), content="store")
    usb.unplug()
    with arc.mount(root / "usb", root / "usb"):
        assert not list(arc.removable(arc.duplicates(prefer=f"{HOST}:{root}/usb")))
        assert arc.ingest(root).status == "partial"
    assert arc.cat(root / "usb/f") == b"one"


def test_what_is_forgotten_or_labelled_leaves_a_mount(arc, root, then):
    arc.ingest(make(root, {"kept": "1", "gone/f": "2", "hr/f": "3", "top/f": "4"}), content="store")
    with arc.mount(root, then):
        assert output_of("cat", then / "gone/f", then / "hr/f") == b"23"
        arc.forget(root / "gone", yes=True)
        arc.ingest(root / "hr", vis="hr")
        until(lambda: sorted(os.listdir(then)) == ["kept", "top"])
        assert {errno_of(open, then / name) for name in ("gone/f", "hr/f")} == {errno.ENOENT}
        assert (then / "kept").read_text() == "1"
    with arc.mount(root / "top", then):
        assert (then / "f").read_text() == "4"
        arc.forget(root / "top", yes=True)
        until(lambda: subprocess.run(["cat", then / "f"], capture_output=True).returncode)
        assert errno_of(open, then / "f") == errno.EIO


def test_it_unmounts_after_an_exception_though_busy_or_forked(arc, root, then):
    arc.ingest(make(root, {"f": "one"}), content="store")
    mount = arc.mount(root, then)
    with pytest.raises(KeyError), mount:
        forked = multiprocessing.get_context("fork").Process(target=mount.stop)
        forked.start()
        forked.join()
        held = (then / "f").open()
        raise KeyError
    assert not is_mounted(then) and errno_of(held.read) == errno.ENOTCONN


@pytest.mark.parametrize(
    ("number", "whom", "status"),
    [
        (signal.SIGINT, "command", 0),
        (signal.SIGTERM, "command", 0),
        (signal.SIGHUP, "command", 0),
        (signal.SIGKILL, "command", -9),
        (signal.SIGKILL, "server", 1),
        (signal.SIGKILL, "server and command", -9),
    ],
)
def test_the_command_unmounts_however_it_ends(prebuilt, then, number, whom, status):
    arc, root = prebuilt({"f": "one"})
    command = ["env", "--default-signal", *COMMAND, "-a", arc.path, "mount", root, then]
    with psutil.Popen(command, stderr=subprocess.PIPE) as process:
        assert b"is mounted at" in process.stderr.readline()
        [server] = process.children()
        busy = os.open(then, os.O_RDONLY)
        for name, each in (("command", process), ("server", server)):
            if name in whom:
                each.send_signal(number)
        assert process.wait() == status
        if status < 0:
            until(lambda: not is_mounted(then))
        assert not is_mounted(then)
        os.close(busy)


def test_what_cannot_be_mounted_says_why(arc, root, then, monkeypatch):
    arc.ingest(make(root, {"f": "one"}))
    assert "is not empty" in command_line("mount", root, root, status=2).err
    assert "mount the folder that holds it" in command_line("mount", root / "f", then, status=2).err
    assert "inside the archive" in command_line("mount", root, arc.path / "x", status=2).err
    with monkeypatch.context() as patch, pytest.raises(MissingExtraError, match=r"\[mount\]"):
        patch.setitem(sys.modules, "mfusepy", None)
        arc.mount(root, then)
    with monkeypatch.context() as patch, pytest.raises(SystemFailure, match="fuse3"):
        patch.setenv("PATH", "")
        arc.mount(root, then)
    monkeypatch.setenv("FUSE_LIBRARY_PATH", str(root / "f"))  # only the server has yet to load it
    with pytest.raises(SystemFailure, match=f"cannot mount at {then}: {root}/f"):
        arc.mount(root, then)
    assert not then.exists()
