"""Columns that a function computes from files' contents."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

from fsarchive.api.base import Base
from fsarchive.api.common import At, Exclude, Host, Inside, Quiet, Scheduler, StorageOptions
from fsarchive.options import Help, takes_groups
from fsarchive.output.result import Result
from fsarchive.query.places import Typed
from fsarchive.query.selection import select
from fsarchive.views.filter import FileFilter

if TYPE_CHECKING:
    from fsarchive.derive.outcome import Derivation


class Deriving(Base):
    @takes_groups
    def derive(
        self,
        name: str,
        function: Callable[[Any], object] | str | None = None,
        *,
        under: Typed | None = None,
        host: Host = None,
        where: Annotated[
            str | None, Help("Only files that meet this condition on the view `files`.", "SQL")
        ] = None,
        filters: FileFilter,
        exclude: Exclude = None,
        all_versions: Annotated[bool, Help("Also earlier versions and deleted files.")] = False,
        inside: Inside = False,
        version: Annotated[
            str | int | None, Help("Compute again when this changes, not when the function does.", "TEXT")
        ] = None,
        retry: Annotated[bool, Help("Try the files with an error again.")] = False,
        timeout: Annotated[
            float | str | None,
            Help("Seconds for one file; by default 300, and 1 for each MB read.", "SECONDS"),
        ] = None,
        memory_limit: Annotated[
            int | str | None, Help("For each worker; by default half of the machine's memory.", "SIZE")
        ] = None,
        workers: Annotated[int | None, Help("Worker processes; by default one for each core.", "N")] = None,
        storage_options: StorageOptions = None,
        scheduler: Scheduler = None,
        executor: Any = None,
        yes: Annotated[bool, Help("Accept showing a group more.", short="-y")] = False,
        quiet: Quiet = False,
        at: At = None,
    ) -> "Derivation":
        """Run a function on each distinct content that has no value yet, and fill the view `derived.NAME`.

        The function gets a seekable binary file. It returns a value, a dict or dataclass, or several of those.
        It may also be "module:name". Without one, `name` is a built-in function: members, format, image, table or sensitive.
        `under` is the folder to look in; by default the whole archive.
        """
        from fsarchive.derive import run
        from fsarchive.derive.recipe import recipe_for
        from fsarchive.derive.workers import Limits
        from fsarchive.scan import cluster

        store, recipe = self._for_writing(), recipe_for(name, function, version)
        options = run.Options(
            retry, Limits(timeout, memory_limit), workers, progress=not quiet, inside=inside
        )
        with (
            cluster.connected(scheduler, executor, workers) as others,
            run.writer_for(store, recipe.name, yes=yes) as writer,
        ):
            chosen = select(
                self._state(at, under, host),
                under,
                host,
                filters,
                exclude=exclude,
                all_versions=all_versions,
                storage_options=storage_options,
                inside=inside,
            )
            return run.derive(writer, recipe, chosen, where, replace(options, cluster=others))

    def derived(self) -> Result:
        """The derived tables, each with its columns, and how many files have values, none or an error."""
        from fsarchive.derive import managing

        return managing.listed(self._state())

    def drop_derived(self, name: str) -> str:
        """Delete a derived table and all its values. Returns a sentence on what was done."""
        from fsarchive.derive import managing
        from fsarchive.derive.recipe import checked_name

        return managing.drop(self._for_writing(), self._state(), checked_name(name))
