"""The notes on totals of what a filter keeps, for `du` and the reports."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from fsarchive import names
from fsarchive.query.coverage import Coverage
from fsarchive.query.places import Place
from fsarchive.units import counted
from fsarchive.views.filter import Filter
from fsarchive.views.index.sums import Sums
from fsarchive.views.state import State
from fsarchive.views.tags import Tags


def on_kept(coverage: Coverage, kept: Filter, tags: Tags) -> Iterator[str]:
    state, place = coverage.state.on(coverage.place.host), coverage.place
    yield from coverage.notes()
    if kept.needs_atime:
        yield from coverage.notes_on_use()
    yield from unknown_tags(tags, kept.tags)
    if kept and not state.fetch(
        f"select 1 from {kept.kept(state.entries(place.span), tags, state.at)} limit 1"
    ):
        yield names.printable(f"Nothing here has the {kept}. Values must match exactly.")
    yield unsized(state, place, kept, tags)


def unsized(state: State, place: Place, kept: Filter, tags: Tags | None = None) -> str:
    """Only a listing can lack sizes, so other sources cost no query."""
    imported = state.narrowed(lambda source: source.is_imported and place.span.reaches(source.root))
    if not imported.sources or "size" in imported.columns.withheld:
        return ""
    files = Sums(imported, place.path, replace(kept, kind="file"), tags)
    [(count,)] = imported.fetch(f"from {files.by({}, 'unsized')}")
    return f"Not counted in the bytes, as no size was listed: {counted(count, 'file')}." if count else ""


def unknown_tags(tags: Tags, keys: Iterable[str]) -> Iterator[str]:
    for key in tags.unknown(keys):
        yield names.printable(f"No path here has a tag '{key}'; `fsarchive tag list` shows the tags.")
