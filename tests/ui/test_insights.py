"""Filters, charts, the Cold list and tagging, held against a walk of the disk."""

import json
import os
import time
from collections import Counter

import pytest

import fsarchive
from fsarchive.tables import parquet
from fsarchive.tables.index import building, summary_file
from fsarchive.ui.browse import shares
from tests.support import HOST, column, make
from tests.ui.test_widgets_requests import PROJECTS, ask, every_row

DAY = 86_400
# Each file's size, age in days, type and project.
FILES = {
    "a/new.csv": (1000, 1, "data", "it's"),
    "a/old.csv": (2000, 400, "data", "it's"),
    "a/in/old.png": (4000, 400, "images", "inner"),
    "a/in/libz.so.1": (8000, 3000, "programs", "inner"),
    "a-b/old.csv": (16000, 400, "data", None),
    "a-b/README": (32000, 400, "other", None),
    "top.png": (64000, 1, "images", None),
}
AGES = {1: "under 1 month", 400: "1 to 2 years", 3000: "over 5 years"}
CASES = [
    {"type": ["data"]},
    {"type": ["other", "programs"]},
    {"age": ["1 to 2 years"], "tag:project": ["it's", None]},
    {"tag:project": ["inner"], "type": ["images"]},
    {"owner": ["no'body", None]},
]


@pytest.fixture(scope="module")
def disk(tmp_path_factory):
    """Its parts are so small that it has summaries."""
    folder = tmp_path_factory.mktemp("insights").resolve()
    root = make(folder / "r", {path: "x" * size for path, (size, *_) in FILES.items()})
    for path, (_, days, *_) in FILES.items():
        os.utime(root / path, (time.time() - days * DAY,) * 2)
    arc = fsarchive.open(folder / "a.fsa", create=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parquet, "PART_ROWS", 8)
        patch.setattr(parquet, "ROW_GROUP", 4)
        patch.setattr(summary_file, "_SAMPLES", 4)
        patch.setattr(building, "LAG", 1)
        arc.ingest(root, host=HOST)
    assert any(index.summary for index, _ in arc._state().sources[0].entries.indexed)
    arc.tag("add", root / "a", project="it's")
    arc.tag("add", root / "a/in", project="inner")
    return arc, root


def classes_of(path, root):
    _, days, kind, project = FILES[path]
    return {"type": kind, "age": AGES[days], "tag:project": project, "owner": (root / path).owner()}


def kept(filters, root):
    return {
        path: size
        for path, (size, *_) in FILES.items()
        if all(classes_of(path, root)[key] in values for key, values in filters.items())
    }


@pytest.mark.parametrize("filters", CASES)
def test_filters_reach_the_tree_the_treemap_the_search_and_the_charts(disk, filters, monkeypatch):
    arc, root = disk
    asked, files = {"place": f"{HOST}:{root}", "filters": json.dumps(filters)}, kept(filters, root)
    tops = Counter()
    for path, size in files.items():
        tops[path.split("/")[0]] += size
    tree = ask(arc, "tree", **asked)
    assert {row["name"]: row["total_size"] for row in tree["rows"]} == tops
    assert (tree["folder"]["total_size"], tree["folder"]["total_files"]) == (tops.total(), len(files))
    hits = ask(arc, "search", search="*", **asked)["rows"]
    assert {os.path.relpath(row["path"], root) for row in hits} == set(files)
    assert ask(arc, "over_time", **asked)["rows"][-1]["size"] == tops.total()

    tiles = ask(arc, "tiles", **asked)["tiles"]
    assert {os.path.relpath(t["path"], root): t["weight"] for t in tiles if t["tile"] == "file"} == files
    monkeypatch.setattr(shares, "_SORTED_FILES", 0)
    assert ask(arc, "tiles", **asked)["tiles"] == tiles

    for key in ("owner", "age", "type", "tag:project"):
        expected = Counter()
        for path, size in kept({by: its for by, its in filters.items() if by != key}, root).items():
            expected[classes_of(path, root)[key]] += size
        bars = ask(arc, "bars", colour=key.partition(":")[0], **asked)
        assert {row["value"]: row["size"] for row in bars["rows"]} == expected


def test_the_result_and_its_sql_follow_the_filters(disk):
    arc, root = disk
    browser = arc.browse(filters={"Type": "images"})
    assert browser.filters == {"type": ["images"]}
    with arc.connect() as connection:
        rows = connection.sql(f"select name, total_size from ({browser.result.query})").fetchall()
    assert rows == [("top.png", 64000), ("a", 4000)]
    browser.pane = "duplicates"
    assert "The filters do not apply" in browser.result.note
    for bad, complaint in (({"size": 1}, "a filter is on"), ({"age": "old"}, "age is one of")):
        with pytest.raises(fsarchive.UsageError, match=complaint):
            browser.filters = bad
    with pytest.raises(fsarchive.UsageError, match="filters are written as"):
        ask(arc, "tree", place=f"{HOST}:{root}", filters="[")


def test_the_past_is_filtered_as_it_was(demo):
    filters = json.dumps({"age": ["under 1 month"], "owner": ["genome1", "genome2"]})
    asked = {"place": PROJECTS, "at": "2026-08-02", "filters": filters}
    found = demo.find(
        "*", under=PROJECTS, at="2026-08-02", owner=["genome1", "genome2"], newer_than="2026-07-03"
    )
    size = sum(row["size"] for row in found if row["kind"] != "dir")
    assert ask(demo, "tree", **asked)["folder"]["total_size"] == size > 0
    assert sum(row["total_size"] for row in every_row(demo, "search", search="*", **asked)) == size
    assert ask(demo, "over_time", **asked)["rows"][-1]["size"] == size


def test_cold_folders_and_a_folders_date(disk):
    arc, root = disk

    def cold(**params):
        return [row["name"] for row in ask(arc, "cold", place=f"{HOST}:{root}", **params)["rows"]]

    assert cold() == ["a-b", "in"]
    assert cold(older_than="2y") == cold(filters='{"type": "data"}') == []
    assert cold(filters='{"type": ["images", "programs"]}') == ["in"]
    newest = (root / "a-b/README").stat().st_mtime_ns // 10**6
    for request in ("tree", "search"):
        rows = ask(arc, request, place=f"{HOST}:{root}", search="a-b")["rows"]
        assert [row["mtime"] for row in rows if row["name"] == "a-b"] == [newest]


def test_a_first_scan_is_not_taken_for_growth(demo, arc, root):
    for name in "abc":
        arc.ingest(make(root, {f"{name}/file": "1"}) / name)
    answer = ask(arc, "over_time")
    assert ([row["size"] for row in answer["rows"]], answer["forecast"]) == ([1, 2, 3], None)
    answer = ask(demo, "over_time", place=f"{PROJECTS}/genomics")
    first, last = answer["rows"][0], answer["rows"][-1]
    rate = (last["size"] - first["size"]) / (last["time"] - first["time"]) * DAY * 1000
    assert answer["forecast"]["bytes_per_day"] == pytest.approx(rate)
    assert ("quota", 2 << 40) in [(row["kind"], row["capacity"]) for row in answer["limits"]]


def test_only_a_widget_tags(arc, root, monkeypatch):
    arc.ingest(make(root, {"a": "1", "b/c": "2"}))
    browser, replies = arc.browse(checked=[root / "a", root / "b"]), []
    assert browser.checked == [f"{HOST}:{root}/a", f"{HOST}:{root}/b"]
    monkeypatch.setattr(browser, "send", lambda content, _: replies.append(content["answer"]))
    stamp, params = (
        arc.requests.stamp(),
        {"action": "add", "places": browser.checked, "text": "action=archive"},
    )
    with pytest.raises(fsarchive.UsageError, match="no request 'tag'"):
        ask(arc, "tag", **params)
    browser._reply({"request": "tag", "params": params})
    assert column(browser.tags, "value") == ["archive"] * 2 and replies[0]["stamp"] != stamp
    assert [row["tags"] for row in ask(arc, "tree", place=browser.path)["rows"]] == [
        [["action", "archive"]]
    ] * 2
    browser._reply({"request": "tag", "params": params | {"action": "remove"}})
    assert not list(arc.tag("list"))
