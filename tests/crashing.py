"""Runs a step in a child process that is killed with SIGKILL at a chosen moment."""

import fcntl
import itertools
import multiprocessing
import multiprocessing.connection
import os
import shutil
import signal
import sys
import tempfile
import threading
from pathlib import Path

from tests.soak import sample

# Forked from a server that has the libraries loaded but no threads, so each child starts at once.
CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(
    [
        "fsarchive.scan.ingest",
        "fsarchive.api.batch",
        "fsarchive.transfer.merge",
        "pandas",
        "pyarrow.dataset",
        "tests.crashing",
    ]
)
# `start` collects the status of every child that has ended. If two threads do so for one child, the second gets 255.
_REAPING = threading.Lock()
# A moment is a call of one of these, so every state that a writer can leave on disk is met.
_EFFECTS = {
    "open",
    "write",
    "flush",
    "fsync",
    "link",
    "replace",
    "symlink",
    "rename",
    "unlink",
    "mkdir",
    "rmdir",
    "flock",
    "execute",
    "put",
    "delete",
}


class Failed(Exception):
    """The step raised one of fsarchive's errors."""

    def __init__(self, kind, message):
        super().__init__(kind, message)
        self.kind = kind


def killed_at(moment, archive, method, *arguments, **options):
    """Call a method of an archive, or with None a function of the package. Returns the number of moments it had, or None if it was killed."""
    receiver, sender = CONTEXT.Pipe(duplex=False)
    # In a shared folder, the child would spend moments on clearing what other killed processes have left.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temporary:
        environment = os.environ | {"TMPDIR": temporary}
        child = CONTEXT.Process(
            target=_run, args=(moment, sender, environment, archive, method, arguments, options)
        )
        with _REAPING:
            child.start()
        multiprocessing.connection.wait([child.sentinel])
        with _REAPING:
            child.join()
    assert child.exitcode in (0, -signal.SIGKILL)
    if isinstance(outcome := None if child.exitcode else receiver.recv(), tuple):
        raise Failed(*outcome)
    return outcome


def killed_copies(count, archive, method, *arguments, **options):
    """Copies of an archive in which a method was killed: at its first moment, at `count` more, and at its last."""
    copies = (shutil.copytree(archive, Path(f"{archive}.{number}")) for number in itertools.count())
    moments = killed_at(0, next(copies), method, *arguments, **options)
    for percent in (0, *sample(range(1, 100), count), 100):
        for copy in copies:
            had = killed_at(1 + (moments - 1) * percent // 100, copy, method, *arguments, **options)
            if had is None:
                yield copy
                break
            moments = had  # threads make the number vary, and this run ended before its kill


def _run(moment, sender, environment, archive, method, arguments, options):
    import fsarchive

    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = environment["TMPDIR"]
    if os.environ.get("TEST_WITHOUT_LOCKS"):
        fcntl.flock = lambda *_: None
    if expiry := os.environ.get("TEST_LEASE_SECONDS"):
        from fsarchive.storage.bucket import presence

        # As if every writer were on a machine of its own.
        presence.EXPIRY, presence._process_space = float(expiry), str
    moments = 0

    def count(frame, event, function):
        nonlocal moments
        # An import makes more calls when it has yet to cache its byte code.
        if (
            event == "c_call"
            and function.__name__ in _EFFECTS
            and not isinstance(function.__self__, str | bytes)  # which have a `replace` too
            and "importlib" not in frame.f_code.co_filename
        ):
            moments += 1
            if moments == moment:
                os.kill(os.getpid(), signal.SIGKILL)

    threading.setprofile(count)
    sys.setprofile(count)
    try:
        auths = os.environ.get("FSARCHIVE_AUTHS")
        getattr(fsarchive.open(archive, create=True, auths=auths) if archive else fsarchive, method)(
            *arguments, **options
        )
    except fsarchive.ArchiveError as error:
        sys.setprofile(None)
        return sender.send((type(error).__name__, str(error)))
    sys.setprofile(None)
    return sender.send(moments)
