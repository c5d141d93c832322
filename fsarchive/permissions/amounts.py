"""The rows of amounts.sql for one commit. Users who see the same of a folder share them."""

from collections.abc import Callable, Hashable, Mapping
from itertools import chain
from typing import Any

from fsarchive import names

Amount = tuple[Any, ...]
_MOST_FOLDERS = 50_000


class SharedAmounts:
    def __init__(self) -> None:
        self._rows = dict[Hashable, list[Amount]]()

    def get(self, keys: Mapping[str, Hashable], read: Callable[[list[str]], list[Amount]]) -> list[Amount]:
        """Each folder's key holds all that its rows depend on. `read` gets the folders that are not known yet."""
        known = {folder: rows for folder, key in keys.items() if (rows := self._rows.get(key)) is not None}
        new = {folder: list[Amount]() for folder in sorted(keys.keys() - known)}
        for row in (rows := read(list(new))):
            _, folder, dirs, *_ = row
            # A folder's own blocks are read with the other children of its parent.
            new.get(names.split(folder)[0] if dirs is None else folder, []).append(row)
        if len(self._rows) > _MOST_FOLDERS:
            self._rows.clear()
        self._rows.update({keys[folder]: its for folder, its in new.items()})
        return [*chain.from_iterable(known.values()), *rows]
