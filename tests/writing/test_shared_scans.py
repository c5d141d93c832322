"""Scans and merges into a shared archive. What its group can read is what `find` tells a real member."""

import grp
import os
import shutil
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import pytest

import fsarchive
from fsarchive import ConfirmationError
from fsarchive.scan.workspace import Workspace
from fsarchive.writing import exposure
from tests.access.people import Person
from tests.archives import holds
from tests.support import column, make

GROUP, OTHER_GROUP = grp.getgrall()[1:3]
MEMBER = Person(5010, (GROUP.gr_gid,))


@pytest.fixture
def shared(top):
    """It holds the folder `open`. The folder `secret-home` is closed."""
    make(top, {"open/readme": "for all", "secret-home/secret-name": "secret bytes"})
    (top / "secret-home").chmod(0o700)
    arc = fsarchive.open(top.parent / "shared.fsa", create=True)
    arc.ingest(top / "open")
    arc.share(GROUP.gr_name)
    return arc


def readable(arc):
    return set(map(Path, MEMBER.find(arc.path, "-type", "f", "-readable", "-print0")))


def leaked(arc, text="secret"):
    folders = (arc.path / "public" / name for name in ("sources", "data", "catalog", "spare"))
    return readable(arc) & {path for folder in folders for path in holds(folder, text)}


@pytest.fixture
def refused(shared, monkeypatch):
    """Runs a step that must be refused. No secret may be readable at any of its commits, or afterwards."""
    confirm, seen = exposure.confirm_commit, set()

    def watched(head, new, **options):
        seen.update(leaked(shared))
        seen.update(path for path in readable(shared) if "work" in path.parts)
        confirm(head, new, **options)

    def refused(step, *arguments, match="the archive is shared", **options):
        with monkeypatch.context() as patch, pytest.raises(ConfirmationError, match=match):
            patch.setattr(exposure, "confirm_commit", watched)
            patch.setattr(Workspace, "checkpoint_due", lambda *_: True)
            step(*arguments, **options)
        assert not seen and not leaked(shared)

    return refused


def test_a_closed_folder_needs_yes_once(shared, top, refused):
    refused(shared.ingest, top / "secret-home", content="store")
    shared.ingest(top / "secret-home", content="store", yes=True)
    assert leaked(shared, "secret bytes")
    assert shared.ingest(make(top / "secret-home", {"more": "1"})).added == 1
    make(top, {"another/file": "1"}).joinpath("another").chmod(0o700)
    with pytest.raises(ConfirmationError, match="another"):
        shared.ingest(top / "another")


def test_what_is_open_needs_no_yes_and_is_stored_once(shared, top, monkeypatch):
    monkeypatch.setattr(Workspace, "checkpoint_due", lambda *_: True)
    files = {f"file-{n}": f"{n:04}" for n in range(1500)}
    scan = shared.ingest(make(top / "more", files), content="store")
    assert scan.bytes_read == 6000
    shared.ingest(make(top / "more", {"later": "1"}))
    assert shared.cat(top / "more/later") == b"1"
    assert shared.cat(top / "more/file-7") == b"0007" and leaked(shared, "1499")
    assert not list(shared.check(read_data=True))
    assert {path for path in (shared.path / "public").rglob("*") if path.is_file()} <= readable(shared)


def test_a_rescan_that_finds_something_closed(shared, top, refused):
    shared.ingest(top / "open", yes=True)  # with nothing to accept
    (top / "secret-home").rename(top / "open/home")
    refused(shared.ingest, top / "open")
    refused(shared.ingest, top / "open/home")
    assert column(shared.scans(), "status").count("failed") == 1
    shared.config("add", top / "open")
    assert [scan.status for scan in shared.ingest()] == ["failed"] and not leaked(shared)
    assert [scan.status for scan in shared.ingest(yes=True)] == ["ok"]


@pytest.mark.parametrize(("content", "told"), [("store", "bytes of 1 stored file"), ("hash", "hashes")])
def test_a_rescan_that_begins_to_read_a_closed_file(shared, top, refused, content, told):
    make(top / "open", {"key": "secret bytes"}).joinpath("key").chmod(0o600)
    shared.ingest(top / "open")
    refused(shared.ingest, top / "open", content=content, match=told)


def test_an_excluded_folder_that_is_scanned_by_itself(shared, top, refused):
    (top / "open/home").mkdir(0o700)
    (top / "secret-home").rename(top / "open/home/secret-home")
    shared.ingest(top / "open", exclude="home")
    refused(shared.ingest, top / "open/home/secret-home")
    shared.ingest(make(top / "open/new", {"file": "1"}), content="store")


def test_workers_in_other_processes(shared, top, refused):
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        refused(shared.ingest, top / "secret-home", content="store", executor=executor)
        shared.ingest(top / "open", content="store", executor=executor)
    assert leaked(shared, "for all") and leaked(shared, "readme")


def test_an_import(shared, top, refused):
    listing = make(top, {"listing.csv": "path,size\n/far/secret-name,1\n"}) / "listing.csv"
    refused(shared.import_, listing, host="far")
    shared.import_(listing, host="far", yes=True)
    shared.import_(listing, host="far")


def test_a_merge_brings_no_acceptance_along(shared, top, refused, cli):
    other = fsarchive.open(top.parent / "other.fsa", create=True)
    other.ingest(top / "secret-home", content="store")
    other.share(GROUP.gr_name, yes=True)
    refused(shared.merge, other)
    cli("-a", shared.path, "merge", other.path, "--yes")
    other.ingest(make(top / "secret-home", {"more": "1"}))
    assert shared.merge(other).scans == 1


def test_a_label_keeps_it_from_the_group_until_that_is_removed(shared, top, refused):
    shared.ingest(top / "secret-home", content="store", vis="hr")
    refused(shared.ingest, top / "secret-home", vis="", match="open to all")
    shutil.copytree(shared.path, top.parent / "copy.fsa")
    copy = fsarchive.open(top.parent / "copy.fsa")
    copy.ingest(top / "secret-home", vis="", yes=True)
    copy.ingest(top / "secret-home")
    refused(shared.merge, copy, take_labels=True)


def test_share_accepts_the_sources_there_are_for_that_group(shared, top):
    shared.share(GROUP.gr_name, yes=True)
    (top / "secret-home").rename(top / "open/home")
    os.chown(top / "open/home", 0, OTHER_GROUP.gr_gid)
    (top / "open/home").chmod(0o750)
    shared.ingest(top / "open")
    shared.share(OTHER_GROUP.gr_name)
    make(top, {"open/closed/file": "1"}).joinpath("open/closed").chmod(0o700)
    with pytest.raises(ConfirmationError, match=OTHER_GROUP.gr_name):
        shared.ingest(top / "open")
    shared.share(private=True)
    shared.ingest(top / "open")


def test_share_counts_the_bytes_that_an_unfinished_scan_left(shared, top, monkeypatch):
    shared.share(private=True)
    monkeypatch.setattr("fsarchive.scan.writing.SectionWriter.write", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        shared.ingest(top / "secret-home", content="store")
    with pytest.raises(ConfirmationError, match="unfinished scan"):
        shared.share(GROUP.gr_name)


def test_a_deletion_gives_the_group_nothing_new(shared, top):
    shared.ingest(make(top, {"open/d/f": "for all"}) / "open", content="store")
    shutil.rmtree(top / "open/d")
    assert shared.ingest(top / "open").removed == 2
