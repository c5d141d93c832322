"""Safety comes from the commit, so all of this runs with locks that do nothing."""

import fcntl
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from copy import deepcopy
from functools import cache
from itertools import product

import pytest

import fsarchive
from fsarchive.storage.local import LocalBackend
from fsarchive.writing import writer
from tests.archives import Machine
from tests.encrypted import also_encrypted, new_archive
from tests.soak import long, sample
from tests.support import column, make


@pytest.fixture
def no_locks(monkeypatch):
    monkeypatch.setattr(fcntl, "flock", lambda *_: None)


@pytest.fixture
def just_before(no_locks, monkeypatch):
    """Runs another writer's step just before the nth manifest from now is created, or the nth commit begins."""

    def just_before(what, nth, step):
        owner, name = (LocalBackend, "create") if what == "manifest" else (writer.Writer, "_commit")
        real, calls = getattr(owner, name), []

        def interrupted(*arguments):
            calls.append(None)
            if len(calls) == nth:
                step()
            return real(*arguments)

        monkeypatch.setattr(owner, name, interrupted)
        return calls

    return just_before


def other(arc):
    return fsarchive.open(arc.path, auths="hr")


def attempt(step):
    try:
        return step()
    except (fsarchive.BusyError, fsarchive.SystemFailure, fsarchive.DamagedError):
        return None


@pytest.mark.parametrize("nth", [1, 2, 3])
@also_encrypted
def test_a_commit_is_tried_again_after_another_sources(arc, just_before, nth):
    just_before("manifest", nth, lambda: Machine("b").scan(other(arc)))
    assert Machine("a").scan(arc).status == "ok"
    assert [arc.cat(f"{host}:/r/a/keep") for host in "ab"] == [b"a", b"b"]
    assert column(arc.scans(), "status") == ["ok", "ok"] and not arc.check(read_data=True)


@also_encrypted
def test_many_writers_at_once(arc, no_locks):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda host: Machine(host).scan(other(arc)), "abcdef"))
    assert [arc.cat(f"{host}:/r/a/keep") for host in "abcdef"] == [host.encode() for host in "abcdef"]
    assert not arc.check(read_data=True)


@pytest.fixture(scope="module")
def after_a_deletion(tmp_path_factory):
    """Gives a machine, and the path of its archive."""

    @cache
    def built(encrypted):
        arc, machine = new_archive(tmp_path_factory.mktemp("races") / "a.fsa", encrypted), Machine("nas")
        machine.scan(arc, [("old", b"comes back")])
        machine.scan(arc, [("old", None)])
        return machine, arc.path

    return built


@pytest.mark.parametrize(("moment", "nth"), sample(product(["manifest", "commit"], [2, 3]), 2))
@pytest.mark.parametrize("rival", ["vacuum", "prune", "compact", "forget", "label", "secure", "same source"])
@also_encrypted
def test_a_scan_that_loses_a_race_leaves_nothing_broken(
    after_a_deletion, tmp_path, just_before, moment, nth, rival, encrypted
):
    machine, original = deepcopy(after_a_deletion(encrypted))
    arc = fsarchive.open(shutil.copytree(original, tmp_path / "test.fsa"))
    steps = {
        "vacuum": lambda: other(arc).vacuum(grace="0"),
        "prune": lambda: other(arc).prune(keep_last=1, yes=True),
        "compact": lambda: other(arc).compact(min_count_to_join=1),
        "forget": lambda: other(arc).forget("/r/old", yes=True),
        "label": lambda: machine.scan(other(arc), folder="/a", vis="hr"),
        "secure": lambda: other(arc).columns("secure", f"[mode] secure by group:{os.getegid()}"),
        "same source": lambda: machine.scan(other(arc)),
    }
    calls = just_before(moment, nth, lambda: attempt(steps[rival]))
    edits = [("old", b"comes back"), ("new", b"never seen")]
    done = attempt(lambda: machine.scan(arc, edits))
    assert len(calls) > nth
    for retried in (False, True):
        now = other(arc)
        assert not now.check(read_data=True)
        stored = {path: now.cat(path) for path in column(now.find(kind="file"))}
        assert stored.items() >= {(f"/r/{path}", data) for path, data in edits} or not (done or retried)
        machine.scan(arc)


@pytest.mark.parametrize("upkeep", ["prune", "compact", "forget"])
@also_encrypted
def test_upkeep_does_not_undo_a_scan_that_ended_meanwhile(arc, just_before, upkeep):
    machine = Machine("nas")
    for data in (b"1", b"22"):
        machine.scan(arc, [("f", data)])
    just_before("commit", 1, lambda: machine.scan(other(arc), [("new", b"333")]))
    arguments = {
        "prune": {"keep_last": 1, "yes": True},
        "compact": {},
        "forget": {"place": "/r/f", "yes": True},
    }
    with pytest.raises(fsarchive.BusyError):
        getattr(arc, upkeep)(**arguments[upkeep])
    assert arc.cat("/r/new") == b"333" and not arc.check(read_data=True)


@also_encrypted
def test_a_writer_on_another_machine_is_not_taken_for_dead(arc, just_before, monkeypatch):
    def elsewhere():
        with monkeypatch.context() as patched:
            patched.setattr("fsarchive.posix.identity.machine_id", lambda: "another")
            patched.setattr("fsarchive.posix.identity.is_running", lambda _: False)
            Machine("b").scan(other(arc))
            other(arc).vacuum()

    just_before("commit", 2, elsewhere)
    assert Machine("a").scan(arc).status == "ok"


@also_encrypted
def test_no_file_is_opened_while_it_is_locked_or_removed_while_it_is_open(arc, root, monkeypatch):
    """SMB refuses a second descriptor's reads and writes, and NFS and exFAT keep the file and so its folder."""

    def is_open(path):
        for number in os.listdir("/proc/self/fd"):
            with suppress(OSError):  # closed meanwhile
                if os.path.samestat(os.fstat(int(number)), os.lstat(path)):
                    return True
        return False

    faults, unlink, opener = [], os.unlink, LocalBackend.open

    def checked_unlink(path, *, dir_fd=None):
        full = path if dir_fd is None else f"/proc/self/fd/{dir_fd}/{path}"
        faults.extend([path] * is_open(full))
        unlink(path, dir_fd=dir_fd)

    monkeypatch.setattr(os, "unlink", checked_unlink)
    monkeypatch.setattr(
        LocalBackend,
        "open",
        lambda self, path: faults.extend([path] * self.is_locked(path)) or opener(self, path),
    )
    arc.ingest(make(root, {"f": "1"}), content="store")
    with writer.writing(arc._store):
        arc.vacuum(grace="0")
    arc.forget(root / "f", yes=True)
    assert not faults


def test_an_archive_on_exfat(root, disk, tmp_path):
    arc = fsarchive.open(disk("exfat").plug(tmp_path / "usb").folder / "a.fsa", create=True)
    for data in ("1", "22"):
        assert arc.ingest(make(root, {"f": data}), content="store").status == "ok"
    arc.prune(keep_last=1, yes=True)
    arc.vacuum(grace="0")
    assert (arc.cat(root / "f"), len(arc.check(read_data=True)), list(arc.path.glob("*/work/*"))) == (
        b"22",
        0,
        [],
    )


@long
def test_a_commit_writes_only_what_changed(arc, root):
    def written_by_one_more(number):
        before = set(arc.path.rglob("*"))
        arc.ingest(make(root / str(number), {"f": ""}))
        return sum(path.stat().st_size for path in set(arc.path.rglob("*")) - before if path.is_file())

    sizes = [written_by_one_more(number) for number in range(70)]
    assert sizes[-1] < 2 * sizes[2] < 200_000
    assert [row["total_files"] for row in arc.ls(root)] == [1] * 70
    assert not arc.check()
