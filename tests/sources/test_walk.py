"""The pace of a walk."""

import pyarrow as pa
import pytest

from fsarchive.sources import walk
from fsarchive.sources.tree import Listing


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
