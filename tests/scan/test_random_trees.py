"""Random trees against the plain model."""

import fnmatch
import os
import time
import unicodedata
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

import fsarchive
from fsarchive import names
from fsarchive.posix import lister
from fsarchive.tables import parquet
from tests import strategies, system
from tests.soak import long
from tests.support import assert_matches, column, make, model_hashes, recorded_hashes, walk

pytestmark = pytest.mark.usefixtures("byte_names")


@pytest.fixture
def byte_names():
    system.linux()


@long
@given(strategies.trees, st.booleans(), st.randoms(use_true_random=False))
def test_entries_totals_and_contents_equal_the_model(tmp_path_factory, monkeypatch, tree, native, random):
    monkeypatch.setattr(lister, "NATIVE", native and hasattr(lister, "stat_folders"))
    monkeypatch.setattr(parquet, "PART_ROWS", 4)
    folder = tmp_path_factory.mktemp("case")
    root = make(folder / "data", {".": tree})
    files, folders = (
        list(model_hashes(root)),
        [p for p in walk(root) if os.path.isdir(p) and not os.path.islink(p)],
    )
    for number, file in enumerate(random.choices(files, k=3) if files else []):
        os.link(file, random.choice(folders) + b"/link%d" % number)
    arc = fsarchive.open(folder / "a.fsa", create=True)

    assert arc.ingest(root, content="store").status == "ok"

    assert_matches(arc, root)
    assert recorded_hashes(arc) == model_hashes(root)
    for path in files[:3]:
        assert arc.cat(path) == Path(os.fsdecode(path)).read_bytes()
    for path in folders[:3]:
        assert [names.decode(name) for name in column(arc.ls(path), "name")] == sorted(
            os.listdir(path), key=names.encode
        )


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    folder = tmp_path_factory.mktemp("search")
    some = [*strategies.AWKWARD_NAMES, b"ab.A", b"AB.a", b"aab", b"b_a", "Éa".encode(), b"a\r\nb"]
    make(folder / "data", {outer: dict.fromkeys(some, "") for outer in (b"a", b"B b")})
    arc = fsarchive.open(folder / "a.fsa", create=True)
    arc.ingest(folder / "data", host="here")
    return arc, column(arc.sql("from entries"))


@pytest.mark.parametrize("ignore_case", [False, True])
@given(patterns=st.lists(st.text("ab.A***??/éÉ[%_\\\n' ", min_size=1, max_size=4), min_size=4, max_size=4))
def test_find_equals_fnmatch(searched, patterns, ignore_case):
    arc, paths = searched

    def form(text):
        return unicodedata.normalize("NFC", text.lower() if ignore_case else text)

    for pattern in patterns:
        subject = (lambda path: path) if "/" in pattern else os.path.basename
        expected = [
            p for p in paths if fnmatch.fnmatchcase(form(subject(p)), form(pattern).replace("[", "[[]"))
        ]
        assert sorted(column(arc.find(pattern, ignore_case=ignore_case))) == sorted(expected)


@given(st.binary() | st.text(st.sampled_from("a\U0010ff00\U0010ffe8\U0010ffff\U0010feff")).map(str.encode))
def test_names_survive_as_valid_text(raw):
    assert names.decode(names.encode(raw).encode("utf-8").decode("utf-8")) == raw


@pytest.mark.parametrize("knows_inodes", [True, False])
@given(strategies.trees)
def test_the_c_lister_equals_the_portable_one(tmp_path_factory, knows_inodes, tree):
    if not lister.NATIVE:
        system.unavailable("needs a C compiler at install time")
    root = make(tmp_path_factory.mktemp("case"), {".": tree})
    folders = [path for path in walk(root) if os.path.isdir(path) and not os.path.islink(path)]
    requests = tuple((path, os.stat(path).st_ino if knows_inodes else 0, b"") for path in folders)
    with mock.patch.object(lister, "NATIVE", False):
        for _ in range(2):  # reading a link moves its access time, until that is later than its other times
            time.sleep(0.01)
            lister.list_folders(requests, 60)
        portable = lister.list_folders(requests, 60)
    native = lister.Raw(*lister.stat_folders(requests, 60, False)[:4])
    for raw in (native, portable):  # only the C lister can tell that there is no ACL
        raw.stats = [row[:-1] for row in lister._ROW.iter_unpack(raw.stats)]
    assert native == portable
