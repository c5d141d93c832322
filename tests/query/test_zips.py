"""The members of `zip::` sources are in no total: the answers are those of an archive without them."""

import os
import shutil

import pytest

import fsarchive
from fsarchive.query import keys
from fsarchive.ui.browse.requests import Requests
from tests.support import column, make, only

FILES = {"d/f": "a" * 5000, "d/g": "b" * 7000, "twin/f": "a" * 5000, "twin/g": "b" * 7000}


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """Two archives of one folder, of which the second also has the members of its zip file."""
    top = tmp_path_factory.mktemp("zips").resolve()
    data = make(top / "data", FILES)
    packed = shutil.move(shutil.make_archive(top / "z", "zip", data), data)
    fsarchive.open(top / "without.fsa", create=True).ingest(data, content="hash", host="zz")
    arc = fsarchive.open(shutil.copytree(top / "without.fsa", top / "with.fsa"))
    arc.ingest(f"zip::{packed}", content="hash", host="packed")
    arc.tag("add", "packed:", quota="1K")
    return fsarchive.open(top / "without.fsa"), arc, data


QUESTIONS = {
    "du": lambda arc: arc.du(depth=9),
    "du with a filter": lambda arc: arc.du(owner=os.getuid()),
    "usage": lambda arc: arc.report("usage", by=list(keys.TERMS)),
    "bill": lambda arc: arc.report("bill", by="host", from_="2020-01-01", to="2099-01-01"),
    "cold": lambda arc: arc.report("cold", older_than="0s"),
    "copies": lambda arc: arc.report("copies").select("volumes", "path"),
    "duplicates": lambda arc: arc.duplicates(),
    "duplicate folders": lambda arc: arc.duplicates(folders=True),
    "overview": lambda arc: arc.ls().where("total_size is not null"),
    **{name: lambda arc, name=name: arc.report(name) for name in ("forecast", "growth", "sizes", "largest")},
}


@pytest.mark.parametrize("question", QUESTIONS)
def test_members_change_no_answer(world, question):
    without, arc, _ = world
    assert list(QUESTIONS[question](arc).rows()) == list(QUESTIONS[question](without).rows()) != []


def test_nor_the_summary_or_the_metrics(world):
    def amounts(arc):
        return [line for line in arc.metrics().splitlines() if "_bytes{" in line or "_files{" in line]

    without, arc, _ = world
    assert amounts(arc) == amounts(without)
    assert list(arc.report("summary").rows()) == list(without.report("summary").rows())
    assert 'host="packed"' in arc.metrics()  # its scans are still watched


def test_the_browser_lists_a_zip_file_without_counting_it(world):
    without, arc = (Requests(each._store, each._state) for each in world[:2])
    top = arc.answer("tree", {})
    assert top["folder"] == without.answer("tree", {})["folder"]
    assert [(row["host"], row["total_size"] is None) for row in top["rows"]] == [
        ("zz", False),
        ("packed", True),
    ]
    assert arc.answer("tiles", {})["tiles"] == without.answer("tiles", {})["tiles"]
    assert column(arc.result("tree", {"since": "2020-01-01"}), "host") == ["zz"]
    assert arc.answer("search", {"search": "twin"})["count"] == 2
    assert arc.answer("tree", {"place": "packed:/"})["folder"]["total_size"] == 24_000


def test_a_place_in_the_zip_file_shows_its_members(world):
    _, arc, _ = world
    assert only(arc.du("packed:", depth=0))["total_size"] == 24_000
    assert sorted(column(arc.ls("packed:/d"), "size")) == [5000, 7000]
    assert sorted(column(arc.find("twin"), "host")) == ["packed", "zz"]
    assert "1 zip file" in arc.du().note
    assert not arc.report("bill", "packed:")


@pytest.mark.parametrize("folders", [False, True])
def test_a_member_is_never_redundant_and_is_kept_only_if_preferred(world, folders):
    _, arc, data = world
    inside = arc.duplicates("packed:", folders=folders)
    assert set(inside.select("redundant", "reclaimable").rows()) == {(False, 0)}
    assert set(column(arc.duplicates(folders=folders).where("keep"), "host")) == {"zz"}
    preferred = arc.duplicates(prefer="packed:/d", folders=folders)
    assert all(path.startswith("/d") for path in column(preferred.where("keep")))
    gone = column(preferred.where("redundant"))
    assert sorted(gone) == [str(data / name) for name in (("d", "twin") if folders else FILES)]
