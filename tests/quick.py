"""The plugin behind `make quick`. It runs the first test of each file that needs no server, browser or mount."""

import os
import socket
import sys

import pytest

from tests.support import CHECKOUT

_SERVERS = {"moto", "azurite", "open_bucket", "sshd", "lake", "gcs", "hdfs", "ftp", "source", "vague", "site"}
_HEAVY_FIXTURES = _SERVERS | {"chromium", "firefox", "mount", "disk", "then"}
_HEAVY_PROGRAMS = {"chromium", "firefox-esr", "node", "mount", "losetup", "unshare"}


def is_light(item):
    marks = {mark.name for mark in item.iter_markers()}
    return not marks & {"long", "not_quick"} and not _HEAVY_FIXTURES & set(item.fixturenames)


def packages_without(test_files):
    """`tests/` mirrors the package, so a package's tests are those in the folder of its name."""
    packages = {path.parent.name for path in CHECKOUT.glob("fsarchive/*/__init__.py")}
    folders = {folder for path in test_files for folder in path.parents}
    return sorted(name for name in packages if CHECKOUT / "tests" / name not in folders)


def heavy_use(event, arguments):
    """What one of Python's audit events shows of a server, a browser or a mount."""
    if event == "socket.connect" and arguments[0].family != socket.AF_UNIX:
        return f"the server at {arguments[1]}"
    if event == "subprocess.Popen" and os.path.basename(os.fsdecode(arguments[0])) in _HEAVY_PROGRAMS:
        return f"the program {arguments[0]}"
    return None


def pytest_collection_modifyitems(items):
    first = {}
    for item in filter(is_light, items):
        first.setdefault(item.path, item)
    items[:] = first.values()


@pytest.fixture(scope="session")
def heavy_uses():
    uses = []

    def listen(event, arguments):
        if use := heavy_use(event, arguments):
            uses.append(use)

    sys.addaudithook(listen)
    return uses


@pytest.fixture(autouse=True)
def stays_light(heavy_uses):
    yield
    used = set(heavy_uses)
    heavy_uses.clear()
    assert not used, f"used {sorted(used)}; mark the test `not_quick`, or add its fixture to tests/quick.py"


@pytest.fixture(scope="session", autouse=True)
def every_package_is_touched(request):
    yield
    missing = packages_without(item.path for item in request.session.items)
    assert not missing, f"no quick test in these folders of tests/: {', '.join(missing)}"
