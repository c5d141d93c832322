"""What tests need from the machine. What it lacks skips a test, or in CI fails it."""

import ctypes
import multiprocessing.forkserver
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import pytest

_CLONE_NEWNS = 0x20000
_DAC_OVERRIDE, _DAC_READ_SEARCH = 1 << 1, 1 << 2


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def program(name):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"], "/usr/sbin"])
    return shutil.which(name, path=path) or unavailable(f"needs the program {name}")


def gnu(name):
    if b"GNU" not in subprocess.run([program(name), "--version"], capture_output=True).stdout:
        unavailable(f"needs GNU {name}")
    return program(name)


def linux(*, root=False):
    if sys.platform != "linux" or (root and os.geteuid()):
        unavailable("needs Linux" + " and root" * root)


def outside_data(name):
    path = Path(os.environ.get("FSARCHIVE_TEST_DATA", "/nonexistent"), name)
    return path if path.exists() else unavailable(f"needs {name} in $FSARCHIVE_TEST_DATA")


@contextmanager
def without_root_powers():
    """Permissions bind this thread and those that it starts, even as root."""
    if os.geteuid():
        yield
        return
    linux()
    libc, header, sets = ctypes.CDLL(None), (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
    assert libc.capget(header, sets) == 0
    effective = sets[0]
    sets[0] &= ~(_DAC_OVERRIDE | _DAC_READ_SEARCH)
    assert libc.capset(header, sets) == 0
    try:
        yield
    finally:
        sets[0] = effective
        assert libc.capset(header, sets) == 0


def powerless():
    """A command's prefix that does the same for a process."""
    return [] if os.geteuid() else [program("setpriv"), "--bounding-set=-dac_override,-dac_read_search"]


@cache
def enter_private_mounts():
    linux(root=True)
    if ctypes.CDLL(None).unshare(_CLONE_NEWNS):
        unavailable("needs a private mount namespace")
    subprocess.run([program("mount"), "--make-rprivate", "/"], check=True)
    # A fork server that is already running would give its children the old mounts. The next child starts a new one.
    multiprocessing.forkserver._forkserver._stop()


def birth_times(path):
    if subprocess.run(["stat", "-c", "%W", path], capture_output=True, text=True).stdout.strip() == "0":
        pytest.skip("this file system tells no birth times")
