import gzip
import io
import os
import shlex
import shutil
import tarfile
import zipfile

import pytest

import fsarchive
from tests import system
from tests.support import Link, column, make, only, output_of


def tree(name):
    """No two have a content in common. The files have 100, 300 and 600 bytes."""
    files = {"a.csv": 100, "sub/b.csv": 300, "sub/c.csv": 600}
    return {path: f"{name} {path}".ljust(size) for path, size in files.items()} | {
        "empty": "",
        "link": Link("a.csv"),
    }


def pack(root, name, more=None):
    make(root / name, tree(name) | (more or {}))
    output_of(system.gnu("tar"), "cf", f"{name}.tar", name, cwd=root)
    return root / name


def rows(result, root):
    """By the container's name: its status, share, folder and whether it was extracted."""
    found = result.select("path", "status", "share", "folder", "extracted").rows()
    return {
        os.path.basename(path): (status, share, folder and os.path.relpath(folder, root), extracted)
        for path, status, share, folder, extracted in found
    }


@pytest.fixture(scope="module")
def disk_of_tarballs(tmp_path_factory):
    base = tmp_path_factory.mktemp("packed").resolve()
    arc, root = fsarchive.open(base / "test.fsa", create=True), base / "data"
    for name in (
        "kept",
        "renamed",
        "deleted",
        "edited",
        "no-empty",
        "no-link",
        "no-byte",
        "trashed",
        "twice",
    ):
        pack(root, name, {"tiny": "?", "huge": "x" * 10**5} if name == "no-byte" else None)
    shutil.rmtree(pack(root, "never"))
    shutil.copy(root / "never.tar", root / "never-copy.tar")
    shutil.rmtree(pack(root, "partly"))
    make(root, {"other": {"sub/c.csv": tree("partly")["sub/c.csv"]}, "twice/a.csv": "new".ljust(100)})
    output_of(system.gnu("tar"), "rf", "twice.tar", "twice/a.csv", cwd=root)
    make(root, {"cut.tar": (root / "kept.tar").read_bytes()[:-8000], "fake.zip": "text"})
    make(root, {"notes.txt.gz": gzip.compress(b"some notes"), "docs/my notes": "some notes"})
    with zipfile.ZipFile(root / "mac.zip", "w") as packed:
        packed.writestr("photos/2020/a", "one photo")
        packed.writestr("__MACOSX/a", "x")
    make(root, {"pictures/2020/a": "one photo"})
    arc.ingest(root, content="hash", derive="members")
    (root / "renamed").rename(root / "docs/new <name>")
    (root / "trashed").rename(root / ".Trash")
    shutil.rmtree(root / "deleted")
    make(root, {"edited/sub/b.csv": "edited"})
    for path in ("no-empty/empty", "no-link/link", "no-byte/tiny"):
        (root / path).unlink()
    arc.ingest(root)
    arc.ingest(f"zip::{root}/mac.zip", content="hash")
    return arc, root


def test_each_container_has_its_share_and_its_folder(disk_of_tarballs):
    arc, root = disk_of_tarballs
    found = arc.report("packed")
    assert rows(found, root) == {
        "kept.tar": ("all unpacked", 1, "kept", "yes"),
        "renamed.tar": ("all unpacked", 1, "docs/new <name>", "yes"),
        "deleted.tar": ("only packed", 0, "deleted", "yes, since gone"),
        "trashed.tar": ("only packed", 0, "trashed", "yes, since gone"),
        "edited.tar": ("partly unpacked", 0.7, "edited", "yes, since changed"),
        "no-empty.tar": ("partly unpacked", 0.999, "no-empty", "yes, since changed"),
        "no-link.tar": ("partly unpacked", 0.999, "no-link", "yes, since changed"),
        "no-byte.tar": ("partly unpacked", 0.999, "no-byte", "yes, since changed"),
        "twice.tar": ("partly unpacked", 1000 / 1100, "twice", "yes"),
        "never.tar": ("only packed", 0, None, None),
        "never-copy.tar": ("only packed", 0, None, None),
        "partly.tar": ("partly unpacked", 0.6, "other", "partly"),
        "notes.txt.gz": ("all unpacked", 1, "docs", None),
        "mac.zip": ("partly unpacked", 0.9, "pictures", None),
        "cut.tar": ("incomplete", None, "kept", "partly"),
        "fake.zip": ("no container", None, None, None),
    }
    assert "fsarchive compare " in found.note and ".tar/ " in found.note


def test_the_past_a_place_and_a_filter(disk_of_tarballs):
    arc, root = disk_of_tarballs
    first = min(column(arc.scans(), "scanned_at"))
    then = arc.report("packed", root / "deleted.tar", at=first)
    assert rows(then, root) == {"deleted.tar": ("all unpacked", 1, "deleted", "yes")}
    assert (only(then)["size"], only(then)["unpacked_size"]) == ((root / "deleted.tar").stat().st_size, 1000)
    assert not arc.report("packed", owner="nobody")


def test_what_is_unknown_says_what_settles_it(arc, root, cli):
    pack(root, "raw")
    arc.ingest(root)
    for status, extracted in (("not looked into", None), ("unknown", "probably")):
        found = arc.report("packed")
        assert rows(found, root) == {"raw.tar": (status, None, extracted and "raw", extracted)}
        cli(*shlex.split(found.note.partition("run: fsarchive ")[2]))
    assert only(arc.report("packed"))["share"] == 1


def test_a_copy_must_be_open_to_the_reader_and_seen_since_the_container_came(arc, root):
    pack(root, "hidden")
    make(root / "old", tree("old"))
    arc.ingest(root / "hidden", content="hash", vis="hr")
    arc.ingest(root / "old", content="hash")
    (root / "packed").mkdir()
    (root / "hidden.tar").rename(root / "packed/hidden.tar")
    output_of(system.gnu("tar"), "cf", "packed/old.tar", "--remove-files", "old", cwd=root)
    arc.ingest(root / "packed", derive="members")
    assert rows(arc.report("packed"), root) == {
        "hidden.tar": ("only packed", 0, None, None),
        "old.tar": ("unknown", None, "old", "yes"),
    }


def test_a_user_learns_nothing_of_what_they_may_not_read(arc, top):
    pack(top, "secret")
    pack(top, "open").chmod(0o700)
    (top / "secret.tar").chmod(0o600)
    arc.ingest(top, content="hash", derive="members")
    found = rows(fsarchive.open(arc.path, as_user="4321:4321").report("packed"), top)
    assert found["secret.tar"] == ("closed", None, None, None)
    assert found["open.tar"] == ("only packed", 0, None, None)


def test_the_folder_is_found_among_many_files_that_are_alike(arc, root):
    files = {f"pkg/{number}/LICENSE": "the same" for number in range(20)}
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as packed:
        packed.add(make(root.parent, files) / "pkg", "pkg")
    make(root, {f"{number}": files | {f"{number}.tar": buffer.getvalue()} for number in range(20)})
    make(root, {"z/renamed": {f"{name}/LICENSE": "the same" for name in "abcdef"}})
    output_of(system.gnu("tar"), "cf", "z.tar", "--transform=s/z.renamed/pkg/", "z/renamed", cwd=root)
    arc.ingest(root, content="hash", derive="members")
    expected = {f"{number}.tar": ("all unpacked", 1, f"{number}/pkg", "yes") for number in range(20)}
    expected["z.tar"] = ("all unpacked", 1, "z/renamed", "yes")
    assert rows(arc.report("packed"), root) == expected
