"""A flipped bit gives the right rows, or an error that names the damaged file."""

import os
import shutil
from collections import Counter
from contextlib import contextmanager
from itertools import count
from random import Random

import duckdb
import polars
import pyarrow.parquet as pq
import pytest

import fsarchive
from fsarchive.repository.store import Store
from fsarchive.storage import duck
from fsarchive.storage.bucket import ranges
from fsarchive.tables import parquet, sealing
from fsarchive.tables.index import building
from tests.archives import Machine, rows
from tests.encrypted import also_encrypted, new_archive
from tests.soak import IS_SOAK, long
from tests.support import make

ENTRIES = [
    lambda arc: arc.find(),
    lambda arc: arc.ls("nas:/r/d3"),
    lambda arc: arc.find("*7*"),
    lambda arc: arc.sql("from versions where kind = 'file'"),
]
# By the folder of the damaged file, queries that read it.
READERS = {
    "current": ENTRIES,
    "secured": ENTRIES,
    "history": [lambda arc: arc.history("nas:/r/d3/f3.txt"), lambda arc: arc.diff()],
    "totals": [lambda arc: arc.du("nas:/r", depth=2)],
    "index": [
        lambda arc: arc.find("f1*").select("path"),
        lambda arc: arc.find("f12.txt").select("path"),
        lambda arc: arc.find("*7.txt").select("path"),
        lambda arc: arc.find("*12.t*").select("path"),
        lambda arc: arc.report("types"),
    ],
    "scans": [lambda arc: arc.scans()],
    "pieces": [lambda arc: arc.sql("from data_table")],
    "packs": [lambda arc: arc.sql("from data_table")],
}


def fill(arc, monkeypatch):
    """Several parts of several row groups, with an index, a history and contents."""
    with monkeypatch.context() as small:
        small.setattr(parquet, "PART_ROWS", 48)
        small.setattr(building, "LAG", 5)
        small.setattr(parquet, "ROW_GROUP", 24)
        nas, random = Machine("nas"), Random(1)
        nas.scan(arc, [(f"d{n % 7}/f{n}.txt", random.randbytes(n % 40)) for n in range(300)])
        nas.scan(arc, [("d3/f3.txt", b"edited"), ("d4/f4.txt", None)])


def flipped(data, bit):
    return data[: bit // 8] + bytes([data[bit // 8] ^ 1 << bit % 8]) + data[bit // 8 + 1 :]


@contextmanager
def damaged(path, where):
    """With the bit at that share of the file flipped."""
    good = path.read_bytes()
    path.write_bytes(flipped(good, int(8 * len(good) * where)))
    yield
    path.write_bytes(good)


def try_flips(arc, monkeypatch, get, put, reopen):
    """Each flip has a newly opened archive. They share one DuckDB, without its caches, as starting one is slow."""
    engine = duck.connect(memory_limit=256 << 20)
    monkeypatch.setattr(Store, "engine", engine)
    by_folder = {}
    for file in Store(arc.path).head().files():
        if (folder := file.path.split("/")[-2]) in READERS and "/spare/" not in file.path:
            by_folder.setdefault(folder, []).append(file.path)
    assert by_folder.keys() >= READERS.keys() - {"secured"}
    right = {query: rows(query(arc)) for queries in READERS.values() for query in queries}
    assert all(right.values())
    random, outcomes = Random(1), Counter()
    readers = [(folder, query) for folder in sorted(by_folder) for query in READERS[folder]]
    for folder, query in readers:
        for _ in range(40 if IS_SOAK else 1):
            good = get(path := random.choice(sorted(by_folder[folder])))
            for bit in random.sample(range(8 * len(good)), -(-250 // len(readers)) if IS_SOAK else 2):
                put(path, flipped(good, bit))
                try:
                    assert rows(query(reopen())) == right[query], f"bit {bit} of {path}"
                    outcomes["right"] += 1
                except fsarchive.DamagedError as error:
                    assert os.path.basename(path) in str(error), f"bit {bit} of {path}"
                    outcomes["named"] += 1
            put(path, good)
    print(outcomes)
    assert len(outcomes) == 2


@long
@also_encrypted
def test_random_flips_on_a_disk(arc, monkeypatch):
    arc.columns("secure", f"[owner] secure by group:{os.getegid()}")
    fill(arc, monkeypatch)
    try_flips(
        arc,
        monkeypatch,
        lambda path: (arc.path / path).read_bytes(),
        lambda path, data: (arc.path / path).write_bytes(data),
        lambda: fsarchive.open(arc.path),
    )


@long
@also_encrypted
def test_random_flips_in_a_bucket(open_bucket, monkeypatch, encrypted):
    s3 = open_bucket("s3")
    fill(arc := new_archive(s3.url, encrypted), monkeypatch)

    def put(path, data):
        s3.put(f"lab.fsa/{path}", data)
        cache.drop(ranges._key(path))  # an intact copy would hide the damage

    cache = arc._store._stored._cache
    try_flips(arc, monkeypatch, lambda path: s3.get(f"lab.fsa/{path}"), put, lambda: fsarchive.open(s3.url))


@pytest.fixture
def part(arc):
    Machine("nas").scan(arc, [(f"d{n % 7}/f{n}", bytes(n)) for n in range(100)], content="hash")
    [path] = arc.path.glob("public/sources/*/current/*")
    return path


@pytest.mark.parametrize("column", ["parent", "name", "size", "kind"])
def test_no_bit_of_a_page_header_misleads_a_stock_duckdb(part, tmp_path, column):
    table, good, numbers = pq.read_table(part), part.read_bytes(), count()
    chunk = pq.read_metadata(part).row_group(0).column(table.column_names.index(column))
    db, value = duckdb.connect(config={"disable_database_invalidation": True}), table[column][-1].as_py()

    def answers(data):
        (path := tmp_path / f"{next(numbers)}.parquet").write_bytes(data)
        for condition in ("true", f"{column} = '{value}'"):
            try:
                yield db.execute(f"select {column} from '{path}' where {condition}").fetchall()
            except (duckdb.Error, UnicodeError):
                yield None

    right = list(answers(good))
    assert all(right)
    for start in {chunk.dictionary_page_offset, chunk.data_page_offset} - {None}:
        for bit in range(8 * start, 8 * (start + 24)):
            for found, expected in zip(answers(flipped(good, bit)), right, strict=True):
                assert found in (expected, None), f"bit {bit}"


def test_other_readers_read_a_sealed_file_and_notice_a_flip_in_its_pages(part):
    chunk = pq.read_metadata(part).row_group(0).column(1)
    sizes = [*range(100), 3, 4]
    for read in (pq.read_table, lambda path: polars.read_parquet(path).to_arrow()):
        found = read(part).to_pylist()
        assert sorted(row["size"] for row in found if row["kind"] == "file") == sorted(sizes)
        last_byte = chunk.data_page_offset + chunk.total_compressed_size - 1  # of the checksum itself
        with (
            damaged(part, last_byte / part.stat().st_size + 1e-6),
            pytest.raises(Exception, match="checksum"),
        ):
            read(part)


@pytest.mark.parametrize("script", ["views.sql", "printed"])
@pytest.mark.parametrize("is_large", [False, True])
def test_a_stock_duckdb_notices_a_changed_footer(arc, monkeypatch, script, is_large):
    if is_large:
        monkeypatch.setattr(sealing, "_QUICK_TO_HASH", 0)
    Machine("nas").scan(arc, [("zebra", b"1")])
    [part] = arc.path.glob("public/sources/*/current/*")
    text = arc.views() if script == "printed" else (arc.path / script).read_text()
    monkeypatch.chdir(arc.path)
    db, good = duckdb.connect().execute(text), part.read_bytes()
    assert db.sql("select size from files where name = 'zebra'").fetchall() == [(1,)]
    read_whole = db.sql("select getvariable('fsarchive_names')").fetchall()[0][0]
    assert bool(read_whole) != is_large
    for old, new in ((b"zebra", b"jebra"), (b"\x04size", b"\x04sizd")):  # the highest name, and a column
        part.write_bytes(good[:-8][::-1].replace(old[::-1], new[::-1])[::-1] + good[-8:])
        with pytest.raises(duckdb.Error, match=part.name):
            duckdb.connect().execute(text)


def test_a_damaged_pack_fails_only_the_sql_that_reads_contents(arc):
    Machine("nas").scan(arc)
    [pack] = arc.path.glob("public/data/packs/*")
    pack.write_bytes(pack.read_bytes().replace(b"\x04data", b"\x04dato"))
    again = fsarchive.open(arc.path)
    assert len(again.sql("from files")) == 2
    with pytest.raises(fsarchive.DamagedError, match=pack.name):
        rows(again.sql("from data_table"))


def test_a_file_that_is_not_sealed_is_checked_whole_until_compact_seals_it(arc):
    arc.compact(compression="none")
    Machine("nas").scan(arc, [("precious", b"1")])
    [part] = arc.path.glob("public/sources/*/current/*")
    part.write_bytes((good := part.read_bytes()).replace(b"precious", b"previous"))
    with pytest.raises(fsarchive.DamagedError, match=f"{part.name} does not match"):
        rows(fsarchive.open(arc.path).sql("select size from files"))
    part.write_bytes(good)
    before = rows(arc.find())
    assert not arc.compact().groups
    arc.compact(compression="zstd")
    tables = [
        f for f in Store(arc.path).head().files() if f.path.endswith("parquet") and "packs" not in f.path
    ]
    assert all(file.footer for file in tables) and rows(arc.find()) == before
    assert not arc.compact().groups


@pytest.mark.parametrize("where", [0.002, 0.9, None], ids=["page", "footer", "missing"])
@also_encrypted
def test_damage_fails_only_the_sql_that_needs_its_source(arc, where):
    for machine in (Machine("nas"), Machine("nas", "/other"), Machine("pc", "/home")):
        machine.scan(arc)
    [source] = [source for _, source in Store(arc.path).head().sources() if source.root == "/r"]
    part = arc.path / source.entries.current[0].path
    spared = [
        "from files where host = 'pc'",
        "from versions where host in ('pc', 'laptop') and size > 0",
        "from files where path like '/other/%' and size > 0",
        "select count(*) from entries e where is_within(e.path, '/other')",
        "from versions where parent = '/home/a'",
        "from sources",
    ]
    needing = [
        "from files",
        "select count(parent) from entries where parent like '%a'",
        "from files where host = 'nas' and size > 0",
        "from files where path like '/%r/%'",
        "from files where path like '/other/%' or size > 0",
        "from files where path like '/other/%' and size in (select length(parent) from files)",
    ]
    right = {query: rows(arc.sql(query)) for query in spared}
    assert all(right.values())
    with damaged(part, where or 0):
        if where is None:
            part.unlink()
        again = fsarchive.open(shutil.copytree(arc.path, arc.path.with_name("copy")))
    assert {query: rows(again.sql(query)) for query in spared} == right
    for query in needing:
        with pytest.raises(fsarchive.DamagedError, match=part.name):
            rows(again.sql(query))
    with pytest.raises(fsarchive.DamagedError, match=part.name):
        rows(again.sql(spared[2]).then("from files"))
    with pytest.raises(duckdb.Error):
        again.connect().execute("from files").fetchall()


def test_an_open_archive_notices_a_file_that_is_replaced(arc, root):
    for name in "ab":
        arc.ingest(make(root, {f"{name}/{name}": name}) / name)
    assert len(arc.sql("from files")) == 2
    one, other = arc.path.glob("public/sources/*/current/*.parquet")
    other.write_bytes(one.read_bytes())
    with pytest.raises(fsarchive.DamagedError, match=other.name):
        list(arc.sql("from files"))
