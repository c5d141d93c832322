"""Looking after an archive."""

from __future__ import annotations

from datetime import timedelta
from typing import TYPE_CHECKING

from fsarchive import times
from fsarchive.archive.base import Base
from fsarchive.query.result import Result
from fsarchive.store import vacuum
from fsarchive.store.vacuum import Vacuumed

if TYPE_CHECKING:
    pass


class Upkeep(Base):
    def vacuum(self, *, grace: str | timedelta = "1d") -> Vacuumed:
        """Delete files that were superseded longer ago than `grace`, and those of writers that died."""
        return vacuum.vacuum(self._store, times.parse_duration(grace))

    def check(self, *, read_data: bool = False, repair: bool = False, quiet: bool = False) -> Result:
        """Test the archive itself: one row for each problem, so none means that it is sound."""
        from fsarchive.upkeep.repair import check

        return check(self._store, read_data=read_data, repair=repair, progress=not quiet)
