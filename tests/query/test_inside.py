"""`ls`, `stat`, `find` and fsspec on the members of containers, and other commands on their paths."""

import gzip
import os
import shlex

import fsspec
import pytest

import fsarchive
from fsarchive import NotFoundError, UsageError
from tests.containers.packing import tar, zipped
from tests.support import HOST, column, make, only, relative

ODD = "it's\n50%_\udce9.txt"


INNER = zipped(("deep/x.csv", b"x" * 5000), ("y.txt", b"yy"))
RAW = gzip.compress(
    tar(
        ("raw/a.csv", b"old"),
        ("raw/sub/b.csv", b"b" * 2000),
        ("raw/sub/inner.zip", INNER),
        ("raw/a.csv", b"newer"),
        (ODD, b"odd"),
        ("raw/a.csv.~1~", b"kept"),
    )
)
CUT = tar(("first", b"1"), ("second", b"2" * 5000))[:3000]


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packed").resolve()
    tree = {"raw.tar.gz": RAW, "cut.tar": CUT, "c.csv.gz": gzip.compress(b"ccc"), "fake.zip": "text"}
    root = make(folder / "data", tree | {"real.csv": "real", "gone.zip": zipped(("gone.csv", b"g"))})
    arc = fsarchive.open(folder / "test.fsa", create=True)
    first = arc.ingest(root, host=HOST)
    arc.derive("members", workers=1)
    (root / "gone.zip").unlink()
    arc.ingest(make(root, {"new.zip": INNER}), host=HOST)
    return arc, root, first.id


def listed(result):
    return list(result.select("name", "kind", "total_size", "total_files").rows())


def test_a_slash_opens_a_container(packed):
    arc, root, _ = packed
    assert listed(arc.ls(f"{root}/raw.tar.gz")) == [("raw.tar.gz", "file", len(RAW), None)]
    assert listed(arc.ls(f"{root}/raw.tar.gz/")) == [
        ("it's\n50%_\U0010ffe9.txt", "file", 3, None),
        ("raw", "dir", 2009 + len(INNER), 4),
    ]
    inner = f"{root}/raw.tar.gz/raw/sub/inner.zip"
    assert listed(arc.ls(inner)) == [("inner.zip", "file", len(INNER), None)]
    assert listed(arc.ls(f"{inner}/")) == [("deep", "dir", 5000, 1), ("y.txt", "file", 2, None)]
    assert listed(arc.ls(f"{root}/c.csv.gz/")) == [("c.csv", "file", 3, None)]
    assert listed(arc.ls(f"{root}/fake.zip/")) == [("fake.zip", "file", 4, None)]


def test_stat_describes_a_member_as_it_does_an_entry(packed):
    arc, root, _ = packed
    row = only(arc.stat(f"{root}/raw.tar.gz/raw/a.csv"))
    assert (row["size"], row["owner"], row["container"]) == (5, "packer", f"{root}/raw.tar.gz")
    assert list(row) == [*arc.stat(root).columns, "container", "format", "problem"]
    assert [only(arc.stat(f"{root}/raw.tar.gz/raw/a.csv.~{n}~"))["size"] for n in (1, 2)] == [4, 3]
    assert only(arc.stat(f"{root}/raw.tar.gz/{ODD}"))["size"] == 3
    top = only(arc.stat(f"{root}/raw.tar.gz/"))
    counts = [
        top[name] for name in ("kind", "format", "dirs", "files", "total_dirs", "total_files", "complete")
    ]
    assert counts == ["dir", "tar.gz", 1, 1, 2, 5, True]
    assert listed(arc.stat(f"{root}/raw.tar.gz/raw/sub/inner.zip/")) == [("inner.zip", "dir", 5002, 2)]


def test_a_name_may_be_both_a_file_and_a_folder(arc, root):
    arc.ingest(make(root, {"t.tar": tar(("a", b"1"), ("a/b", b"22"))}), derive="members")
    assert listed(arc.ls(f"{root}/t.tar/a")) == [("a", "file", 1, None)]
    assert listed(arc.ls(f"{root}/t.tar/a/")) == [("b", "file", 2, None)]


def test_what_is_not_known_is_said(packed):
    arc, root, first = packed
    cut = arc.ls(f"{root}/cut.tar/")
    assert list(cut.select("name", "complete").rows()) == [("first", True), ("second", False)]
    assert "cut.tar is incomplete" in cut.note
    assert not only(arc.stat(f"{root}/cut.tar/"))["complete"]
    with pytest.raises(NotFoundError, match="as far as that could be read"):
        arc.stat(f"{root}/cut.tar/third")
    with pytest.raises(NotFoundError, match="not in the archive"):
        arc.ls(f"{root}/gone.zip/")
    assert column(arc.ls(f"{root}/gone.zip/", at=first), "name") == ["gone.csv"]
    note = arc.find("nothing", inside=True).note
    assert "Not looked into: 1 container" in note and "Incomplete: 1 container" in note
    assert "inside=True" in arc.find("a.csv").note


def test_the_command_for_a_container_that_was_not_looked_into_works(arc, root, cli):
    arc.ingest(make(root, {"it's.zip": INNER}))
    assert column(arc.find("*.zip", inside=True), "container") == [None]
    cli(*shlex.split(cli("ls", f"{root}/it's.zip/", status=1).err.partition("run: fsarchive")[2]))
    assert "y.txt" in cli("ls", f"{root}/it's.zip/").out


A, B, X = "raw.tar.gz/raw/a.csv", "raw.tar.gz/raw/sub/b.csv", "raw.tar.gz/raw/sub/inner.zip/deep/x.csv"
C = "c.csv.gz/c.csv"


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [C, A, B, X, "real.csv"]),
        ({"min_size": 2000}, [B, X]),
        ({"owner": "packer", "older_than": "2002-01-01"}, [A, B]),
        ({"exclude": ["*.zip", "c.csv.gz/"]}, [A, B, "real.csv"]),
        ({"exclude": "raw.tar.gz/raw/sub"}, [C, A, "real.csv"]),
        ({"all_versions": True, "max_size": 3}, [C, "gone.zip/gone.csv", f"{A}.~2~"]),
    ],
)
def test_find_filters_members_as_it_does_entries(packed, options, expected):
    arc, root, _ = packed
    assert relative(arc.find(r"\.csv(\.~2~)?$", regex=True, inside=True, **options), root) == expected


def test_find_in_a_container_lists_only_members(packed):
    arc, root, first = packed
    assert relative(arc.find(under=f"{root}/c.csv.gz/"), root) == [C]
    assert relative(arc.find(under=f"{root}/c.csv.gz"), root) == ["c.csv.gz"]
    assert relative(arc.find(under=f"{root}/c.csv.gz", inside=True), root) == ["c.csv.gz", C]
    assert relative(arc.find(under=root / os.path.dirname(X)), root) == [os.path.dirname(X), X]
    assert only(arc.find("gone.csv", inside=True, at=first))["container"] == f"{root}/gone.zip"


def test_no_list_for_rm_has_members(packed, cli):
    arc, root, _ = packed
    for options in (["--inside"], ["--under", f"{root}/raw.tar.gz/"]):
        assert not cli("find", "-0", "--archive", arc.path, *options, status=2).out


def test_other_commands_refuse_a_members_path(packed, tmp_path):
    arc, root, _ = packed
    for command in (
        arc.du,
        arc.history,
        arc.verify,
        lambda path: arc.forget(path, yes=True),
        lambda path: arc.restore(path, tmp_path / "out"),
        lambda path: arc.export(tmp_path / "out.fsa", under=path),
        lambda path: arc.tag("add", path, "a=b"),
    ):
        for error, rest in ((NotFoundError, "raw"), (UsageError, "")):
            with pytest.raises(error, match="inside the container"):
                command(f"{root}/raw.tar.gz/{rest}")
    assert only(arc.du(f"{root}/new.zip/"))["total_size"] == len(INNER)


def test_fsspec_opens_a_container_by_its_slash(packed):
    arc, root, _ = packed
    fs, top = fsspec.filesystem("fsarchive", archive=arc), f"{root}/raw.tar.gz"
    assert fs.isfile(top) and fs.isdir(f"{top}/") and fs.isdir(f"{top}/raw") and not fs.exists(f"{top}/no")
    assert fs.glob(f"{top}/**/*.csv") == [f"{root}/{A}", f"{root}/{B}"]
    assert fs.glob(f"{root}/c.csv.gz/*") == [f"{root}/{C}"]
    assert list(fs.walk(f"{root}/c.csv.gz/")) == [(f"{root}/c.csv.gz", [], ["c.csv"])]
    assert len(fs.find(f"{root}/")) == len(os.listdir(root))
