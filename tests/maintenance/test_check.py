"""Damage of every kind, to every kind of file."""

import os
import shutil
from contextlib import suppress
from dataclasses import replace
from random import Random

import pytest

import fsarchive
from fsarchive.repository import registry
from fsarchive.repository.catalog import Table
from fsarchive.repository.store import Store
from fsarchive.storage import duck
from fsarchive.tables import parquet
from fsarchive.writing.writer import writing
from tests import system
from tests.soak import long
from tests.support import make, recorded_totals, relative

FILES = {"a/big": Random(1).randbytes(600_000), "a/small": b"small", "b/other": Random(2).randbytes(5000)}
DERIVED = ("index", "totals", "packs", "pieces", "recipes", "views.sql", "empty.parquet")


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sound")
    root, arc = (
        make(folder / "data", {"a/small": "old", "locked": {}}),
        fsarchive.open(folder / "a.fsa", create=True),
    )
    (root / "locked").chmod(0)
    with system.without_root_powers():
        arc.ingest(root, content="store", host="here")
    (root / "locked").chmod(0o700)
    arc.ingest(make(root, FILES), host="here")
    arc.vacuum(grace="0")
    return root, arc


@pytest.fixture
def copy(original, tmp_path):
    return shutil.copytree(original[1].path, tmp_path / "test.fsa")


def flip(path, where=0.5):
    data = bytearray(path.read_bytes())
    data[int(len(data) * where)] ^= 1
    path.write_bytes(data)


def truncate(path):
    os.truncate(path, path.stat().st_size // 2)


@long
@pytest.mark.parametrize("damage", [flip, truncate, os.unlink])
def test_any_damage_is_caught_and_no_wrong_byte_gets_out(original, tmp_path, damage):
    root, sound = original
    files = [
        path.relative_to(sound.path)
        for path in sound.path.rglob("*")
        if path.is_file() and path.stat().st_size
    ]
    files = [
        file for file in files if "catalog" not in file.parts and "manifests" not in file.parts
    ]  # kept twice
    assert len({file.parent for file in files}) == 8
    assert not sound.check(read_data=True)
    for number, file in enumerate(files):
        folder, target = (
            shutil.copytree(sound.path, tmp_path / f"{number}.fsa"),
            tmp_path / f"restored{number}",
        )
        damage(folder / file)
        arc = fsarchive.open(folder)
        assert str(file) in [row["file"] for row in arc.check()]
        with suppress(fsarchive.DamagedError):
            arc.restore(root, target)
        for name, data in FILES.items():
            assert not (target / name).exists() or (target / name).read_bytes() == data
            with suppress(fsarchive.DamagedError):
                assert arc.cat(root / name) == data
        arc.check(repair=True)
        if any(kind in file.parts for kind in DERIVED):
            arc.ingest(root)
            assert not arc.check(read_data=True)
            assert {name: arc.cat(root / name) for name in FILES} == FILES
            first = next(iter(arc.scans()))["id"]
            assert recorded_totals(arc, root, first) == recorded_totals(sound, root, first)
        else:
            assert arc.check()


def test_only_the_damaged_paths_are_named_and_stored_afresh(original, copy, cli):
    root, arc = original[0], fsarchive.open(copy)
    flip(max(copy.rglob("packs/*"), key=os.path.getsize))
    assert relative(arc.check().where("path is not null"), root) == ["a/big"]
    assert "a/big" in cli("check", status=1).out
    assert "damaged" in cli("cat", root / "a/big", status=1).err
    assert "a/big" in cli("restore", root, copy.parent / "target", status=1).err
    cli("check", "--repair")
    assert arc.ingest(root).bytes_read == len(FILES["a/big"])
    assert "No damage" in cli("check", "--read-data").out


def rewritten(copy, change):
    """Commit files that are wrong but have good checksums, as a faulty writer would."""
    with writing(Store(copy)) as writer, duck.connect() as db:
        writer.commit(lambda head: [change(parquet.Tables(writer, db), head.catalog())])
    return fsarchive.open(copy)


def test_wrong_totals_are_found_and_rebuilt(original, copy):
    def change(tables, catalog):
        [source] = catalog.sources
        rows = f"(select * replace (total_size + 1 as total_size) from {tables.read(source.totals.current, registry.TOTALS)})"
        return catalog.with_sources(
            source.with_tables(totals=Table(tables.write("public/x", registry.TOTALS, rows)))
        )

    arc = rewritten(copy, change)
    assert [row["problem"] for row in arc.check(repair=True)] == ["its totals do not match its entries"]
    assert recorded_totals(arc, original[0]) == recorded_totals(original[1], original[0])


def test_wrong_order_is_found(copy):
    def change(tables, catalog):
        [source] = catalog.sources
        by_name = replace(registry.ENTRIES, key=("name", "parent"))
        parts = tables.write("public/current", by_name, tables.read(source.entries.current, by_name))
        return catalog.with_sources(source.with_tables(entries=replace(source.entries, current=parts)))

    assert "out of order" in next(iter(rewritten(copy, change).check()))["problem"]


@pytest.mark.parametrize("where", ["one part", "two parts", "history"])
def test_entries_that_are_there_twice_are_found_and_repaired(original, copy, where):
    def change(tables, catalog):
        [source] = catalog.sources
        name, layout = (
            ("history", registry.ENTRY_HISTORY) if where == "history" else ("current", registry.ENTRIES)
        )
        parts = getattr(source.entries, name)
        last = f"(from {tables.read(parts, layout)} order by parent desc, name desc limit 1)"
        if where == "two parts":
            parts += tables.write("public/x", layout, last)
        else:
            parts = tables.write("public/x", layout, f"(from {tables.read(parts, layout)} union all {last})")
        return catalog.with_sources(source.with_tables(entries=replace(source.entries, **{name: parts})))

    root, sound = original
    arc = rewritten(copy, change)
    assert [("twice" in row["problem"], row["repaired"]) for row in arc.check(repair=True)] == [(True, True)]
    for query in ("from versions order by path, valid_from", "from directories order by path"):
        assert list(arc.sql(query)) == list(sound.sql(query))
    assert arc.ingest(root, host="here").changed == 0


def test_chunks_that_do_not_add_up_need_read_data(original, copy):
    def change(tables, catalog):
        held = tables.writer.store.contents(catalog)
        backwards = "select * replace (size - start - length as start)"
        pieces = tables.write(
            "public/pieces",
            registry.PIECES,
            f"({backwards} from {tables.read(held.pieces, registry.PIECES)})",
        )
        return replace(catalog, contents=tables.writer.write_document("public", replace(held, pieces=pieces)))

    root, arc = original[0], rewritten(copy, change)
    assert not arc.check()
    assert relative(arc.check(read_data=True), root) == ["a/big"]
    assert arc.restore(root / "a/big", copy.parent / "target").damaged
    assert not list((copy.parent / "target").iterdir())


QUERIES = {
    "find": lambda arc, root: arc.find().arrow(),
    "ls": lambda arc, root: arc.ls(root / "a").arrow(),
    "sql": lambda arc, root: arc.sql("from entries").arrow(),
    "as_user": lambda arc, root: fsarchive.open(arc.path, as_user="0:0").find().arrow(),
    "union": lambda arc, root: fsarchive.union([arc.path]).find().arrow(),
    "restore": lambda arc, root: arc.restore(root, arc.path.parent / "restored"),
}


@pytest.mark.parametrize("query", QUERIES)
def test_a_flipped_bit_in_a_part_is_named_by_each_kind_of_reader(original, copy, query):
    [part] = copy.glob("public/sources/*/current/*")
    for where in (0.005, 0.9):  # in the first column, and in the footer
        flip(part, where)
        with pytest.raises(fsarchive.DamagedError, match=f"{part.name} does not match"):
            QUERIES[query](fsarchive.open(copy), original[0])
        flip(part, where)


def test_a_column_that_damage_has_renamed_is_no_mistake_in_the_query(original, copy):
    [part] = copy.glob("public/sources/*/current/*")
    part.write_bytes(part.read_bytes().replace(b"kind", b"kinf"))
    with pytest.raises(fsarchive.DamagedError, match=f"{part.name} does not match"):
        fsarchive.open(copy).ls(original[0] / "a")
