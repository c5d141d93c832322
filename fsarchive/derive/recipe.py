"""What a derived table is called, and which function fills it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import pyarrow as pa

from fsarchive.derive import fingerprint, known
from fsarchive.errors import UsageError, option
from fsarchive.views import derived

_LONGEST_NAME = 64


class Recipe(NamedTuple):
    name: str
    function: Callable[[Any], object]
    version: str
    where: str | None  # picks the files that the function is meant for
    columns: pa.StructType | None
    timeout: float | None


def recipe_for(name: str, function: Callable[[Any], object] | str | None, version: object = None) -> Recipe:
    name = checked_name(name)
    if function is None:
        found = known.find(name)
    elif known.is_built_in(name):
        raise UsageError(f"{name} is built in; give your own function another name")
    elif isinstance(function, str):
        found = known.imported(function)
    elif callable(function):
        found = known.Known(function, None, None)
    else:
        raise UsageError(f"{option('function')} must take a file, and is a {type(function).__name__}")
    if version is None:
        version = found.version or fingerprint.of(found.function)
    return Recipe(name, found.function, str(version), found.where, found.columns, found.timeout)


def checked_name(name: object) -> str:
    """In lower case, as SQL ignores case."""
    if not (isinstance(name, str) and derived.NAME.fullmatch(name.lower()) and len(name) <= _LONGEST_NAME):
        raise UsageError(
            f"{name!r} cannot name a table; use up to {_LONGEST_NAME} letters, digits and underscores, and no digit first"
        )
    return name.lower()
