"""Whatever a function does, each file gets its own outcome, and nothing is left behind."""

import ctypes
import hashlib
import itertools
import os
import random
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from fsarchive import UsageError
from fsarchive.derive.workers import Limits, run
from fsarchive.reading import Unread
from fsarchive.scan.cluster import connected
from tests.support import CHECKOUT

LARGE = " " * 1000  # a content that ends in this is read by ranges


@dataclass
class Batch:
    """Each content is its own key."""

    contents: list[str]

    def __len__(self):
        return len(self.contents)

    def __getitem__(self, part):
        return Batch(self.contents[part])


class Readable:
    def __init__(self, text):
        self.data, self.size = text.encode(), len(text)

    def read(self, start, length):
        if self.data.startswith(b"fails"):
            raise Unread("the disk failed")
        if self.data.startswith(b"slow"):
            time.sleep(0.8)
        return self.data[start : start + length]

    def extents(self):
        return [(0, self.size)]


class Opener:
    containers = SimpleNamespace(close_unused=bool)

    def small(self, batch):
        return [None if LARGE in text else text.encode() for text in batch.contents]

    @contextmanager
    def open(self, batch, index):
        text = batch.contents[index]
        if text.startswith("gone"):
            raise Unread("it is gone")
        yield Readable(text)
        if text.startswith("changes"):
            raise Unread("it changed")


def started(function, *batches, count=1, cluster=None, **limits):
    return closing(
        run(function, Opener(), map(Batch, batches), limits=Limits(**limits), count=count, cluster=cluster)
    )


def outcomes(function, *batches, **options):
    """By content: the value, the error, or ("unread", reason)."""
    with started(function, *batches, **options) as running:
        found = list(itertools.chain.from_iterable(running))
    assert sorted(each.content for each in found) == sorted(itertools.chain(*batches))
    return {
        each.content.strip(): ("unread", each.error)
        if each.is_unread
        else each.error or each.rows[0]["value"]
        for each in found
    }


def eventually(condition):
    for _ in range(600):
        if condition():
            return True
        time.sleep(0.05)
    return False


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_small_and_large_files_give_what_a_direct_call_gives():
    rng = random.Random(0)
    texts = [rng.randbytes(rng.randrange(8, 99)).hex() + LARGE * (n % 50 == 0) for n in range(3000)]
    texts += ["", rng.randbytes(3 << 20).hex() + LARGE]
    found = outcomes(lambda file: hashlib.md5(file.read()).digest(), texts[:900], texts[900:], count=2)
    assert found == {text.strip(): hashlib.md5(text.encode()).digest() for text in texts}


def test_each_failure_is_the_error_of_its_own_file(capfd):
    state = []

    def function(file):
        match file.read().decode().strip():
            case "raises":
                raise OSError(f"cannot open\n'{file.local_path('.h5')}' \x1b[2J" + "x" * 1000)
            case "exits":
                sys.exit(3)
            case "interrupts":
                raise KeyboardInterrupt
            case "quits":
                os._exit(0)
            case "crashes":
                ctypes.string_at(0)
            case "hangs":
                ctypes.PyDLL(None).sleep(100)
            case "grows":
                while True:
                    state.append(b"x" * (10 << 20))
                    time.sleep(0.001)
            case "peaks":
                return len(b"x" * (110 << 20))
            case "poisons":
                state.append(1)
            case "follows" if state:
                os.abort()
            case "forks" if (child := os.fork()) == 0 or os.waitpid(child, 0) is None:
                sys.exit()
            case "prints":
                os.write(1, b"noise")
                return sys.stdin.read() or "no input"
        return "fine"

    expected = {
        "exits": "SystemExit: 3",
        "interrupts": "KeyboardInterrupt",
        "quits": "exited with status 0",
        "crashes": "crashed with SIGSEGV",
        "hangs": "timed out after 2 s",
        "grows": "used more than 100.0 MiB of memory",
        "peaks": "used more than 100.0 MiB of memory",
        "poisons": "fine",
        "follows": "fine",
        "forks": "fine",
        "prints": "no input",
        "last": "fine",
    }
    texts = ["raises", *(text + LARGE * (n % 2) for n, text in enumerate(expected))]
    found = outcomes(function, texts, timeout=2, memory_limit="100M")
    error = found.pop("raises")
    assert error.startswith(r"OSError: cannot open '<temporary file>' \x1b[2Jxx") and len(error) == 300
    assert found == expected
    assert capfd.readouterr() == ("", "noise")


def test_what_is_printed_arrives_as_text(capsys):
    outcomes(lambda file: os.write(2, file.read() + b"\xff\n"), ["é\x1b[2J\r\n"])
    assert capsys.readouterr() == ("", "é\\x1b[2J\\r\n\\xff\n")


def test_a_stalled_terminal_holds_up_no_worker(monkeypatch):
    resumed, written = threading.Event(), []
    stalled = SimpleNamespace(write=lambda text: resumed.wait(60) and written.append(text), flush=bool)
    monkeypatch.setattr(sys, "stderr", stalled)
    assert outcomes(lambda file: print("x" * (20 << 20)) or 1, ["a"], timeout=20) == {"a": 1}
    resumed.set()
    assert eventually(lambda: written and "left out" in written[-1]) and len("".join(written)) < 5 << 20


def test_a_file_that_was_not_read_as_recorded_is_unread_whatever_the_function_does():
    def function(file):
        try:
            if b"crash" in (text := file.read()):
                os.abort()
            if b"full" in text:
                import resource

                resource.setrlimit(resource.RLIMIT_FSIZE, (1, -1))
                file.local_path()
        except OSError:
            return "swallowed"
        return "read"

    texts = [text + LARGE for text in ("changes, crash", "gone", "fails", "changes", "slow")]
    found = outcomes(function, [*texts, "full"], timeout=0.7)
    assert found.pop("full")[0] == "unread"
    assert found == {
        "changes, crash": ("unread", "it changed"),
        "gone": ("unread", "it is gone"),
        "fails": ("unread", "the disk failed"),
        "changes": ("unread", "it changed"),
        "slow": "read",
    }


def test_a_read_that_the_function_interrupts_gives_the_next_file_no_wrong_bytes():
    def function(file):
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.1 if file.size == len("slow" + LARGE) else 0)
        return file.read(4)

    found = outcomes(function, ["slow" + LARGE, "next one" + LARGE])
    assert found == {"slow": ("unread", "a read was interrupted"), "next one": b"next"}


def test_files_that_change_hands_are_done_once_each(tmp_path):
    def function(file):
        text = file.read().strip()
        with open(tmp_path / "calls", "ab") as calls:
            calls.write(text + b"\n")
        if text.endswith(b"77"):
            time.sleep(0.12)
        return text * (500_000 if text.endswith(b"50") else 1)

    texts = [str(n) + LARGE * (n % 9 == 0) for n in range(1200)]
    found = outcomes(function, texts[:1000], texts[1000:], count=4)
    assert all(value.startswith(text.encode()) for text, value in found.items())
    assert sorted((tmp_path / "calls").read_text().split()) == sorted(found)


def test_a_result_has_a_limit():
    def function(file):
        return bytes(257 << 20) if file.read() == b"large" else itertools.repeat(1, 10**file.size)

    found = outcomes(function, ["large", "without an end", ""])
    assert "more than 2,000,000 rows" in found.pop("without an end")
    assert found == {"large": "the result is larger than 256 MiB", "": 1}


def test_a_function_that_cannot_reach_a_worker_is_one_error(tmp_path, monkeypatch):
    state = threading.local()
    with pytest.raises(UsageError, match=r"`state`.*cannot be sent.*local"):
        outcomes(lambda file: state, ["a"])

    # An installed module is sent by name.
    tmp_path /= "site-packages"
    tmp_path.mkdir()
    (tmp_path / "short_lived.py").write_text("def size(file): return file.size")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    from short_lived import size

    assert outcomes(size, ["abc"]) == {"abc": 3}
    (tmp_path / "short_lived.py").unlink()
    with pytest.raises(UsageError, match=r"cannot load.*No module named 'short_lived'"):
        outcomes(size, ["a", "b"])
    assert outcomes(size) == {}  # without work, no worker starts


def test_a_worker_starts_no_workers():
    def function(file):
        from fsarchive.derive import workers

        return list(workers.run(len, None, [], limits=workers.Limits()))

    assert "main guard" in outcomes(function, ["a"])["a"]


def test_a_worker_imports_the_package_only_if_the_function_uses_it():
    def function(file):
        was_loaded = "duckdb" in sys.modules
        from fsarchive import Archive

        return f"{was_loaded} {Archive.__name__}"

    assert outcomes(function, ["a"]) == {"a": "False Archive"}


@pytest.mark.parametrize("on_cluster", [False, True])
def test_slow_files_of_one_batch_use_all_workers(tmp_path, on_cluster):
    def meet(file):
        if file.read().startswith(b"slow"):
            (tmp_path / str(os.getpid())).touch()
            while len(os.listdir(tmp_path)) < 3:
                time.sleep(0.01)
        return os.getpid()

    texts = [f"slow {n}" for n in range(9)]
    if not on_cluster:
        texts = [*map(str, range(300)), *texts]
    with ThreadPoolExecutor(3) as executor, connected(None, executor if on_cluster else None, 3) as cluster:
        pids = set(outcomes(meet, texts, count=3, cluster=cluster, timeout=20).values())
    assert len(pids) == 3 and all(map(is_gone, pids))


def test_results_come_while_a_file_hangs_and_closing_ends_everything():
    def function(file):
        if file.read() == b"hangs":
            time.sleep(100)
        child = subprocess.Popen(["sleep", "100"])
        return {"pids": [os.getpid(), child.pid], "folder": os.environ["TMPDIR"]}

    with started(function, ["quick", "hangs"]) as running:
        [row] = next(itertools.chain.from_iterable(running)).rows
        assert not any(map(is_gone, row["pids"]))
    assert eventually(lambda: all(map(is_gone, row["pids"]))) and not os.path.exists(row["folder"])


SCRIPT = """
import ctypes, os, sys
from tests.derive.test_workers import started

def function(file):
    if file.read() == b"hangs":
        print(os.getpid(), file.local_path())
        ctypes.PyDLL(None).sleep(100)
    return 1

found = []
try:
    with started(function, ["quick", "hangs"]) as running:
        for some in running:
            found += some
except KeyboardInterrupt:
    print([(each.content, each.error) for each in found])
"""


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_nothing_outlives_the_parent(ending):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", SCRIPT], cwd=CHECKOUT, process_group=0, **pipes) as parent:
        pid, copy = parent.stderr.readline().split()
        assert Path(copy).read_text() == "hangs"
        os.killpg(parent.pid, ending)
        out, err = parent.communicate(timeout=60)
    assert (out, err) == ("[('quick', None)]\n" if ending == signal.SIGINT else "", "")
    assert eventually(lambda: is_gone(int(pid)) and not Path(copy).parent.parent.exists())


@pytest.mark.long
def test_dask_workers_survive_a_crash():
    from distributed import Client

    def function(file):
        return os.abort() if file.read().strip() == b"7" else os.getpid()

    texts = [str(n) + LARGE * (n % 7 == 0) for n in range(500)]
    local = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with Client(set_as_default=False, **local) as client, connected(None, client, 4) as cluster:
        found = outcomes(function, texts, cluster=cluster)
        assert found.pop("7") == "crashed with SIGABRT" and len(set(found.values())) <= 2
        assert eventually(lambda: all(map(is_gone, found.values())))


@pytest.mark.parametrize(
    "limits", [{"timeout": 0}, {"timeout": "soon"}, {"memory_limit": 0}, {"memory_limit": "x"}]
)
def test_a_limit_must_make_sense(limits):
    with pytest.raises(UsageError):
        Limits(**limits)
