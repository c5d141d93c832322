"""A member is a copy only as far as its container can be relied on."""

import os
import shlex
from hashlib import sha256

import pytest

import fsarchive
from fsarchive.copies import counts
from fsarchive.query.places import locate
from tests.archives import Machine
from tests.containers.packing import tar_of, zip_of
from tests.copies.conftest import backdate, statuses
from tests.support import Link, column, make, only, output_of

RAW = {"f": "1", "d/g": "22", "link": Link("f"), "empty": ""}
ALL_SAME = dict.fromkeys(RAW, "same")


def tar(path, *members):
    """Members are names with texts or bytes, and a name may repeat."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(tar_of((name, os.fsencode(data)) for name, data in members))
    return path


def compared(arc, *places, **options):
    return arc.compare(*places, **options).computed()


def look_inside(arc, *folders, content="hash", **options):
    arc.ingest(list(folders), content=content, **options)
    arc.derive("members", workers=1)


def test_a_tarball_and_its_folder_hold_each_other(arc, root, a, b, cli):
    make(a, RAW)
    b.mkdir()
    output_of("tar", "czf", b / "top.tgz", "-C", root, "a")
    output_of("tar", "czf", root / "bare.tgz", "-C", a, ".")
    look_inside(arc, root)
    result = compared(arc, a, b)
    assert result and statuses(result) == dict.fromkeys(RAW, "elsewhere")
    found = only(result.where("relative = 'f'"))
    assert (found["copy"], found["copy_container"]) == (f"{b}/top.tgz/a/f", f"{b}/top.tgz")
    for pair in ((a, b / "top.tgz"), (a, f"{b}/top.tgz/a"), (f"{root}/bare.tgz/", f"{b}/top.tgz/")):
        assert statuses(arc.compare(*pair)) == ALL_SAME
    assert "4 same" in cli("compare", "b/top.tgz/", "a", cwd=root).out

    as_file = compared(arc, b / "top.tgz", a)
    assert not as_file and f"slash: {arc.hosts[0]}:{b}/top.tgz/\n" in as_file.verdict
    assert not arc.compare(f"{a}/f/", b)
    refused = cli("compare", f"{b}/top.tgz/", a, "-0", status=2)
    assert not refused.out and "no files" in refused.err
    assert not arc.duplicates(root)


def test_all_that_is_in_a_container_needs_a_copy(arc, root, a, b):
    inner = zip_of({"x": "333"})
    tar(a / "t.tar", ("f", "old"), ("f", "1"), ("in.zip", inner), ("edited", "4444"))
    make(b, {"f": "1", "x": "333", "edited": "444!", "more": "55555"})
    tar(root / "clash.tar", ("f", "only here"), ("f", "1"), ("f.~1~", "1"))
    look_inside(arc, root)
    assert not arc.compare(f"{root}/clash.tar/", b)
    assert statuses(arc.compare(f"{a}/t.tar/", b)) == {
        **dict.fromkeys(("f.~1~", "in.zip"), "missing"),
        **dict.fromkeys(("x", "more"), "extra"),
        "f": "same",
        "edited": "different",
    }
    assert arc.compare(f"{a}/t.tar/in.zip/", b)
    result = compared(arc, b, f"{a}/t.tar/")
    assert statuses(result) == {
        "f": "same",
        "x": "elsewhere",
        "edited": "different",
        "more": "missing",
        "in.zip": "extra",
    }
    assert list(result.lacking()) == [b"edited", b"more"]
    arc.ingest(make(root / "c", {"replaced": "old"}), content="hash")
    assert not arc.compare(root / "c", a)


def test_a_container_that_goes_with_a_or_will_not_last_holds_no_copy(arc, root, a, b, mount):
    make(a, {"f": "1"})
    own = tar(a / "in/own.tar", ("f", "1"), ("twin", "1"))
    make(b, {"link": Link(str(own)), "hard": {}})
    os.link(own, b / "hard/own.tar")
    mount(b / "bound", "--bind", a / "in")
    tar(b / ".Trash/t.tar", ("f", "1"))
    tar(mount(b / "memory") / "t.tar", ("f", "1"))
    look_inside(arc, root)
    places = (b, own, f"{own}/twin", b / "link", f"{b}/bound/own.tar/")
    for asked in (a, f"{own}/f"):
        assert statuses(arc.compare(asked, *places))["f"] == "missing"
    assert arc.compare(a / "f", b)


def test_a_zip_file_is_no_copy_of_its_own_scan(arc, a):
    make(a, {"z.zip": zip_of({"f": "1"})})
    look_inside(arc, a)
    arc.ingest(f"zip::{a}/z.zip", content="hash")
    assert not arc.compare(f"zip::{a}/z.zip", a) and not arc.compare(f"{a}/z.zip/", f"zip::{a}/z.zip")


def test_a_container_without_a_hash_must_be_as_recorded(arc, a, b):
    arc.ingest(make(a, {"f": "1"}), content="hash")
    packed, empty = tar(b / "t.tar", ("f", "1")), tar(b / "empty.tar")
    look_inside(arc, b, content="none")
    assert arc.compare(a, packed) and arc.compare(f"{packed}/", a)
    tar(packed, ("f", "2"))
    tar(empty, ("new", "333"))
    assert "changed since the scan" in only(arc.compare(a, f"{packed}/"))["reason"]
    assert not arc.compare(f"{empty}/", a)
    packed.unlink()
    assert not arc.compare(a, b) and not arc.compare(f"{packed}/", a)


def test_an_edit_that_a_listing_cannot_show_is_found(arc, a, b):
    arc.ingest(make(a, {"f": "1"}), content="hash")
    backdate(packed := tar(b / "t.tar", ("f", "1")))
    look_inside(arc, b, content="none", ignore_inodes=True)
    assert "no hash" in only(arc.compare(a, f"{packed}/"))["reason"]
    arc.ingest(b, content="hash")
    assert arc.compare(a, b)
    backdate(tar(packed, ("f", "2")))
    assert not arc.compare(a, b) and not arc.compare(f"{packed}/", a)


def test_a_cut_container_vouches_only_for_what_precedes_the_cut(arc, root, a, b):
    make(a, {"f": "1", "g": "2" * 2000})
    os.truncate(cut := tar(b / "t.tar", ("f", "1"), ("g", "2" * 2000)), 2048)
    os.truncate(tar(root / "short.tar", ("f", "1"), ("h", "3")), 1100)
    tar(root / "outer.tar", ("in.tar", (root / "short.tar").read_bytes()))
    look_inside(arc, root)
    result = compared(arc, a, b)
    assert statuses(result) == {"f": "elsewhere", "g": "missing"}
    assert f"Not read to the end: 1 container in B, {cut} (" in result.verdict
    for packed in (f"{root}/short.tar/", f"{root}/outer.tar/in.tar/"):
        assert "incomplete" in only(arc.compare(packed, a).where("relative = ''"))["reason"]
    assert arc.compare(f"{root}/outer.tar/", root / "short.tar")


def test_a_no_gives_the_command_that_looks_inside(root, a, cli):
    arc, b = fsarchive.open(root / "it's.fsa", create=True, auths="hr"), root / "$b c/line\nbreak"
    arc.ingest(make(a, {"f": "1"}), content="hash")
    arc.ingest(tar(b / "t.tar", ("f", "1")).parent.parent, content="hash", vis="hr")
    with pytest.raises(fsarchive.NotFoundError, match="not looked into"):
        arc.compare(f"{b}/t.tar/", a)
    *_, fact, remedy, answer = arc.compare(a, b).verdict.splitlines()
    assert fact.startswith("Not looked into: 1 container") and answer.startswith("NO")
    cli(*shlex.split(remedy.partition("run: fsarchive")[2]))
    assert arc.compare(a, b)


def test_a_member_counts_under_its_containers_volume(arc, a):
    make(a, {"far": "1", "near": "22"})
    far = tar(a / "far.tar", ("far", "1"), ("only packed", "333"))
    tar(a / "near.tar", ("near", "22"))
    Machine("nas").scan(arc, [("far.tar", far.read_bytes())])
    look_inside(arc, a)
    state = arc._state()
    query, _ = counts.others(state, locate(state, a / "near"), 2, sha256(b"22").hexdigest())
    assert state.fetch(f"select path, doubt from ({query})") == [(f"{a}/near.tar/near", None)]
    assert sorted(column(arc.report("copies", a))) == [str(a / "near"), str(a / "near.tar")]


def test_no_scan_is_advised_for_a_file_that_is_no_container(arc, root, b):
    look_inside(arc, make(root, {"fake.tar": "text", "b/f": "text"}))
    result = compared(arc, f"{root}/fake.tar/", b)
    assert not result and "leave out the slash" in only(result.where("status = 'unknown'"))["reason"]
    assert "ingest" not in result.verdict


def test_a_yes_names_the_incomplete_container_that_it_rests_on(arc, a, b):
    for name, first in {"used.tar": "1", "other.tar": "3"}.items():
        os.truncate(tar(b / name, ("f", first), ("g", "2" * 2000)), 2048)
    look_inside(arc, make(a, {"f": "1"}), b)
    result = compared(arc, a, b)
    assert result and f"incomplete container: {b}/used.tar (it is cut" in result.verdict
    assert "other.tar" not in result.verdict


def test_a_link_whose_target_was_not_kept_is_unknown(arc, root, a):
    make(a, {"link": Link("f")})
    output_of("tar", "cf", "t.tar", "a", cwd=root)
    look_inside(arc, root)
    arc.columns("secure", f"[link_target] secure by group:{root.group()}")
    assert statuses(arc.compare(a, root / "t.tar"))["link"] == "unknown"
    assert only(arc.report("packed"))["status"] == "unknown"


def test_a_member_of_another_size_at_the_same_path_is_different(arc, root, a):
    tar(root / "t.tar", ("f", "22"), ("other", "333"))
    make(a, {"f": "1"})
    look_inside(arc, root)
    assert statuses(arc.compare(a, root / "t.tar"))["f"] == "different"
