"""Killed writers, full disks, and going on from an interrupted run."""

import os
import shutil
from random import Random

import pytest

import fsarchive
from fsarchive.repository.store import Store
from fsarchive.scan import workspace
from fsarchive.sources.local import LocalTree
from fsarchive.sources.local_files import LocalFolder
from fsarchive.writing import vacuum
from fsarchive.writing.writer import writing
from tests.crashing import killed_at, killed_copies
from tests.encrypted import also_encrypted, new_archive
from tests.soak import long, sample
from tests.support import (
    assert_matches,
    column,
    make,
    model_entries,
    model_hashes,
    output_of,
    recorded_entries,
    recorded_hashes,
    size_on_disk,
)

pytestmark = long


@also_encrypted
def test_sigkill_all_through_a_scan(arc, root):
    arc.ingest(make(root, {"a/same": "1", "a/edited": "2", "gone": "3"}), content="store")
    before = model_entries(root)
    (make(root, {"a/edited": "22", "b/new": "4"}) / "gone").unlink()
    outcomes = set()
    for folder in killed_copies(11, arc.path, "ingest", root):
        survivor = fsarchive.open(folder)
        outcomes.add([before, model_entries(root)].index(recorded_entries(survivor)))
        assert survivor.ingest(root).status == "ok"
        assert "running" not in survivor.scans().tally("status")
        assert survivor.cat(root / "a/edited") == b"22"
        assert not survivor.check()
    assert outcomes == {0, 1}


def test_sigkill_while_the_archive_is_made(root, tmp_path):
    for moment in sample(range(1, 45, 2), 7):
        assert killed_at(moment, tmp_path / f"{moment}.fsa", "ingest", root) is None
        assert fsarchive.open(tmp_path / f"{moment}.fsa", create=True).ingest(root).status == "ok"


@also_encrypted
def test_a_full_disk_at_every_stage(root, mount, tmp_path, encrypted):
    disk = mount(tmp_path / "disk", "-t", "tmpfs", "-o", "size=4M", "tmpfs")
    arc = new_archive(disk / "a.fsa", encrypted)
    arc.ingest(make(root, {"old": "kept"}), content="store")
    before, failures = model_entries(root), 0
    make(root, {"new": Random(1).randbytes(40_000)})
    for room in range(0, 1 << 20, 8192):
        (disk / "filler").write_bytes(b"")
        (disk / "filler").write_bytes(bytes(shutil.disk_usage(disk).free - room))
        try:
            arc.ingest(root)
            break
        except fsarchive.SystemFailure as error:
            assert "space" in str(error) or "full" in str(error)
            failures += 1
        assert recorded_entries(arc) == before
        assert not arc.check(read_data=True)
    assert failures > 8
    assert_matches(arc, root)
    assert arc.cat(root / "new") == (root / "new").read_bytes()


@pytest.fixture
def interrupt(monkeypatch):
    """Has a method raise KeyboardInterrupt after some calls, once. Checkpoints come as if the scan were long."""
    monkeypatch.setattr(workspace, "FIRST_CHECKPOINT", 0)
    monkeypatch.setattr(workspace, "LONGEST_CHECKPOINT", 0)

    def interrupt(owner, name, after):
        calls, real = [], getattr(owner, name)

        def counting(self, argument):
            calls.append(argument)
            if len(calls) == after + 1:
                raise KeyboardInterrupt
            return real(self, argument)

        monkeypatch.setattr(owner, name, counting)
        return calls

    return interrupt


def chain(root, length=12):
    """Folders inside each other, so that each is listed by a call of its own."""
    return make(root, {f"{'d/' * depth}f": str(depth) for depth in range(length)})


def test_a_resumed_run_does_not_list_again(arc, root, interrupt):
    calls = interrupt(LocalTree, "list", after=8)
    with pytest.raises(KeyboardInterrupt):
        arc.ingest(chain(root))
    calls.clear()
    calls.extend([[]] * 9)
    scan = arc.ingest(root)
    listed = {task.folder for tasks in calls for task in tasks if not task.rest}
    assert listed - {str(root)} == {str(root) + "/d" * depth for depth in range(7, 12)}
    assert column(arc.scans(), "status") == ["interrupted", "ok"]
    assert (scan.resumed, set(column(arc.scans(), "scanned_at"))) == (True, {scan.scanned_at})
    assert_matches(arc, root)
    assert not list(arc.path.glob("*/work/*"))


@pytest.mark.parametrize(
    "meanwhile",
    [
        "rm -r d/d",
        "mv d/d e",
        "mkdir -p d/d/d/new/deep; rm d/f",
        "mv d ../away; ln -s ../away d",
        "rm -r d/d; mkdir -p d/d/d/d/d/d/d/d",
        "touch new",
    ],
)
def test_a_resumed_run_sees_what_came_and_went_meanwhile(arc, root, interrupt, meanwhile):
    interrupt(LocalTree, "list", after=8)
    with pytest.raises(KeyboardInterrupt):
        arc.ingest(chain(root))
    output_of("sh", "-c", f"sleep 0.02; {meanwhile}", cwd=root)
    scan = arc.ingest(root)
    assert (scan.resumed, scan.status) == (True, "ok")
    assert_matches(arc, root)


@also_encrypted
def test_a_resumed_run_does_not_read_or_store_again(arc, root, interrupt, file_by_file):
    make(root, {f"f{number:04}": Random(number).randbytes(1000) for number in range(1200)})
    interrupt(LocalFolder, "open", after=1100)
    with pytest.raises(KeyboardInterrupt):
        arc.ingest(root, content="store", workers=1)
    assert arc.ingest(root, content="store").bytes_read == (1200 - 1024) * 1000
    assert recorded_hashes(arc) == model_hashes(root)
    assert size_on_disk(arc.path / "public/data/packs") < 1_300_000
    assert not arc.check(read_data=True)


def test_restart_and_other_settings_do_not_resume(arc, root, interrupt):
    for options in ({"restart": True}, {"exclude": "*.tmp"}):
        interrupt(LocalTree, "list", after=5)
        with pytest.raises(KeyboardInterrupt):
            arc.ingest(chain(root))
        assert not arc.ingest(root, **options).resumed


def test_vacuum_spares_readers_and_running_writers(arc, root):
    arc.ingest(make(root, {"a": ""}))
    result, stranger = arc.ls(root), make(arc.path, {"public/notes.json": "mine"}) / "public/notes.json"
    with writing(Store(arc.path)) as writer:
        uncommitted = arc.path / writer.write("public/catalog", "json", b"{}").path
        arc.ingest(make(root, {"b": ""}))
        arc.vacuum(grace="0")
        assert (uncommitted.exists(), len(result)) == (True, 1)
    assert arc.vacuum().files == 0
    assert arc.vacuum(grace="0").files > 0
    assert (len(os.listdir(arc.path / "manifests")), stranger.exists(), len(arc.check())) == (1, True, 0)


def test_writers_vacuum_as_they_go(arc, root, monkeypatch):
    arc.ingest(root)
    later = fsarchive.times.now() + 2 * vacuum.GRACE
    monkeypatch.setattr(fsarchive.times, "now", lambda: later)
    arc.ingest(root)
    assert Store(arc.path).manifest_numbers() == [2, 3, 4]
