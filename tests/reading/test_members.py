"""The bytes of members: for cat, a result's files, grep and derive."""

import gzip
import hashlib
import io
import os
import random
import subprocess
from concurrent.futures import ThreadPoolExecutor

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fsarchive
from fsarchive.containers import streams
from fsarchive.query import stored
from fsarchive.query.places import locate
from fsarchive.reading import live
from tests.access.people import ANN, BOB, give
from tests.containers.packing import tar, zipped
from tests.reading.test_reading import read
from tests.sources.backends import S3
from tests.support import HOST, make

LARGE = random.Random(1).randbytes(3 << 20)


def tgz(*members):
    return gzip.compress(tar(*members), 1)


def hits(found, root):
    return {(os.path.relpath(row["path"], root), row["line"]) for row in found}


def unread(found, root):
    return {os.path.relpath(row["path"], root): row["reason"] for row in found.unread}


@pytest.fixture
def few_are_small(monkeypatch):
    """Members above 100 kB are read as a huge one is."""
    for module in ("batch", "members", "unpacking"):
        monkeypatch.setattr(f"fsarchive.reading.{module}.WHOLE", 100_000)
    monkeypatch.setattr("fsarchive.reading.members._BLOCK", 50_000)
    monkeypatch.setattr("fsarchive.reading.members._BLOCKS_KEPT", 2)
    monkeypatch.setattr("fsarchive.containers.cursor.SMALL", 1000)


@pytest.fixture
def passes(monkeypatch):
    """An item for each time that this process begins to decompress something."""
    begun, unpack = [], streams._unpack
    monkeypatch.setattr(streams, "_unpack", lambda *given: begun.append(1) or unpack(*given))
    return begun


INNER = zipped(("x", b"deep word\n"))
MEMBERS = {
    "a.tgz/d/one": b"no\na word\n",
    "a.tgz/link": b"no\na word\n",
    "a.tgz/empty": b"",
    "a.tgz/in.zip": INNER,
    "a.tgz/in.zip/x": b"deep word\n",
    "a.tgz/twice": b"second",
    "p.tar/t": b"plain word\n",
    "log.gz/log": b"1\n2\nword\n",
}


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packed").resolve()
    inner = [("d/one", b"no\na word\n"), ("link", "d/one"), ("empty", b""), ("in.zip", INNER)]
    tree = {
        "a.tgz": tgz(*inner, ("twice", b"first word"), ("twice", b"second")),
        "p.tar": tar(("t", b"plain word\n")),
        "log.gz": gzip.compress(b"1\n2\nword\n"),
        "real": b"word\n",
    }
    arc = fsarchive.open(folder / "test.fsa", create=True)
    arc.ingest(root := make(folder / "data", tree), host=HOST, derive="members")
    return arc, root


def test_cat_gives_a_member_and_leaves_the_access_time(packed, cli):
    arc, root = packed
    before = os.stat(root / "a.tgz").st_atime_ns
    for path in ("a.tgz/link", "a.tgz/empty", "a.tgz/in.zip/x", "log.gz/log"):
        assert arc.cat(root / path) == MEMBERS[path]
    assert arc.cat(root / "a.tgz/twice.~1~") == b"first word"
    assert os.stat(root / "a.tgz").st_atime_ns == before
    with fsspec.open(f"fsarchive://{root}/p.tar/t", archive=arc) as file:
        assert (file.size, file.read()) == (11, b"plain word\n")
    for folder in ("a.tgz/", "a.tgz/d"):
        with pytest.raises(fsarchive.UsageError, match="is a folder"):
            arc.cat(f"{root}/{folder}")


def test_a_result_opens_members_among_files_in_its_order(packed):
    arc, root = packed
    found = arc.find(inside=True).sorted("path desc").select("path")
    expected = {str(root / path): data for path, data in MEMBERS.items()}
    expected |= {str(file): file.read_bytes() for file in root.iterdir()}
    assert [(row["path"], file.read()) for row, file in found.open()] == sorted(expected.items())[::-1]
    assert read(arc.find("x", under=f"{root}/a.tgz/in.zip/", all_versions=True)) == {"x": b"deep word\n"}


def test_grep_reports_members_in_place_of_their_containers(packed):
    arc, root = packed
    inner = {("a.tgz/d/one", 2), ("a.tgz/link", 2), ("a.tgz/in.zip/x", 1)}
    found = arc.grep("word", inside=True)
    assert hits(found, root) == inner | {("p.tar/t", 1), ("log.gz/log", 3), ("real", 1)} and not found.unread
    assert hits(arc.grep("word", f"{root}/a.tgz/"), root) == inner
    assert hits(arc.grep("word", root / "a.tgz", inside=True, name="x"), root) == {("a.tgz/in.zip/x", 1)}
    assert ("a.tgz/twice.~1~", 1) in hits(arc.grep("word", inside=True, all_versions=True), root)
    assert ("p.tar", None) in hits(arc.grep("word"), root)


def test_what_may_hide_a_match_is_not_taken_for_none(arc, root, cli):
    cut = tar(("early", b"word\n"), ("late", bytes(5000)))[:3000]
    make(root, {"cut.tar": cut, "outer.zip": zipped(("cut.tar", cut), ("d/ok", b"1"))})
    arc.ingest(root)
    assert b"derive members" in cli("grep", "--inside", "absent", "--name", "*.py", status=3).stderr
    arc.derive("members")
    arc.ingest(make(root, {"new.tgz": tgz(("n", b"word")), "skip/new.zip": INNER}))
    found = arc.grep("word", inside=True, exclude="skip/")
    assert hits(found, root) == {("cut.tar/early", 1), ("outer.zip/cut.tar/early", 1)}
    reasons = unread(found, root)
    assert reasons.keys() == {"new.tgz"} | {
        f"{top}cut.tar{end}" for top in ("", "outer.zip/") for end in ("", "/late")
    }
    assert "not looked into" in reasons["new.tgz"] and "cut short" in reasons["cut.tar/late"]
    assert not arc.grep("word", root / "outer.zip/d").unread
    assert b"cut short" in cli("cat", root / "cut.tar/late", status=1).stderr
    assert "cut short" in read(arc.find("late", under=f"{root}/cut.tar/"))["late"]
    done = arc.derive("length", lambda file: file.size, inside=True, workers=1)
    assert done.failed == len(done.problems) == 2 and "Not looked into: 2" in done.summary()


def test_the_cheapest_copy_within_reach_is_read(arc, root, passes):
    make(root, {"a.tgz": tgz(("m", b"word")), "b.tgz": tgz(("m", b"word"), ("n", LARGE[:999])), "m": "word"})
    arc.ingest(root, content="hash", derive="members")
    for gone, count in ((None, 0), ("m", 1), ("a.tgz", 1)):
        if gone:
            (root / gone).unlink()
        passes.clear()
        found = arc.grep("word", inside=True, name="m")
        assert (len(found), len(found.unread), len(passes)) == (3, 0, count)
    (root / "b.tgz").write_bytes(tgz(("m", b"word")))
    assert len(arc.grep("word", inside=True, name="m").unread) == 3
    with pytest.raises(fsarchive.NotStoredError, match="container cannot be read, as it has changed"):
        arc.cat(root / "b.tgz/m")


def test_the_browser_gets_only_what_is_stored(arc, root, tmp_path, passes):
    arc.ingest(make(root, {"a.tgz": tgz(("m", b"kept"))}), content="store", derive="members")
    other = make(tmp_path.resolve() / "other", {"b.tgz": tgz(("m", b"live"))})
    arc.ingest(other, derive="members")
    (root / "a.tgz").unlink()
    state = arc._state()
    with stored.open_file(state, locate(state, root / "a.tgz/m", inside=True)) as file:
        assert (file.seek(0, 2), passes) == (4, [])
        assert (file.seek(0), file.read()) == (0, b"kept")
    with pytest.raises(fsarchive.NotStoredError, match="not stored"):
        stored.open_file(state, locate(state, other / "b.tgz/m", inside=True))


def test_bytes_that_rot_in_a_container_are_never_given(arc, root, monkeypatch, few_are_small, cli):
    data = tar(("small", b"a word"), ("large", LARGE + b"a word"), ("sound", b"word"))
    arc.ingest(make(root, {"a.tar": data}), derive="members")
    (root / "a.tar").write_bytes(data.replace(b"a word", b"b word"))
    monkeypatch.setattr(live, "_check_attributes", lambda *_: True)  # as rot changes none
    for name in ("small", "large"):
        assert b"no longer those" in cli("cat", root / "a.tar" / name, "-o", os.devnull, status=1).stderr
    done = arc.derive("length", lambda file: len(file.read()), under=f"{root}/a.tar/", workers=1)
    assert (done.computed, done.failed) == (1, 2)
    found = arc.grep("b word|^word", inside=True)
    assert hits(found, root) == {("a.tar/sound", 1)} and len(found.unread) == 2


def test_a_stream_is_unpacked_once_for_small_members_and_once_for_large(
    arc, root, passes, few_are_small, monkeypatch
):
    small = [(f"s{n * 7 % 3000}", b"word %d" % n) for n in range(3000)]
    large = [(f"l{n}", b"word %d\n" % n + bytes(200_000)) for n in range(9)]
    links = [(f"link{n}", f"s{n}") for n in range(50)]
    arc.ingest(make(root, {"a.tgz": tgz(*large[:4], *small, *large[4:], *links)}), derive="members")
    assert len(arc.grep("word", inside=True, workers=4)) == 3059 and len(passes) == 2
    passes.clear()
    assert len(arc.grep("word", inside=True, name="link*")) == 50 and len(passes) == 1
    passes.clear()
    # A member that is overtaken costs another pass. So one thread reads, and no slow task gives any back.
    monkeypatch.setattr("fsarchive.derive.workers._CLUSTER_TASK", 600.0)
    with ThreadPoolExecutor(1) as pool:
        digest = lambda file: hashlib.file_digest(file, "sha256").hexdigest()  # noqa: E731
        assert arc.derive("sha", digest, under=f"{root}/a.tgz/", executor=pool).computed == 3009
    assert len(passes) == 2
    values = {row["path"].rpartition("/")[2]: row["value"] for row in arc.sql("from derived.sha")}
    assert values.items() >= {(name, hashlib.sha256(data).hexdigest()) for name, data in small + large}


def test_going_back_in_each_large_member_costs_few_passes(arc, root, passes, few_are_small):
    members = []
    for number in range(12):
        values = pa.array([random.Random(number).randbytes(700_000)])
        pq.write_table(pa.table({"n": [number], "v": values}), buffer := io.BytesIO())
        members.append((f"{number:02}.parquet", buffer.getvalue()))
    arc.ingest(make(root, {"a.tgz": tgz(*members)}), derive="members")
    files = arc.find("*.parquet", inside=True).open()
    assert [pq.read_table(file)["n"][0].as_py() for _, file in files] == list(range(12))
    assert len(passes) <= 3


def test_a_huge_sparse_member_is_searched_without_its_holes(arc, root, tmp_path):
    with open(tmp_path / "disk", "wb") as file:
        file.seek(1 << 39)
        file.write(b"\nword\n")
        file.truncate(1 << 40)
    subprocess.run(["tar", "cSzf", root / "a.tgz", "-C", tmp_path, "disk"], check=True)
    arc.ingest(root, derive="members")
    assert hits(arc.grep("word", inside=True), root) == {("a.tgz/disk", None)}
    assert not arc.grep("absent", inside=True).unread
    with arc.open_file(root / "a.tgz/disk") as file:
        assert (file.seek(1 << 39), file.read(6)) == (1 << 39, b"\nword\n")


def test_values_of_real_files_go_to_equal_members_once_asked_for(arc, root):
    arc.ingest(make(root, {"m": "one", "a.tar": tar(("m", b"one"))}), content="hash", derive="members")
    for inside, paths in ((False, {"m"}), (True, {"m", "a.tar/m"})):
        done = arc.derive("length", lambda file: file.size, where="name = 'm'", inside=inside, workers=1)
        assert done.reused == inside
        assert {os.path.relpath(row["path"], root) for row in arc.sql("from derived.length")} == paths


def test_a_past_member_comes_from_a_bucket(open_bucket, root):
    arc = fsarchive.open(open_bucket("s3").url, create=True)
    first = arc.ingest(make(root, {"a.tgz": tgz(("m", b"old word"))}), content="store", derive="members")
    arc.ingest(make(root, {"a.tgz": tgz(("m", b"newer word"))}))
    assert arc.cat(root / "a.tgz/m", at=first.id) == b"old word"
    found = fsarchive.union([arc]).grep("word", inside=True, all_versions=True)
    assert [row["text"] for row in found] == ["newer word", "old word"]


def test_a_live_container_in_a_bucket_is_read_only_if_named(arc, moto):
    s3 = S3(moto).hold({"a.zip": INNER})
    s3.scan(arc)
    arc.derive("members", under=s3.place(), storage_options=s3.options)
    assert arc.cat(s3.place("a.zip/x"), storage_options=s3.options) == b"deep word\n"
    assert "only if you give its URL" in read(arc.find("x", inside=True), storage_options=s3.options)["x"]


def test_a_closed_container_gives_no_bytes(arc, top):
    make(top, {"a.tgz": tgz(("m", b"word"))})
    give(top / "a.tgz", ANN, 0o600)
    arc.ingest(top, content="store", derive="members")
    ann, bob = (fsarchive.open(as_user=str(person)) for person in (ANN, BOB))
    assert ann.cat(top / "a.tgz/m") == b"word" and len(ann.grep("word", inside=True)) == 1
    with pytest.raises(PermissionError):
        bob.cat(top / "a.tgz/m")
    found = bob.grep("word", inside=True)
    assert not found and unread(found, top) == {"a.tgz": "this reader may not read it"}
    assert "not in the archive" in read(bob.sql("select ? as path", [str(top / "a.tgz/m")]))["m"]
