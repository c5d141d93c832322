"""An archive at a glance."""

import html

from fsarchive import names, sql
from fsarchive.output.result import Result
from fsarchive.query import zips
from fsarchive.query.coverage import Coverage
from fsarchive.query.places import Place
from fsarchive.tables import spans
from fsarchive.units import counted, format_size, lines
from fsarchive.views import script
from fsarchive.views.directories import totals_with_gaps
from fsarchive.views.state import State

EMPTY = (
    'Nothing here yet. Scan a folder with `fsarchive ingest FOLDER`, or in Python with arc.ingest("FOLDER").'
)
_EVERYWHERE = Place(None, "/")
_NEXT = (".browse()", ".du()", '.find("*.csv")', ".diff()", '.sql("from files")')


def why_empty(state: State) -> str:
    return f"Nothing here is open to {names.printable(state.user.name)}." if state.user else EMPTY


def sources(state: State) -> Result:
    """Each source with its own totals, without those of the sources nested in it."""
    counting = zips.without_members(state)
    totals = totals_with_gaps(counting, spans.ROOTS)
    query = sql.render("query/overview", sources=script.sources(state), totals=totals, scans=state.scans())

    def explain(result: Result) -> str:
        notes = Coverage(counting, _EVERYWHERE).notes_on_totals(not result.where("not complete"))
        return lines(["" if state.sources else why_empty(state), *notes, zips.note(state, _EVERYWHERE)])

    return Result.of(state, state.columns.without_withheld(query), explain=explain)


def as_html(state: State) -> str:
    """What a notebook shows for an archive: its totals, its sources, and what to try next."""
    title = f"<b>{html.escape(names.printable(state.store.path.name))}</b>"
    if not state.sources:
        return f'<p class="tex2jax_ignore mathjax_ignore">{title}: {html.escape(why_empty(state))}</p>'
    listed = sources(state)
    [(size, files, complete)] = listed.then(
        "select coalesce(sum(total_size), 0), coalesce(sum(total_files), 0), coalesce(bool_and(complete), true) from result"
    ).rows()
    totals = f"{format_size(size)} in {counted(files, 'file')} on {counted(len(state.hosts), 'host')}"
    calls = ", ".join(f"<code>{html.escape(call)}</code>" for call in _NEXT)
    return (
        f'<p class="tex2jax_ignore mathjax_ignore">{title}: {totals}{"" if complete else " (incomplete)"}</p>'
        f"{listed._repr_html_()}<p><small>Try {calls}.</small></p>"
    )
