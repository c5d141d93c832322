"""What a worker process does: it calls the function on each file. It knows nothing of archives or credentials.

The parent sends pickles. The worker sends pickled pairs of a kind and a value, each after its length. It sends one
result for each file, in order, before it starts on the next. So the parent always knows which file it is on.
Bytes of files come through shared memory.
"""

import mmap
import os
import pickle
import re
import resource
import struct
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any

from fsarchive import content_file
from fsarchive.derive import plain

LENGTH = struct.Struct("<Q")
# The shared memory starts with two ints: a flag that asks the worker to stop after this file, and its exit status.
# Then come the range that it last asked for, and the small files.
RECALL, STATUS = range(2)
RANGE = 8
# The kinds of message. The first three are a file's result.
ROWS, ERROR, UNREAD, PIECE, ASK, IDLE, TOO_BIG, READY = range(8)
LARGEST_RESULT = 256 << 20
_LONGEST_ERROR = 300
_RSS_UNIT = 1 if sys.platform == "darwin" else 1024

Message = tuple[int, Any]
is_serving = False  # whether this process is a worker


def serve(inbox: IO[bytes], outbox: int, shared: int, folder: str) -> None:
    global is_serving
    is_serving = True
    memory = mmap.mmap(shared, 0, access=mmap.ACCESS_READ)
    parent, pid = _Parent(inbox, outbox, memory), os.getpid()
    tempfile.tempdir = folder
    header = memoryview(memory).cast("i")
    pickled, working_folder, memory_limit = pickle.load(inbox)
    with suppress(OSError):  # a cluster's machine may lack it
        os.chdir(working_folder)
    try:
        function = pickle.loads(pickled)
    except BaseException as error:
        return parent.send((ERROR, describe(error, folder)))

    def send_unless_too_big(message: Message) -> None:
        # The parent's samples would miss a short peak.
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _RSS_UNIT
        parent.send(message if peak <= memory_limit else (TOO_BIG, None))

    send_unless_too_big((READY, pid))
    with suppress(EOFError, BrokenPipeError):
        while True:
            for place in pickle.load(inbox):
                if place:
                    file = content_file.of_bytes(memory[place[0] : place[1]])
                    result = _result_of(function, file, parent, folder)
                else:
                    result = _Remote(parent).result_of(function, folder)
                if os.getpid() != pid:  # the function forked, and this is its child
                    os._exit(0)
                send_unless_too_big(result)
                if header[RECALL]:
                    break
            parent.send((IDLE, None))
    return None


def describe(error: BaseException, folder: str = "") -> str:
    """One short line, which is the same from run to run."""
    text = ""
    with suppress(Exception):
        text = str(error)[: 100 * _LONGEST_ERROR]
    if folder:
        text = re.sub(re.escape(folder) + r"""[^\s'",:)]*""", "<temporary file>", text)
    line = " ".join(f"{type(error).__name__}: {text}".split()).removesuffix(":")
    line = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in line[: _LONGEST_ERROR + 1])
    return line if len(line) <= _LONGEST_ERROR else line[: _LONGEST_ERROR - 1] + "…"


def _result_of(
    function: Callable[[Any], object], file: content_file.ContentFile, parent: "_Parent", folder: str
) -> Message:
    result: Message
    try:
        returned = function(file)
        if type(returned) is plain.Pieces:
            for piece in returned.each:
                parent.send((PIECE, piece))
            returned = []
        result = ROWS, plain.rows_of(returned)
    except BaseException as error:
        result = ERROR, describe(error, folder)
    try:  # noqa: SIM105 - `suppress` costs more than the rest of this function
        file.close()
    except (OSError, ValueError):  # the function may have detached it
        pass
    return (UNREAD, str(file.copy_failure)) if file.copy_failure else result


class _Parent:
    def __init__(self, inbox: IO[bytes], outbox: int, memory: mmap.mmap) -> None:
        self.inbox, self.memory, self._outbox = inbox, memory, outbox

    def send(self, message: Message) -> None:
        try:
            data = pickle.dumps(message)
        except Exception as error:
            data = pickle.dumps((ERROR, describe(error)))
        if len(data) > LARGEST_RESULT:
            data = pickle.dumps((ERROR, f"the result is larger than {LARGEST_RESULT >> 20} MiB"))
        left: bytes | memoryview = LENGTH.pack(len(data)) + data
        while (count := os.write(self._outbox, left)) < len(left):
            left = memoryview(left)[count:]


class _Remote:
    """A file that the parent reads for us."""

    size = 0

    def __init__(self, parent: _Parent) -> None:
        self._parent = parent
        self._lock, self._pid = threading.RLock(), os.getpid()

    def result_of(self, function: Callable[[Any], object], folder: str) -> Message:
        try:
            self.size = self._ask("size")
        except OSError as error:
            return UNREAD, str(error)
        result = _result_of(function, content_file.of_readable(self), self._parent, folder)
        with self._lock:
            self._pid = 0  # a thread that the function left behind must not read the next file
        return result

    def read(self, start: int, length: int) -> bytes:
        with self._lock:
            return self._parent.memory[RANGE : RANGE + self._ask("read", start, length)]

    def extents(self) -> list[tuple[int, int]]:
        return list(self._ask("extents"))

    def _ask(self, *request: object) -> Any:
        with self._lock:
            if self._pid != os.getpid():
                raise ValueError("only the function's own process can read the file; pass on `local_path()`")
            try:
                self._parent.send((ASK, request))
                answer = pickle.load(self._parent.inbox)
            except BaseException:
                # As by the function's own alarm. The answer would be taken for that of the next request.
                try:
                    self._parent.send((UNREAD, "a read was interrupted"))
                finally:
                    os._exit(1)
        if isinstance(answer, str):
            raise OSError(answer)
        return answer
