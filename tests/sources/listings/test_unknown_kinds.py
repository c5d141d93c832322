"""What a listing leaves open is never taken for nothing."""

import json

import pytest

from tests.copies.conftest import statuses
from tests.sources.listings.conftest import is_complete, rows
from tests.support import make


@pytest.fixture
def unrelated(arc, root):
    arc.ingest(make(root, {"z": "z"}), content="hash")
    return root


def test_an_ncdu_mode_without_type_bits_says_nothing_of_the_kind(arc, load, unrelated):
    entries = [
        {"name": "plain", "asize": 9, "mode": 0o644},
        {"name": "special", "notreg": True, "mode": 0o644},
        {"name": "pipe", "notreg": True, "mode": 0o010644},
    ]
    load(json.dumps([1, 2, {}, [{"name": "/d"}, *entries]]))
    assert rows(arc, "kind", "parent = '/d'") == {
        "/d/plain": "file",
        "/d/special": "unknown",
        "/d/pipe": "fifo",
    }
    found = statuses(arc.compare("friend:/d", unrelated))
    assert found == {"plain": "missing", "special": "unknown", "z": "extra"}


@pytest.mark.parametrize(
    "listing",
    [
        "d 4096 8 1 1 1 0 0 755 1 2 /d\0U 0 0 1 1 1 0 0 644 2 1 /d/x\0",
        "path,kind,size\n/d/x,unknown,0\n",
        "path,type,size\n/d/x,socket,300\n",  # an extension, which reads like a kind
        "path,type\n/d/x,device\n",
    ],
)
def test_only_what_is_known_to_be_without_contents_needs_no_copy(arc, load, unrelated, listing):
    load(listing)
    assert statuses(arc.compare("friend:/d", unrelated))["x"] == "unknown"


def test_folders_that_hold_unknown_entries_are_no_duplicates(arc, load):
    lines = (f"/d/{top}/f,file,1,{'a' * 64}\n/d/{top}/x,unknown,0,\n" for top in "ab")
    load("path,kind,size,sha256\n" + "".join(lines))
    assert not arc.duplicates(folders=True).where("status = 'duplicate'")


@pytest.mark.parametrize(
    ("table", "yes"),
    [
        ("path,size\n/d/,9000\n/d/a/,8000\n/d/b/,1000\n", True),
        ("path,size\n/d/,9000\n", True),
        ("path,size\n/d/,9001\n/d/a/,9000\n/d/z,1\n", True),  # cut at a depth
        ("path,size\n/d,9001\n/d/z,1\n", True),  # only the large files
        ("path,allocated\n/d/,8192\n/d/a/,4096\n", False),
    ],
)
def test_folders_whose_files_are_not_listed_are_incomplete(arc, load, unrelated, table, yes):
    assert load(table, yes=yes).status == "partial"
    assert not is_complete(arc, "/d")
    assert "unknown" in arc.compare("friend:/d", unrelated).tally("status")


@pytest.mark.parametrize(
    "table",
    [
        "path,size\n/d/,9001\n/d/a/,9000\n/d/a/f,9000\n/d/z,1\n",
        "path,size\n/d/,4097\n/d/z,1\n",  # as `du -ab` adds them up
        "path,size\n/d/,4096\n/d/empty/,4096\n/d/z,1\n",
        "path,size\n/d/,9000\n/d/a/f,9000\n",
    ],
)
def test_sizes_that_the_listed_files_account_for_are_complete(arc, load, table):
    assert load(table).status == "ok" and is_complete(arc, "/d")
