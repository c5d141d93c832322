"""The requests behind the widgets and the web page, held against the archive's other answers."""

import json
import os
import shutil
from collections import Counter
from grp import getgrgid

import pytest

import fsarchive
from fsarchive import names
from fsarchive.access.columns import SEPARABLE
from fsarchive.permissions.reader import Reader
from fsarchive.ui.browse import requests, shares
from fsarchive.ui.browse.view import place_at
from tests.soak import IS_SOAK
from tests.support import HOST, Link, column, make, only

PROJECTS = "nas1:/projects"
PHOTO = "laptop:/home/field/photos/july/plot-1.png"


def ask(arc, request, **params):
    return json.loads(json.dumps(arc.requests.answer(request, params)))


def every_row(arc, request, **params):
    page = ask(arc, request, **params)
    rows = page["rows"]
    while len(rows) < page["count"]:
        rows += ask(arc, request, **params, offset=len(rows))["rows"]
    return rows


@pytest.mark.parametrize("at", [None, "2026-08-02"])
@pytest.mark.parametrize("place", ["nas1:/", PROJECTS, f"{PROJECTS}/scratch/assembly/logs"])
def test_a_folders_pages_add_up_to_ls(demo, place, at):
    rows = every_row(demo, "tree", place=place, at=at)
    listed = sorted(demo.ls(place, at=at), key=lambda row: (-row["total_size"], row["path"]))
    keys = ("path", "kind", "total_size", "total_allocated", "total_files", "total_dirs", "complete")
    assert [[row[key] for key in keys] for row in rows] == [[row[key] for key in keys] for row in listed]


@pytest.mark.parametrize("place", [f"{PROJECTS}/alumni/roots-2024", PROJECTS])
def test_a_huge_folder_has_the_same_pages_by_its_shortcut(demo, monkeypatch, place):
    plain = every_row(demo, "tree", place=place)
    monkeypatch.setattr("fsarchive.ui.browse.lists._HUGE", -1)
    assert every_row(demo, "tree", place=place) == plain


@pytest.mark.parametrize("key", ["name", "mtime", "owner"])
def test_sorting_holds_across_pages(demo, key):
    place = f"{PROJECTS}/alumni/roots-2024"
    for sort in (key, f"-{key}"):
        rows = every_row(demo, "tree", place=place, sort=sort)
        assert len({row["path"] for row in rows}) == 240
        assert [row[key] for row in rows] == sorted((row[key] for row in rows), reverse=sort != key)


def test_a_word_matches_any_part_and_a_wildcard_the_whole_name(demo):
    def found(text, **params):
        return sorted(row["path"] for row in every_row(demo, "search", search=text, **params))

    assert found("JOB-0") == sorted(column(demo.find("job-0", contains=True))) != []
    assert found("*.bam") == sorted(column(demo.find("*.bam"))) != []
    assert found("*.BAM") == found("") == found("plot", place=PROJECTS) == []


def test_a_search_with_a_slash_starts_at_the_folder_in_view(arc, root):
    arc.ingest(make(root, {"src/linux/a.h": "", "src/linux/b.c": "", "src/other/linux/c.h": ""}))
    here = ask(arc, "search", place=f"{HOST}:{root}/src", search="linux/*.{c,h}")
    assert sorted(row["name"] for row in here["rows"]) == ["a.h", "b.c"] and not here["note"]
    above = ask(arc, "search", place=f"{HOST}:{root}", search="linux/*.h")
    assert not above["rows"] and "'*/linux/*.h' matches at any depth" in above["note"]


def test_deleted_matches_and_their_last_bytes(arc, root):
    arc.ingest(
        make(root, dict.fromkeys(("f-gone", "f-back", "f-kept", "f-excluded", "other"), "1")), content="store"
    )
    arc.ingest(make(root, {"f-gone": "second"}))
    for name in ("f-gone", "f-back", "other"):
        (root / name).unlink()
    third = arc.ingest(root)
    arc.ingest(make(root, {"f-back": "again"}), exclude="f-excluded")

    def deleted(**params):
        return sorted(
            (row["name"], row["total_size"]) for row in every_row(arc, "deleted", search="f-", **params)
        )

    assert deleted() == [("f-gone", 6)]
    assert deleted(at=third.id) == [("f-back", 1), ("f-gone", 6)]
    assert deleted(at=column(arc.scans(), "id")[1]) == []
    place = f"{HOST}:{root}/f-gone"
    gone = ask(arc, "attributes", place=place)["gone"]
    assert gone["since"] == ask(arc, "scans", at=third.id)["at"]
    assert arc.requests.open_file({"place": place, "at": gone["at"]})[1].read() == b"second"
    versions = ask(arc, "versions", place=place)["rows"]
    assert [ask(arc, "preview", place=place, at=row["at"])["text"] for row in versions] == ["second", "1"]
    assert ask(arc, "attributes", place=f"{HOST}:{root}/f-excluded")["gone"]["ended"] == "excluded"
    with pytest.raises(fsarchive.NotFoundError):
        arc.requests.open_file({"place": place})


def test_changes_on_disk_are_those_of_the_blocks(arc, root):
    def blocks():
        return {path.name: path.stat().st_blocks * 512 for path in root.glob("late/*")}

    first = arc.ingest(make(root, {"early/f": ""}) / "early")
    arc.ingest(make(root, {"late": {"grows": "1", "goes": "22", "moves": "333"}}) / "late")
    before = blocks()
    make(root / "late", {"grows": "x" * 10_000, "sparse": ""})
    os.truncate(root / "late/sparse", 1 << 30)
    (root / "late/moves").rename(root / "late/moved")
    (root / "late/goes").unlink()
    arc.ingest(root / "late")
    rows = ask(arc, "changes", since=first.id, measure="allocated")["rows"]
    assert {os.path.basename(row["path"]): row["allocated_delta"] for row in rows} == {
        "grows": blocks()["grows"] - before["grows"],
        "goes": -before["goes"],
        "moved": 0,
        "sparse": blocks()["sparse"],
    }
    assert rows[0]["path"].endswith("grows")


def test_duplicates_say_when_they_looked_in_one_folder_only(demo):
    assert (
        "Only files in laptop:/home/field/paper "
        in ask(demo, "duplicates", place="laptop:/home/field/paper")["note"]
    )
    assert "Only files" not in ask(demo, "duplicates")["note"]


@pytest.fixture(scope="module")
def twice_scanned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("columns").resolve()
    arc, root = (
        fsarchive.open(folder / "a.fsa", create=True),
        make(folder / "r", {"a": "1", "b": "1", "gone": ""}),
    )
    first = arc.ingest(root, host=HOST, content="hash")
    (root / "gone").unlink()
    arc.ingest(make(root, {"d/new": "2"}), host=HOST)
    return arc.path, f"{HOST}:{root}", first.id


@pytest.mark.parametrize("name", SEPARABLE if IS_SOAK else ["size", "mtime", "owner", "inode", "sha256"])
def test_every_request_copes_with_a_column_that_is_secured_or_dropped(twice_scanned, tmp_path, name):
    path, root, first = twice_scanned
    arc = fsarchive.open(shutil.copytree(path, tmp_path / "a.fsa"))
    guest = arc._as(Reader(frozenset(), is_guest=True))
    particular = {request: {"place": f"{root}/a"} for request in ("copies", "preview", "versions")} | {
        "attributes": {"place": f"{root}/gone"},
        "changes": {"since": first, "measure": "allocated"},
    }

    def refusals():
        sort = {"sort": name} if name in ("size", "mtime", "owner") else {}
        for request in (*requests._LISTS, *requests._OTHERS):
            try:
                ask(guest, request, **{"place": root, "search": "e", **sort} | particular.get(request, {}))
            except fsarchive.ArchiveError as error:
                assert "the column group 'closed'" in str(error) or f"with {name} dropped" in str(error)
                yield request

    arc.columns("secure", f"[{name}] secure by group:{getgrgid(os.getgid()).gr_name}", name="closed")
    # Only sizes are needed everywhere. Whether files are copies is not judged on a part of the evidence.
    assert set(refusals()) <= {"duplicates", "copies", "lost", "preview"} or name == "size"
    arc.columns("drop", "closed", yes=True)
    assert set(refusals()) <= {"duplicates", "copies", "lost"}


def test_a_folder_that_is_found_has_its_totals(demo):
    [row] = ask(demo, "search", search="genomics")["rows"]
    assert row["total_size"] == only(demo.du(f"{PROJECTS}/genomics", depth=0))["total_size"]


def test_a_comparison_agrees_with_diff(demo):
    period = {"since": "2026-08-02", "at": "2026-12-02"}
    page = ask(demo, "tree", place=PROJECTS, **period)
    summary = demo.diff(PROJECTS, from_=period["since"], to=period["at"], summary=True)
    assert {row["path"]: row["size_delta"] for row in page["rows"]} == {
        row["folder"]: row["size_delta"] for row in summary
    }
    assert page["folder"]["size_delta"] == sum(column(summary, "size_delta"))
    imaging = ask(demo, "tree", place=f"{PROJECTS}/imaging", **period)["rows"]
    assert {row["name"]: row["trend"] for row in imaging} == {"roots-2024": "gone", "timelapse": "new"}
    assert ask(demo, "changes", place=PROJECTS, **period)["count"] == len(
        demo.diff(PROJECTS, from_="2026-08-02")
    )


def test_a_comparison_says_what_it_cannot_know(demo):
    assert "laptop:/home/field" in ask(demo, "tree", since="2026-08-02")["note"]
    page = ask(demo, "tree", place=PROJECTS, since="2026-08-02", at="2026-10-02")
    assert [row["name"] for row in page["rows"] if not row["complete"]] == ["alumni"]
    assert "incomplete" in page["note"]


@pytest.mark.parametrize("colour", ["type", "age", "owner"])
def test_tiles_fill_each_folder_exactly(demo, colour):
    tiles = ask(demo, "tiles", colour=colour)["tiles"]
    held, classes = Counter(), Counter()
    for tile in (tile for tile in tiles if tile["tile"] != "folder"):
        classes[tile["class"]] += tile["weight"] * (tile["host"] == "nas1")
        for folder in [*names.ancestors(tile["path"]), tile["path"]]:
            held[tile["host"], folder] += tile["weight"]
    folders = {(tile["host"], tile["path"]): tile["weight"] for tile in tiles if tile["tile"] == "folder"}
    assert len(folders) > 10 and folders == {key: held[key] for key in folders}
    counts = ask(demo, "counts", place=PROJECTS, colour=colour)["rows"]
    assert +classes == {row["class"]: row["size"] for row in counts}


def test_small_files_go_to_their_own_folder_whatever_its_neighbours_are_called(arc, root):
    big = b"x" * 100_000
    make(
        root, {"a/big": big, "a/deep/s": "1", "a-b/s": "22", "a0/s": "4444", "a.x/big": big, "a.x/s": "8" * 8}
    )
    arc.ingest(root)
    tiles = ask(arc, "tiles", place=f"{HOST}:{root}")["tiles"]
    small = {os.path.relpath(t["path"], root): t["weight"] for t in tiles if t["tile"] == "small"}
    assert small == {"a": 1, ".": 6, "a.x": 8}


def test_the_small_files_of_a_huge_tree_are_not_read(demo, monkeypatch):
    monkeypatch.setattr(shares, "_SORTED_FILES", 10)
    assert {tile["tile"] for tile in ask(demo, "tiles", place=PROJECTS)["tiles"]} == {"folder", "file"}


def test_copies_tell_a_link_from_a_copy_and_own_up_to_missing_hashes(arc, root):
    make(root, {"hashed": {"a": "same", "copy": "same", "other": "diff"}, "plain/b": "same"})
    os.link(root / "hashed/a", root / "hashed/link")
    arc.ingest(root / "hashed", content="hash")
    arc.ingest(root / "plain")
    answer = ask(arc, "copies", place=f"{HOST}:{root}/hashed/a")
    assert {os.path.basename(row["path"]): row["same_file"] for row in answer["rows"]} == {
        "copy": False,
        "link": True,
    }
    assert "1 file of this size" in answer["note"]
    assert "not hashed" in ask(arc, "copies", place=f"{HOST}:{root}/plain/b")["note"]


def test_a_preview_goes_by_the_bytes(arc, root, demo):
    make(
        root,
        {
            "fake.png": "<svg/>",
            "long": "é" * 20_000 + "!",
            "binary.txt": b"\0\1\2",
            "empty": "",
            "link": Link("long"),
        },
    )
    arc.ingest(root, content="store")
    shown = {
        name: ask(arc, "preview", place=f"{HOST}:{root}/{name}")
        for name in ("fake.png", "long", "binary.txt", "empty")
    }
    assert shown["fake.png"]["text"] == "<svg/>"
    assert set(shown["long"]["text"]) == {"é"} and "The first 32.0 KiB" in shown["long"]["note"]
    assert "text" not in shown["binary.txt"] and shown["empty"]["text"] == ""
    assert ask(demo, "preview", place=PHOTO)["image"].startswith("data:image/png;base64,iVBOR")
    assert not ask(demo, "preview", place=f"{PROJECTS}/README.txt")["stored"]


def test_the_stamp_changes_with_the_archive(arc, root):
    arc.ingest(make(root, {"a": "1"}))
    before = ask(arc, "start")["stamp"]
    assert ask(arc, "tree", place=f"{HOST}:{root}")["stamp"] == before
    arc.ingest(make(root, {"b": "2"}))
    assert ask(arc, "start")["stamp"] != before


def test_an_empty_archive_answers_and_says_what_to_do(arc):
    assert "ingest" in ask(arc, "tree")["note"]
    for request in ("tree", "search", "deleted", "changes", "duplicates", "scans", "counts"):
        assert ask(arc, request, search="a")["rows"] == []
    assert ask(arc, "tiles")["tiles"] == []


@pytest.mark.parametrize("host", ["nas1", "s3://photos", "sftp://server:2222", "zip::/data/a.zip"])
def test_any_host_can_be_told_from_its_path(host):
    for path in ("/", "/a:/b", "/line\nbreak"):
        assert place_at(f"{host}:{path}")[:2] == (host, path)


@pytest.mark.parametrize(
    ("request_name", "params", "complaint"),
    [
        ("sql", {}, "no request 'sql'"),
        ("tree", {"query": "select 1"}, "has no 'query'"),
        ("tree", {"sort": "size; select 1"}, "sort is one of"),
        ("tree", {"offset": -1}, "number of rows"),
        ("tree", {"place": "/projects"}, "HOST:/PATH"),
        ("tree", {"place": "nas1:/a\0"}, "no name can have"),
        ("search", {"search": "\ud800"}, "no name can have"),
        ("tree", {"place": "nowhere:/"}, "not in the archive"),
        ("tiles", {"place": "laptop:/home", "at": "2026-07-01"}, "not in the archive as of"),
        ("tree", {"at": "soon"}, "not a time"),
        ("tree", {"since": "2026-12-01", "at": "2026-07-01"}, "cannot compare"),
    ],
)
def test_a_bad_request_is_refused_in_one_line(demo, request_name, params, complaint):
    with pytest.raises(fsarchive.ArchiveError, match=complaint) as caught:
        ask(demo, request_name, **params)
    assert "\n" not in str(caught.value)
