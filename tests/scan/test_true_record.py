"""Findings, dates and answers about the past stay as they were."""

import errno
import os
import re
import time
from unittest import mock

import pytest

import fsarchive
from fsarchive import times
from fsarchive.maintenance.prune import Rules
from tests.archives import Machine, answers, rows
from tests.support import column, make, only, output_of


def rot(path, data):
    before = path.stat()
    path.write_bytes(data)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    ("change", "name"),
    [("chmod 444 f", "f"), ("chown 7 f", "f"), ("ln f g", "g"), ("mv f g", "g"), ("cp -p f t; mv t f", "f")],
)
def test_corruption_survives_a_change_of_attributes(arc, root, change, name):
    good = arc.ingest(make(root, {"f": "good"}), content="store")
    rot(root / "f", b"rott")
    assert arc.verify(root).tally("status") == {"corrupt": 1}
    output_of("sh", "-c", change, cwd=root)
    for _ in range(2):
        assert "corrupt" in repr(arc.ingest(root))
        assert (only(arc.stat(root / name))["content_flag"], arc.cat(root / name)) == ("suspect", b"rott")
    assert arc.cat(root / "f", at=good.id) == b"good"
    assert set(arc.verify(root).tally("status")) == {"corrupt"}
    assert not arc.check(read_data=True)


def test_each_edit_after_a_verify_is_stored_and_prune_keeps_the_last_good_bytes(arc, root, cli, tmp_path):
    arc.ingest(make(root, {"f": "old"}), content="store")
    good = arc.ingest(make(root, {"f": "good"}))
    rot(root / "f", b"ver1")
    arc.verify(root)
    for data in (b"ver2", b"ver3"):
        rot(root / "f", data)
        assert "corrupt" in cli("ingest", root, "--quiet").err
        assert arc.cat(root / "f") == data
    arc.prune(keep_last=1, yes=True)
    assert column(arc.history(root / "f"), "content_flag") == ["suspect", "corrupt"]
    assert "corrupt" in str(arc.history(root / "f"))
    assert arc.cat(root / "f", at=good.id) == b"good"
    assert "corrupt" in cli("cat", root / "f").err and not cli("cat", root / "f", "--at", good.id).err
    assert "corrupt" in cli("restore", root, tmp_path / "out", status=3).err
    arc.restore(root / "f", root, overwrite=True, at=good.id)
    assert arc.verify(root).tally("status") == {"ok": 1}
    assert arc.ingest(root).corrupt == 0
    assert (only(arc.stat(root / "f"))["content_flag"], arc.cat(root / "f")) == (None, b"good")


@pytest.mark.parametrize("code", [errno.EPERM, errno.ESTALE, errno.EIO])
def test_an_error_while_reading_is_no_corruption_and_loses_no_bytes(arc, root, file_by_file, code):
    arc.ingest(make(root, {"f": "good"}), content="store")
    with mock.patch("os.pread", side_effect=OSError(code, os.strerror(code))):
        found = only(arc.verify(root))
        assert (found["status"], found["detail"]) == ("unreadable", os.strerror(code))
        assert only(arc.stat(root / "f"))["content_flag"] == "unreadable"
        assert arc.ingest(root).status == "partial"
    assert (only(arc.stat(root / "f"))["content_flag"], arc.cat(root / "f")) == ("unreadable", b"good")
    assert arc.ingest(root).status == "ok"
    assert only(arc.stat(root / "f"))["content_flag"] is None


@pytest.mark.parametrize("remedy", ["restore", "edit"])
def test_corruption_ends_with_good_or_new_bytes(arc, root, remedy):
    arc.ingest(make(root, {"f": "good"}), content="store")
    rot(root / "f", b"rott")
    arc.verify(root)
    if remedy == "restore":
        arc.restore(root / "f", root, overwrite=True)
    else:
        make(root, {"f": "edit"})
    arc.ingest(root)
    assert (only(arc.stat(root / "f"))["content_flag"], arc.cat(root / "f")) == (
        None,
        (root / "f").read_bytes(),
    )


@pytest.mark.parametrize(
    ("change", "counted"), [("echo 9 > f", "changed"), ("rm f", "removed"), ("touch d/n", "added")]
)
def test_verify_is_logged_and_can_be_strict(arc, root, cli, change, counted):
    arc.ingest(make(root, {"f": "1", "d/g": "22", "x.tmp": ""}), content="hash", exclude="*.tmp")
    cli("verify", root, "--strict")
    output_of("sh", "-c", change, cwd=root)
    cli("verify", root)
    cli("verify", root, "--strict", status=1)
    assert column(arc.scans(), "status") == ["ok", "verified", "verified", "verified"]
    assert column(arc.scans(), counted)[1::2] == [0, 1]
    assert not arc.check() and not arc.diff()


def test_a_later_read_makes_a_past_access_time_unknown(arc, root):
    for path in make(root, {"read": "1", "cold": "22"}).iterdir():
        os.utime(path, (1e9, 1e9))
    first = arc.ingest(root)
    time.sleep(0.02)
    (root / "read").read_bytes()
    arc.ingest(root)
    ages = {"over 5 years": 2, "unknown": 1}
    assert dict(arc.report("age", at=first).select("age", "size").rows()) == ages
    assert column(arc.sql("from entries_at(?) where atime is null", [first.scanned_at]), "name") == ["read"]
    found = arc.find(kind="file", time="used", older_than="1y", at=first)
    assert (column(found, "name"), "1 file" in found.note) == (["cold"], True)


def test_the_past_is_the_same_after_later_scans(arc):
    machine = Machine("nas")
    machine.scan(arc)
    machine.scan(arc, folder="/a")
    moment = times.to_datetime(machine.now + 40 * times.DAY)

    def asked():
        reports = (rows(arc.report(name, at=moment)) for name in ("age", "owners", "largest", "audit"))
        return [*reports, rows(arc.sql("from entries", at=moment))]

    before = asked()
    machine.day += 100
    machine.tree._users = {"first": (1001, None)}  # the account was deleted
    machine.scan(arc)
    assert asked() == before


@pytest.mark.parametrize("wrong_scans", [1, 2])
def test_a_wrong_clock_misdates_only_its_own_scans(arc, root, tmp_path, wrong_scans):
    first = arc.ingest(make(root, {"f": "v1", "d/g": "1"}), content="store")
    ahead = time.time_ns() + 365 * 86_400 * 10**9
    with mock.patch("time.time_ns", lambda: ahead):
        wrong = [arc.ingest(make(root, {"f": f"wrong {n}"})) for n in range(wrong_scans)]
    with pytest.raises(fsarchive.ArchiveError, match="--redate"):
        arc.ingest(root, yes=True)
    assert not arc.prune(keep_within="30d", dry_run=True).scans
    arc.ingest(make(root, {"f": "v3"}), redate=True)
    assert max(column(arc.scans(), "scanned_at")).timestamp() <= time.time()
    read = [arc.cat(root / "f", at=at) for at in (first, *wrong, "today")]
    assert read == [b"v1", *(f"wrong {n}".encode() for n in range(wrong_scans)), b"v3"]
    assert not arc.check()
    copy = fsarchive.open(tmp_path / "copy.fsa", create=True)
    copy.merge(arc)
    assert answers(copy) == answers(arc)


def test_one_leap_of_the_clock_prunes_no_real_day():
    days = [n * times.DAY for n in (1, 50, 51, 52)]
    leap = 400 * times.DAY
    for now in (days[-1], leap):
        assert Rules(keep_within=30 * times.DAY).kept([*days, leap], now) == {*days[1:], leap}
    assert Rules(keep_daily=2).kept([*days, leap], days[-1]) == {*days[2:], leap}


def test_each_printed_time_selects_its_scan(arc, cli):
    machine = Machine("nas")
    for version, days in enumerate((1.00000123, 1e-6, 1e-6, 1)):
        machine.day += days - 1
        with mock.patch.object(Machine, "now", int(machine.now + times.DAY)):
            machine.scan(arc, [("f", b"%d" % version)])
    for table in (cli("scans").out, repr(arc.scans()), arc.scans()._repr_html_()):
        printed = re.findall(r"\d{4}-\d\d-\d\d [\d:.]+[+-][\d:]+", table)
        assert [arc.cat("/r/f", at=at) for at in printed] == [b"0", b"1", b"2", b"3"]


def test_a_diff_from_before_the_first_scan_starts_at_that_scan(arc):
    machine = Machine("nas")
    first = machine.scan(arc)
    machine.scan(arc, [("new", b"1")])
    found = arc.diff(from_="2001-01-01")
    assert (column(found), "its first scan" in found.note) == (["/r/new"], True)
    assert rows(arc.diff(from_="2001-01-01", summary=True)) == rows(arc.diff(from_=first, summary=True))


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize(
    "files",
    [
        {"A": "1", "a": "22"},
        {"A": "1", "a": "1"},
        {"É": "1", "é": "22"},
        {"D/f": "1", "d/f": "22"},
        {"D/f": "1", "d": "22"},
    ],
)
def test_names_that_collide_on_the_target_fail_a_restore(arc, root, disk, tmp_path, files, overwrite):
    arc.ingest(make(root, files), content="store")
    target, (first, data) = disk("exfat").plug(tmp_path / "usb").folder / "out", min(files.items())
    for _ in range(2):
        assert "for one" in arc.restore(root, target, overwrite=overwrite).problems[0].reason
        assert (target / first).read_text() == data
        assert not arc.restore(root, tmp_path / "ordinary", overwrite=overwrite).problems
