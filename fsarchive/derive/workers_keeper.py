"""The script that starts a worker, and then clears up after it.

A worker that hangs in C code cannot notice that its parent was killed. So the script forks, and this half only watches.
"""

import importlib.util
import mmap
import os
import pickle
import resource
import shutil
import signal
import sys
from contextlib import suppress


def main(parent: int, outbox: int, shared: int, folder: str) -> None:
    signal.signal(signal.SIGINT, lambda *_: None)  # what Ctrl-C means is for the parent to say
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, {signal.SIGTERM})
    worker = os.fork()
    if worker == 0:
        os.setpgid(0, 0)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        _become_worker(outbox, shared, folder)
    with suppress(OSError):
        os.setpgid(worker, worker)
    is_stopped = False

    def kill_group() -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(worker, signal.SIGKILL)

    def watch(number: int, _: object) -> None:
        nonlocal is_stopped
        if number == signal.SIGTERM or os.getppid() != parent:
            is_stopped = True
            kill_group()

    signal.signal(signal.SIGTERM, watch)
    signal.signal(signal.SIGALRM, watch)
    signal.setitimer(signal.ITIMER_REAL, 0.2, 0.2)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    status = os.waitpid(worker, 0)[1]
    kill_group()
    shutil.rmtree(folder, ignore_errors=True)
    memoryview(mmap.mmap(shared, 8)).cast("i")[1] = os.waitstatus_to_exitcode(status)
    os._exit(is_stopped)


def _become_worker(outbox: int, shared: int, folder: str) -> None:
    inbox = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.set_inheritable(outbox, False)
    os.set_inheritable(shared, False)
    os.environ["TMPDIR"] = folder
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core file would hold the content
    with suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
        score.write("1000")  # if Linux runs out of memory, it should kill a worker and not the run
    sys.path[:] = pickle.load(inbox)
    _import_own_package()
    from fsarchive.derive import worker

    worker.serve(inbox, outbox, shared, folder)
    os._exit(0)


def _import_own_package() -> None:
    """The one that holds this script, whatever `sys.path` leads to by now."""
    folder = os.path.dirname(os.path.dirname(__file__))
    spec = importlib.util.spec_from_file_location("fsarchive", os.path.join(folder, "__init__.py"))
    assert spec and spec.loader
    package = sys.modules["fsarchive"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]), sys.argv[4])
