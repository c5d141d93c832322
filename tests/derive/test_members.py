"""The table `members`: what needs a container's whole list, and when a container is read."""

import gzip
import os
import shutil
import subprocess

import pytest

import fsarchive
from fsarchive.views import derived
from tests.containers.packing import sha, tar


def stored(arc):
    state = arc._state()
    rows = derived.stored_rows(state, "members", derived.version_of(state, "members"))
    query = f"select position, error, unnest(value) from {rows} where position is not null order by position"
    with state.store.database.cursor() as cursor:
        return cursor.sql(query).to_arrow_table().to_pylist()


def recorded(arc, root, data):
    (root / "a.tar").write_bytes(data)
    arc.ingest(root, derive="members")
    return stored(arc)


def test_a_container_has_its_own_row_then_its_members_and_the_folders_that_they_imply(arc, root):
    rows = recorded(arc, root, tar(("d/e/x", b"1"), ("y", b"22")))
    assert [(row["position"], row["member"], row["kind"], row["sha256"]) for row in rows[1:]] == [
        (1, "d/e/x", "file", sha(b"1")),
        (2, "y", "file", sha(b"22")),
        (3, "d", "dir", None),
        (4, "d/e", "dir", None),
    ]
    assert (rows[0]["position"], rows[0]["member"], rows[0]["error"]) == (0, "", None)


def test_hard_links_and_repeated_names_are_what_tar_extracts(arc, root, tmp_path):
    members = [("a", b"first"), ("b", "a"), ("a", b"second"), ("c", "a"), ("d", "b"), ("d", "d"), ("d", "d")]
    members += [("e", b"third"), ("e", "b"), ("f", "e"), ("g", "nowhere")]
    rows = recorded(arc, root, tar(*members))
    (out := tmp_path / "out").mkdir()
    subprocess.run(["tar", "xf", root / "a.tar", "-C", out], capture_output=True)
    extracted = {file.name: sha(file.read_bytes()) for file in out.iterdir()}
    assert [row["member"] for row in rows[1:]] == [name for name, _ in members]
    assert {row["member"]: row["sha256"] for row in rows[1:] if not row["replaced"]} == extracted | {
        "g": None
    }
    assert "hard link" in rows[-1]["problem"]


def test_what_is_in_a_replaced_container_is_replaced_too(arc, root):
    rows = recorded(arc, root, tar(("in.tar", tar(("old/x", b"1"))), ("in.tar", tar(("new", b"2")))))
    assert {row["member"] for row in rows[1:] if not row["replaced"]} == {"in.tar", "in.tar/new"}


@pytest.mark.parametrize("content", ["none", "hash"])
def test_a_cut_container_keeps_its_first_members_and_fails_in_every_run(arc, root, content):
    (root / "a.tar").write_bytes(tar(("x", b"1"), ("y", os.urandom(5000)))[:3000])
    arc.ingest(root, content=content)
    for retry in (False, False, True):
        done = arc.derive("members", retry=retry)
        assert (done.computed, done.reused, done.failed, len(done.problems)) == (0, 0, 1, 1)
        rows = stored(arc)
        assert [row["sha256"] for row in rows[1:]] == [sha(b"1"), None]
        assert all(row["error"] for row in rows)


@pytest.mark.parametrize("is_nested", [False, True])
def test_a_stream_that_fails_its_checksum_vouches_for_none_of_its_members(arc, root, is_nested):
    inner = tar(("x", b"1"))
    damaged = bytearray(
        gzip.compress(tar(("a", b"2"), ("link", "a"), ("in.tar", inner), ("b", bytes(10**6))), 0)
    )
    damaged[500_000] ^= 1
    data = tar(("sound", b"3"), ("bad.tgz", bytes(damaged))) if is_nested else damaged
    rows = recorded(arc, root, data)
    assert {row["member"] for row in rows if row["sha256"]} == ({"sound", "bad.tgz"} if is_nested else set())
    for name in ("a", "link", "in.tar/x"):
        with pytest.raises(fsarchive.NotStoredError, match="no telling from where on"):
            arc.cat(root / "a.tar" / ("bad.tgz" if is_nested else "") / name)


def test_a_moved_or_copied_container_is_not_read_again(arc, root):
    (root / "a.tar").write_bytes(tar(("x", b"1")))
    arc.ingest(root, content="hash", derive="members")
    shutil.copy(root / "a.tar", root / "copy.tar")
    (root / "a.tar").rename(root / "moved.tar")
    assert arc.ingest(root).derived == ("members: 0 computed, 1 reused, 0 failed",)


def test_a_container_may_have_more_members_than_fit_one_piece(arc, root):
    names = [f"f{number}" for number in range(9000)]
    rows = recorded(arc, root, tar(*((name, name.encode()) for name in names)))
    assert [(row["member"], row["sha256"]) for row in rows[1:]] == [
        (name, sha(name.encode())) for name in names
    ]
