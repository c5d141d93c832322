"""Looking after an archive."""

from __future__ import annotations

import os
from datetime import timedelta
from typing import TYPE_CHECKING

from fsarchive import times
from fsarchive.api.base import Base
from fsarchive.errors import option
from fsarchive.output.result import Result
from fsarchive.query.listing import labels_left_out
from fsarchive.query.places import Typed
from fsarchive.storage.location import archive_path
from fsarchive.writing import aside, vacuum
from fsarchive.writing.vacuum import Vacuumed

if TYPE_CHECKING:
    from fsarchive.maintenance.removal import Removal
    from fsarchive.parquet_tools.compaction import Compacted


class Maintenance(Base):
    def vacuum(self, *, grace: str | timedelta = "1d", set_aside: bool = False) -> Vacuumed:
        """Delete files that were superseded longer ago than `grace`, and those of writers that died.

        With `set_aside`, also those that repairs have set aside.
        """
        freed = vacuum.vacuum(store := self._for_writing(), times.parse_duration(grace))
        files, size = aside.delete(store) if set_aside else (0, 0)
        return Vacuumed(freed.files + files, freed.bytes + size)

    def check(
        self,
        *,
        read_data: bool = False,
        repair: bool = False,
        from_: str | os.PathLike[str] | None = None,
        yes: bool = False,
        quiet: bool = False,
    ) -> Result:
        """Test the archive's own files. Returns a row for each problem, so no rows means that it is intact."""
        from fsarchive.maintenance.repair import check

        return check(
            self._for_writing(),
            self.auths,
            read_data=read_data,
            repair=repair,
            donor=None if from_ is None else archive_path(from_),
            yes=yes,
            progress=not quiet,
        )

    def compact(
        self,
        *,
        compression: str | None = None,
        maximum_size: int | str | None = None,
        min_count_to_join: int = 2,
        max_threads: int | None = None,
        spawn_thread: str = "by-directory",
        dry_run: bool = False,
    ) -> Compacted:
        """Join small files of history, logs and contents. No query's answer changes."""
        from fsarchive.maintenance import compact
        from fsarchive.parquet_tools import compaction

        plan = compaction.Plan.of(
            compression, maximum_size, min_count_to_join, max_threads, spawn_thread, dry_run
        )
        return compact.compact(self._for_writing(), plan)

    def prune(
        self,
        *,
        keep_last: int | None = None,
        keep_daily: int | None = None,
        keep_weekly: int | None = None,
        keep_monthly: int | None = None,
        keep_yearly: int | None = None,
        keep_within: str | timedelta | None = None,
        dry_run: bool = False,
        yes: bool = False,
    ) -> Removal:
        """Drop the scans that no rule keeps. Each source is treated separately, and keeps its latest scan."""
        from fsarchive.maintenance import prune

        within = None if keep_within is None else times.parse_duration(keep_within)
        rules = prune.Rules(keep_last, keep_daily, keep_weekly, keep_monthly, keep_yearly, within)
        return prune.prune(self._for_writing(), self._visible, rules, yes=yes, dry_run=dry_run)

    def forget(self, place: Typed, *, dry_run: bool = False, yes: bool = False) -> Removal:
        """Remove a source or a path from all history, bytes included."""
        from fsarchive.maintenance.forget import forget

        state, where = self._at(place, None, ever=True)
        note = labels_left_out(state, where, f"Not forgotten without their {option('auths')}: {{}}.")
        return forget(self._for_writing(), where, self._visible, note, yes=yes, dry_run=dry_run)

    @property
    def _visible(self) -> list[str]:
        return [catalog.id for catalog in self._state().catalogs]
