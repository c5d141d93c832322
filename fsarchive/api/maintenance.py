"""Looking after an archive."""

import os
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated

from fsarchive import times
from fsarchive.api.base import Base
from fsarchive.api.common import (
    DryRun,
    OnePlace,
    Yes,
)
from fsarchive.errors import option
from fsarchive.maintenance.retention import Rules
from fsarchive.options import Help, takes_groups, takes_options
from fsarchive.output.result import Result
from fsarchive.parquet_tools.compaction import Compacted, Plan
from fsarchive.query.coverage import Coverage
from fsarchive.query.places import locate_ever_or_unfinished
from fsarchive.storage.location import archive_path

if TYPE_CHECKING:
    from fsarchive.maintenance.removal import Removal
    from fsarchive.writing.vacuum import Vacuumed


class Maintenance(Base):
    @takes_options
    def vacuum(
        self,
        *,
        grace: Annotated[
            str | timedelta, Help("Keep files that were superseded within this time (1d).", "DURATION")
        ] = "1d",
        set_aside: Annotated[bool, Help("Also delete the files that repairs have set aside.")] = False,
    ) -> "Vacuumed":
        """Delete superseded files, and those of writers that died."""
        from fsarchive.writing import aside, vacuum

        store = self._for_writing()
        freed = vacuum.vacuum(store, times.parse_duration(grace))
        files, size = aside.delete(store) if set_aside else (0, 0)
        return vacuum.Vacuumed(freed.files + files, freed.bytes + size)

    @takes_options
    def check(
        self,
        *,
        read_data: Annotated[bool, Help("Hash the stored contents too.")] = False,
        repair: Annotated[bool, Help("Put back or rebuild what is damaged. Nothing is deleted.")] = False,
        from_: Annotated[
            str | os.PathLike[str] | None, Help("Take good files from this copy of the archive.", "COPY")
        ] = None,
        yes: Annotated[bool, Help("Give up damaged data that no copy can replace.", short="-y")] = False,
        quiet: bool = False,
    ) -> Result:
        """Test the archive's own files. Returns a row for each problem, so no rows means that it is intact.

        A pack in cold storage cannot be tested. It has a row too, in which `repaired` is null.
        """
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

    @takes_groups
    def compact(self, *, plan: Plan) -> Compacted:
        """Join small files of history, logs and contents. No query's answer changes."""
        from fsarchive.maintenance import compact

        return compact.compact(self._for_writing(), plan)

    @takes_groups
    def prune(self, *, rules: Rules, dry_run: DryRun = False, yes: Yes = False) -> "Removal":
        """Drop the scans that no rule keeps. Each source is treated separately, and keeps its latest scan."""
        from fsarchive.maintenance import prune

        return prune.prune(self._for_writing(), self._visible, rules, yes=yes, dry_run=dry_run)

    @takes_options
    def forget(self, place: OnePlace, *, dry_run: DryRun = False, yes: Yes = False) -> "Removal":
        """Remove a source or a path from all history, bytes included."""
        from fsarchive.maintenance.forget import forget

        store, state = self._for_writing(), self._state()
        where = locate_ever_or_unfinished(state, place)
        note = Coverage(state, where).labelled(f"Not forgotten without their {option('auths')}: {{}}.")
        return forget(store, where, self._visible, note, yes=yes, dry_run=dry_run)

    @property
    def _visible(self) -> list[str]:
        return [catalog.id for catalog in self._state().catalogs]
