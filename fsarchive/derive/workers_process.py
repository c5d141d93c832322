"""The parent's side of one worker process: it feeds it files, reads for it, and holds it to the limits."""

import mmap
import os
import pickle
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import psutil

from fsarchive.content_file import LARGEST_READ, Readable
from fsarchive.derive import worker
from fsarchive.derive.workers_output import Output
from fsarchive.errors import SystemFailure, UsageError, option, system_errors
from fsarchive.reading import Batch, Opener, Unread
from fsarchive.units import format_size

TICK = 0.05  # seconds between looks at a busy worker
_PAUSE = 0.001  # lets the results of quick files pile up, as waking for each would cost more than they do
_FULL_PIPE = 16 << 10  # bytes; then a pause would hold the worker up
_TIMEOUT, _SLOWEST_RATE = 300, 1e6  # by default: seconds, and one more for each of these many bytes read
_LOADING_TIMEOUT = 600
_SHARED_SIZE = 32 << 20
_KEEPER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "workers_keeper.py")


class Outcome(NamedTuple):
    content: str
    rows: list[dict[str, Any]] | None
    error: str | None
    is_unread: bool = False  # then `error` says why, and nothing is known about the content
    size: int = 0  # about how many bytes its rows take
    pieces: Sequence[bytes] = ()  # in place of rows, if the function returned `Pieces`


@dataclass(frozen=True)
class Job:
    function: bytes
    opener: Opener
    timeout: float | None
    memory_limit: int | None
    path: list[str]
    folder: str


@dataclass
class Task:
    """A batch under way. Once `should_recall` says so, the files that are not begun are given back."""

    batch: Batch
    finished: Callable[[Outcome], None]
    give_back: Callable[[Batch], None]
    should_recall: Callable[["Task"], bool]
    seconds: float = 0.0  # under way, without starting processes
    result_bytes: int = 0


class _Died(Exception):
    """The worker crashed, or passed a limit. The text is the error of the file that is to blame."""


class _TimedOut(_Died):
    pass


class Worker:
    """Does one task at a time. It starts a process when it needs one."""

    def __init__(self, job: Job) -> None:
        self._job, self._is_stopped = job, False
        self._process: _Process | None = None
        self._pieces: list[bytes] = []
        with system_errors("start a worker"):
            self._shared = _memory_file()
            self._shared.truncate(_SHARED_SIZE)
            self._memory = memoryview(mmap.mmap(self._shared.fileno(), 0))
        self._header = self._memory[: worker.RANGE].cast("i")

    def do(self, task: Task) -> None:
        self._places = places = self._share(task.batch)
        self._task, self._index, self._end = task, 0, len(places)
        self._header[worker.RECALL] = False
        self._file = _OpenFile(self._job.opener, task.batch)
        try:
            while self._index < self._end:
                process = self._process or self._start()
                try:
                    process.send(places[self._index : self._end])
                    self._follow(process)
                except _Died as death:
                    self._end_process()
                    # An earlier file may have damaged or filled the process. Only a new one can tell.
                    if not process.is_used or isinstance(death, _TimedOut):
                        self._finish(worker.ERROR, str(death))
                    self._file.close()
        finally:
            self._file.close()

    def stop(self) -> None:
        """From any thread. A task under way raises."""
        self._is_stopped = True
        if process := self._process:
            process.keeper.terminate()

    def close(self) -> None:
        self._end_process()
        self._shared.close()

    def _end_process(self) -> None:
        process, self._process, self._pieces = self._process, None, []
        if process:
            process.close()

    def _start(self) -> "_Process":
        with system_errors("start a worker"):
            process = self._process = _Process(self._job, self._shared.fileno(), self._header)
        if self._is_stopped:
            self.stop()
        process.load(self._job)
        return process

    def _share(self, batch: Batch) -> list[tuple[int, int] | None]:
        """Where each small file is in the shared memory. The worker asks for ranges of the others."""
        places: list[tuple[int, int] | None] = []
        start = worker.RANGE + LARGEST_READ
        for data in self._job.opener.small(batch):
            if data is None or (end := start + len(data)) > _SHARED_SIZE:
                places.append(None)
                continue
            self._memory[start:end] = data
            places.append((start, end))
            start = end
        return places

    def _follow(self, process: "_Process") -> None:
        """Until the worker is idle. Only our waiting counts as its time, so our own reads do not."""
        task, seconds, sampled, pause = self._task, 0.0, 0.0, 0.0
        began = time.monotonic() - task.seconds
        while True:
            messages, waited, size = process.receive(pause)
            seconds += waited
            task.result_bytes += size
            is_idle = False
            for kind, value in messages:
                if kind <= worker.UNREAD:
                    self._finish(kind, value, size // len(messages))
                    process.is_used, seconds, sampled = True, 0.0, 0.0
                elif kind == worker.PIECE:
                    self._pieces.append(value)
                elif kind == worker.ASK:
                    process.send(self._answer(*value))
                elif kind == worker.TOO_BIG:
                    raise process.too_big()
                else:
                    is_idle = True

            # The flag was set before that `receive`, so the worker cannot get past the file that it is now on.
            if self._header[worker.RECALL] and self._index + 1 < self._end:
                task.give_back(task.batch[self._index + 1 : self._end])
                self._end = self._index + 1
            task.seconds = time.monotonic() - began
            if is_idle:
                return
            is_on_small = self._index < self._end and self._places[self._index]
            pause = _PAUSE if is_on_small and messages and size < _FULL_PIPE else 0.0
            if task.should_recall(task):
                self._header[worker.RECALL] = True
            timeout = self._job.timeout or _TIMEOUT + self._file.bytes_read // _SLOWEST_RATE
            if seconds > timeout and self._index < self._end:
                raise _TimedOut(f"timed out after {timeout:g} s")
            if seconds - sampled >= TICK:
                process.check_memory(with_children=int(2 * seconds) > int(2 * sampled))
                sampled = seconds

    def _answer(self, request: str, start: int = 0, length: int = 0) -> object:
        """A string is the reason why the file cannot be read."""
        try:
            readable = self._file.open(self._index)
            if request == "size":
                return readable.size
            if request == "extents":
                return readable.extents()
            data = readable.read(start, length)
            if not data:
                raise Unread("it is shorter than its record")
        except Unread as unread:
            self._file.problem = str(unread)
            return self._file.problem
        self._file.bytes_read = min(readable.size, self._file.bytes_read + len(data))
        self._memory[worker.RANGE : worker.RANGE + len(data)] = data
        return len(data)

    def _finish(self, kind: int, value: Any, size: int = 0) -> None:
        content = self._task.batch.contents[self._index]
        self._index += 1
        pieces, self._pieces = self._pieces, []
        # Whatever the function made of a file that failed or changed under it is no fact about the content.
        if problem := self._file.close():
            kind, value = worker.UNREAD, problem
        if kind == worker.ROWS:
            self._task.finished(Outcome(content, value, None, False, sum(map(len, pieces), size), pieces))
        else:
            self._task.finished(Outcome(content, None, value, kind == worker.UNREAD))


class _OpenFile:
    """The file of a batch that the worker reads by ranges, if any."""

    def __init__(self, opener: Opener, batch: Batch) -> None:
        self._opener, self._batch, self._stack = opener, batch, ExitStack()
        self._readable: Readable | None = None
        self.problem: str | None = None
        self.bytes_read = 0

    def open(self, index: int) -> Readable:
        if self._readable is None:
            self._readable = self._stack.enter_context(self._opener.open(self._batch, index))
        return self._readable

    def close(self) -> str | None:
        """Gives the reason, if it could not be read as recorded."""
        problem, self.problem = self.problem, None
        if self._readable is not None:
            self._readable, self.bytes_read = None, 0
            try:
                self._stack.close()
            except Unread as unread:
                return problem or str(unread)
        return problem


class _Process:
    def __init__(self, job: Job, shared: int, header: memoryview) -> None:
        self.is_used, self._header, self._received = False, header, bytearray()
        self._memory_limit = job.memory_limit or psutil.virtual_memory().total // 2
        self._worker: psutil.Process | None = None
        with ExitStack() as stack:
            folder = os.path.realpath(tempfile.mkdtemp(prefix="fsarchive-"))
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
            output = Output()
            stack.callback(output.close)
            self._results, outbox = os.pipe()
            stack.callback(os.close, self._results)
            try:
                self.keeper = subprocess.Popen(
                    [sys.executable, "-P", "-u", _KEEPER, str(os.getpid()), str(outbox), str(shared), folder],
                    stdin=subprocess.PIPE,
                    stdout=output.pipe,
                    stderr=output.pipe,
                    pass_fds=(outbox, shared),
                    start_new_session=True,  # out of reach of Ctrl-C, and of the terminal's input
                )
            finally:
                os.close(outbox)
            self._cleanup = stack.pop_all()
        self._poll = select.poll()
        self._poll.register(self._results, select.POLLIN)

    def load(self, job: Job) -> None:
        # On a cluster, that machine's own libraries come first.
        self.send([entry for entry in dict.fromkeys(sys.path + job.path) if isinstance(entry, str)])
        self.send((job.function, job.folder, self._memory_limit))
        try:
            for _ in range(int(_LOADING_TIMEOUT / TICK)):
                for kind, value in self.receive()[0]:
                    if kind != worker.READY:
                        raise self.too_big() if kind == worker.TOO_BIG else _Died(value)
                    with suppress(psutil.Error):
                        self._worker = psutil.Process(value)
                    return
            raise _TimedOut(f"timed out after {_LOADING_TIMEOUT} s")
        except _Died as death:
            raise UsageError(
                f"a worker cannot load the function ({death}); "
                f"it must be able to import what the function uses, within its {option('memory_limit')}"
            ) from None

    def send(self, message: object) -> None:
        assert self.keeper.stdin
        with suppress(BrokenPipeError):  # `receive` will tell how it died
            self.keeper.stdin.write(pickle.dumps(message))
            self.keeper.stdin.flush()

    def receive(self, pause: float = 0.0) -> tuple[list[worker.Message], float, int]:
        """All whole messages, the seconds that we waited, and the bytes that came."""
        began = time.monotonic()
        if pause:
            time.sleep(pause)
        is_ready = self._poll.poll(1000 * TICK)
        waited = min(time.monotonic() - began, 2 * TICK)  # any more, and we were suspended or held up
        data = os.read(self._results, 1 << 20) if is_ready else b""
        # A process that the function forked may keep the pipe open.
        if not data and (is_ready or (self.keeper.poll() is not None and not self._poll.poll(0))):
            raise self._death()
        received, messages, start = self._received, [], 0
        received += data
        while (body := start + worker.LENGTH.size) <= len(received):
            end = body + worker.LENGTH.unpack_from(received, start)[0]
            if end > len(received):
                break
            messages.append(pickle.loads(received[body:end]))
            start = end
        del received[:start]
        return messages, waited, len(data)

    def check_memory(self, *, with_children: bool) -> None:
        """Resident memory: Go, OpenBLAS and Arrow reserve far more addresses than they use, and macOS limits neither."""
        if not self._worker:
            return
        with suppress(psutil.Error):
            children = self._worker.children(recursive=True) if with_children else []
            if sum(each.memory_info().rss for each in [self._worker, *children]) > self._memory_limit:
                raise self.too_big()

    def too_big(self) -> _Died:
        return _Died(f"used more than {format_size(self._memory_limit)} of memory")

    def close(self) -> None:
        self.keeper.terminate()
        if self.keeper.wait() < 0 and self._worker:  # the keeper was killed, so its job falls to us
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._worker.pid, signal.SIGKILL)
        assert self.keeper.stdin
        with suppress(BrokenPipeError):
            self.keeper.stdin.close()
        self._cleanup.close()

    def _death(self) -> Exception:
        if self.keeper.wait():
            return SystemFailure("a worker was stopped from outside, or could not start; run this again")
        status = self._header[worker.STATUS]
        if status >= 0:
            return _Died(f"exited with status {status}")
        names = {each.value: each.name for each in signal.Signals}
        return _Died(f"crashed with {names.get(-status, f'signal {-status}')}")


def _memory_file() -> Any:
    if sys.platform == "linux" and hasattr(os, "memfd_create"):
        return open(os.memfd_create("fsarchive"), "r+b", buffering=0)
    return tempfile.TemporaryFile(buffering=0)
