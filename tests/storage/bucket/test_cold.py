"""Archives whose packs are in Glacier, on moto, or in the archive tier, on Azurite."""

import io
import json
import re
import shlex
import zipfile
from random import Random

import duckdb
import pytest

import fsarchive
from fsarchive import ColdStorageError
from fsarchive.storage.bucket.backend import BucketBackend
from tests.encrypted import PASSPHRASE, new_archive
from tests.support import CHECKOUT, HOST, make
from tests.ui.test_serve import fetch

DOCS = (CHECKOUT / "docs/cold-storage.md").read_text()
CLASSES = {"s3": "GLACIER", "az": "Archive"}
LARGE = Random(1).randbytes(6 << 20)


@pytest.fixture
def with_archive(open_bucket, monkeypatch):
    def with_archive(kind):
        bucket, is_encrypted = open_bucket(kind.partition("-")[0]), kind.endswith("encrypted")
        if is_encrypted:
            monkeypatch.setenv("FSARCHIVE_PASSPHRASE", PASSPHRASE)
        new_archive(bucket.url, is_encrypted)
        return bucket

    return with_archive


@pytest.fixture(
    params=["s3", "az-encrypted", *(pytest.param(k, marks=pytest.mark.long) for k in ("az", "s3-encrypted"))]
)
def bucket(request, with_archive):
    return with_archive(request.param)


@pytest.fixture(params=["s3", pytest.param("s3-encrypted", marks=pytest.mark.long)])
def s3(request, with_archive):
    return with_archive(request.param)


def packs(bucket):
    return sorted(key for key in bucket.names() if "/data/packs/" in key and "/aside/" not in key)


def freeze(bucket, keys):
    direct = bucket._direct
    for key in keys:
        if bucket.kind == "az":
            direct.client.get_blob_client(key).set_standard_blob_tier("Archive")
        else:
            direct.client.put_object(
                Bucket=direct.bucket, Key=key, Body=bucket.get(key), StorageClass="GLACIER"
            )
    return list(keys)


def thaw(bucket, keys):
    """On S3 the class stays GLACIER."""
    direct = bucket._direct
    for key in keys:
        if bucket.kind == "az":
            direct.client.get_blob_client(key).set_standard_blob_tier("Hot")
        else:
            direct.client.restore_object(Bucket=direct.bucket, Key=key, RestoreRequest={"Days": 1})


def store(bucket, folder, tree, **options):
    """Returns the keys of the new packs."""
    before = packs(bucket)
    fsarchive.open(bucket.url, create=True).ingest(make(folder, tree), content="store", **options)
    return [key for key in packs(bucket) if key not in before]


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def small_packs(monkeypatch):
    monkeypatch.setattr(BucketBackend, "pack_bytes", 1 << 20)


def test_a_cold_file_is_named_with_its_class(bucket, root):
    [key] = freeze(bucket, store(bucket, root, {"a": "1"}))
    with pytest.raises(
        ColdStorageError, match=f"{key} is in cold storage .storage class {CLASSES[bucket.kind]}"
    ):
        fsarchive.open(bucket.url).cat(root / "a")


def test_restore_lists_all_that_it_needs_and_finishes_after_the_thaw(
    bucket, root, tmp_path, cli, small_packs
):
    freeze(bucket, store(bucket, root, {"other": "not needed"}))
    needed = freeze(bucket, store(bucket, root, {"d/large": LARGE, "d/e/small": "1"}))
    (root / "d/link").hardlink_to(root / "d/large")
    (root / "d/e").chmod(0o555)
    store(bucket, root, {"d/warm": "2"})
    command = "-a", bucket.url, "restore", root / "d", tmp_path / "back"
    done = cli(*command, status=1)
    assert len(needed) > 2 and done.out.splitlines() == needed
    assert "3 files not restored" in done.err and CLASSES[bucket.kind] in done.err
    assert files_in(tmp_path / "back") == {"warm": b"2"}
    thaw(bucket, needed[:1])
    left = fsarchive.open(bucket.url).restore(root / "d", tmp_path / "back")
    assert [each.key for each in left.cold] == needed[1:] and left.problems and not left.damaged
    thaw(bucket, needed[1:])
    assert cli(*command, "--quiet").out == ""
    assert files_in(tmp_path / "back") == files_in(root / "d")


def test_restore_does_not_ask_again_for_each_file_or_list_what_is_in_place(s3, root, tmp_path):
    first = store(s3, root, {"a": "a"})
    fsarchive.open(s3.url).restore(root, tmp_path / "back")
    second = store(s3, root, {str(n): str(n) for n in range(200)})
    freeze(s3, first + second)
    s3.proxy.reset()
    assert [each.key for each in fsarchive.open(s3.url).restore(root, tmp_path / "back").cold] == second
    assert sum("/packs/" in request for request in s3.proxy.requests) < 20


def test_every_reader_says_so(bucket, root, tmp_path):
    with zipfile.ZipFile(zipped := io.BytesIO(), "w") as container:
        container.writestr("member", "text")
    make(root, {"small": "text", "large": LARGE, "c.zip": zipped.getvalue()})
    fsarchive.open(bucket.url, create=True).ingest(root, content="store", derive="members")
    keys = freeze(bucket, packs(bucket))
    arc = fsarchive.open(bucket.url)
    for read in (
        lambda: arc.cat(root / "large"),
        lambda: arc.cat(root / "c.zip/member"),
        lambda: arc.grep("text", root).arrow(),
        lambda: arc.grep("text", root / "c.zip", inside=True).arrow(),
        lambda: arc.derive("length", lambda file: len(file.read()), under=root / "small"),
        lambda: arc.derive("length", lambda file: len(file.read()), under=root / "large"),
        lambda: arc.sql("select max(value) from data_table").arrow(),
        lambda: fsarchive.union([bucket.url]).cat(root / "small"),
        lambda: fsarchive.open(tmp_path / "copy", create=True).merge(bucket.url),
        lambda: arc.export(tmp_path / "exported"),
    ):
        with pytest.raises(ColdStorageError, match=CLASSES[bucket.kind]) as raised:
            read()
        assert raised.value.objects[0].key in keys
    thaw(bucket, keys)
    arc.derive("length", lambda file: len(file.read()), under=root)
    assert not arc.sql("from derived.length where error is not null")


def test_the_served_page_says_so(s3, root):
    freeze(s3, store(s3, root, {"a": "1"}))
    with fsarchive.open(s3.url).serve(port=0) as server:
        for path in ("download/file", "api/preview"):
            answer = fetch(server.url, path, place=f"{HOST}:{root}/a")
            assert answer.status == 409 and b"storage class GLACIER" in answer.body


def test_sql_fails_only_if_it_reads_packs(bucket, root):
    freeze(bucket, store(bucket, root, {"a": "1"}))
    arc = fsarchive.open(bucket.url)
    assert [row["name"] for row in arc.sql("select name from files")] == ["a"]
    connection = arc.connect()
    assert connection.sql("select name from files").fetchall() == [("a",)]
    with pytest.raises(duckdb.Error, match="is in cold storage"):
        connection.sql("from data_table").fetchall()


def test_a_query_that_is_under_way_says_so(s3, root):
    store(s3, root, {"a": "1"})
    key = max(store(s3, root, {"large": LARGE}), key=lambda key: len(s3.get(key)))
    result = fsarchive.open(s3.url).sql("select max(value) from data_table")
    freeze(s3, [key])
    with pytest.raises(ColdStorageError) as raised:
        result.arrow()
    assert [(each.key, each.storage_class) for each in raised.value.objects] == [(key, "GLACIER")]


def test_cold_tables_are_not_damage(bucket, root, tmp_path, monkeypatch, cli):
    store(bucket, root, {"a": "1"})
    freeze(bucket, [key for key in bucket.names() if key.endswith(".parquet")])
    monkeypatch.setenv("FSARCHIVE_CACHE", str(tmp_path / "empty"))
    for command in (("ls", root), ("check", "--repair", "--yes"), ("ingest", root)):
        assert "is in cold storage" in cli("-a", bucket.url, *command, status=1).err


def test_check_calls_them_neither_damaged_nor_sound(bucket, root, cli):
    keys = freeze(bucket, store(bucket, root, {"a": "1"}) + store(bucket, root, {"b": "2"}))
    store(bucket, root, {"warm": "3"})
    before = set(bucket.names())
    for options in ((), ("--read-data", "--repair", "--yes")):
        out = cli("-a", bucket.url, "check", *options, status=3).out
        assert "No damage" in out and "not read: 2 packs" in out and CLASSES[bucket.kind] in out
    assert set(bucket.names()) >= before
    rows = fsarchive.open(bucket.url).check()
    assert [(f"lab.fsa/{row['file']}", row["repaired"]) for row in rows] == [
        (key, None) for key in sorted(keys)
    ]


def test_check_notices_a_cold_pack_that_is_cut_short(s3, root, cli):
    [key] = store(s3, root, {"a": "1"})
    s3.put(key, s3.get(key)[:-1])
    freeze(s3, [key])
    out = cli("-a", s3.url, "check", "--repair", "--yes", status=1).out
    assert "wrong size" in out and "Given up" not in out


def test_a_cold_pack_holds_a_deleted_file_unless_it_is_cut_short(s3, root):
    [cut], [whole] = store(s3, root, {"cut": "1"}), store(s3, root, {"whole": "2"})
    s3.put(cut, s3.get(cut)[:-1])
    for name in ("cut", "whole"):
        (root / name).unlink()
    store(s3, root, {"other": "3"})
    freeze(s3, [cut, whole])
    assert [row["path"] for row in fsarchive.open(s3.url).report("lost", root)] == [str(root / "cut")]


def test_a_repair_that_must_read_a_cold_pack_gives_nothing_up(s3, root, cli):
    keys = freeze(s3, store(s3, root, {"a": "1"}))
    for key in (key for key in s3.names() if "/data/pieces/" in key):
        s3.remove(key)
    command = "-a", s3.url, "check", "--repair", "--yes"
    assert "is in cold storage" in cli(*command, status=1).err
    thaw(s3, keys)
    assert "Given up" not in cli(*command).out
    (root / "a").unlink()
    assert fsarchive.open(s3.url).cat(root / "a") == b"1"


def test_a_cold_pack_that_was_set_aside_stops_no_repair(s3, root, cli):
    [bad] = store(s3, root, {"a": "1"})
    s3.put(bad, b"junk")
    cli("-a", s3.url, "check", "--repair")
    assert freeze(s3, [key for key in s3.names() if "/aside/" in key and "/packs/" in key])
    assert "No damage" in cli("-a", s3.url, "check", "--repair").out


@pytest.mark.parametrize("harm", ["missing", "overwritten"])
def test_a_repair_gives_up_only_what_is_damaged(bucket, root, cli, small_packs, harm):
    store(bucket, root, {"kept": "1"})
    bad, *_ = store(bucket, root, {"large": LARGE})
    cold = freeze(bucket, [key for key in packs(bucket) if key != bad])
    bucket.remove(bad) if harm == "missing" else bucket.put(bad, b"junk")
    assert str(root / "large") in cli("-a", bucket.url, "check", status=1).out
    command = "-a", bucket.url, "check", "--repair", "--yes", "--read-data"
    assert "the stored bytes of 1 content" in cli(*command, status=3).out
    assert "Given up" not in cli(*command, status=3).out
    thaw(bucket, cold)
    arc = fsarchive.open(bucket.url)
    assert not arc.check(read_data=True)
    (root / "kept").unlink()
    assert arc.cat(root / "kept") == b"1"


def test_forget_leaves_no_cold_pack_that_a_repair_could_not_set_aside(s3, root):
    [bad], _ = store(s3, root / "one", {"a": "1"}), freeze(s3, store(s3, root / "two", {"secret": "2"}))
    s3.remove(bad)
    arc = fsarchive.open(s3.url)
    arc.check(repair=True)
    arc.forget(root / "two", yes=True)
    assert not [key for key in s3.names() if "/packs/" in key]


def test_writers_and_reports_go_on(bucket, root, tmp_path):
    cold = freeze(bucket, store(bucket, root, {"a": "1"}))
    store(bucket, root, {"copy": "1", "b": "2"})
    local = fsarchive.open(tmp_path / "local", create=True)
    local.ingest(make(tmp_path / "more", {"a": "1", "c": "3"}), content="store")
    arc = fsarchive.open(bucket.url)
    arc.merge(local.path)
    assert "1 pack in cold storage" in repr(arc.compact())
    arc.vacuum(grace="0s")
    assert len(packs(bucket)) == 2 and cold[0] in packs(bucket)
    assert arc.cat(root / "b") == b"2"
    arc.report("lost", root).arrow()
    fsarchive.open(tmp_path / "listing", create=True).merge(bucket.url, no_content=True)


def test_prune_keeps_a_cold_pack_that_is_partly_needed_and_forget_lists_it(bucket, root, cli):
    partly = freeze(bucket, store(bucket, root, {"kept": "1", "gone": "2", "private": "3"}))
    freeze(bucket, store(bucket, root, {"gone too": "4"}))
    (root / "gone").unlink()
    (root / "gone too").unlink()
    store(bucket, root, {})
    arc = fsarchive.open(bucket.url)
    assert "Unneeded bytes remain in 1 pack in cold storage" in repr(arc.prune(keep_last=1, yes=True))
    assert "No damage" in cli("-a", bucket.url, "check", "--read-data", status=3).out
    arc.vacuum(grace="0s")
    assert packs(bucket) == partly
    command = "-a", bucket.url, "forget", root / "private", "--yes"
    assert cli(*command, status=1).out.splitlines() == partly
    assert len(arc.ls(root)) == 2
    thaw(bucket, partly)
    cli(*command)
    assert len(packs(bucket)) == 1 and packs(bucket) != partly
    chunks = fsarchive.open(bucket.url).sql("select value from data_table where octet_length(value) = 1")
    assert [row["value"] for row in chunks] == [b"1"]


def test_the_documented_rules_match_the_packs_and_nothing_else(s3, root, cli):
    store(s3, root / "open", {"a": "1", "data/packs/b": "2"}, derive="members")
    store(s3, root / "hr", {"c": "3"}, vis="hr")
    command = shlex.split(re.search(r"fsarchive -a \S+ (sql .*)", DOCS)[1])
    listed = cli("-a", s3.url, *command, "--format", "csv").out.split()[1:]
    for_s3, for_azure = re.findall(r"(?s)```json\n(.*?)```", DOCS)
    rules = [json.loads(for_s3.replace("public", compartment))["Rules"][0] for compartment in listed]
    client, name = s3._direct.client, s3._direct.bucket
    client.put_bucket_lifecycle_configuration(Bucket=name, LifecycleConfiguration={"Rules": rules})
    kept = client.get_bucket_lifecycle_configuration(Bucket=name)["Rules"]
    prefixes = tuple(rule["Filter"]["Prefix"] for rule in kept)
    moved = freeze(s3, sorted(key for key in s3.names() if key.startswith(prefixes)))
    assert len(moved) == 2 and moved == packs(s3)
    assert "not read: 2 packs" in cli("-a", s3.url, "check", status=3).out
    [on_azure] = json.loads(for_azure)["rules"][0]["definition"]["filters"]["prefixMatch"]
    assert [on_azure.replace("public", each) for each in listed] == [f"backups/{p}" for p in prefixes]
