"""What real file systems hold."""

import errno
import os
import resource
import socket
import subprocess
import threading
from types import SimpleNamespace

import pytest

import fsarchive
from fsarchive import names
from fsarchive.posix import attributes, lister
from fsarchive.sources import local
from fsarchive.sources.local_files import LocalFile, LocalFolder
from tests import strategies, system
from tests.support import (
    Link,
    assert_matches,
    column,
    make,
    model_hashes,
    only,
    output_of,
    recorded_hashes,
    relative,
)


def test_names_that_are_not_utf8_come_back_as_bytes(arc, root, cli):
    system.linux()
    make(root, {b"n\xe8": "1", b"n\xe9": "2"})
    arc.ingest(root, content="store")
    assert column(arc.ls(root), "name") == ["n\U0010ffe8", "n\U0010ffe9"]
    assert cli("find", "n?", "-0").stdout == bytes(root) + b"/n\xe8\0" + bytes(root) + b"/n\xe9\0"
    assert cli("find", b"n\xe9").out == f"{root}/n\\xe9\n"
    assert cli("cat", bytes(root) + b"/n\xe9").out == "2"
    assert arc.cat(column(arc.ls(root))[0]) == b"1"


@pytest.mark.parametrize("name", [b"r[1]*?", b"a'b\"\\c", b"key=value", b"new\nline $x", b"n\xe8"])
def test_root_and_archive_may_have_any_name(tmp_path, name):
    system.linux()
    root = make(tmp_path / os.fsdecode(name) / "data", {"d/f": "x", os.fsdecode(name): "y"})
    arc = fsarchive.open(root.parent / os.fsdecode(name + b".fsa"), create=True)
    for _ in range(2):
        arc.ingest(root, content="store")
    assert_matches(arc, root)
    assert arc.cat(root / "d/f") == b"x"
    assert len(arc.find("f", under=root)) == 1
    assert output_of(
        system.program("duckdb"),
        "-init",
        "views.sql",
        "-csv",
        "-c",
        "select count(*) n from files",
        cwd=arc.path,
    ).split() == [b"n", b"2"]


def test_a_tree_deeper_than_path_max(arc, root):
    folder = os.open(root, os.O_RDONLY)
    for _ in range(30):
        os.mkdir("d" * 200, dir_fd=folder)
        folder = os.open("d" * 200, os.O_RDONLY, dir_fd=folder)
    os.write(os.open("leaf", os.O_WRONLY | os.O_CREAT, dir_fd=folder), b"deep")
    assert arc.ingest(root, content="store").status == "ok"
    assert arc.cat(f"{root}/{'/'.join(['d' * 200] * 30)}/leaf") == b"deep"
    assert only(arc.du(root, depth=0))["total_dirs"] == 30


@pytest.mark.parametrize("native", [True, False])
def test_a_large_folder_is_shared_out_without_loss(arc, root, monkeypatch, native):
    monkeypatch.setattr(local, "_BUDGET", 0)
    monkeypatch.setattr(lister, "NATIVE", native and lister.NATIVE)
    make(root, {f"file-{number}": "" for number in range(3000)})
    arc.ingest(root)
    assert_matches(arc, root)


def test_odd_times(arc, root, mount, cli):
    seconds = {"1901": -2_147_483_000, "2400": 13_569_465_600, "far": 2**55, "early": -(2**55)}
    for name, time in seconds.items():
        os.utime(make(root if name != "1901" else mount(root), {name: ""}) / name, ns=(time * 10**9 + 5,) * 2)
    arc.ingest(root)
    years = {row.name: row.mtime.year for row in arc.ls(root).df().itertuples()}
    assert years == {"1901": 1901, "2400": 2400, "far": 9999, "early": 1}
    assert only(arc.stat(root / "2400"))["mtime_ns"] == 5
    assert len(arc.sql("from dir_table").df()) > 16
    for format in ("table", "csv", "jsonl", "parquet"):
        assert cli("ls", root, "--format", format, env=os.environ | {"TZ": "America/Los_Angeles"}).stdout


def test_an_inode_above_2_to_the_63(arc, root, monkeypatch):
    add = lister.Raw.add

    def with_large_inode(self, task, name, s, *rest, **options):
        fields = {key: getattr(s, key) for key in dir(s) if key.startswith("st_")}
        add(self, task, name, type("Status", (), fields | {"st_ino": s.st_ino + 2**63}), *rest, **options)

    monkeypatch.setattr(lister.Raw, "add", with_large_inode)
    arc.ingest(make(root, {"f": "x"}), content="hash")
    assert arc.ls(root).df()["inode"].tolist() == [(root / "f").stat().st_ino + 2**63]


def test_hard_links_and_holes_count_as_in_du(arc, root):
    make(root, {"a/f": "x" * 10_000, "b": {}, "c/deep": {}})
    os.link(root / "a/f", root / "b/f")
    os.link(root / "a/f", root / "c/deep/f")
    with (root / "big").open("wb") as file:
        file.seek(2**39)
        file.write(b"middle")
        file.truncate(2**40)
    arc.ingest(root / "c")
    scan = arc.ingest(root, content="store")
    for path, allocated in arc.du(root, depth=9).select("path", "total_allocated").rows():
        assert allocated == int(output_of(system.gnu("du"), "-sB1", path).split()[0])
    assert scan.bytes_read < 20_000
    assert only(arc.stat(root / "big"))["sha256"] is None
    with arc.open_file(root / "big") as file:
        assert (file.seek(2**39 - 2), file.read(10), file.seek(0, 2)) == (2**39 - 2, b"\0\0middle\0\0", 2**40)


def test_special_files_give_attributes_only(arc, root, monkeypatch):
    make(root, {"loop": Link("loop"), "dangling": Link("nowhere"), "up": Link("..")})
    os.mkfifo(root / "notes.txt")
    monkeypatch.chdir(root)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("socket")
        assert arc.ingest(root, content="store").status == "ok"
    assert_matches(arc, root)


def test_pseudo_file_systems_and_other_mounts(arc, root, mount):
    mount(root / "proc", "-t", "proc", "proc")
    make(mount(root / "other"), {"f": "x"})
    assert arc.ingest(root, content="hash").skipped == {"pseudo": 1}
    assert relative(arc.find(), root) == [".", "other", "other/f", "proc"]
    scan = arc.ingest(root, one_file_system=True)
    assert (scan.removed, scan.skipped) == (0, {"pseudo": 1, "other-file-system": 1})
    assert relative(arc.find(), root) == [".", "other", "proc"]
    arc.ingest(root / "other")
    arc.ingest(root)
    assert relative(arc.find(), root) == [".", "other", "other/f", "proc"]


def test_snapshots_are_skipped_and_reported_unless_asked_for(arc, root):
    make(root, {".snapshot/f": "", "d/.zfs/f": "", "#snapshot/f": "", ".snapshots/1/f": ""})
    assert "4 snapshot folders" in arc.ingest(root).summary()
    assert relative(arc.find(), root) == [".", "d"]
    arc.ingest(root, snapshots=True)
    assert_matches(arc, root)


def test_placeholders_are_not_recalled_unless_asked_for(arc, root, monkeypatch):
    monkeypatch.setattr(attributes, "_TIERED", type("Any", (), {"__contains__": lambda *_: True})())
    os.truncate(make(root, {"stub": "", "real": "x" * 9000}) / "stub", 9000)
    assert arc.ingest(root, content="hash").skipped == {"offline": 1}
    assert only(arc.stat(root / "stub"))["content_flag"] == "offline"
    arc.ingest(root, recall=True)
    assert recorded_hashes(arc) == model_hashes(root)


def test_a_file_that_lustre_has_released_is_not_recalled(arc, root, monkeypatch, file_by_file):
    """Lustre's `mdt_pack_attr2body` gives such a file one block. Here a name stands for that state."""

    def as_lustre(name, **options):
        status = real(name, **options)
        if not isinstance(name, bytes) or not name.startswith(b"released"):
            return status
        fields = {field: getattr(status, field) for field in dir(status) if field.startswith("st_")}
        return os.stat_result(status, fields | {"st_blocks": 1})

    real = os.stat
    make(root, {"released": "x" * 9000, "released small": "x", "resident": "x" * 9000, "empty": ""})
    monkeypatch.setattr(os, "stat", as_lustre)
    monkeypatch.setattr(local.LocalTree, "_file_system", lambda *_: ("lustre", None))
    scan = arc.ingest(root, content="hash")
    assert (scan.skipped, scan.bytes_read) == ({"offline": 2}, 9000)
    arc.ingest(root, recall=True)
    assert recorded_hashes(arc) == model_hashes(root)


def test_sparse_files_get_their_hashes_where_seeking_misleads(arc, root, monkeypatch):
    def as_macos(descriptor, position, whence):
        """As gnulib's lseek.c describes it: from inside data, SEEK_DATA goes on to the next data."""
        if whence == os.SEEK_DATA:
            position = real(descriptor, position, os.SEEK_HOLE)
        found = real(descriptor, position, whence)
        if whence == os.SEEK_HOLE and found == os.fstat(descriptor).st_size:
            raise OSError(errno.ENXIO, "no hole is left")
        return found

    system.linux()
    with (root / "sparse").open("wb") as file:
        file.write(b"head")
        file.seek(1 << 20)
        file.write(b"tail")
    real = os.lseek
    monkeypatch.setattr(os, "lseek", as_macos)
    monkeypatch.setattr("fsarchive.posix.opening.sys", SimpleNamespace(platform="darwin"))
    arc.ingest(root, content="hash")
    assert recorded_hashes(arc) == model_hashes(root)


@pytest.mark.parametrize("content", ["hash", "store"])
def test_a_file_that_holds_more_than_its_size_gets_no_hash(arc, root, mount, content):
    make(root, {"version": ""})
    subprocess.run(["mount", "--bind", "/proc/version", root / "version"], check=True)
    try:
        scan = arc.ingest(root, content=content)
    finally:
        subprocess.run(["umount", root / "version"], check=True)
    assert "more than the 0 bytes" in scan.problems[0]
    assert column(arc.sql("from files"), "sha256") == [None]


def test_files_that_change_between_listing_and_reading(arc, root, monkeypatch, file_by_file):
    make(root, {"gone": "1", "grown": "2", "link": "3", "fifo": "4", "d/f": "5", "../secret/f": "secret"})
    opened, once = LocalFolder.open, threading.Lock()

    def meddle(self, name):
        if once.acquire(blocking=False):
            subprocess.run(
                "rm -r gone link fifo d; echo 2 >> grown; ln -s ../secret/f link; ln -s ../secret d; mkfifo fifo",
                shell=True,
                cwd=root,
                check=True,
            )
        return opened(self, name)

    monkeypatch.setattr(LocalFolder, "open", meddle)
    arc.ingest(root, content="store", workers=1)
    rows = {
        row["name"]: (row["size"], row["content_flag"], bool(row["sha256"])) for row in arc.sql("from files")
    }
    assert rows == {"grown": (3, None, True), "link": (1, "changing", False), "fifo": (1, "changing", False)}
    assert arc.cat(root / "grown") == b"22\n"
    arc.ingest(root)
    assert_matches(arc, root)


def test_a_file_that_keeps_changing_is_flagged(arc, root, monkeypatch, file_by_file):
    make(root, {"log": "start"})
    read = LocalFile.read

    def append_first(self, start, length):
        with (root / "log").open("ab") as file:
            file.write(b"+")
        return read(self, start, length)

    with monkeypatch.context() as patch:
        patch.setattr(LocalFile, "read", append_first)
        assert arc.ingest(root, content="store").status == "partial"
    row = only(arc.stat(root / "log"))
    assert (row["content_flag"], row["size"], arc.cat(root / "log")) == ("changing", 7, b"start++")
    assert arc.ingest(root).status == "ok"
    assert recorded_hashes(arc) == model_hashes(root)


@pytest.mark.parametrize("native", [True, False])
def test_a_folder_that_turns_into_a_link_is_not_followed(arc, root, monkeypatch, native):
    monkeypatch.setattr(lister, "NATIVE", native and lister.NATIVE)
    make(root, {"a/b/f": "", "../secret/b/hidden": ""})
    listing = local.LocalTree.list

    def swap(self, tasks):
        if tasks[0].folder.endswith("/a/b"):
            (root / "a").rename(root.parent / "moved")
            (root / "a").symlink_to("../secret")
        return listing(self, tasks)

    monkeypatch.setattr(local.LocalTree, "list", swap)
    arc.ingest(root)
    assert relative(arc.find(), root) == [".", "a", "a/b"]


def test_the_archive_inside_the_tree_is_left_out(root, tmp_path):
    make(root, {"f": "", "inner": {}, "tmp": {}, "../way": Link(root / "inner")})
    arc = fsarchive.open(tmp_path / "way" / "a.fsa", create=True)
    arc.ingest(root, content="store", temp_dir=root / "tmp")
    assert relative(arc.find(), root) == [".", "f", "inner", "tmp"]
    with pytest.raises(fsarchive.UsageError, match="part of the archive"):
        arc.ingest(arc.path)


def test_access_times_are_left_alone(arc, root):
    system.linux()
    paths = [make(root, {"d/f": "x"}), root / "d", root / "d/f"]
    for path in paths:
        os.utime(path, (1000, 2000))
    for _ in range(2):
        arc.ingest(root, content="hash")
    assert [path.stat().st_atime for path in paths] == [1000] * 3


@pytest.mark.parametrize(
    "patterns",
    [
        ["/cache"],
        ["*.tmp"],
        ["node_modules/"],
        ["*.tmp", "!keep.tmp"],
        ["*", "!*/", "!*.c"],
        ["a/**/x.tmp", "[bc].c"],
        ["cache", "!cache/f"],
        ["a/**", "!a/b.c"],
        ["é*", "a b"],
    ],
)
def test_excludes_work_as_in_gitignore(arc, root, tmp_path, patterns):
    files = ["cache/f", "a/cache/f", "a/x.tmp", "a/b/x.tmp", "keep.tmp", "d.tmp/keep.tmp", "node_modules/m.c"]
    make(root, dict.fromkeys([*files, "a/node_modules", "a/b.c", "new\nline/y.tmp", "été", "a b"], ""))
    arc.ingest(root, exclude=patterns)
    git = [system.program("git"), f"--git-dir={tmp_path}/git", f"--work-tree={root}"]
    output_of(*git, "init")
    listed = output_of(*git, "ls-files", "-z", "--others", *(f"--exclude={pattern}" for pattern in patterns))
    assert relative(arc.find(kind="file"), root) == sorted(listed.decode().split("\0")[:-1])


def test_typed_paths_mean_one_source(arc, root, monkeypatch):
    make(root.parent, {"data/f": "", "a": {}, "link": Link("data"), "deep/er/up": Link("../../a")})
    monkeypatch.chdir(root.parent)
    monkeypatch.setenv("HOME", str(root.parent))
    for typed in (
        "data/",
        "./data",
        "~/data",
        "a/../data",
        "link",
        "link/",
        f"here:{root}",
        f"/{root}//",
        "deep/er/up/../data",
    ):
        arc.ingest(typed)
        assert column(arc.ls(typed)) == [str(root / "f")]
    assert column(arc.sql("from sources"), "root") == [str(root)]


def test_look_alike_names_stay_distinct(arc, root):
    system.linux()
    arc.ingest(make(root, {name: name for name in strategies.AWKWARD_NAMES}), content="store")
    assert [arc.cat(root / name) for name in ("é", "e\u0301", "Docs", "docs")] == [
        "é".encode(),
        "e\u0301".encode(),
        b"Docs",
        b"docs",
    ]
    assert len(arc.find("é")) == len(arc.find("e\u0301")) == len(arc.find("DOCS", ignore_case=True)) == 2
    assert sorted(map(names.decode, column(arc.ls(root), "name"))) == sorted(strategies.AWKWARD_NAMES)


def test_acls_and_extended_attributes(arc, root):
    make(root, {"plain": "", "shared": "", "d": {}})
    output_of(system.program("setfacl"), "-m", "u:1234:rw", root / "shared")
    output_of(system.program("setfacl"), "-m", "u:7:r,d:g:99:rx", root / "d")
    os.setxattr(root / "plain", "user.note", b"\xff\0")
    arc.ingest(root)
    assert dict(arc.ls(root).select("name", "has_acl").rows()) == {"d": True, "plain": None, "shared": None}
    assert arc.ingest(root, xattrs=True, content="hash").changed == 0
    for name in ("d", "shared"):
        printed = output_of(system.program("getfacl"), "-ncE", root / name).decode().split()
        assert only(arc.stat(root / name))["acl"] == ",".join(printed)
    row = only(arc.stat(root / "plain"))
    assert (row["has_acl"], row["xattrs"]) == (False, {"user.note": b"\xff\0"})
    os.setxattr(root / "plain", "user.note", b"new")
    assert arc.ingest(root).changed == 1


def test_a_scan_needs_few_descriptors(root, cli):
    make(root, {f"d{number}/f": str(number) for number in range(600)})
    done = cli(
        "ingest",
        root,
        "--content",
        "store",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128)),
    )
    assert "600 files" in done.out
