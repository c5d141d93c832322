"""Listings without a mark at their end, cut inside a line or between two."""

import hashlib

import pytest

import fsarchive
from tests.sources.listings.conftest import is_complete, rows

PATHS = [f"/d/run{n // 10}/sample_{n:02}.dat" for n in range(30)]
DIGEST = hashlib.sha256(b"a").hexdigest()


def lines(each, header="", paths=PATHS):
    return header + "".join(
        each.format(path=path, n=n, size=1000 + n * 7919 % 9000) + "\n" for n, path in enumerate(paths)
    )


ENDS = {
    "size": (lines("{path},{size}", "path,size\n"), 2),
    "empty cell": (lines("{path},{size}", "path,size\n"), 4),
    "time": (lines("{path},2024-03-15 14:30:{n:02}", "path,mtime\n", PATHS[:3]), 9),
    "seconds": (lines("{path},17105130{n:02}", "path,mtime\n", PATHS[:3]), 1),
    "owner": (lines("{path},alice", "path,owner\n", PATHS[:3]), 2),
    "quoted": (lines('"{size}","{path}"', "size,path\n", PATHS[:2]), 1),
    "path": (lines("{size},{path}", "size,path\n", PATHS[:3]), 9),
    "paths": (lines("{path}", paths=PATHS[:3]), 1),
    "unlike paths": (lines("{path}") + "/d/README\n/d/other.dat\n", 6),
    "checksums": (lines(DIGEST + "  {path}"), 4),
    "carriage return": ("path,size\r\n/d/a,1\r\n", 0),
}


@pytest.mark.parametrize(("text", "lost"), ENDS.values(), ids=ENDS)
def test_a_first_listing_that_ends_inside_a_line_is_not_complete(arc, load, text, lost):
    assert load(text[: -1 - lost], root="/d").status == "partial"
    assert not is_complete(arc, "/d")
    assert load(text.rstrip(), host="typed", root="/d").status == "ok"


@pytest.mark.parametrize(
    "text",
    [
        "path,size\n/a,100\n/b,200\n/c,300\n/e,5",
        "path,owner\n/a,alice\n/b,alice\n/c,",
        "path,size\n" + "\n".join(f"/{n},{2**n}" for n in range(40, 2, -1)),
        "/d/a.txt\n/d/b.txt\n/d/README",
        "/d/e/a\n/d/e/b\n/d/e",
    ],
)
def test_a_short_last_cell_is_not_always_cut(load, text):
    assert load(text).status == "ok"


def test_a_long_table_needs_its_last_newline_unless_a_spreadsheet_saved_it(load):
    text = "path,size\n" + "\n".join(f"/d/a rather long name {n},{n * 7919 % 2000}" for n in range(3001))
    assert [load(each).status for each in (text[:-1], text.replace("\n", "\r\n"))] == ["partial", "ok"]


WALKED = [PATHS[n] for folder in (20, 0, 10) for n in reversed(range(folder, folder + 10))]
SCATTERED = [PATHS[n * 7 % 30] for n in range(30)]


@pytest.mark.parametrize(
    ("each", "header", "paths"),
    [
        ("{path},{size}", "path,size\n", PATHS),
        ("{path}", "", WALKED),
        (DIGEST + "  {path}", "", SCATTERED),
        ('{{"path": "{path}"}}', "", WALKED),
        ("1{n} 1 0   -- {path}", "", SCATTERED),
    ],
    ids=["sorted table", "walked paths", "scattered checksums", "json lines", "gpfs"],
)
def test_a_listing_that_ends_between_lines_deletes_only_when_told(arc, load, each, header, paths):
    load(lines(each, header, paths))
    for kept in (29, 20, 1):
        scan = load(lines(each, header, paths[:kept]), root="/d")
        assert (scan.status, scan.removed, is_complete(arc, "/d")) == ("partial", 0, False)
    assert load(lines(each, header, paths[:29]), yes=True).removed == 1


@pytest.mark.parametrize("paths", [PATHS, WALKED, SCATTERED], ids=["sorted", "walked", "scattered"])
def test_changes_do_not_hide_a_cut(load, paths):
    load(lines("{path},1", "path,size\n", paths))
    assert load(lines("{path},2", "path,size\n", paths[:25])).removed == 0


@pytest.mark.parametrize("paths", [PATHS, WALKED], ids=["sorted", "walked"])
def test_what_a_listing_has_passed_is_deleted(load, paths):
    load(lines("{path}", paths=paths))
    scan = load(lines("{path}", paths=paths[:2] + paths[7:]))
    assert (scan.status, scan.removed) == ("ok", 5)


def test_a_cut_spares_a_nested_source_and_does_not_name_it(arc, load):
    load("/d/z/secret/f\n", root="/d/z", vis="secret")
    load("/d/a\n/d/b\n/d/z/secret/f\n")
    assert load("/d/a\n/d/b\n", root="/d").removed == 0
    assert "/d/z/secret/f" in rows(fsarchive.open(auths="secret"), "kind")
    assert "/d/z" not in str(list(arc.sql("from scan_errors").rows()))


def test_a_tables_link_counts_show_folders_that_it_lacks(load):
    text = "path,kind,nlink\n/d,dir,4\n/d/f,file,1\n/d/g,file,1\n/d/a,dir,2\n"
    assert [load(each).status for each in (text, text + "/d/b,dir,2\n")] == ["partial", "ok"]
