"""The process that answers for one mount.

In a thread of the caller, it would wait for the GIL while the caller held that in a fault on a mapped file.
Its input has the pickled request, and then stays open for as long as the mount is wanted. Its output has
`MOUNTED`, or why it failed.
"""

import os
import pickle
import select
import signal
import sys
import threading

from fsarchive.errors import ArchiveError
from fsarchive.mount.operations import Operations
from fsarchive.mount.pinned import Pinned
from fsarchive.mount.session import MOUNTED
from fsarchive.storage.duck_errors import translated_errors

_CACHED_FOR = 60  # seconds for which the kernel may keep attributes; it always asks to open or list


def main(caller: int) -> None:
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)  # libfuse handles only those that are not ignored
    errors = os.dup(2)
    os.dup2(1, 2)  # libfuse says there why it cannot mount
    import mfusepy

    store, reader, place, at, folder = pickle.load(sys.stdin.buffer)
    ended = threading.Event()
    threading.Thread(target=_stop_when_unwanted, args=(caller, ended), daemon=True).start()

    def on_mounted() -> None:
        os.write(1, MOUNTED)
        os.dup2(errors, 2)

    with translated_errors(store):
        operations = Operations(Pinned(store, reader, place, at), place.path, on_mounted)
    try:
        # Without `allow_other`, the kernel lets no other user in. Threads would only contend for the GIL.
        mfusepy.FUSE(
            operations,
            folder.decode("utf-8", "surrogateescape"),
            foreground=True,
            nothreads=True,
            fsname="fsarchive",
            subtype="fsarchive",
            ro=True,
            nosuid=True,
            nodev=True,
            use_ino=True,
            kernel_cache=True,
            auto_unmount=sys.platform == "linux",
            attr_timeout=_CACHED_FOR,
            entry_timeout=_CACHED_FOR,
            negative_timeout=_CACHED_FOR,
        )
    except RuntimeError:
        pass  # libfuse was stopped by a signal, or has said why it could not mount
    finally:
        ended.set()


def _stop_when_unwanted(caller: int, ended: threading.Event) -> None:
    """A forked child of the caller keeps the input open, so the caller's end is also watched for."""
    while os.getppid() == caller and not select.select([0], [], [], 0.2)[0]:
        pass
    while not ended.is_set():  # libfuse misses a signal that comes just before it waits
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
        ended.wait(1)


if __name__ == "__main__":
    try:
        main(int(sys.argv[1]))
    except (ArchiveError, OSError) as error:
        sys.exit(str(error))
