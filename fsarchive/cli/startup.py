"""Sparing a command the start-up costs of what it never uses."""

import atexit
import gc
import os
import sys
from collections.abc import Collection
from functools import partial
from typing import Any


def lighten() -> None:
    # Nearly all that start-up allocates lives until the end, so looking for garbage in it is time lost.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    sys.setswitchinterval(0.0005)  # a thread that has hashed a small file should not wait 5 ms for the GIL
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy would start a spinning thread on each core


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
