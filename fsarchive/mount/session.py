"""Starting and stopping a mount."""

import atexit
import os
import pickle
import shutil
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

from fsarchive import names
from fsarchive.errors import SystemFailure, UsageError, missing_extra, system_errors
from fsarchive.permissions.reader import Reader
from fsarchive.posix import mounts
from fsarchive.query.coverage import Coverage
from fsarchive.query.places import Place
from fsarchive.units import lines
from fsarchive.views.state import State

MOUNTED = b"\0mounted\n"
_PATIENCE = 3  # seconds; the server may be waiting for a bucket
_INSTALL = "install macFUSE" if sys.platform == "darwin" else "install the system's package fuse3"


class Mount:
    """A mounted folder at `.path`, until `.stop()`, the end of its `with` block, or Python's exit."""

    def __init__(self, state: State, reader: Reader, place: Place, folder: Path) -> None:
        if place.kind != "dir" or not place.host:
            raise UsageError(f"{place} is not a folder; mount the folder that holds it")
        _require_fuse()
        self.path, self._place, self._owner = Path(os.path.realpath(folder.expanduser())), place, os.getpid()
        if state.store.holds(self.path):
            raise UsageError(f"{self.path} is inside the archive; mount somewhere else")
        self.note = lines(Coverage(state, place, subject="Listings").notes_on_totals())
        with ExitStack() as undo, system_errors(f"mount at {self.path}"):
            if not _is_ready(self.path):
                self.path.mkdir(parents=True)
                undo.callback(_remove_if_empty, self.path)
            self._device: str | None = None
            undo.callback(self._unmount_if_left)
            self._server = subprocess.Popen(
                [sys.executable, "-P", "-m", "fsarchive.mount.server", str(os.getpid())],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
                start_new_session=True,  # a notebook's interrupt goes to the kernel's whole process group
            )
            undo.callback(self._end_server)
            self._start((state.store, reader, place, state.at, bytes(self.path)))
            self._undo = undo.pop_all()
        atexit.register(self.stop)

    def wait(self) -> None:
        """Until it is unmounted from outside."""
        if self._server.wait():
            raise SystemFailure(f"the process that served {self.path} has died")

    def stop(self) -> None:
        """Unmount. A program that is still in the folder gets errors from then on."""
        if os.getpid() == self._owner:  # not a forked child
            self._undo.close()
            atexit.unregister(self.stop)

    def __enter__(self) -> Path:
        return self.path

    def __exit__(self, *_: object) -> None:
        self.stop()

    def __repr__(self) -> str:
        verb = "is" if self._server.poll() is None else "was"
        return lines([names.printable(f"{self._place} {verb} mounted at {self.path}"), self.note])

    def _start(self, request: object) -> None:
        assert self._server.stdin and self._server.stdout
        with suppress(BrokenPipeError):
            pickle.dump(request, self._server.stdin)
            self._server.stdin.flush()
        said = []
        for line in self._server.stdout:
            if line.endswith(MOUNTED):
                mounted = _mounted_at(self.path)
                self._device = mounted and mounted.device
                return
            said.append(line.decode(errors="replace").strip())
        raise SystemFailure(f"cannot mount at {self.path}: {'; '.join(said[-3:]) or 'the server has died'}")

    def _end_server(self) -> None:
        assert self._server.stdin and self._server.stdout
        try:
            with suppress(OSError, subprocess.TimeoutExpired):
                os.write(self._server.stdin.fileno(), b"\n")
                self._server.wait(_PATIENCE)
        finally:
            self._server.kill()
            self._server.wait()
            self._server.stdout.close()
            with suppress(OSError):
                self._server.stdin.close()

    def _unmount_if_left(self) -> None:
        """After a server that was killed."""
        if (mounted := _mounted_at(self.path)) and mounted.device == self._device:
            command = [_fusermount() or "", "-uz"] if sys.platform == "linux" else ["umount", "-f"]
            subprocess.run([*command, self.path], capture_output=True, check=False)


def _mounted_at(folder: Path) -> mounts.Mount | None:
    return mounts.mount_table().get(names.encode(bytes(folder)))


def _fusermount() -> str | None:
    return shutil.which("fusermount3") or shutil.which("fusermount")


def _require_fuse() -> None:
    try:
        with missing_extra("mounts", "mount"):
            import mfusepy  # noqa: F401
    except OSError as error:
        raise SystemFailure(f"mounts need libfuse ({error}); {_INSTALL}") from error
    if sys.platform != "linux":
        return
    if not _fusermount():
        raise SystemFailure(f"mounts need the program fusermount3; {_INSTALL}")
    if not os.path.exists("/dev/fuse"):
        raise SystemFailure(
            "mounts need /dev/fuse: run `modprobe fuse`, or start the container with that device. "
            "`fsarchive restore` works without it"
        )


def _is_ready(folder: Path) -> bool:
    """False if it must be made first."""
    try:
        mounted = _mounted_at(folder)
        if mounted and mounted.type == mounts.ARCHIVE_VIEW:
            raise UsageError(f"an archive is mounted at {folder} already; `fusermount3 -u` unmounts it")
        if os.listdir(folder):
            raise UsageError(f"{folder} is not empty, and a mount would hide what is in it")
    except FileNotFoundError:
        return False
    except NotADirectoryError:
        raise UsageError(f"{folder} is not a folder") from None
    return True


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
