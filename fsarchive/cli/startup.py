"""Sparing a command the start-up costs of what it never uses."""

import atexit
import gc
import logging
import os
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any


@contextmanager
def light_process() -> Iterator[None]:
    """Around all that a command's process does, from before its first heavy import until it calls `sys.exit`."""
    # Nearly all that start-up allocates lives until the end, so looking for garbage in it is time lost.
    gc.set_threshold(200_000)
    sys.setswitchinterval(0.0005)  # a thread that has hashed a small file should not wait 5 ms for the GIL
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy would start a spinning thread on each core
    # Arrow's own allocator keeps some 100 MB for each thread, and is no quicker here.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    statuses = list[object]()
    atexit.register(_leave, statuses)  # first, so that it runs after all other clearing up
    connect_ahead()
    try:
        yield
    except SystemExit as ending:
        statuses.append(ending.code or 0)
        raise


def connect_ahead() -> None:
    """Call it before heavy imports, once for each database that the command is likely to need."""
    from fsarchive.storage import duck

    duck.connect_ahead()


def _leave(statuses: list[object]) -> None:
    """End the process without freeing each object and database first. Any trouble is left to the usual exit."""
    if statuses and isinstance(status := statuses[0], int):
        with suppress(OSError, ValueError):
            logging.shutdown()
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(status)


def validate_only(parameters: list[Any], names: Collection[str]) -> None:
    """Let the other parameters, which are text or flags, pass as they are.

    To validate any value, even one that was not given, Typer imports pydantic, which takes 50 ms.
    """

    def process(parameter: Any, context: Any, value: Any) -> Any:
        is_given = value not in (None, (), [])
        needs_typer = (parameter.name in names or parameter.callback) if is_given else parameter.required
        if needs_typer:
            return type(parameter).process_value(parameter, context, value)
        return list(value) if isinstance(value, tuple) else value

    for parameter in parameters:
        parameter.process_value = partial(process, parameter)


def do_without_pandas() -> None:
    """Block the import of pandas.

    PyArrow imports it whenever it is installed, which takes a quarter of a second.
    """
    sys.meta_path.insert(0, _NoPandas())


class _NoPandas:
    def find_spec(self, fullname: str, *_: object, **__: object) -> None:
        if fullname == "pandas":
            raise ModuleNotFoundError("this command does without pandas", name=fullname)
