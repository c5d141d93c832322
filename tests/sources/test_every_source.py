"""What holds for every kind of source."""

import hashlib
import random

import pytest

from fsarchive import errors
from tests.copies.conftest import backdate
from tests.sources.conftest import on
from tests.support import column, make, only

READABLE = ("local", "s3", "blobs", "lake", "gcs", "hdfs", "ftp", "sftp", "zip", "fsspec", "local url")
ALL = (*READABLE, "ncdu", "gdu", "md5sum", "sha256sum")
FILES = {
    "top.txt": b"top",
    "empty": b"",
    "a/one.csv": b"1,2\n",
    "a/deep/er/two.csv": b"3,4\n5,6\n",
    "a b/r[1] 50%_x+'é'&<b>.txt": b"awkward",
    "b/copy.csv": b"1,2\n",
}


def below(arc, source, result):
    top = only(arc.stat(source.place()))["path"].rstrip("/") + "/"
    return [path.removeprefix(top) for path in column(result)]


def recorded(arc, source, name="size", **when):
    files = arc.find(kind="file", **when)
    return dict(zip(below(arc, source, files), column(files, name), strict=True))


@on(*ALL)
def test_a_scan_gives_entries_totals_search_and_history(arc, source):
    first = source.hold(FILES).scan(arc)
    assert (first.status, first.files) == ("ok", len(FILES))
    sizes = {path: len(data) if source.has_sizes else None for path, data in FILES.items()}
    assert recorded(arc, source) == sizes
    assert column(arc.ls(source.place("a")), "name") == ["deep", "one.csv"]
    totals = only(arc.du(source.place("a"), depth=0))
    assert (totals["total_files"], totals["total_dirs"], totals["complete"]) == (2, 2, True)
    assert totals["total_size"] == (12 if source.has_sizes else None)
    assert len(arc.find("*.csv", under=source.place("a"))) == 2
    found = only(arc.find("two.csv"))
    assert only(arc.stat(f"{found['host']}:{found['path']}"))["name"] == "two.csv"

    again = source.scan(arc)
    assert (again.added, again.changed, again.removed) == (0, 0, 0)

    later = {path: data for path, data in FILES.items() if path != "a/one.csv"}
    source.hold(later | {"top.txt": b"longer now", "b/new": b"new"}).scan(arc)
    diff = arc.diff(source.place()).then("from result where kind = 'file' order by path")
    assert dict(zip(below(arc, source, diff), column(diff, "change"), strict=True)) == {
        "a/one.csv": "removed",
        "b/new": "added",
        "top.txt": "modified",
    }
    assert len(arc.history(source.place("top.txt"))) == 2
    assert recorded(arc, source, at=first.id) == sizes
    assert not arc.check()


@on(*ALL)
def test_a_subfolder_is_refreshed_in_place(arc, source):
    source.hold(FILES).scan(arc)
    assert source.scan(arc, "a").changed == 0
    source.hold(FILES | {"a/added": b"x", "b/not-looked-at": b"y"}).scan(arc, "a")
    assert recorded(arc, source).keys() == {*FILES, "a/added"}
    assert len(arc.sql("from sources")) == 1


@on(*READABLE)
def test_contents_are_hashed_stored_and_read_once(arc, source):
    files = FILES | {"big.bin": random.Random(1).randbytes(9 << 20)}
    source.hold(files).scan(arc, content="store")
    for name in ("md5", "sha256"):
        assert recorded(arc, source, name) == {
            p: hashlib.new(name, data).hexdigest() for p, data in files.items()
        }
    for path, data in files.items():
        assert arc.open_file(source.place(path)).read() == data
    again = source.scan(arc)
    assert again.changed == 0
    assert again.bytes_read == 0 or source.url.startswith("memory")  # which has neither ETags nor times

    source.hold(files | {"top.txt": b"TOP"}).scan(arc)
    assert arc.open_file(source.place("top.txt")).read() == b"TOP"


@on("s3", "blobs", "lake", "sftp", "zip", "md5sum", "sha256sum")
def test_it_can_be_compared_with_a_folder(arc, source, tmp_path):
    mine = make(tmp_path / "mine", {"top.txt": b"top", "renamed": b"awkward", "a/one.csv": b"?", "new": b"!"})
    source.hold(FILES).scan(arc, **{"content": "hash"} if source.has_contents else {})
    arc.ingest(mine, content="hash")
    result = arc.compare(mine, source.place(), storage_options=source.options).where("status <> 'extra'")
    assert dict(result.select("relative", "status").rows()) == {
        "top.txt": "same",
        "renamed": "elsewhere",
        "a/one.csv": "different",
        "new": "missing",
    }


@on("s3", "blobs", "lake", "gcs", "hdfs", "ftp", "sftp", "zip")
def test_compare_asks_a_server_again(arc, source, tmp_path):
    files = {"one": b"1", "two": b"22", "three": b"333"}
    backdate(*(mine := make(tmp_path / "mine", files)).iterdir())  # or FTP's files could be links to these
    arc.ingest(mine, content="hash")
    source.hold(files).scan(arc, content="hash")

    def found(**options):
        result = arc.compare(mine, source.place(), storage_options=source.options, **options)
        return {row["relative"] for row in result if row["status"] == "same"}

    assert found() == found(refresh=True) == {*files}
    source.hold({"one": b"1", "two": b"2!"})
    assert found() <= {"one"} and found(trust_record=True) == {*files}
    assert found(refresh=True) == {"one"}


@on(*READABLE)
def test_only_possible_twins_are_hashed(arc, source):
    source.hold(FILES).scan(arc, content="duplicates")
    hashed = {path for path, sha256 in recorded(arc, source, "sha256").items() if sha256}
    assert hashed == {"a/one.csv", "b/copy.csv"}


@on(*READABLE)
def test_what_is_left_out_is_not_deleted(arc, source):
    source.hold(FILES).scan(arc)
    assert source.scan(arc, max_depth=2, exclude="*.txt").removed == 0
    assert recorded(arc, source).keys() == {"empty", "a/one.csv", "b/copy.csv"}
    assert column(arc.ls(source.place("a")), "name") == ["deep", "one.csv"]
    assert source.scan(arc, max_depth=0, only="folders").removed == 0
    assert not recorded(arc, source)
    assert len(arc.find("er", kind="dir")) == 1
    assert source.scan(arc, only="files", exclude="").removed == 0
    assert recorded(arc, source).keys() == FILES.keys()
    assert not arc.sql("from entries where kind = 'dir' and coalesce(mode, size, epoch(mtime)) is not null")


@on(*READABLE)
def test_an_emptied_root_deletes_nothing_unasked(arc, source):
    source.hold({"a/x": b"x"}).scan(arc)
    source.hold({})
    try:
        assert source.scan(arc).status == "partial"
    except errors.NotFoundError as error:
        assert "yes=True" in str(error)
    assert len(arc.find("x")) == 1
    source.scan(arc, yes=True)
    assert not arc.find("x")


@on(*READABLE)
def test_a_mistyped_folder_records_nothing(arc, source):
    source.hold(FILES)
    for path in ("nowhere", "top.txt"):
        with pytest.raises(errors.ArchiveError, match=r"does not exist|not a folder"):
            source.scan(arc, path)
    assert not arc.hosts
