"""The files that a view's filters keep, and the folders' totals of just those."""

from collections import defaultdict
from collections.abc import Mapping

from fsarchive import sql
from fsarchive.errors import AccessError
from fsarchive.tables import spans
from fsarchive.tables.spans import Span
from fsarchive.ui.browse import classes, filters
from fsarchive.ui.browse.view import View
from fsarchive.views.index.sums import Folders, Term, sums


def condition(view: View) -> str:
    """For an entry. With any filter, no folder meets it."""
    if not view.filters:
        return "true"
    tests = [classes.is_among(by, classes.of_entry(by), wanted) for by, wanted in _on_classes(view).items()]
    tagged = filters.on_tags(view.filters).resolved(view.tags, view.state.at).condition
    return f"({' and '.join(['kind <> ' + sql.literal('dir'), *tests, tagged])})"


def terms(view: View, traits: Mapping[str, Term] = classes.TRAITS) -> list[Term]:
    """For `sums`: the files that the filters keep, but for those on tags."""
    return [
        Term("kind <> 'dir'", ("kind",)),
        *(
            Term(classes.is_among(by, traits[by].sql, wanted), traits[by].columns)
            for by, wanted in _on_classes(view).items()
        ),
    ]


def summed(view: View, top: str, keys: Mapping[str, Term], folders: Folders | None = None) -> str:
    """`sums` of the files that are kept."""
    selection = filters.on_tags(view.filters)
    state = view.state.selecting(selection, view.tags) if selection else view.state
    return sums(state, top, keys, where=terms(view), folders=folders)


def directories(view: View, span: Span, rest: str = "") -> str:
    """Like `State.directories`, for few enough folders to name each. `rest` is SQL that chooses among them."""
    rows = f"(from {view.state.directories(span)} {rest})"
    if not view.filters:
        return rows
    folders = defaultdict[str, set[str]](set)
    for host, path in view.state.fetch(f"select host, path from {rows}"):
        folders[host].add(path)
    if not folders:
        return rows
    query = sql.render(
        "ui/browse/filtered_totals",
        directories=rows,
        sums=summed(view, span.top, {}, folders),
        namesakes=view.state.entries(spans.among(set().union(*folders.values()))),
        kept=condition(view),
    )
    return f"({query})"


def _on_classes(view: View) -> filters.Filters:
    for by in (by for by in view.filters if classes.NEEDS.get(by) in view.state.columns.withheld):
        raise AccessError(f"the column {classes.NEEDS[by]} is secured, so you cannot filter by {by}")
    return {by: wanted for by, wanted in view.filters.items() if by in classes.TRAITS}
