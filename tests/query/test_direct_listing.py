"""`ls` and `stat` give the same table whether PyArrow or DuckDB reads the rows."""

import os
import random
import sys
from contextlib import suppress
from functools import partial

import pandas
import pyarrow.parquet as pq
import pytest

import fsarchive
from fsarchive import schema
from fsarchive.output.result import Result
from fsarchive.query import places
from fsarchive.tables import parquet, spans
from fsarchive.views import direct
from tests.archives import START, Machine
from tests.encrypted import also_encrypted
from tests.maintenance.test_flips import damaged, flipped
from tests.soak import IS_SOAK, SEEDS, long
from tests.support import column, make

FOLDERS = ["a", "a b", "a.x", "Été", ".git"]
NAMES = ["x.TXT", "a.tar.gz", "dot.", ".rc", "..a", ".a.b", "İΣ.X", "new\n.li\nne", "it's", "...", "z"]


@pytest.fixture
def by_duckdb(monkeypatch):
    """The results that were not read directly."""
    asked, plain = [], Result.arrow
    monkeypatch.setattr(Result, "arrow", lambda result: asked.append(result) or plain(result))
    return asked


def compare(arc, paths, by_duckdb, **options):
    """The number of answers that were read directly."""
    count = 0
    for result in (method(path, **options) for path in paths for method in (arc.ls, arc.stat)):
        before = len(by_duckdb)
        found = result.arrow()
        count += len(by_duckdb) == before
        wanted = Result.arrow(result)
        assert found.schema == wanted.schema and found.to_pylist() == wanted.to_pylist()
    return count


@also_encrypted
def test_a_real_tree_is_read_directly(arc, root, by_duckdb):
    make(root, {"a/b.TXT": "text", "a/c/d": ""})
    (root / "a/link").symlink_to("b.TXT")
    (root / "a/b.TXT").chmod(0o6751)
    (root / "a/c").chmod(0o1770)
    os.setxattr(root / "a/b.TXT", "user.note", b"\xff")
    arc.ingest(root, content="hash", xattrs=True)
    arc.ls(root).arrow()
    assert compare(arc, [root, root / "a", root / "a/b.TXT", root / "a/link"], by_duckdb) == 8
    arc.ingest(make(root, {"a/new": ""}), changed=["a/new"])
    arc.ls(root).arrow()
    assert compare(arc, [root / "a", root / "a/new"], by_duckdb) == 4


@long
@pytest.mark.parametrize("seed", SEEDS)
def test_random_trees_through_refreshes_limits_and_splits(arc, monkeypatch, by_duckdb, seed):
    monkeypatch.setattr(parquet, "PART_ROWS", 24)
    monkeypatch.setattr(parquet, "ROW_GROUP", 8)
    chance, machine = random.Random(seed), Machine("h")
    for _ in range(100):
        path = "/".join(["/r", *chance.choices(FOLDERS, k=chance.randrange(4)), chance.choice(NAMES)])
        machine.tree.put(path, chance.randrange(9000), "first", START, chance.randrange(0o10000))
    machine.tree.unreadable.add("/r/a/a")

    def some(arc, **options):
        paths = ["/", "/r", "/r/a", *chance.sample(sorted(column(arc.find(**options))), 6)]
        return compare(arc, [f"h:{path}" for path in paths], by_duckdb, **options)

    first = machine.scan(arc, content="none", vis="lab")
    arc = fsarchive.open(arc.path, auths="lab")
    assert some(arc) > 8
    machine.tree.unreadable.add("/r/a/a b")
    for folder in ("/a", "/a/a.x", "/b"):
        machine.scan(arc, [(f"{folder[1:]}/new", b"1")], folder=folder)
    assert some(arc) > 8
    some(arc, at=first.id)
    machine.scan(arc, content="none", max_depth=3, yes=True)
    some(arc)
    machine.scan(arc, folder="/a", max_depth=9)
    some(arc)


def test_a_listing_with_few_columns_and_the_root_itself(arc, by_duckdb):
    arc.import_(pandas.DataFrame({"path": ["/x.Y", "/d/e", "/d/f/g.É"], "size": [1, None, 3]}), host="h")
    assert compare(arc, ["h:/", "h:/x.Y", "h:/d", "h:/d/f"], by_duckdb) == 6


def test_a_place_is_the_same_without_pyarrow(arc, monkeypatch):
    Machine("h").scan(arc)
    typed = ["h:/", "h:/r", "/r/a", "h:/r/a/keep"]
    quick = [places.locate(arc._state(), each) for each in typed]
    monkeypatch.delitem(sys.modules, "pyarrow.parquet")
    assert [places.locate(arc._state(), each) for each in typed] == quick


@long
def test_no_bit_of_a_page_header_misleads_it(arc):
    Machine("h").scan(arc, [(f"d{n % 3}/f{n}", bytes(n)) for n in range(100)], content="hash")
    [part], state = arc.path.glob("public/sources/*/current/*"), arc._state()
    good, group = part.read_bytes(), pq.read_metadata(part).row_group(0)
    for chunk in map(group.column, range(group.num_columns)):
        name = chunk.path_in_schema.partition(".")[0]
        if not IS_SOAK and name not in ("parent", "name", "size", "mode", "inode", "sha256", "has_acl"):
            continue
        columns = {name} - schema.KEY.keys()
        read = partial(direct.rows, state, state.sources[0], "entries", spans.children("/r/d2"), columns)
        right = read()
        for start in {chunk.dictionary_page_offset, chunk.data_page_offset} - {None}:
            for bit in range(8 * start, 8 * (start + 24)):
                part.write_bytes(flipped(good, bit))
                with suppress(direct.NeedsSqlError):
                    assert read().equals(right), f"bit {bit - 8 * start} of {name}"
        part.write_bytes(good)


@pytest.mark.parametrize("where", [0.002, 0.9], ids=["page", "footer"])
@also_encrypted
def test_damage_is_named(arc, where):
    Machine("h").scan(arc)
    [part] = arc.path.glob("public/sources/*/current/*")
    arc.ls("h:/r").arrow()
    with damaged(part, where), pytest.raises(fsarchive.DamagedError, match=part.name):
        arc.ls("h:/r/a").arrow()
