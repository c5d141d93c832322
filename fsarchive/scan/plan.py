"""Which sources an ingest of a folder concerns, and with which settings."""

from dataclasses import replace
from uuid import uuid4

from fsarchive import names
from fsarchive.errors import BusyError, ConfirmationError, UsageError, option
from fsarchive.repository.catalog import Source
from fsarchive.repository.groups import dropped_columns
from fsarchive.repository.settings import Settings
from fsarchive.repository.snapshot import Snapshot
from fsarchive.scan import config
from fsarchive.scan.guards import Guards
from fsarchive.scan.job import Job
from fsarchive.scan.options import Options
from fsarchive.schema import IMPORTED, LEVELS
from fsarchive.tables import spans
from fsarchive.views.patterns import without_patterns_in


def main_job(snapshot: Snapshot, host: str, path: str, options: Options, *, apart: bool = False) -> Job:
    """The scan of the folder itself. If its source is new and lies inside another, it is yet to be split off.

    With `apart`, it is a source of its own whatever its settings.
    """
    owner = snapshot.owner_of(host, path)
    catalog, source = owner or (
        snapshot.labelled(options.label or ""),
        Source(uuid4().hex, host, path, has_moves=True),
    )
    if options.label not in (None, catalog.label):
        raise BusyError(f"another writer changed the label of {host}:{path} meanwhile; run it again")
    if options.label:  # the path itself is labelled now
        source = replace(source, is_earlier_name=False)
    remembered = config.applied(snapshot, host, source.settings, is_new=not owner)
    settings = options.applied_to(remembered)
    tree = options.open_tree(settings)
    if tree.origin == IMPORTED:  # an import has no files to read, and its tool chose which folders to enter
        remembered, settings = (replace(s, content="none", snapshots=True) for s in (remembered, settings))
    _confirm_lowering(source, settings, options)
    dropped = dropped_columns(snapshot.manifest.groups)
    if "sha256" in dropped or dropped >= {"mtime", "ctime"}:
        if options.changes.get("content", "none") != "none":
            raise UsageError(
                "contents cannot be recorded, as the archive has dropped sha256, or both mtime and ctime"
            )
        remembered, settings = (replace(s, content="none") for s in (remembered, settings))
    hidden = [s.root for c, s in snapshot.sources() if c.label not in ("", catalog.label) and s.host == host]
    remembered, settings = (
        without_patterns_in(replace(source, settings=s), hidden).settings for s in (remembered, settings)
    )
    job = Job(snapshot, catalog, replace(source, settings=settings), path, tree, options)
    if source.root == path:
        return job
    limits = job.limits()
    if settings == remembered and not apart and job.reaches(limits, path):
        job = replace(job, scope=_first_unknown(job)) if job.has_folder(path) else job
        return replace(job, scope=_clear_of_files(job)) if tree.traits.shared_paths else job
    if "exclude" not in options.changes:
        # Inherited patterns keep their anchor. Those that exclude the folder itself are dropped, since the
        # user named it.
        kept = () if any(map(limits.is_excluded, names.steps(source.root, path))) else settings.exclude
        settings = replace(
            settings, exclude=kept, exclude_base=(settings.exclude_base or source.root) if kept else None
        )
    if settings.max_depth and "max_depth" not in options.changes:  # it counts from the root
        left = settings.max_depth - (names.depth(path) - names.depth(source.root))
        settings = replace(settings, max_depth=max(left, 0))
    return replace(job, source=Source(uuid4().hex, host, path, settings))


def nested_roots(snapshot: Snapshot, host: str, path: str) -> list[str]:
    return sorted(
        s.root
        for _, s in snapshot.sources()
        if s.host == host and names.within(s.root, path) and s.root != path and not s.has_moved_away
    )


def nested_job(snapshot: Snapshot, host: str, root: str, options: Options) -> Job:
    """A source inside the folder keeps its own settings."""
    return replace(main_job(snapshot, host, root, replace(options, changes={}, label=None)), nested=True)


def source_apart(host: str, path: str, options: Options, snapshot: Snapshot, outer: Source) -> Source:
    """The source that a folder of `outer` becomes when it gets a label."""
    job = main_job(snapshot, host, path, replace(options, label=None), apart=True)
    check_before_split(job, outer)
    return job.source


def check_before_split(job: Job, outer: Source) -> None:
    """So that a mistyped path or a wrong disk leaves no new source behind."""
    Guards(replace(job, source=replace(outer, settings=job.source.settings))).check_before()


def _confirm_lowering(source: Source, settings: Settings, options: Options) -> None:
    was = source.settings.content
    if source.head and LEVELS.index(settings.content) < LEVELS.index(was) and not options.yes:
        raise ConfirmationError(
            f"{source.host}:{source.root} is scanned with {option('content', was)}; with {settings.content}, "
            f"less will be kept of new and changed files. To go on, add {option('yes', True)}"
        )


def _first_unknown(job: Job) -> str:
    """The scope, widened so that no folder between it and the root is left without an entry."""
    above = names.ancestors(job.scope)[names.depth(job.source.root) :]
    rows = job.state.fetch(f"select path from {job.state.entries(spans.among(above))} where kind = 'dir'")
    return next((folder for folder in above if (folder,) not in rows), job.scope)


def _clear_of_files(job: Job) -> str:
    """The scope, widened as long as a file has the same path.

    Only the listing of the parent folder shows that file.
    """
    steps = names.steps(job.source.root, job.scope)
    rows = (
        job.state.fetch(f"select path from {job.state.entries(spans.among(steps))} where kind <> 'dir'")
        if steps
        else []
    )
    return next((folder for folder in reversed(steps) if (folder,) not in rows), job.source.root)
