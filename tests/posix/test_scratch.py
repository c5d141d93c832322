"""The folder for temporary files."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from fsarchive.posix import scratch


def test_threads_that_start_together_share_one_scratch_folder(monkeypatch, tmp_path):
    def slowly():
        time.sleep(0.05)
        return tmp_path / os.urandom(4).hex()

    monkeypatch.setattr(scratch, "_folder", cache(slowly))
    with ThreadPoolExecutor(2) as pool:
        assert len(set(pool.map(lambda _: scratch.scratch(), range(2)))) == 1
