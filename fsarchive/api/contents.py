"""Files' contents."""

import io
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from fsarchive import names, units
from fsarchive.api.base import Base
from fsarchive.api.common import AnyPlace, At, Host, OnePlace, Quiet, StorageOptions, Workers
from fsarchive.copies import compare, duplicates, packing
from fsarchive.copies.compare import Comparison
from fsarchive.copies.evidence import Evidence
from fsarchive.errors import NotStoredError, UsageError, option
from fsarchive.mounted import Disks
from fsarchive.options import Help, takes_options
from fsarchive.output.result import Result
from fsarchive.query import hosts
from fsarchive.query.places import Typed, concerned, followed, locate, other_disk_at, refuse_other_disk
from fsarchive.sources import addresses
from fsarchive.targets import local_path

if TYPE_CHECKING:
    from fsarchive.restore.plan import Restored


class FileContents(Base):
    @takes_options
    def open_file(
        self, place: OnePlace, *, at: At = None, storage_options: StorageOptions = None
    ) -> io.BufferedReader:
        """A file or a member, binary and seekable: from the store, or else from a live file that matches its record."""
        from fsarchive.contents.unreadable import UnreadableMemberError
        from fsarchive.query import stored

        state, where = self._at(place, at, inside=True)
        try:
            return stored.open_own(state, where)
        except UnreadableMemberError:
            raise
        except NotStoredError:
            from fsarchive.reading.files import open_one
        urls = list(filter(None, [addresses.parse(names.typed(place))]))
        return open_one(concerned(state, where), where.path, where.container, urls, storage_options)

    @takes_options
    def cat(self, place: OnePlace, *, at: At = None, storage_options: StorageOptions = None) -> bytes:
        """The bytes that `open_file` gives, all at once."""
        with self.open_file(place, at=at, storage_options=storage_options) as file:
            return file.read()

    @takes_options
    def restore(
        self,
        place: OnePlace,
        target: Annotated[str | os.PathLike[str], Help("The folder to write into; it is made if missing.")],
        *,
        overwrite: Annotated[bool, Help("Replace files that are in the way.")] = False,
        workers: Workers = None,
        quiet: Quiet = False,
        at: At = None,
    ) -> "Restored":
        """Write a file, or a folder's contents, into the folder `target`.

        The result's `.problems` lists any failures, and `.cold` the objects to thaw in cold storage.
        """
        from fsarchive.restore.plan import restore

        return restore(
            *self._at(place, at), local_path(target), overwrite=overwrite, workers=workers, progress=not quiet
        )

    @takes_options
    def duplicates(
        self,
        place: AnyPlace = None,
        *,
        folders: Annotated[bool, Help("Find whole folders that are identical.")] = False,
        prefer: Annotated[
            Typed | Iterable[Typed] | None,
            Help("Keep all that is in this place, on any disk.", "PLACE", repeats=True),
        ] = None,
        min_size: Annotated[
            int | str, Help("Leave out smaller files; by default only empty ones.", "SIZE")
        ] = 1,
        host: Host = None,
        at: At = None,
    ) -> Result:
        """Groups of equal content, by the bytes to reclaim. Only rows marked `redundant` may be deleted.

        Files for which the archive cannot tell come last, with the status "unknown".
        """
        state, where = self._at(place, at, host=host)
        places = [prefer] if isinstance(prefer, str | bytes | os.PathLike) else list(prefer or ())
        preferred = [followed(state, each) for each in places]
        for typed, found in zip([None if host else place, *places], [where, *preferred], strict=True):
            refuse_other_disk(state, typed, found)
        return duplicates.duplicates(state, where, preferred, units.parse_size(min_size), folders=folders)

    def removable(
        self,
        duplicates: Result,
        *,
        folders: bool = False,
        trust_record: bool = False,
        warn: Callable[[str], None] = print,
    ) -> Iterator[bytes]:
        """The redundant paths of `duplicates()` that are on this machine, and whose bytes equal the kept copy's now.

        `trust_record` accepts a kept copy on an offline disk. `warn` is told what is withheld, and why.
        """
        from fsarchive.copies.removable import removable

        self._refuse_view("list what may be removed")
        return removable(self._state(), duplicates, warn, folders=folders, trust_record=trust_record)

    @takes_options
    def compare(
        self,
        a: Typed,
        b: Typed,
        *more: Typed,
        refresh: Annotated[bool, Help("First rescan every side, or fail.")] = False,
        trust_record: Annotated[
            bool, Help("Answer from the record alone, without a look at the disks.")
        ] = False,
        allow_excluded: Annotated[bool, Help("Ignore excluded paths and snapshot folders in A.")] = False,
        storage_options: StorageOptions = None,
        quiet: bool = False,
        at: At = None,
    ) -> Comparison:
        """Is all of A in B, or in any of the further places? See `.contained`, `.verdict` and `.lacking()`.

        It looks again at each side that is within reach, unless `trust_record` or `at` is given.
        """
        from fsarchive.copies import look
        from fsarchive.copies.refresh import refresh as scan_again
        from fsarchive.copies.reread import reread
        from fsarchive.reading.reach import Reach

        if refresh and (trust_record or at is not None):
            raise UsageError(
                f"{option('refresh', True)} scans the present, "
                f"so it cannot go with {option('trust_record', True)} or {option('at')}"
            )
        typed = [names.typed(place) for place in (a, b, *more)]
        urls = list(filter(None, map(addresses.parse, typed)))
        if refresh:
            self._refuse_view("scan")
            with Reach(Disks(state := self._state()), urls, storage_options) as within:
                scan_again(
                    self._for_writing(),
                    state,
                    within,
                    [locate(state, place, inside=True) for place in (a, b, *more)],
                    progress=not quiet,
                )
        evidence = Evidence(state := self._state(at, a), live=not (trust_record or self._reader.account))
        found = (locate(state, a, inside=True), *(followed(state, p, inside=True) for p in (b, *more)))
        asked, *others = (hosts.meant(state, *each) for each in zip(typed, found, strict=True))
        sides = [packing.side_a(evidence, asked, typed[0]), *(packing.side_b(evidence, p) for p in others)]
        if evidence.disks:
            sides[1:] = (
                replace(s, doubt=other_disk_at(state, names.decode(s.outer_as_typed(p)), s.outer))
                for s, p in zip(sides[1:], typed[1:], strict=True)
            )
            with Reach(evidence.disks, urls, storage_options) as within:
                sides = [replace(s, looks=look.look(s.coverage, within, progress=not quiet)) for s in sides]
                sides = [
                    reread(side, sides[:1] if number else sides[1:], within, progress=not quiet)
                    for number, side in enumerate(sides)
                ]
        host, path = addresses.split_place(typed[0])
        return compare.compare(
            sides[0], sides[1:], typed=None if host else path, allow_excluded=allow_excluded
        )

    @takes_options
    def verify(
        self,
        place: OnePlace,
        *,
        strict: Annotated[
            bool, Help("Also find new files. The command then fails on changed, missing and new ones.")
        ] = False,
        workers: Workers = None,
        storage_options: StorageOptions = None,
        quiet: bool = False,
    ) -> Result:
        """Read the live files again. Each is ok, corrupt, changed, missing, unreadable or unknown."""
        from fsarchive.maintenance.verify import verify
        from fsarchive.reading.reach import Reach

        self._refuse_view("verify")
        state, where = self._at(place, None)
        refuse_other_disk(state, place, where)
        url = addresses.parse(names.typed(place))
        with Reach(Disks(state), [url] if url else [], storage_options) as reach:
            return verify(
                self._store, state, reach, where, strict=strict, workers=workers, progress=not quiet
            )
