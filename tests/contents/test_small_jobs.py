"""Small files read in batches, small scans of large archives, and the hashes of twins."""

import hashlib
import os
import time
from random import Random
from threading import Event, Timer

import pytest
from cryptography.exceptions import UnsupportedAlgorithm

from fsarchive import digests
from fsarchive.contents.index import Index
from fsarchive.posix import lister
from fsarchive.sources.local import LocalTree
from tests import system
from tests.support import Link, assert_matches, column, make, model_hashes, output_of, recorded_hashes

native = pytest.mark.skipif(not lister.NATIVE, reason="needs the C extension")


@pytest.mark.parametrize("content", ["hash", "store"])
def test_files_read_in_batches_are_recorded_as_they_are(arc, root, content, in_batches):
    system.linux()
    files = {f"d{n % 3}/f{n}": Random(n % 7).randbytes(n % 7 * 50_000) for n in range(20)}
    make(root, files | {os.fsdecode(b"n\xe8"): b"odd", "acl": b"acl", "holes": b"x"})
    os.truncate(root / "holes", 100_000)
    output_of(system.program("setfacl"), "-m", "u:7:r", root / "acl")
    os.utime(root / "d1/f1", (1, 2))
    arc.ingest(root, content=content)
    assert (root / "d1/f1").stat().st_atime == 1
    assert_matches(arc, root)
    assert recorded_hashes(arc) == model_hashes(root)
    assert column(arc.sql("from files where has_acl"), "name") == ["acl"]
    assert set(column(arc.sql("from files where name like 'f%'"), "md5")) == {
        hashlib.md5(data).hexdigest() for data in files.values()
    }
    assert arc.ingest(root).bytes_read == 0
    assert content == "hash" or all(arc.cat(root / name) == data for name, data in files.items())


@native
def test_a_batch_leaves_out_whatever_is_not_as_listed(root, in_batches):
    make(root, {"d/f": "plain", "grown": "longer", "link": Link("d/f"), "via": Link("d"), "holes": ""})
    os.mkfifo(root / "fifo")
    os.truncate(root / "holes", 9000)
    sizes = {
        "grown": 3,
        "link": 5,
        "via/f": 5,
        "fifo": 0,
        "holes": 9000,
        "gone": 1,
        "/proc/version": 0,
        "d/f": 5,
    }
    asked = [(*os.path.split(root / name), size) for name, size in sizes.items()]
    entries, contents = LocalTree().read_whole(asked)
    assert (entries["parent"].to_pylist(), contents) == ([f"{root}/d"], {7: b"plain"})


@native
def test_a_batch_takes_no_file_that_is_new_or_changes_meanwhile(root):
    size, stop = 200_000, Event()
    asked = [(bytes(make(root, {"f": bytes(size)})), b"f", size)]
    assert not LocalTree().read_whole([(str(root), "f", size)])[1]

    def rewrite():
        with (root / "f").open("r+b", buffering=0) as file:
            while not stop.is_set():
                os.pwrite(file.fileno(), b"1" * size, 0)

    time.sleep(1.02 - time.time() % 1)  # the extension counts in whole seconds
    settled = time.time_ns()
    Timer(0.002, rewrite).start()
    try:
        found = lister.read_whole(asked * 200, settled)[1]
    finally:
        stop.set()
    assert {bytes(data) for data in found.values()} <= {bytes(size)}


def test_a_small_scan_lists_only_its_own_chunks_and_stores_none_twice(arc, root, monkeypatch):
    def noted(connection, pieces, path):
        listed.append(connection.execute(f"select count(*) from {pieces}").fetchall()[0][0])
        return real(connection, pieces, path)

    listed, real = [], Index.of
    arc.ingest(make(root, {"old": "".join(f"{n:4}" for n in range(500)), "whole": "abcd"}), chunk_size=4)
    monkeypatch.setattr("fsarchive.scan.readers._FEW_CHUNKS", 0)
    monkeypatch.setattr(Index, "of", noted)
    arc.ingest(make(root, {"new": "   7new!abcd", "part": " 499", "twin": "abcd"}))
    packs = arc._store.contents(arc._store.head().catalog()).packs
    assert (listed, sum(pack.rows for pack in packs)) == ([3], 502)
    assert arc.cat(root / "new") == b"   7new!abcd" and not arc.check(read_data=True)


@pytest.mark.parametrize("content", ["hash", "store"])
def test_twins_get_their_md5_when_the_level_is_raised(arc, root, tmp_path, content):
    os.link(make(root, {"a": "twin", "b": "twin"}) / "a", root / "c")
    arc.ingest(root, content="duplicates")
    (tmp_path / "list").write_bytes(output_of(system.gnu("md5sum"), "a", "b", "c", cwd=root))
    arc.import_(tmp_path / "list", host="friend", root="/copy")
    before = arc.compare("friend:/copy", root)
    assert set(column(before, "status")) - {"extra"} == {"unknown"} and "--content hash" in before.note

    scan = arc.ingest(root, content=content)

    assert (scan.changed, scan.bytes_read) == (0, 8)
    assert set(column(arc.sql("from files"), "md5")) == {hashlib.md5(b"twin").hexdigest()}
    assert set(column(arc.compare("friend:/copy", root), "status")) == {"same"}
    assert arc.ingest(root).bytes_read == 0


def test_md5_is_computed_where_cryptography_refuses_it(monkeypatch, request):
    def refuse(_):
        raise UnsupportedAlgorithm("FIPS mode")

    monkeypatch.setattr("cryptography.hazmat.primitives.hashes.Hash", refuse)
    digests._blank_md5.cache_clear()
    request.addfinalizer(digests._blank_md5.cache_clear)
    assert digests.Hasher().add(b"abc").digests().md5 == hashlib.md5(b"abc").hexdigest()
