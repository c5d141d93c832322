"""Members in SQL, for each kind of reader, and through upkeep."""

import grp
import gzip
import hashlib
import os
import shutil

import pytest

import fsarchive
from fsarchive import AccessError, NotFoundError
from tests.archives import holds
from tests.containers.packing import tar, zipped
from tests.query.test_inside import CUT, INNER
from tests.support import column, make, only, relative
from tests.views.test_derived import stock

PAY = tar(("salaries.csv", b"confidential"))
DIGEST = hashlib.sha256(b"confidential").hexdigest()


def looked_into(arc, root, tree, content="hash"):
    arc.ingest(make(root, tree), content=content)
    arc.derive("members", workers=1)


def with_values(arc):
    arc.derive(
        "text", lambda file: f"says {file.read().decode()}", where="ext = 'csv'", inside=True, workers=1
    )


def names_in(arc, view="members"):
    return sorted(name for (name,) in arc.sql(f"select name_of(path) from derived.{view}").rows())


def test_the_view_has_each_members_path_also_in_a_stock_duckdb(arc, root):
    tree = {"a.csv.GZ": gzip.compress(b"a"), "z.gz": gzip.compress(INNER), "cut.tar": CUT, "none.tar": tar()}
    looked_into(arc, root, tree | {"stub.zip": INNER[:40], "plain": "text"})
    query = "select path[length(parent_of(container)) + 2:] as path, kind, error is null as ok from derived.members"
    assert sorted(arc.sql(query).rows()) == [
        ("a.csv.GZ/a.csv", "file", True),
        ("cut.tar/first", "file", False),
        ("cut.tar/second", "file", False),
        ("stub.zip/", None, False),
        ("z.gz/z", "file", True),
        ("z.gz/z/deep", "dir", True),
        ("z.gz/z/deep/x.csv", "file", True),
        ("z.gz/z/y.txt", "file", True),
    ]
    assert stock(arc.path, query) == list(arc.sql(query))
    assert only(arc.derived())["columns"] == arc.sql("from derived.members").columns[2:-1]
    assert relative(arc.find(derived="members.format=gz"), root) == ["a.csv.GZ", "z.gz"]

    shutil.copy(root / "z.gz", root / "copy.gz")
    (root / "a.csv.GZ").rename(root / "b.txt.gz")
    arc.ingest(root)
    assert column(arc.ls(f"{root}/b.txt.gz/"), "name") == ["b.txt"]
    assert only(arc.stat(f"{root}/copy.gz/copy/y.txt"))["size"] == 2


def test_values_show_at_members_once_a_table_was_run_inside(arc, root):
    looked_into(arc, root, {"pay.tar": PAY, "loose.csv": "confidential", "other.zip": INNER})
    arc.derive("text", lambda file: file.read(4).decode(), where="ext = 'csv'", version=1, workers=1)
    assert names_in(arc, "text") == ["loose.csv"]
    found = arc.find(inside=True, derived="text.value=conf")
    assert column(found, "name") == ["loose.csv"] and "text --inside" in found.note
    arc.derive("text", lambda file: "new", under=f"{root}/pay.tar/", version=1, workers=1)
    assert names_in(arc, "text") == ["loose.csv", "salaries.csv"]
    assert stock(arc.path, "from derived.text") == list(arc.sql("from derived.text"))
    assert column(arc.find(inside=True, derived="text.value=conf"), "name") == ["loose.csv", "salaries.csv"]
    assert column(arc.find(derived="text.value=conf"), "name") == ["loose.csv"]


def test_members_and_their_values_go_where_their_container_goes(arc, root, tmp_path):
    looked_into(arc, root, {"hr/pay.tar": PAY, "open.zip": zipped(("a.csv", b"a")), "old": ""}, "none")
    with_values(arc)
    both = ["a.csv", "salaries.csv"]
    (root / "old").unlink()
    arc.ingest(root)
    arc.prune(keep_last=1, yes=True)
    merged = fsarchive.open(tmp_path / "merged.fsa", create=True)
    merged.merge(arc.path, host="elsewhere")
    assert names_in(merged) == names_in(merged, "text") == both

    arc.ingest(root / "hr", vis="hr")
    steward, exported = fsarchive.open(auths="hr"), arc.export(tmp_path / "open.fsa")
    assert names_in(steward) == names_in(steward, "text") == both
    for reader in (arc, fsarchive.open(exported)):
        assert names_in(reader) == names_in(reader, "text") == ["a.csv"]
    with pytest.raises(NotFoundError, match="is not in the archive"):
        arc.ls(f"{root}/hr/pay.tar/salaries.csv")

    merged.forget(f"elsewhere:{root}/hr/pay.tar", yes=True)
    assert names_in(merged, "text") == ["a.csv"]
    for folder in (arc.path / "public", exported, merged.path):
        assert holds(folder, "says a") and not holds(folder, "confidential") + holds(folder, "salaries")


def test_a_user_sees_no_members_of_what_they_may_not_read(arc, top, tmp_path):
    make(top, {"pay.tar": PAY, "unnamed": PAY + bytes(512), "open.zip": zipped(("a.csv", b"a"))})
    for name in ("pay.tar", "unnamed"):
        (top / name).chmod(0o600)
    looked_into(arc, top, {})
    with_values(arc)
    user = fsarchive.open(as_user="1234:1234")
    exported = user.export(tmp_path / "view.fsa")
    for reader in (user, fsarchive.open(exported)):
        assert names_in(reader) == names_in(reader, "text") == ["a.csv"]
        assert column(reader.find("*.csv", inside=True, all_versions=True), "name") == ["a.csv"]
    assert not holds(exported, "salaries") + holds(exported, "confidential")
    for rest in ("", "salaries.csv", "missing"):
        with pytest.raises(AccessError, match="sees none of its members"):
            user.ls(f"{top}/pay.tar/{rest}")
    assert only(user.ls(f"{top}/unnamed/"))["kind"] == "file"


def test_secured_and_dropped_columns_are_so_for_members(arc, root, tmp_path):
    looked_into(arc, root, {"pay.tar": PAY})
    member, group = f"{root}/pay.tar/salaries.csv", grp.getgrgid(os.getgid()).gr_name
    exported = arc.export(tmp_path / "some.fsa", columns=["size", "sha256"])
    assert holds(arc.path, "packer") and not holds(exported, "packer")
    row = only(fsarchive.open(exported).stat(member))
    assert (row["size"], row["sha256"], row["uid"], row["mtime"]) == (12, DIGEST, None, None)

    arc.columns("secure", f"[owner, size] secure by group:{group}", name="people")
    assert not holds(arc.path, "packer") and only(arc.stat(member))["size"] == 12
    user = fsarchive.open(as_user="0:0")
    for result in (user.stat(member), user.ls(f"{root}/pay.tar/"), user.find("sal*", inside=True)):
        assert only(result).keys().isdisjoint({"size", "total_size", "owner"})
    for ask in (
        lambda: user.sql("select size from derived.members"),
        lambda: user.find(under=member, min_size=1),
    ):
        with pytest.raises(AccessError, match="people"):
            list(ask())
    assert names_in(user) == ["salaries.csv"]
    assert stock(arc.path, "select name from derived.members") == [{"name": "salaries.csv"}]

    arc.columns("secure", f"[sha256] secure by group:{group}", name="hashes")
    arc.columns("drop", "hashes", yes=True)
    assert not holds(arc.path, DIGEST) and only(arc.stat(member))["sha256"] is None
