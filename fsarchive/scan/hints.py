"""Sharing a list of changed paths among the sources of one ingest."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from fsarchive import names
from fsarchive.history import damage
from fsarchive.posix.scratch import scratch
from fsarchive.repository.snapshot import Snapshot
from fsarchive.scan import looking
from fsarchive.scan.change_list import Meanings
from fsarchive.scan.job import Job
from fsarchive.scan.options import Options
from fsarchive.storage.duck_errors import translated_errors

_OUTCOMES = ("looked_at", "excluded", "unknown", "outside")  # of a path's meanings, the first counts


class Hints:
    """Takes the jobs from the outside in. Without a list, it leaves them as they are."""

    def __init__(
        self, listed: Meanings | None, head: Snapshot, host: str, path: str, options: Options
    ) -> None:
        self._listed = listed
        self._every = {each for meanings in listed or () for each in meanings}
        self._paths = sorted(self._every)
        self._in_full = {"/"} if listed is None else set[str]()
        self._outcomes = dict[str, str]()
        # A folder that is split off has its new settings by the time that its job is made.
        owner = head.owner_of(host, path)
        self._has_new_settings = bool(owner and options.applied_to(owner[1].settings) != owner[1].settings)

    def may_concern(self, root: str) -> bool:
        above = names.ancestors(root)
        return self._is_in_full(root) or not self._every.isdisjoint(above) or bool(self._within(root))

    def concerns(self, job: Job) -> bool:
        """False if only a folder above its root is listed, and the root is still the same."""
        return not job.look or bool(self._within(job.source.root))

    @contextmanager
    def applied(self, job: Job) -> Iterator[Job]:
        """The job, cut down to the list if its source's record allows that."""
        if self._listed is None:
            yield job
            return
        with TemporaryDirectory(prefix="fsarchive-", dir=job.options.temp_dir or scratch()) as folder:
            with translated_errors(job.base.store):
                job = self._narrowed(job, Path(folder))
            damage.refuse_damaged(job.base.store, job.source, job.extent.overlaps)
            self._in_full |= job.extent.trees
            passed_over = job.look.passed_over if job.look else {}
            self._outcomes |= {path: passed_over.get(path, "looked_at") for path in self._within(job.scope)}
            yield job

    def _narrowed(self, job: Job, folder: Path) -> Job:
        if self._is_in_full(job.scope):
            return job
        reason = looking.NEW_SETTINGS if self._has_new_settings else looking.why_in_full(job)
        if not reason and (look := looking.look(job, set(self._within(job.source.root)), folder)):
            # A cluster's workers would not see the look's working files.
            return replace(job, scope=job.source.root, look=look, options=replace(job.options, cluster=None))
        reason = reason or "its root may be another folder now, has other permissions, or was not seen"
        note = "; ".join(filter(None, (job.options.note, f"scanned in full, as {reason}")))
        return replace(job, options=replace(job.options, note=note))

    def counts(self) -> Counter[str] | None:
        if self._listed is None:
            return None
        outcomes = ([self._outcomes.get(each, "looked_at") for each in its] for its in self._listed)
        return Counter(min(its, key=_OUTCOMES.index, default="outside") for its in outcomes)

    def _is_in_full(self, folder: str) -> bool:
        return not self._in_full.isdisjoint((*names.ancestors(folder), folder))

    def _within(self, folder: str) -> list[str]:
        stem, paths = folder.rstrip("/"), self._paths
        beneath = paths[bisect_left(paths, stem + "/") : bisect_left(paths, stem + "0")]
        return [*self._every.intersection([stem]), *beneath]
