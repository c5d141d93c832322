import errno
import hashlib
import io
import os
import threading
from random import Random

import fsspec
import pandas as pd
import pyarrow.parquet as pq
import pytest
from fsspec import filesystem
from hypothesis import given
from hypothesis import strategies as st

import fsarchive
from fsarchive import digests
from fsarchive.contents.packs import PackWriter
from fsarchive.contents.writer import ContentWriter
from fsarchive.digests import Recent
from fsarchive.scan import workspace
from fsarchive.sources.local_files import LocalFile
from fsarchive.sources.paged import RemoteFile
from tests.support import Link, column, make, model_hashes, only, output_of, recorded_hashes, size_on_disk

MEGA = 1 << 20


def test_equal_content_is_stored_once_across_files_scans_hosts_and_chunkings(arc, tmp_path):
    small, large = Random(1).randbytes(MEGA), Random(2).randbytes(9 * MEGA)
    for host, chunk_size in (("a", None), ("a", None), ("b", None), ("c", 100_000)):
        tree = make(tmp_path / host, {"one": small, "two": small, "large": large})
        arc.ingest(tree, content="store", host=host, chunk_size=chunk_size)
    assert size_on_disk(arc.path / "public/data") < 10.1 * MEGA
    assert arc.cat(f"c:{tmp_path}/c/large") == large


def test_a_small_edit_to_a_large_file_stores_little(arc, root):
    data = Random(3).randbytes(24 * MEGA)
    first = arc.ingest(make(root, {"f": data}), content="store")
    edited = data[: 5 * MEGA] + b"inserted" + data[5 * MEGA :]
    assert arc.ingest(make(root, {"f": edited})).bytes_stored < 2 * MEGA
    assert (arc.cat(root / "f", at=first), arc.cat(root / "f")) == (data, edited)


def test_two_files_with_one_md5_are_both_kept(arc, root, monkeypatch):
    class Colliding:
        copy = staticmethod(lambda: Colliding)
        update = staticmethod(lambda data: None)
        hexdigest = staticmethod(lambda: "0" * 32)

    monkeypatch.setattr(digests, "_blank_md5", lambda: Colliding)
    arc.ingest(make(root, {"a/f": "one", "b/f": "two"}), content="store")
    assert set(column(arc.sql("from files"), "md5")) == {"0" * 32}
    assert (arc.cat(root / "a/f"), arc.cat(root / "b/f")) == (b"one", b"two")
    assert not arc.duplicates()
    assert only(arc.compare(root / "a", root / "b"))["status"] == "different"


@pytest.mark.parametrize("chunk_size", [None, 1000, 70_000])
def test_a_file_with_holes_reads_back_from_any_position(arc, root, chunk_size):
    random = Random(4)
    with (root / "f").open("wb") as file:
        for start in (50_000, 400_000):
            file.seek(start)
            file.write(random.randbytes(130_000))
        file.truncate(MEGA + 7)
    data = (root / "f").read_bytes()
    assert arc.ingest(root, content="store", chunk_size=chunk_size).bytes_read < MEGA // 2
    assert only(arc.stat(root / "f"))["sha256"] == hashlib.sha256(data).hexdigest()
    with arc.open_file(root / "f") as file:
        for start, length in (
            (random.randrange(len(data) + 9), random.randrange(200_000)) for _ in range(30)
        ):
            file.seek(start)
            assert file.read(length) == data[start : start + length]
    chunks = column(arc.sql("from data_table where colf = '~chunk' order by colq"), "value")
    assert b"".join(chunks) == data
    assert not chunk_size or {len(chunk) for chunk in chunks[:-2]} == {chunk_size}


@given(st.lists(st.integers(0, 9000) | st.binary(max_size=3) | st.just(b"x" * 5000), max_size=6))
def test_the_sparse_digest_depends_only_on_the_bytes(blocks):
    dense = b"".join(bytes(block) for block in blocks)
    found = [
        digests.digest(given, digests.SparseHasher())
        for given in (blocks, [dense], [dense + b"\0"], [b"\1" + dense[1:]])
    ]
    assert found[0] == found[1] != found[2]
    assert (found[3] == found[1]) == dense.startswith(b"\1")


def test_cat_says_why_it_cannot(arc, root):
    arc.ingest(make(root, {"f": "x", "d": {}, "link": Link("f")}))
    (root / "f").unlink()
    for name, error, reason in (
        ("f", fsarchive.NotStoredError, "--content store"),
        ("d", fsarchive.UsageError, "is a folder"),
        ("link", fsarchive.UsageError, "symlink to f"),
        ("typo", fsarchive.NotFoundError, "not in the archive"),
    ):
        with pytest.raises(error, match=reason):
            arc.cat(root / name)


def test_pandas_and_pyarrow_read_any_version_through_fsspec(arc, root):
    first = arc.ingest(
        make(root, {"d/t.csv": "n\n1\n", "t.parquet": pd.DataFrame({"n": [7]}).to_parquet()}), content="store"
    )
    arc.ingest(make(root, {"d/t.csv": "n\n2\n", "r[1].txt": "brackets"}))
    for prefix in ("", "here:", "here"):
        assert pd.read_csv(f"fsarchive://{prefix}{root}/d/t.csv")["n"].tolist() == [2]
        assert filesystem("fsarchive").glob(f"{prefix}{root}/**/*.csv") == [f"{prefix}{root}/d/t.csv"]
    options = {"archive": arc.path, "at": first.id}
    assert pd.read_csv(f"fsarchive://{root}/d/t.csv", storage_options=options)["n"].tolist() == [1]
    assert pd.read_parquet(f"fsarchive://{root}/t.parquet")["n"].tolist() == [7]
    files = filesystem("fsarchive")
    assert pq.read_table(f"{root}/t.parquet", filesystem=files).to_pydict() == {"n": [7]}
    assert files.cat_file(f"{root}/r[1].txt", -3) == b"ets"
    assert not files.exists(f"{root}/typo")
    assert isinstance(files.open(f"{root}/d/t.csv", "r"), io.TextIOBase)
    for write in (lambda path: files.open(path, "wb"), files.rm, files.mkdir):
        with pytest.raises(PermissionError, match="read-only"):
            write(f"{root}/d/t.csv")


def test_a_recursive_get_through_fsspec_makes_links_again(arc, root, tmp_path):
    links = {"d/link": Link("f"), "dangling": Link("nowhere"), "up": Link("..")}
    os.mkfifo(make(root, {"d/f": "1", "empty": {}} | links) / "pipe")
    arc.ingest(root, content="store")
    (root / "pipe").unlink()
    make(tmp_path, {"outside": "kept", "out/d/f": Link("../../outside")})
    for _ in range(2):
        filesystem("fsarchive").get(f"{root}/", f"{tmp_path}/out/", recursive=True)
        output_of("diff", "--recursive", "--no-dereference", root, tmp_path / "out")
    assert (tmp_path / "outside").read_text() == "kept"


@pytest.mark.parametrize("cache", ["blockcache", "filecache", "simplecache"])
def test_fsspec_caches_stored_files(arc, root, tmp_path, cache):
    files = {"big": os.urandom(6 * MEGA), "empty": b""}
    arc.ingest(make(root, files), content="store")
    options = {cache: {"cache_storage": str(tmp_path / "cache")}}
    for name, data in files.items():
        for start in (len(data) * 9 // 10, 0, 0):
            with fsspec.open(f"{cache}::fsarchive://{root}/{name}", **options) as file:
                file.seek(start)
                assert file.read() == data[start:]


@pytest.mark.parametrize("content", ["duplicates", "hash", "store"])
@pytest.mark.parametrize("size", [100_000, 17 * MEGA])
def test_files_that_only_start_and_end_alike_get_their_own_digests(arc, root, content, size):
    data = Random(5).randbytes(size)
    edited = data[: size // 2] + b"!" + data[size // 2 + 1 :]
    arc.ingest(
        make(root, {"a": data, "b": data, "c": edited, "d": edited, "e": data}), content=content, workers=1
    )
    assert recorded_hashes(arc) == model_hashes(root)


def test_each_chunk_is_stored_once_when_their_list_outgrows_memory(arc, root, monkeypatch):
    monkeypatch.setattr("fsarchive.contents.index._MOST_IN_MEMORY", 3)
    arc.ingest(make(root, {f"f{n}": f"{n % 7:4}{n % 5:4}" for n in range(70)}), chunk_size=4)
    packs = arc._store.contents(arc._store.head().catalog()).packs
    assert sum(pack.rows for pack in packs) == 7
    assert not arc.check(read_data=True)


def test_a_disk_that_was_full_for_a_moment_commits_no_content_without_its_chunks(arc, root, monkeypatch):
    """One reader loses a row group, and then another's batch ends and brings a checkpoint."""

    def flush(self):
        if threading.current_thread() is not threading.main_thread() and not failed.is_set():
            self._ends = self._ends[:1]
            failed.set()
            raise OSError(errno.ENOSPC, "No space left on device")
        real_flush(self)

    def read(self, *span):
        assert self.name != b"a" or failed.wait(60)
        return real_read(self, *span)

    failed, real_flush, real_read = threading.Event(), PackWriter._flush, LocalFile.read
    make(root, {"a": bytes(17 * MEGA)} | {f"b{n}": Random(n).randbytes(MEGA) for n in range(6)})
    with monkeypatch.context() as patch, pytest.raises(fsarchive.SystemFailure, match="No space"):
        patch.setattr(workspace, "FIRST_CHECKPOINT", 0)
        patch.setattr(workspace, "LONGEST_CHECKPOINT", 0)
        patch.setattr(PackWriter, "_flush", flush)
        patch.setattr(LocalFile, "read", read)
        arc.ingest(root, content="store", workers=2)
    arc.ingest(root, content="store")
    assert not arc.check(read_data=True)


def test_ctrl_c_during_a_checkpoint_commits_nothing_that_needs_its_packs(arc, root, monkeypatch):
    """Meanwhile a reader stores a file with a chunk of those packs."""

    def interrupted(self, kept, packs):
        monkeypatch.setattr(ContentWriter, "_commit", commit)
        late = RemoteFile({"size": 4}, lambda *_: b"0002")
        self.keep(*self.store(late, Recent()))
        raise KeyboardInterrupt

    commit = ContentWriter._commit
    monkeypatch.setattr(workspace, "FIRST_CHECKPOINT", 0)
    monkeypatch.setattr(ContentWriter, "_commit", interrupted)
    with pytest.raises(KeyboardInterrupt):
        arc.ingest(make(root, {"f": "00010002"}), chunk_size=4)
    assert not arc.check(read_data=True)
    arc.ingest(make(root, {"g": "0002"}), chunk_size=4)
    assert (arc.cat(root / "f"), arc.cat(root / "g")) == (b"00010002", b"0002")
