"""A run of `derive`: which contents lack rows, and computing those."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial

from fsarchive import sql
from fsarchive.derive import workers
from fsarchive.derive.outcome import Derivation
from fsarchive.derive.recipe import Recipe
from fsarchive.derive.saving import Saver
from fsarchive.errors import ArchiveError, BusyError, UsageError, option
from fsarchive.output.result import Result
from fsarchive.posix import identity
from fsarchive.progress import notice, progress_bar
from fsarchive.query import notes
from fsarchive.query.coverage import Coverage
from fsarchive.query.inside import container_notes
from fsarchive.query.selection import Selection
from fsarchive.reading import Batch, Reading
from fsarchive.repository.store import Store
from fsarchive.scan.cluster import Cluster
from fsarchive.storage import duck
from fsarchive.views import derived
from fsarchive.writing import exposure
from fsarchive.writing.claims import claim
from fsarchive.writing.writer import Writer, writing

_MEMORY = 256 << 20  # for the plan, which spills beyond that
_REPLACED = "The function has changed, so you see only this version's values. The others are kept until a prune: to see them, run their function again."
_NOT_FOR_ALL = "Readers without auths still see another version."
_NOT_REPLACED = (
    "The function has changed, but as no file was read, you still see its earlier version's values."
)


@dataclass(frozen=True)
class Options:
    retry: bool = False
    limits: workers.Limits = field(default_factory=workers.Limits)
    workers: int | None = None
    cluster: Cluster | None = None
    progress: bool = False
    inside: bool = False  # as was asked, even if no container was looked into


@contextmanager
def writer_for(store: Store, name: str, *, yes: bool, wait: bool = True) -> Iterator[Writer]:
    """Scans go on meanwhile. Upkeep waits, and so does another run for this table on this machine."""

    def on_busy() -> None:
        message = f"another run is at work on derived.{name}"
        if not wait:
            raise BusyError(message)
        notice(f"{message}; waiting for it")

    confirm = partial(exposure.confirm_commit, yes=yes, adds_history=True)
    # No host's name has a slash.
    with (
        claim(store, (f"{identity.host_name()}/{name}", "/"), on_busy),
        writing(store, confirm=confirm) as writer,
    ):
        yield writer


def derive(
    writer: Writer,
    recipe: Recipe,
    chosen: Selection,
    where: str | None,
    options: Options,
) -> Derivation:
    if recipe.name == "members" and (options.inside or chosen.inside):
        raise UsageError(
            f"`derive members` looks into inner containers anyway; name real files, without {option('inside')}"
        )
    state, files = chosen.state, chosen.files
    db = duck.connect(memory_limit=_MEMORY)
    stored = derived.stored_rows(state, recipe.name, recipe.version)
    conditions = " and ".join(f"(\n{each}\n)" for each in (recipe.where, where, "true") if each)
    chosen_files = f"from {files} where {conditions}"
    # An identity vouches for a digest only if the file was hashed without trouble.
    keys = "visibility, content, if(content_flag is null, identity, null) as identity"
    tables = {"wanted": duck.saved(db, f"select host, path, {keys} {chosen_files} and content is not null")}
    is_settled = "coalesce(position, 0) = 0" + (" and error is null" if options.retry else "")
    tables["settled"] = f"(select visibility, content, error from {stored} where {is_settled})"
    tables["lacking"] = lacking = duck.saved(db, sql.render("derive/lacking", **tables))
    tables["failures"] = failures = duck.saved(db, sql.render("derive/failures", **tables))
    copies = f"select count(origin), count(distinct content) filter (origin is null) from {lacking}"
    [(to_copy, to_compute)] = db.execute(copies).fetchall()

    saver = Saver(writer, db, state, recipe, lacking, failures, inside=chosen.inside)
    before = derived.tables(state).get(recipe.name)
    is_edited = before is not None and before.version != recipe.version
    held = derived.held(state, recipe.name, recipe.version)
    is_first_inside = chosen.inside and not all(part.inside for part in held)
    if to_copy or (is_edited and held) or is_first_inside:
        saver.commit(f"({sql.render('derive/copied', lacking=lacking, stored=stored)})")
    if to_compute:
        new = f"from {files} where content in (select content from {lacking} where origin is null)"
        with chosen.reading() as reading:
            batches = reading.batches(new, db=db, containers=chosen.containers)
            _compute(recipe, reading, batches, to_compute, saver, options)

    [(computed, reused, failed)] = db.execute(sql.render("derive/counts", **tables)).fetchall()
    firsts = f"(select distinct on (content) * from {failures} order by is_unread, error)"
    problems = duck.saved(
        db,
        f"select distinct host, path, error, is_unread from {tables['wanted']} join {firsts} using (content)",
    )
    if chosen.inside:  # a member that its container does not give whole has no content
        broken = (
            f"select host, path, problem, true {chosen_files} and content is null and problem is not null"
        )
        failed += db.execute(f"insert into {problems} {broken}").fetchall()[0][0]
    db.execute("; ".join(f"drop table {tables[each]}" for each in ("wanted", "lacking", "failures")))
    remarks = _remarks(chosen, is_empty=not (computed or reused or failed))
    if options.inside or chosen.inside:
        remarks += container_notes(state, chosen.place, chosen.kept, ever=chosen.all_versions)
    if is_edited:
        remarks.append(_REPLACED if saver.has_committed else _NOT_REPLACED)
        public = derived.counting([writer.store.head().catalog()]).get(recipe.name)
        if saver.has_committed and public and public.version != recipe.version:
            remarks.append(_NOT_FOR_ALL)
    listed = Result(f"from {problems} order by host, path", duck.Database(db.cursor))
    return Derivation(recipe.name, computed, reused, failed, listed, tuple(filter(None, remarks)))


def _remarks(chosen: Selection, *, is_empty: bool) -> list[str]:
    state, place = chosen.state, chosen.place
    return [
        *Coverage(state, place, subject="The values").notes(),
        *notes.unknown_tags(state.tags, chosen.kept.tags),
        *notes.on_filtered_values(state, place, chosen.kept, state.tags),
        "No files were selected." if is_empty else "",
    ]


def _compute(
    recipe: Recipe, reading: Reading, batches: Iterator[Batch], total: int, saver: Saver, options: Options
) -> None:
    running = workers.run(
        recipe.function,
        reading.opener,
        batches,
        limits=replace(options.limits, timeout=options.limits.timeout or recipe.timeout),
        count=options.workers,
        cluster=options.cluster,
    )
    try:
        with (
            closing(running),
            progress_bar(f"Deriving {recipe.name}", " files", total, shown=options.progress) as advance,
        ):
            for outcomes in running:
                saver.add(outcomes)
                advance(len(outcomes))
                if saver.is_due:
                    saver.save()
    except BaseException:
        with suppress(ArchiveError, OSError):  # the first error is the one to tell
            saver.save()
        raise
    saver.save()
