"""The command line's `main`, run in the test's own process. Starting Python costs more than most commands do."""

import contextvars
import logging
import os
import signal
import subprocess
import sys
import tempfile
import warnings
from contextlib import ExitStack

import pytest

from fsarchive.cli import app, startup


def run(arguments, *, input=b"", cwd=None):
    """Like `subprocess.run`, with the output captured."""
    with ExitStack() as stack:
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        streams = [stack.enter_context(tempfile.TemporaryFile("w+")) for _ in range(3)]
        stdin, stdout, stderr = streams
        stdin.buffer.write(input)
        stdin.seek(0)
        for name, stream in zip(("stdin", "stdout", "stderr"), streams, strict=True):
            patch.setattr(sys, name, stream)
        patch.setattr(sys, "argv", ["fsarchive", *map(os.fsdecode, arguments)])
        patch.chdir(cwd or ".")
        _start_afresh(patch, stack)
        with pytest.raises(SystemExit) as ended:
            contextvars.Context().run(app.main)
        stdout.seek(0)
        stderr.seek(0)
        status = ended.value.code or 0
        return subprocess.CompletedProcess(arguments, status, stdout.buffer.read(), stderr.buffer.read())


def _start_afresh(patch, stack):
    """Give the command what a new process has, and keep what it sets from outliving it."""
    patch.setattr(startup, "connect_ahead", lambda: None)
    patch.setattr(startup, "do_without_pandas", lambda: None)
    patch.setattr(signal, "signal", lambda *_: None)

    stack.enter_context(warnings.catch_warnings())
    warnings.resetwarnings()
    for category in (DeprecationWarning, PendingDeprecationWarning, ImportWarning, ResourceWarning):
        warnings.simplefilter("ignore", category)

    log = logging.getLogger("fsarchive")
    patch.setattr(log, "handlers", [logging.NullHandler()])
    stack.callback(log.setLevel, log.level)
    stack.callback(lambda: [handler.close() for handler in log.handlers])
