"""The check that each file gets before SQL names it, and finding the file whose damage failed a query.

DuckDB checks the pages of a sealed file as it reads them, so only its footer is checked here. Any other file is
checked whole.
"""

import time
import zlib
from typing import TYPE_CHECKING

from fsarchive.errors import system_errors
from fsarchive.storage import duck
from fsarchive.storage.files import File

if TYPE_CHECKING:
    from fsarchive.repository.store import Store

MISSING = "is missing"


class Checks:
    def __init__(self, store: "Store") -> None:
        self._store = store
        self._passed: dict[str, File] = {}  # by path; the one that was named last comes last
        self._stamps: dict[str, str | None] = {}  # a file that is replaced or rewritten is checked again
        self.used_at = 0.0
        duck.CHECKS.add(self)

    def note_use(self) -> None:
        """When DuckDB fails, the archive that was used last is searched for damage first."""
        self.used_at = time.monotonic()

    def faults(self, files: list[File]) -> dict[str, str]:
        """By path, what is wrong with any of these."""
        self.note_use()
        stamps = {file.path: self._store.backend.stamp(file.path) for file in files}
        new = [f for f in files if f.path not in self._passed or stamps[f.path] != self._stamps.get(f.path)]
        self._stamps.update(stamps)
        found = zip(new, self._store.each(self._fault, new), strict=True)
        faults = {file.path: f"{self._store.name_of(file)} {fault}" for file, fault in found if fault}
        for file in files:
            self._passed.pop(file.path, None)
            if file.path not in faults:
                self._passed[file.path] = file
        return faults

    def culprit(self, message: str, *, names_file: bool) -> str | None:
        """What is wrong with the file that an error of DuckDB names, or else with any that SQL has named."""
        for file in reversed(list(self._passed.values())):
            if names_file and self._store.locate(file) not in message:
                continue
            # A file of an earlier query may have been vacuumed since.
            if (fault := self._store.fault(file)) and (names_file or fault != MISSING):
                return f"{self._store.name_of(file)} {fault}"
        return None

    def _fault(self, file: File) -> str | None:
        if "/data/packs/" in file.path and not file.footer:
            return None  # whatever is read from a pack is checked against its chunk's hash
        return None if self._has_intact_footer(file) else self._store.fault(file)

    def _has_intact_footer(self, file: File) -> bool:
        if not file.footer:
            return False
        with system_errors(f"read {self._store.name_of(file)}"):
            try:
                with self._store.open(file) as stream:
                    stream.seek(file.footer.start)
                    return zlib.crc32(stream.read()) == file.footer.crc32
            except FileNotFoundError:
                return False
