import gzip
import hashlib
import logging
import random
import zipfile
from pathlib import Path
from urllib.parse import unquote

import pytest
from azure.storage.blob import ContentSettings

import fsarchive
from fsarchive import errors
from fsarchive.sources.remote.blobs import BlobTree
from fsarchive.sources.remote.buckets import Keys
from fsarchive.sources.remote.s3 import S3Tree
from fsarchive.tables import parquet
from tests.sources import servers
from tests.sources.backends import S3, Blobs, Zip
from tests.sources.conftest import on
from tests.support import column, make, only

ODD = [
    "a",
    "a/b",
    "d//x",
    "d/x",
    "/lead",
    "e/./f",
    "e/../f",
    "e/f",
    "full/",
    "q?x=1#y",
    "tab\there",
    "\U0010ffff",
]


@pytest.fixture
def s3(moto):
    return S3(moto)


@pytest.fixture
def calls(monkeypatch):
    """The S3 requests that are made. `before` runs ahead of each."""

    class Calls(list):
        before = staticmethod(lambda method, arguments: None)

    def call(tree, method, **arguments):
        made.append(method)
        made.before(method, arguments)
        return real(tree, method, **arguments)

    made, real = Calls(), S3Tree._call
    monkeypatch.setattr(S3Tree, "_call", call)
    return made


def kinds(arc, path):
    return sorted(column(arc.sql("select kind from entries where path = ?", [path]), "kind"))


@on("s3", "gcs")
def test_every_key_is_kept_exactly(arc, source):
    files = {key: key.encode() for key in ODD}
    assert source.hold(files | {"/": b"", "marker/": b""}).scan(arc, content="store").status == "ok"
    rows = list(arc.sql("select host, path, url from files").rows())
    assert sorted(url for *_, url in rows) == sorted(map(source.place, files))
    for host, path, url in rows:
        assert url == source.place(arc.open_file(f"{host}:{path}").read().decode())
    for key in ("a", "d//x", "/lead", "e/../f"):
        assert arc.open_file(source.place(key)).read() == files[key]
    assert kinds(arc, "/marker") == ["dir"]
    assert not arc.check(read_data=True)
    assert only(arc.du(source.place(), depth=0))["total_size"] == sum(map(len, files.values()))
    again = source.scan(arc)
    assert (again.added, again.changed, again.removed) == (0, 0, 0)


@on("blobs")
def test_blob_urls_keep_odd_keys(arc, source):
    keys = ["a", "a/b", "d//x", "q?x=1#y%41"]
    source.hold({key: key.encode() for key in keys}).scan(arc, content="hash")
    found = {unquote(url.split("/", 5)[5]): md5 for url, md5 in arc.sql("select url, md5 from files").rows()}
    assert found == {key: hashlib.md5(key.encode()).hexdigest() for key in keys}


@pytest.mark.parametrize("rows_per_part", [None, 1], ids=["in one part", "across parts"])
def test_a_file_and_a_folder_with_one_path_have_their_own_histories(arc, root, monkeypatch, rows_per_part):
    if rows_per_part:
        monkeypatch.setattr(
            parquet,
            "_parts",
            lambda batches, _: (
                parquet.pa.table(batch.slice(row, 1)) for batch in batches for row in range(len(batch))
            ),
        )
    source, scans = Zip(root / "z.zip"), []
    steps = [
        ({"a": b"1"}, None),
        ({"a": b"1", "a/b": b"2"}, {("/a", "dir", "added"), ("/a/b", "file", "added")}),
        ({"a": b"11", "a/b": b"2"}, {("/a", "file", "modified")}),
        ({"a/b": b"2"}, {("/a", "file", "removed")}),
        ({"a": b"3", "a/b": b"2"}, {("/a", "file", "added")}),
        ({"a": b"3"}, {("/a", "dir", "removed"), ("/a/b", "file", "removed")}),
    ]
    for files, changes in steps:
        scans.append(source.hold(files).scan(arc, content="hash"))
        assert kinds(arc, "/a") == ["dir"] * ("a/b" in files) + ["file"] * ("a" in files)
        assert set(arc.diff().select("path", "kind", "change").rows()) == (changes or set())
    for scan, (files, _) in zip(scans, steps, strict=True):
        then = arc.sql("select path[2:], md5 from files", at=scan.id).rows()
        assert sorted(then) == sorted((key, hashlib.md5(data).hexdigest()) for key, data in files.items())


def test_scanning_a_folder_alone_leaves_the_file_with_its_path(arc, root):
    source = Zip(root / "z.zip").hold({"a": b"1", "a/b": b"2"})
    source.scan(arc)
    for settings in ({}, {"content": "hash"}):  # refreshed in place, then split off
        assert source.scan(arc, "a", **settings).removed == 0
        assert kinds(arc, "/a") == ["dir", "file"]
    again = source.scan(arc)
    assert (again.added, again.removed, again.files, len(again.nested)) == (0, 0, 2, 1)
    assert kinds(arc, "/a") == ["dir", "file"]


def test_listing_is_paged_and_asks_nothing_of_single_objects(arc, s3, calls):
    calls.before = lambda _, arguments: arguments.update(MaxKeys=2)
    s3.hold({f"d/{number}": b"x" for number in range(9)}).scan(arc)
    assert set(calls) == {"list_objects_v2"}
    assert len(arc.sql("from files where etag is not null and md5 is null and mode is null")) == 9


def test_a_listing_that_fails_halfway_deletes_nothing(arc, s3, calls):
    def fail_later_pages(_, arguments):
        arguments["MaxKeys"] = 2
        if arguments["Prefix"] == "d/" and "ContinuationToken" in arguments:
            raise OSError(f"the line dropped, with {servers.S3_SECRET} in the message")

    s3.hold({f"d/{number}/f": b"x" for number in range(5)} | {"gone": b"x"}).scan(arc)
    s3.remove("gone")
    calls.before = fail_later_pages
    scan = s3.scan(arc)
    assert (scan.status, scan.removed, len(arc.sql("from files"))) == ("partial", 1, 5)
    assert scan.problems == ("/d: the line dropped, with *** in the message",)
    assert not only(arc.du(s3.place(), depth=0))["complete"]


def test_an_object_replaced_while_it_is_read_is_read_again(arc, s3, calls):
    def replace_once(method, _):
        if method == "get_object" and calls.count(method) == 1:
            s3.put("f", b"the new one")

    calls.before = replace_once
    s3.hold({"f": b"old"}).scan(arc, content="store")
    assert (arc.open_file(s3.place("f")).read(), only(arc.stat(s3.place("f")))["size"]) == (
        b"the new one",
        11,
    )


def test_an_object_deleted_before_it_is_read_leaves_the_folder_with_its_path(arc, s3, calls):
    calls.before = lambda method, arguments: arguments.get("Key") == "a" and s3.remove("a")
    assert s3.hold({"a": b"1", "a/b": b"2"}).scan(arc, content="hash").status == "ok"
    assert kinds(arc, "/a") == ["dir"]


def put_in_class(source, name):
    """An object that has its class's name, as its key and as its content."""
    if isinstance(source, S3):
        source.client.put_object(Bucket=source.bucket, Key=name, Body=name, StorageClass=name)
    elif isinstance(source, Blobs):
        source.client.upload_blob(name, name).set_standard_blob_tier(name)
    else:
        source.put(name, name.encode(), storageClass=name)


@pytest.mark.parametrize(
    ("source", "warm", "cold", "archived"),
    [
        (
            "s3",
            {"STANDARD", "STANDARD_IA"},
            {"GLACIER_IR", "INTELLIGENT_TIERING"},
            {"GLACIER", "DEEP_ARCHIVE"},
        ),
        ("blobs", {"Hot", "Cool"}, {"Cold"}, {"Archive"}),
        ("gcs", {"STANDARD", "NEARLINE"}, {"COLDLINE", "ARCHIVE"}, set()),
    ],
    indirect=["source"],
)
def test_cold_objects_are_read_only_with_recall(arc, source, warm, cold, archived):
    def hashed():
        return set(column(arc.sql("from files where md5 = md5(name)"), "name"))

    for name in warm | cold | archived:
        put_in_class(source, name)
    scan = source.scan(arc, content="hash")
    assert (scan.status, hashed()) == ("ok", warm)
    assert (scan.skipped["offline"], scan.skipped["archived"]) == (len(cold), len(archived))
    assert set(column(arc.sql("from files where storage_class = name"), "name")) == warm | cold | archived
    assert set(column(arc.sql("from files where content_flag = 'offline'"), "name")) == cold | archived
    scan = source.scan(arc, recall=True)
    assert (scan.changed, hashed()) == (0, warm | cold)
    assert "recall=True" not in scan.summary()


def test_a_restored_object_is_read_and_a_change_of_class_is_kept(arc, s3):
    put_in_class(s3, "GLACIER")
    assert "until restored" in s3.scan(arc, content="hash").summary()
    s3.client.restore_object(Bucket=s3.bucket, Key="GLACIER", RestoreRequest={"Days": 1})
    assert s3.scan(arc).bytes_read == len("GLACIER")
    s3.put("GLACIER", b"GLACIER")
    s3.scan(arc)
    assert sorted(column(arc.sql("from versions where kind = 'file'"), "storage_class")) == [
        "GLACIER",
        "STANDARD",
    ]


@on("s3", "blobs", "gcs")
def test_a_gzip_encoded_object_is_kept_as_it_is_stored(arc, source):
    data = gzip.compress(random.Random(1).randbytes(9 << 20) + bytes(1 << 20), 1)
    if isinstance(source, S3):
        source.client.put_object(Bucket=source.bucket, Key="log", Body=data, ContentEncoding="gzip")
    elif isinstance(source, Blobs):
        source.client.upload_blob("log", data, content_settings=ContentSettings(content_encoding="gzip"))
    else:
        source.put("log", data, contentEncoding="gzip")
    assert source.scan(arc, content="store").status == "ok"
    assert arc.cat(source.place("log")) == data


@on("gcs")
def test_a_new_generation_is_read_from_its_start(arc, source, gcs):
    def replace_once():
        gcs.before_download = lambda: None
        gcs.put("f", b"new")

    gcs.before_download = replace_once
    source.hold({"f": b"old"}).scan(arc, content="store")
    assert (arc.cat(source.place("f")), only(arc.stat(source.place("f")))["etag"]) == (b"new", "E2")


@on("blobs")
@pytest.mark.parametrize("page_size", [1, 2, None])
def test_a_blob_that_marks_a_folder_is_that_folder(arc, source, monkeypatch, page_size):
    keys = BlobTree.keys
    monkeypatch.setattr(
        BlobTree, "keys", lambda tree, prefix, token, _=None: keys(tree, prefix, token, page_size)
    )
    source.hold({"d-1": b"1", "d.txt": b"2", "d/f": b"3", "plain": b""})
    for name, data, flag in (
        ("d", b"", "hdi_isfolder"),
        ("empty", b"", "Hdi_isfolder"),
        ("full", b"4", "hdi_isfolder"),
    ):
        source.client.upload_blob(name, data, metadata={flag: "true"})
    assert source.scan(arc).size == 4
    assert sorted(column(arc.sql("from entries where kind = 'dir'"))) == ["/", "/d", "/empty"]
    assert sorted(column(arc.sql("from files"))) == ["/d-1", "/d.txt", "/d/f", "/full", "/plain"]
    assert source.scan(arc, "empty").status == "ok"


@on("blobs")
def test_a_folder_that_is_repeated_on_later_pages_counts_once(arc, source, monkeypatch):
    def repeating(tree, prefix, token, limit=None):
        pages = {"": Keys(["a/", "b/"], {}, "1"), "1": Keys([], {}, "2"), "2": Keys(["b/"], {}, "3")}
        return keys(tree, prefix, token, limit) if prefix else pages.get(token, Keys(["b/", "c/"], {}))

    keys = BlobTree.keys
    monkeypatch.setattr(BlobTree, "keys", repeating)
    scan = source.hold({"a/f": b"1", "b/f": b"22", "c/f": b"333"}).scan(arc)
    assert (scan.entries, scan.size) == (7, 6)
    assert not arc.check()


def test_an_interrupted_listing_starts_afresh(arc, s3, calls, monkeypatch):
    """A bucket's folders cannot show that they changed since, but what was hashed is not read again."""

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("fsarchive.scan.workspace.FIRST_CHECKPOINT", 0)
    s3.hold({"d/kept": b"1", "d/deleted": b"2"})
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("fsarchive.scan.changes.apply", interrupt)
        s3.scan(arc, content="hash")
    scan = s3.hold({"d/kept": b"1", "d/new": b"333"}).scan(arc, content="hash")
    assert (scan.resumed, scan.bytes_read) == (False, 3)
    assert sorted(column(arc.sql("from files where md5 is not null"))) == ["/d/kept", "/d/new"]


def test_a_zip_file_in_a_bucket(arc, s3, root):
    Zip(root / "z.zip").hold({"in/side.txt": b"hello"})
    s3.put("z.zip", (root / "z.zip").read_bytes())
    arc.ingest(f"zip::{s3.place('z.zip')}", storage_options=s3.options, content="store")
    assert arc.open_file(f"zip://in/side.txt::{s3.place('z.zip')}").read() == b"hello"


def test_a_cold_zip_file_needs_recall(arc, s3, root):
    data = Path(Zip(root / "z.zip").hold({"f": b"1"}).url).read_bytes()
    s3.client.put_object(Bucket=s3.bucket, Key="z.zip", Body=data, StorageClass="GLACIER_IR")
    with pytest.raises(errors.AccessError, match="ingest --recall"):
        arc.ingest(f"zip::{s3.place('z.zip')}", storage_options=s3.options)
    assert arc.ingest(f"zip::{s3.place('z.zip')}", storage_options=s3.options, recall=True).files == 1


def test_a_disk_is_not_taken_for_a_url_recorded_under_its_name(arc, root):
    Zip(root / "z.zip").hold({f"{str(root)[1:]}/f": b"x"}).scan(arc, host="backup")
    with pytest.raises(errors.ConfirmationError, match="is known from zip::"):
        arc.ingest(root, host="backup")


def test_a_damaged_zip_file_deletes_nothing(arc, root):
    path = root / "z.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("f", b"the stored bytes")
    path.write_bytes(path.read_bytes().replace(b"stored", b"rotten"))
    assert "CRC" in arc.ingest(f"zip::{path}", content="hash").problems[0]
    path.write_bytes(b"no zip")
    with pytest.raises(errors.AccessError, match="not a zip file"):
        arc.ingest(f"zip::{path}")
    assert column(arc.sql("from files"), "sha256") == [None]


def test_the_command_line_keeps_no_credential(cli, s3, tmp_path, monkeypatch):
    s3.hold({"d/f": b"x"})
    options = [f"--storage-option={key}={value}" for key, value in s3.options.items()]
    log = tmp_path / "log"
    done = cli("ingest", s3.place(), "s3://no-such-bucket", *options, "--log-file", log, status=1)
    assert "bucket does not exist" in done.err
    assert cli("find", "f", "--under", s3.place("d")).out.endswith("/d/f\n")

    monkeypatch.setenv("AWS_ENDPOINT_URL", s3.options["endpoint_url"])
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "tests")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", servers.S3_SECRET)
    arc = fsarchive.open()
    arc.config("add", s3.place(), host="nas")
    assert [(scan.host, scan.status) for scan in arc.ingest(host="nas")] == [(s3.url, "ok")]
    tables = "".join(
        str(arc.sql(f"from {view}").arrow().to_pylist()) for view in ("scans", "versions", "conf")
    )
    documents = "".join(path.read_text() for path in arc.path.rglob("*.json"))
    assert servers.S3_SECRET not in done.out + done.err + log.read_text() + tables + documents


def test_the_same_bucket_name_on_another_server_is_not_the_source(arc, s3, caplog):
    caplog.set_level(logging.DEBUG, "fsarchive")
    s3.hold({"f": b"x"}).scan(arc)
    s3.options = s3.options | {"endpoint_url": s3.options["endpoint_url"].replace("127.0.0.1", "localhost")}
    with pytest.raises(errors.ConfirmationError, match="another disk"):
        s3.scan(arc)
    assert servers.S3_SECRET not in caplog.text


def test_a_deleted_bucket_is_not_offline(arc, s3, tmp_path):
    arc.ingest(mine := make(tmp_path / "mine", {"f": b"1"}), content="hash")
    s3.hold({"f": b"1"}).scan(arc, content="hash", host="cloud")
    assert arc.compare(mine, s3.place(), storage_options=s3.options)
    s3.remove("f")
    s3.client.delete_bucket(Bucket=s3.bucket)
    assert not arc.compare(mine, s3.place(), storage_options=s3.options)


def test_a_refused_key_does_not_pass_for_a_deleted_bucket(arc, s3, tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError("The AWS Access Key Id you provided does not exist in our records.")

    arc.ingest(mine := make(tmp_path / "mine", {"f": b"1"}), content="hash")
    s3.hold({"f": b"1"}).scan(arc, content="hash", host="cloud")
    monkeypatch.setattr(S3Tree, "keys", refuse)
    assert arc.compare(mine, s3.place(), storage_options=s3.options)  # offline, so its record answers
