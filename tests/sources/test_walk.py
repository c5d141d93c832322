"""The pace and the order of a walk."""

from concurrent.futures import Future

import pyarrow as pa
import pytest

from fsarchive.sources import walk
from fsarchive.sources.tree import Listing, Task


@pytest.mark.parametrize(("waits", "threads"), [(None, 64), (100, 64), (0, 2)])
def test_threads_are_added_for_a_slow_disk_but_not_for_a_busy_machine(monkeypatch, waits, threads):
    monkeypatch.setattr(walk.os, "cpu_count", lambda: 2)
    monkeypatch.setattr(walk.time, "process_time", lambda: 0)
    monkeypatch.setattr(walk._Pace, "_INTERVAL", 1e-9)
    monkeypatch.setattr(walk._Pace, "_BRISK", 1e18)
    pace = walk._Pace(64)
    for _ in range(5):
        pace.note(Listing(pa.table({"name": ["a"] * 1000}), waits=waits))
        found = pace.threads()
    assert found == threads


@pytest.mark.parametrize(("waits", "most", "threads"), [(100, 64, 4), (100, 3, 3), (0, 64, 2)])
def test_a_quick_disk_gets_two_threads_for_each_core(monkeypatch, waits, most, threads):
    monkeypatch.setattr(walk.os, "cpu_count", lambda: 2)
    monkeypatch.setattr(walk._Pace, "_INTERVAL", 1e-9)
    monkeypatch.setattr(walk._Pace, "_BRISK", 1e-9)
    pace = walk._Pace(most)
    pace.note(Listing(pa.table({"name": ["a"] * 1000}), waits=waits))
    assert pace.threads() == threads


@pytest.mark.parametrize("workers", [2, 16])
def test_no_worker_runs_far_ahead_among_large_folders(workers):
    def list_only_the_first(batch):
        future = Future()
        future.set_result(Listing(pa.table({"parent": [batch[0].folder]}), batch[1:]))
        return future

    folders = [f"{number:04}" for number in range(3000)]
    walking = walk.Walk(None, list(map(Task, folders)), None, workers, list_only_the_first)
    listed = [listing.entries["parent"][0].as_py() for listing in walking]
    assert sorted(listed) == folders
    assert sum(int(folder) > turn + 2 * workers for turn, folder in enumerate(listed)) < workers  # at first
