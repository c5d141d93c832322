"""The checks of `make quick` can fail."""

import subprocess
import sys

import pytest

from tests import quick
from tests.support import CHECKOUT, make

HEAVY = """
import socket, subprocess

def test_heavy():
    with socket.create_server(("127.0.0.1", 0)) as server:
        socket.create_connection(server.getsockname()).close()
    subprocess.run(["mount"], capture_output=True)  # only lists them

def test_second():
    pass
"""


def test_a_package_without_a_test_is_named():
    missing = quick.packages_without([CHECKOUT / "tests/sources/listings/test_x.py"])
    assert "scan" in missing and "sources" not in missing


@pytest.mark.not_quick
def test_a_server_or_a_mount_fails_the_run(tmp_path):
    make(tmp_path, {"test_heavy.py": HEAVY})
    command = [sys.executable, "-m", "pytest", "-p", "tests.quick", "-vv", tmp_path]
    done = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True)
    assert done.returncode == 1 and "test_second" not in done.stdout
    for words in ("the server at", "the program mount", "no quick test"):
        assert words in done.stdout
