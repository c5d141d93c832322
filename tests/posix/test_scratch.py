"""The folder for temporary files."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import pytest

from fsarchive.posix import scratch

# Names its folder, and runs until its input is closed.
PROCESS = """
import fcntl, sys
from fsarchive.posix.scratch import scratch
if sys.argv[1] == "no locks":
    fcntl.flock = lambda *_: None
print(scratch(), flush=True)
sys.stdin.read()
"""


def test_threads_that_start_together_share_one_scratch_folder(monkeypatch, tmp_path):
    def slowly():
        time.sleep(0.05)
        return tmp_path / os.urandom(4).hex()

    monkeypatch.setattr(scratch, "_folder", cache(slowly))
    with ThreadPoolExecutor(2) as pool:
        assert len(set(pool.map(lambda _: scratch.scratch(), range(2)))) == 1


@pytest.mark.parametrize("first", ["locks", "no locks"])
@pytest.mark.parametrize("second", ["locks", "no locks"])
def test_a_running_process_keeps_its_folder(tmp_path, first, second):
    options = {"env": os.environ | {"TMPDIR": str(tmp_path)}, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [sys.executable, "-c", PROCESS, first], stdin=subprocess.PIPE, **options
    ) as running:
        folder = Path(running.stdout.readline().strip())
        subprocess.run([sys.executable, "-c", PROCESS, second], input="", check=True, **options)
        assert list(tmp_path.glob("fsarchive-*")) == [folder]
