"""Containers and deleted files in the browser's requests, and in the widgets as Python sees them."""

import pytest

import fsarchive
from tests.containers.packing import tar
from tests.support import HOST, column, make
from tests.ui.packed import INNER, LOGS, MARKUP, RAW
from tests.ui.test_widgets_requests import ask, every_row


@pytest.fixture
def bk(packed):
    return f"{HOST}:{packed[1]}/bk"


def by_name(answer):
    return {row["name"]: row for row in answer["rows"]}


def test_a_container_stays_a_file_and_lists_its_members(packed, bk):
    arc, root, _ = packed
    sizes = {file.name: file.stat().st_size for file in (root / "bk").iterdir()}
    outer = ask(arc, "tree", place=bk)
    assert {name: row["total_size"] for name, row in by_name(outer).items()} == sizes
    assert outer["folder"]["total_size"] == sum(sizes.values())
    formats = {name: row["format"] for name, row in by_name(outer).items() if row.get("format")}
    assert formats == {"raw.tar.gz": "tar.gz", "cut.tar": "tar", "shut": "zip"}
    [raw] = ask(arc, "tree", place=f"{bk}/raw.tar.gz")["rows"]
    assert (raw["total_files"], raw["total_size"]) == (len(RAW), sum(map(len, RAW.values())))
    inner = by_name(ask(arc, "tree", place=f"{bk}/raw.tar.gz/raw"))["inner.zip"]
    assert (inner["format"], inner["total_size"]) == ("zip", len(INNER))
    assert by_name(ask(arc, "tree", place=f"{bk}/raw.tar.gz/raw/inner.zip")).keys() == {"deep", MARKUP}


def test_members_are_paged_sorted_and_of_their_time(packed, bk):
    arc, _, first = packed
    logs = f"{bk}/raw.tar.gz/raw/logs"
    largest = sorted(LOGS, key=lambda name: -len(LOGS[name]))
    assert [row["name"] for row in every_row(arc, "tree", place=logs, measure="allocated")] == largest
    assert list(by_name(ask(arc, "tree", place=logs, sort="-name", offset=248))) == ["001.log", "000.log"]
    assert list(by_name(ask(arc, "tree", place=f"{bk}/raw.tar.gz/raw", at=first))) == ["old.txt"]
    for place in (f"{bk}/raw.tar.gz/raw/old.txt", f"{bk}/raw.tar.gz/raw/a.csv", f"{bk}/fake.zip"):
        with pytest.raises(fsarchive.NotFoundError):
            ask(arc, "tree", place=place)


@pytest.mark.parametrize("request_name", ["tiles", "bars", "counts"])
def test_in_a_container_the_charts_are_of_the_folder_that_holds_it(packed, bk, request_name):
    inside = ask(packed[0], request_name, place=f"{bk}/raw.tar.gz/raw")
    assert inside == ask(packed[0], request_name, place=bk) | {"outside": bk}


def test_what_is_not_known_of_a_container_is_said(packed, bk, arc, root):
    def told(name):
        assert ask(packed[0], "attributes", place=f"{bk}/{name}")["may_hold_members"]
        return ask(packed[0], "members", place=f"{bk}/{name}")

    cut = ask(packed[0], "tree", place=f"{bk}/cut.tar")
    assert not cut["folder"]["complete"] and by_name(cut)["second"]["problem"]
    assert "incomplete" in cut["note"] and told("cut.tar")["note"] == cut["note"]
    assert told("late.zip")["command"] == f"fsarchive derive members {bk}/late.zip"
    assert "only named like" in told("fake.zip")["note"]
    with pytest.raises(fsarchive.NotFoundError, match="derive members"):
        ask(packed[0], "tree", place=f"{bk}/late.zip")
    arc.ingest(make(root, {"a.zip": INNER}))
    assert not ask(arc, "start")["has_members"]
    assert ask(arc, "attributes", place=f"{HOST}:{root}/a.zip")["may_hold_members"]
    assert "derive members" in ask(arc, "members", place=f"{HOST}:{root}/a.zip")["command"]


def test_a_members_bytes_come_only_from_a_stored_container(packed, bk):
    arc, _, first = packed
    assert ask(arc, "preview", place=f"{bk}/raw.tar.gz/raw/inner.zip/deep/note.txt")["text"] == "deep down"
    assert not ask(arc, "preview", place=f"{bk}/raw.tar.gz/raw/old.txt", at=first)["stored"]
    assert not ask(arc, "preview", place=f"{bk}/cut.tar/second")["stored"]


def test_a_notebooks_download_opens_a_member_once(packed, bk, monkeypatch):
    browser, opened = packed[0].browse(), []
    open_file = browser._requests.open_file
    monkeypatch.setattr(browser._requests, "open_file", lambda asked: opened.append(1) or open_file(asked))
    monkeypatch.setattr("fsarchive.ui.widgets.base._BLOCK", 40_000)
    place = f"{bk}/raw.tar.gz/raw/big.bin"
    blocks = [browser._block({"place": place, "offset": offset})[1][0] for offset in (0, 40_000, 80_000)]
    assert (b"".join(blocks), len(opened)) == (RAW["raw/big.bin"], 1)


def test_a_notebooks_download_stays_with_its_version(arc, root, monkeypatch):
    place, versions = f"{HOST}:{root}/a", []
    for text in ("old", "newer"):
        arc.ingest(make(root, {"a": text}), content="store")
        versions.append(ask(arc, "attributes", place=place)["version"])
    monkeypatch.setattr("fsarchive.ui.widgets.base._BLOCK", 2)
    browser = arc.browse()
    asked = [{"place": place, "version": versions[n], "offset": at} for n, at in ((0, 0), (1, 2), (0, 2))]
    assert [browser._block(each)[1][0] for each in asked] == [b"ol", b"we", b"d"]


def test_whoever_may_not_read_a_container_sees_no_sign_of_members(packed, bk):
    arc = packed[0]
    other = fsarchive.open(arc.path, as_user="4321:4321")
    rows = by_name(ask(other, "tree", place=bk))
    assert rows["raw.tar.gz"]["format"] and not rows["shut"].get("format")
    assert not ask(other, "attributes", place=f"{bk}/shut")["may_hold_members"]
    assert ask(arc, "search", search="SECRET", inside="yes")["count"] == 1
    assert ask(other, "search", search="SECRET", inside="yes")["count"] == 0
    for request in ("tree", "attributes", "preview", "members"):
        answers = set()
        for name in ("shut/SECRET", "twin.txt/SECRET"):
            try:
                answers.add(repr(ask(other, request, place=f"{bk}/{name}")))
            except fsarchive.ArchiveError as error:
                answers.add(str(error).replace(name, ""))
        assert len(answers) == 1, answers


def test_the_traits_take_members(packed, bk):
    arc, raw = packed[0], f"{bk}/raw.tar.gz"
    browser = arc.browse(raw)
    assert (browser.path, browser.selection) == (bk, raw)
    browser.path = raw
    assert (browser.path, arc.browse(f"{raw}/").path, column(browser.result, "name")) == (raw, raw, ["raw"])
    browser.path = browser.selection = f"{raw}/raw/inner.zip"
    assert browser.path == f"{raw}/raw/inner.zip"
    assert arc.browse(f"{raw}/raw/a.csv").path == f"{raw}/raw"
    with pytest.raises(fsarchive.UsageError, match="cannot be checked or tagged"):
        browser.checked = [raw, f"{raw}/raw/a.csv"]
    browser = arc.browse(search="note")
    assert len(browser.result) == 0
    browser.inside = True
    assert column(browser.result, "name") == ["note.txt"]


def test_a_deleted_folder_and_file_tell_what_became_of_them(packed, bk):
    arc, root, _ = packed
    folder = ask(arc, "lost", place=f"{HOST}:{root}/trial")
    counts = [(row["status"], row["files"], row["size"]) for row in folder["counts"]]
    assert counts == [("lost", 1, 12), ("moved", 1, 5), ("elsewhere", 1, 4), ("packed", 1, 8)]
    assert [row["path"] for row in folder["rows"]] == [f"{root}/trial/only.txt"]
    own = ask(arc, "lost", place=f"{HOST}:{root}/trial/a.csv")["own"]
    assert (own["status"], f"{own['copy_host']}:{own['copy']}") == ("packed", f"{bk}/raw.tar.gz/raw/a.csv")


def test_a_member_that_is_gone_is_found_among_the_deleted(arc, root):
    make(
        root,
        {
            f"{name}.tar": tar((f"{name}.txt", b"was " + name.encode()))
            for name in ("gone", "edited", "unread", "kept")
        },
    )
    arc.ingest(root, content="store", derive="members")
    (root / "gone.tar").unlink()
    arc.ingest(make(root, {"edited.tar": tar(("other", b"1"))}))
    arc.ingest(make(root, {"unread.tar": tar(("unread.txt", b"new"))}), derive=[])
    assert not ask(arc, "deleted", search="*.txt")["rows"]
    assert by_name(ask(arc, "deleted", search="*.txt", inside="yes")).keys() == {"gone.txt", "edited.txt"}
    for name in ("gone", "edited"):
        place = f"{HOST}:{root}/{name}.tar/{name}.txt"
        gone = ask(arc, "attributes", place=place)["gone"]
        assert ask(arc, "preview", place=place, at=gone["at"])["text"] == f"was {name}"
    assert ask(arc, "attributes", place=f"{HOST}:{root}/gone.tar")["may_hold_members"]
    with pytest.raises(fsarchive.NotFoundError, match="not looked into"):
        ask(arc, "attributes", place=f"{HOST}:{root}/unread.tar/unread.txt")
