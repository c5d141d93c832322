"""An ingest as the user asks for it: a place, several, or all that the host is configured for."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from functools import cache, partial

from fsarchive import names, times
from fsarchive.errors import (
    ArchiveError,
    BusyError,
    ConfirmationError,
    NotFoundError,
    UsageError,
    option,
    system_errors,
)
from fsarchive.history import damage, labelling, unfinished
from fsarchive.history.split import split
from fsarchive.mounted import local_tree
from fsarchive.posix import identity
from fsarchive.posix.spelling import true_path
from fsarchive.progress import notice
from fsarchive.repository.catalog import Catalog
from fsarchive.repository.settings import Settings
from fsarchive.repository.snapshot import Snapshot
from fsarchive.repository.store import Store
from fsarchive.scan import change_list, clocks, config, plan
from fsarchive.scan.change_list import Meanings
from fsarchive.scan.hints import Hints
from fsarchive.scan.job import Job
from fsarchive.scan.known_folders import as_recorded, labelled_elsewhere
from fsarchive.scan.moved_labels import LabelMoved
from fsarchive.scan.options import Options
from fsarchive.scan.outcome import Scan
from fsarchive.scan.stages import scan
from fsarchive.scan.workspace import workspace
from fsarchive.sources import addresses
from fsarchive.sources.tree import Tree
from fsarchive.storage import duck
from fsarchive.tables.parquet import Tables
from fsarchive.writing import exposure
from fsarchive.writing.claims import claim
from fsarchive.writing.vacuum import vacuum_if_due
from fsarchive.writing.writer import Writer, writing

log = logging.getLogger("fsarchive")
TypedPlace = str | bytes | os.PathLike[str]


def ingest_all(store: Store, places: Iterable[TypedPlace] | None, options: Options) -> list[Scan]:
    """One place that fails does not stop the rest."""
    host = options.host or identity.host_name()
    configured = places is None
    if places is None:
        # Under cron, runs that wait for each other would pile up.
        places, options = config.values(store.head(), host, "path"), replace(options, wait=False)
        if not places:
            raise UsageError(f"name a folder to scan, or list {host}'s with `fsarchive config add FOLDER`")
    scans = []
    for place in places:
        try:
            # For a configured URL, --host only said whose configuration to read.
            keeps_host = not (configured and addresses.parse(names.typed(place)))
            scans.append(ingest(store, place, options if keeps_host else replace(options, host=None)))
        except ArchiveError as error:
            busy = isinstance(error, BusyError) and not options.wait
            shown = addresses.public(names.typed(place))
            where = ("" if "://" in shown or "::" in shown else host), shown
            scans.append(Scan("", *where, "skipped" if busy else "failed", problems=(str(error),)))
    return scans


def ingest(store: Store, place: TypedPlace, options: Options) -> Scan:
    with store.commits.steady():
        return _ingest(store, place, options)


def _ingest(store: Store, place: TypedPlace, options: Options) -> Scan:
    address = addresses.parse(names.typed(place))
    if address and address.scheme != "file":
        if names.within(address.url, str(store.path)):
            raise UsageError(f"{address.url} is part of the archive, which is never scanned")
        host = checked_host(options.host) or address.host
        options = config.with_defaults(store.head(), identity.host_name(), options)
        with ExitStack() as clients:
            options = replace(options, open_tree=_opener(address, options, clients))
            changed = None if options.changed is None else change_list.at_url(options.changed, address)
            return record(store, host, address.path, options, changed)
    named, path = locate(names.decode(address.path) if address else place, options.host)
    host = named or identity.host_name()
    if store.holds(os.fsdecode(names.decode(path))):
        raise UsageError(f"{path} is part of the archive, which is never scanned")
    options = config.with_defaults(store.head(), host, options)
    # A source's root that has become a link: what the source holds is no longer there.
    written = names.typed(os.path.abspath(os.path.expanduser(names.decode(names.typed(place)))))
    if written != path and any(
        (source.host, source.root) == (host, written) for _, source in store.head().sources()
    ):
        with suppress(NotFoundError, UsageError):
            record(store, host, written, replace(options, changes={}, label=None))

    def changed_in(recorded: str) -> Meanings | None:
        return (
            None if options.changed is None else change_list.on_disk(options.changed, written, path, recorded)
        )

    if options.open_tree is not local_tree:
        return record(store, host, path, options, changed_in(path))
    *known, options = as_recorded(store.head(), named, path, options)
    # With `yes`, a folder may be recorded a second time, but it keeps its labels.
    for folder, its_label in labelled_elsewhere(store.head(), known[0], path) if options.yes else ():
        if folder != path:
            record(store, known[0], names.rebased(folder, path, known[1]), replace(options, label=its_label))
        elif options.label is None:
            options = replace(options, label=its_label)
    done = record(store, known[0], known[1], options, changed_in(known[1]))
    return done if known == [host, path] else replace(done, found_at=f"{host}:{path}")


def _opener(address: addresses.Address, options: Options, clients: ExitStack) -> Callable[[Settings], Tree]:
    """Nested sources share a client, unless they differ in what they recall."""
    from fsarchive.sources import remote

    @cache
    def client(recall: bool) -> remote.RemoteTree:
        return clients.enter_context(
            closing(remote.open_tree(address, options.storage_options, recall=recall))
        )

    def open_tree(settings: Settings) -> Tree:
        if settings.content != "none":
            client(settings.recall).check_contents()
        return client(settings.recall)

    client(options.changes.get("recall", False))  # bad options are refused before anything is written
    return open_tree


def record(store: Store, host: str, path: str, options: Options, changed: Meanings | None = None) -> Scan:
    """Scan a folder of the tree that the options open, and then the sources nested in it."""
    hints = Hints(changed, store.head(), host, path, options)
    with system_errors(f"write to the archive {store.path}"):
        damage.refuse_lost(store.head(), host, path)
        vacuum_if_due(store)
        clocks.check(store, host, path, options)
        if options.label:
            unfinished.drop_under_other_labels(store, host, path, options.label, options.memory)
        elif options.label is None and not options.yes:
            unfinished.refuse_losing_label(store.head(), host, path)
        if options.label is not None:
            new_source = partial(plan.source_apart, host, path, options)
            labelling.label(
                store, host, path, options.label, new_source, yes=options.yes, memory=options.memory
            )
        notes = _label_others(store, host, path, options.label, options)
        confirm = partial(exposure.confirm_commit, yes=options.yes, adds_history=False)
        with _claimed(store, host, path, options), writing(store, confirm=confirm) as writer:
            # A scan from a list checks the parts that it needs once it knows them.
            is_checked_later = changed is not None and not options.restart
            if not is_checked_later and damage.check(
                writer, host, path, restart=options.restart and options.yes
            ):
                options = replace(options, note="its earlier history was damaged, and is given up")
            job = _prepared(writer, host, path, options)
            time = options.dated or options.clock()
            with hints.applied(job) as job:
                main = _scan(job, writer, time)
            # All sources get the same scan time, so that in `--at` the main scan's id stands for the whole folder.
            time = times.from_datetime(main.scanned_at) if main.scanned_at else options.clock()
            nested = []
            for root in filter(hints.may_concern, plan.nested_roots(store.head(), host, main.path)):
                with hints.applied(plan.nested_job(store.head(), host, root, options)) as job:
                    if hints.concerns(job):
                        nested.append(_scan(job, writer, time))
        # Apply the label before the scan, so that nothing new is recorded unlabelled. Apply it again
        # afterwards, as the scan may reveal another name of the folder.
        notes += _label_others(store, host, path, options.label, options)
        if any(each.added or each.changed or each.removed for each in (main, *nested)):
            for folder, its_label in labelling.moved_behind_labels(store.head(), host, time):
                # Nobody asked for this label, so it must not fall on a folder that has taken such a name.
                if taken := labelling.taken_names(store.head(), host, folder, ""):
                    notes.append(
                        f"what was moved behind a label stays open in the history of {', '.join(taken)}"
                    )
                else:
                    notes += _label_others(store, host, folder, its_label, options)
        if options.label:
            for catalog, name, _ in labelling.labelled_names(store.head(), host, path, options.label):
                notes.append(f"its history under the earlier name {name} keeps the label '{catalog.label}'")
    return replace(main, note="; ".join(notes) or main.note, listed=hints.counts()).including(nested)


def _label_others(store: Store, host: str, path: str, label: str | None, options: Options) -> list[str]:
    """Returns what to tell the user."""
    if not label:
        return []
    covered = labelling.label_nested_and_renamed(store, host, path, label, options.memory)
    if not covered:
        return []
    notes = [f"labelled too, as they lie in {path} or are other names of it: {', '.join(covered)}"]
    for name in labelling.taken_names(store.head(), host, path, label):
        if f"{host}:{name}" in covered:
            notes.append(
                f"{name} is another folder now, but shares that history, so it and its future files are labelled "
                f"'{label}'. Scanning it with {option('vis', '')} opens it, and that history too"
            )
    return notes


def _scan(job: Job, writer: Writer, time: int) -> Scan:
    try:
        return scan(job, writer, time)
    except LabelMoved as error:
        with workspace(job):  # leaving it deletes the checkpoints, which list the labelled folder
            pass
        raise ConfirmationError(error.advice) from None


def locate(place: TypedPlace, host: str | None) -> tuple[str | None, str]:
    """The host, if one is named, and the folder's one true path, however it was typed."""
    text = names.typed(place)
    if not text or "\0" in text:
        raise UsageError("the folder's name is empty, or holds a NUL character")
    named, path = (None, text) if os.path.isdir(names.decode(text)) else names.split_place(text)
    if named and host and named != host:
        raise UsageError(f"{text} names one host, and {option('host')} another ({host})")
    checked_host(host)
    with system_errors("find the working folder"):
        real = true_path(os.path.expanduser(names.decode(path)))
    return named or host, names.encode(real)


def checked_host(host: str | None) -> str | None:
    if host is not None and (not host or set(host) & set("/:") or names.printable(host) != host):
        raise UsageError(
            f"'{addresses.public(host)}' cannot name a host: it must not be empty, or hold '/', ':' or control characters"
        )
    return host


@contextmanager
def _claimed(store: Store, host: str, path: str, options: Options) -> Iterator[None]:
    """Claims the root of the source that owns the path, which may change while we wait."""

    def top() -> str:
        owner = store.head().owner_of(host, path)
        return owner[1].root if owner else path

    def on_busy() -> None:
        message = f"another run is at work on {host}:{path}"
        log.warning("%s; %s", names.printable(message), "waiting for it" if options.wait else "skipped")
        if not options.wait:
            raise BusyError(message)
        if options.progress:
            notice(f"{names.printable(message)}; waiting for it")

    while True:
        claimed = top()
        with claim(store, (host, claimed), on_busy):
            if top() == claimed:
                yield
                return


def _prepared(writer: Writer, host: str, path: str, options: Options) -> Job:
    head = writer.store.head()
    job, owner = plan.main_job(head, host, path, options), head.owner_of(host, path)
    if not owner or owner[1].id == job.source.id:
        return job
    plan.check_before_split(job, owner[1])
    with duck.connect(memory_limit=options.memory) as db:

        def change(now: Snapshot) -> list[Catalog]:
            if (found := now.owner_of(host, path)) is None or found[1] != owner[1]:
                raise BusyError(f"another writer changed {host}:{owner[1].root} meanwhile; run it again")
            catalog = split(Tables(writer, db), *found, job.source)
            if job.is_held_back and (inner := catalog.source(job.source.id)):
                # It may have no entries yet. The folders above it tell whether the group may learn of its root.
                above = replace(job, source=inner).folders_above(options.clock())
                catalog = catalog.with_sources(replace(inner, above=above))
            return [writer.indexed(catalog)]

        writer.commit(change)
    return plan.main_job(writer.store.head(), host, path, options)
