"""A large table's lists of files lie in slices, which commits share."""

import random
from dataclasses import replace
from pathlib import Path

import duckdb
import pytest

import fsarchive
from fsarchive.errors import DamagedError, DamageWarning
from fsarchive.repository import slices
from fsarchive.repository.catalog import Catalog, Covered, PartsIndex, Source, Table
from fsarchive.repository.store import Store
from fsarchive.storage.files import File, spare_of
from fsarchive.tables import parquet
from fsarchive.tables.index import building
from fsarchive.writing.creation import create_archive
from fsarchive.writing.writer import writing
from tests.archives import answers, holds, rows
from tests.encrypted import also_encrypted
from tests.support import assert_matches, make, recipe


@pytest.fixture
def sliced(monkeypatch):
    """Every table is large."""
    for name, value in {"_MOST_UNSLICED": 0, "_FILES": 2, "_INDEXES": 1}.items():
        monkeypatch.setattr(slices, name, value)
    monkeypatch.setattr(parquet, "PART_ROWS", 8)


@pytest.fixture
def scanned(arc, root, sliced):
    arc.ingest(make(root, {f"{folder}/{name}": name for folder in ("a", "b", "secret") for name in "uvwxyz"}))
    (root / "a/u").rename(root / "b/moved")
    arc.ingest(root)
    return arc


def slices_in(arc):
    head = arc._state().store.head()
    keys = (key for key in head.index if "/" in key)
    return [f"{key.partition('/')[0]}/catalog/{name}.json" for key in keys for name in head.slices_of(key)]


def made_up(chance):
    name = f"{chance.getrandbits(48):012x}-0.parquet"
    return File(f"public/sources/s/current/{name}", 1, "0" * 64, first_row="x" * 700)


def test_a_small_commit_to_a_billion_entries_writes_few_slices(tmp_path):
    create_archive(store := Store(tmp_path / "a.fsa"))
    chance, written = random.Random(0), []
    parts = [made_up(chance) for _ in range(3800)]
    indexes = tuple(PartsIndex((Covered(part.name, (), ()),), made_up(chance)) for part in parts[::16])
    for _ in range(12):
        place = chance.randrange(len(parts))
        parts[place : place + chance.randrange(3)] = [made_up(chance) for _ in range(chance.randint(1, 2))]
        source = Source("s", "host", "/", tables={"entries": Table(tuple(parts), tuple(parts[:3]), indexes)})
        with writing(store) as writer:
            writer.commit(lambda _, source=source: [replace(Catalog(), sources=(source,))])
        written.append(
            sum(path.stat().st_size for path in store.path.glob(f"public/catalog/{writer.lease}*"))
        )
        head = Store(store.path).head_and_newest()[0]
        assert head.catalog().sources == (source,)
        assert {*head.files()} > {*source.files()}
    assert max(written[1:]) < written[0] / 5


@also_encrypted
def test_vacuum_keeps_just_the_slices_in_use(scanned, root):
    before = slices_in(scanned)
    scanned.ingest(make(root, {"b/z": "longer"}) / "b")
    scanned.vacuum(grace="0")
    now = slices_in(scanned)
    assert {*before} & {*now} and {*before} - {*now}
    for path in {*before, *now}:
        assert (scanned.path / path).exists() == (scanned.path / spare_of(path)).exists() == (path in now)
    assert list(scanned.check()) == []
    assert_matches(fsarchive.open(scanned.path), root)


def test_a_stock_duckdb_and_the_documented_reader_find_all_parts(scanned, monkeypatch):
    monkeypatch.chdir(scanned.path)
    stock = duckdb.connect().execute((scanned.path / "views.sql").read_text())
    for query in (
        "select path, size, valid_to is null from versions",
        "select path, total_size from directories",
        "select old_path, path from moves",
    ):
        assert sorted(stock.execute(query).fetchall()) == sorted(scanned.sql(query).rows()) != []
    exec(recipe("Reading the parts directly").replace("lab.fsa", str(scanned.path)), found := {})
    assert found["files"] == [
        str(scanned.path / part.path) for part in scanned._state().sources[0].entries.current
    ]


@pytest.mark.filterwarnings("ignore::fsarchive.errors.DamageWarning")
def test_a_damaged_slice_is_read_from_its_spare_and_a_lost_one_stops_vacuum(scanned, root):
    scanned.vacuum(grace="0")
    path = slices_in(scanned)[0]
    (scanned.path / path).write_text("{}")
    arc = fsarchive.open(scanned.path)
    assert_matches(arc, root)
    assert [row["file"] for row in arc.check()] == [path]
    arc.check(repair=True)
    assert list(arc.check()) == []

    for copy in (path, spare_of(path)):
        (arc.path / copy).write_text("{}")
    arc, parts = fsarchive.open(arc.path), {*arc.path.rglob("*.parquet")}
    with pytest.warns(DamageWarning, match=Path(path).name):
        assert not arc.sql("from entries")
    with pytest.raises(DamagedError, match=Path(path).name):
        arc.vacuum(grace="0")
    assert {*arc.path.rglob("*.parquet")} == parts
    with pytest.raises(duckdb.Error, match="lost or damaged"), pytest.MonkeyPatch.context() as patch:
        patch.chdir(arc.path)
        duckdb.connect().execute((arc.path / "views.sql").read_text())


def test_upkeep_carries_sliced_tables_along(scanned, root, tmp_path, monkeypatch):
    monkeypatch.setattr(building, "LAG", 0)
    scanned.export(tmp_path / "copy.fsa")
    scanned.ingest(make(root, {"a/new": ""}))
    copy = fsarchive.open(tmp_path / "copy.fsa")
    copy.merge(scanned)
    assert slices_in(copy) and answers(copy, at_each_scan=False) == answers(scanned, at_each_scan=False)

    listed = rows(scanned.sql("select path from entries"))
    scanned.ingest(root / "b", vis="hr")
    assert rows(fsarchive.open(scanned.path, auths=["hr"]).sql("select path from entries")) == listed
    assert not holds(scanned.path / "public", f"{root}/b/")
    scanned.forget(root / "secret", yes=True)
    assert not holds(scanned.path, "/secret")
    assert list(scanned.check()) == []


def test_a_bucket_sends_each_slice_once(open_bucket, root, sliced):
    bucket = open_bucket("s3")
    arc = fsarchive.open(bucket.url, create=True)
    arc.ingest(make(root, {f"{folder}/{name}": "" for folder in "abcdef" for name in "uvwxyz"}))
    before = slices_in(arc)
    bucket.proxy.requests.clear()
    arc.ingest(make(root, {"f/z": "1"}) / "f")
    assert_matches(arc, root)
    shared = {*before} & {*slices_in(arc)}
    assert shared and not [request for request in bucket.proxy.requests for path in shared if path in request]
