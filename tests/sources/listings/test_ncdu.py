"""The exports of ncdu and gdu."""

import json
import os

import pytest

from fsarchive import errors, names
from tests import system
from tests.sources.listings.conftest import is_complete
from tests.support import Link, column, entry_of, make, only, output_of, walk

AWKWARD = {
    b"n\xe8": "1",
    b"n\xe9": "22",
    "new\nline": "3",
    "back\\slash": "4",
    " *lead": "5",
    "trail ": "6",
    'q"\x7f\x01': "7",
    "a) = b": "8",
    "é/\U0010ffff": "9",
    "#1": "10",
    "100%0A": "11",
}


def ncdu(*arguments, prefix=()):
    return output_of(*prefix, system.program("ncdu"), "--ignore-config", "-o-", *arguments)


def export(*children, program="ncdu", made=1_700_000_000):
    return json.dumps([1, 2, {"progname": program, "timestamp": made}, [{"name": "/d"}, *children]], indent=1)


def du(root):
    return int(output_of(system.gnu("du"), "-sB1", root).split()[0])


@pytest.mark.parametrize("flags", [["-e"], []])
def test_ncdu_matches_lstat_and_du(arc, load, root, flags):
    make(root, AWKWARD | {"link": Link("é"), "hollow": {}, "d/big": "x" * 9000})
    os.link(root / "d/big", root / "twin")
    scan = load(ncdu(*flags, root))
    assert (scan.host, scan.path, scan.status) == ("friend", str(root), "ok")
    rows = arc.sql("select path, kind, size, mode, uid, epoch(mtime) from entries").rows()
    entries = {path: entry_of(path, status) for path, status in walk(root).items()}
    assert {names.decode(path): rest for path, *rest in rows} == {
        path: [*e[:2], *((e.mode, e.uid, e.mtime_ns // 10**9) if flags else [None] * 3)]
        for path, e in entries.items()
    }
    assert only(arc.du(root, depth=0))["total_allocated"] == du(root)


def test_gdu_keeps_names_apart(arc, load, root):
    make(root, {b"n\xe8": "1", b"n\xe9": "22", "<é>": "333", "d/big": "x" * 9000})
    load(output_of(system.program("gdu"), "--no-progress", "-o-", root))
    assert sorted(column(arc.sql("from files"), "size")) == [1, 2, 3, 9000]
    assert len(arc.find("<é>")) == 1
    folders = sum(path.stat().st_blocks * 512 for path in (root, root / "d"))
    assert only(arc.du(root, depth=0))["total_allocated"] == du(root) - folders


def test_gdus_folder_sizes_and_hard_links_are_not_counted_again(arc, load):
    size = {"asize": 10, "dsize": 4096}
    link = size | {"ino": 7, "hlnkc": True}
    load(export([{"name": "sub"} | size, {"name": "f"} | link], {"name": "g"} | link, program="gdu"))
    totals = only(arc.du("/d", depth=0))
    assert (totals["total_size"], totals["total_allocated"]) == (20, 4096)


def test_what_ncdu_could_not_read_or_left_out_is_not_deleted(arc, load, root):
    make(root, {"shut/f": "1", "dim/f": "2", "cache/f": "3", "gone": "4", "stays": "5"})
    load(ncdu(root))
    (root / "gone").unlink()
    (root / "shut").chmod(0)
    (root / "dim").chmod(0o400)
    scan = load(ncdu("--exclude", "cache", root, prefix=system.powerless()))
    for name in ("shut", "dim"):
        (root / name).chmod(0o700)
    assert (scan.status, scan.removed, scan.skipped) == ("partial", 1, {"excluded": 1})
    changes = dict(arc.diff().then("select path, change from result where kind = 'file'").rows())
    assert changes == {f"{root}/gone": "removed"} | {
        f"{root}/{d}/f": "unknown" for d in ("shut", "dim", "cache")
    }


@pytest.mark.parametrize("marker", [{"read_error": True}, {"excluded": "othfs"}, {"excluded": "frmlnk"}])
@pytest.mark.parametrize("as_folder", [False, True])
def test_no_marker_is_a_deletion(arc, load, marker, as_folder):
    load(export([{"name": "sub"}, {"name": "f"}], {"name": "other"}))
    marked = {"name": "sub"} | marker
    assert load(export([marked] if as_folder else marked, {"name": "other"})).removed == 0


def test_a_folder_that_gdu_shows_emptied_is_kept_until_accepted(load):
    load(export([{"name": "sub"}, {"name": "f"}], program="gdu"))
    emptied = export([{"name": "sub"}], program="gdu")
    assert (load(emptied).status, load(emptied, yes=True).removed) == ("partial", 1)


def test_an_export_is_dated_when_it_was_made(arc, load):
    load(export({"name": "f"}, made=1_600_000_000))
    assert only(arc.stat("/d/f"))["checked_at"].timestamp() == 1_600_000_000
    with pytest.raises(errors.ConfirmationError, match="before the folder's last scan"):
        load(export({"name": "g"}, made=1_500_000_000))


def test_a_large_export_on_one_line(arc, load):
    files = ({"name": f"file {number}", "asize": number} for number in range(20_000))
    assert load(export(*files).replace("\n", ""), root="/moved").size == sum(range(20_000))
    assert len(arc.ls("friend:/moved")) == 20_000


def test_folders_that_gdu_cut_off_are_not_complete(arc, load):
    whole = [{"name": "whole", "asize": 4196}, {"name": "f", "asize": 100}]
    scan = load(export(whole, [{"name": "cut", "asize": 5 * 10**9}], program="gdu"))
    assert [scan.status, *(is_complete(arc, path) for path in ("/d", "/d/cut", "/d/whole"))] == [
        "partial",
        False,
        False,
        True,
    ]


def test_any_program_may_have_replaced_bytes_in_names(load):
    twins = ({"name": "caf\ufffd", "asize": size, "ino": size} for size in (10, 20))
    assert load(export(*twins, program="another")).size == 30


def test_a_folder_that_gdu_could_not_enter_keeps_its_files(load, root):
    def listing():
        return output_of(*system.powerless(), system.program("gdu"), "--no-progress", "-o-", root)

    make(root, {"dim/f": "1", "dim/sub/g": "2"})
    load(listing())
    (root / "dim").chmod(0o444)
    assert load(listing()).removed == 0
