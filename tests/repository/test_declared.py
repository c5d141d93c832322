"""Tables that an archive declares itself follow their contents through all upkeep, and lock no writer out."""

import pytest

import fsarchive
from fsarchive.contents import declared
from fsarchive.repository.registry import DECLARED
from fsarchive.repository.store import Store
from fsarchive.storage import duck
from fsarchive.tables.parquet import Tables
from fsarchive.views.unfiltered import unfiltered
from fsarchive.writing.writer import writing
from tests.archives import holds
from tests.support import make


def declare(arc, version="1"):
    """A table with a nested value for each file, which holds the file's name."""
    with writing(Store(arc.path)) as writer, duck.connect() as db:

        def change(head):
            keys = declared.keys_of(unfiltered(head.store, (head.catalog(),)).entries())
            value = """{'of "odd" name': 'about ' || name_of(path), 'shape': [1, 2]}"""
            rows = f"(select distinct on (path) content, {value} as value from {keys} order by content)"
            return [declared.added(Tables(writer, db), head.catalog(), "about", version, rows)]

        writer.commit(change)


def values(arc):
    """By label."""
    store = Store(arc.path)
    found = {}
    for catalog in store.head().catalogs():
        for table in catalog.tables.values():
            rows = store.engine.sql(f"select value from {store.read(table.files, DECLARED.columns)}")
            found[catalog.label] = sorted(value['of "odd" name'][6:] for (value,) in rows.fetchall())
    return found


@pytest.fixture(params=["none", "hash"])
def declaring(request, arc, root):
    arc.ingest(make(root, {"a/one": "1", "b/two": "2", "c/three": "3", "four": "4"}), content=request.param)
    declare(arc)
    return arc


def test_rows_follow_their_contents(declaring, root, tmp_path):
    arc, every = declaring, {"": ["four", "one", "three", "two"]}
    merged = fsarchive.open(tmp_path / "merged.fsa", create=True)
    for _ in range(2):
        merged.merge(arc)
        assert values(merged) == every
    assert values(fsarchive.open(arc.export(tmp_path / "part.fsa", under=root / "a"))) == {"": ["one"]}
    assert values(fsarchive.open(arc.export(tmp_path / "bare.fsa", no_content=True))) == {}
    assert values(fsarchive.open(fsarchive.open(arc.path, as_user="0:0").export(tmp_path / "view.fsa"))) == {}

    (root / "c").rename(root / "renamed")
    (root / "four").write_text("changed")
    arc.ingest(root)
    arc.compact(min_count_to_join=1)
    assert values(arc) == every
    arc.prune(keep_last=1, yes=True)
    arc.ingest(root / "a", vis="hr")
    arc.forget(root / "b", yes=True)
    assert values(arc) == {"": ["three"], "hr": ["one"]}
    assert (holds(arc.path, "about two"), holds(arc.path / "public", "about one")) == ([], [])
    assert not arc.check()


def test_a_new_version_replaces_the_rows_and_a_merge_keeps_its_own(declaring, tmp_path):
    other = fsarchive.open(declaring.export(tmp_path / "other.fsa"))
    before = Store(other.path).head()
    declare(other, version="2")
    declaring.merge(other)
    after = Store(other.path).head()
    assert values(other) == values(declaring) == {"": ["four", "one", "three", "two"]}
    assert not {*before.catalog().tables["about"].files} & {*after.catalog().tables["about"].files}
    assert Store(declaring.path).head().catalog().tables["about"].version == "1"


def test_a_repair_drops_damaged_rows(declaring):
    [file] = (declaring.path / "public/data/tables").iterdir()
    file.write_bytes(file.read_bytes()[:-1])
    assert len(declaring.find("one")) == 1
    assert [(row["repairable"], row["repaired"]) for row in declaring.check(repair=True)] == [(True, True)]
    assert not declaring.check()
