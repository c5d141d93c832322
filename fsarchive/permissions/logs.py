"""The run log and the errors, as one user sees them."""

from collections.abc import Collection
from dataclasses import replace

from fsarchive import schema, sql
from fsarchive.permissions.conditions import is_outside
from fsarchive.permissions.row_filter import RowFilter, is_pruned, moment_of
from fsarchive.tables import spans
from fsarchive.tables.spans import EVERYTHING, Span
from fsarchive.views.state import State

_OF_ALL_THAT_WAS_SEEN = (
    "entries",
    "added",
    "changed",
    "removed",
    "errors",
    "bytes_read",
    "bytes_stored",
    "message",
    "previous",
    "volumes",
)
_PERIODS = {
    "source": "VARCHAR",
    "path": "VARCHAR",
    "problem": "VARCHAR",
    "since": "BIGINT",
    "until": "BIGINT",
}


class Logs:
    def __init__(self, row_filter: RowFilter, visible: Collection[str]) -> None:
        self._filter, self._rights, self._visible = row_filter, row_filter.rights, visible

    def scans(self, state: State, rows: str) -> str:
        """Without counts and messages, and without the paths that are gone."""
        # A log also has rows of the sources that the state was narrowed to leave out.
        everything, compartments = self._rights.everything, {catalog.id for catalog in state.catalogs}
        logged = replace(everything, catalogs=tuple(c for c in everything.catalogs if c.id in compartments))
        logged = logged.narrowed(lambda source: source.id in self._visible)
        refreshed = [
            f"{source.id}:{path}"
            for source in logged.sources
            for path in self._rights.folders.refreshed.get(source.id, ())
            if self._rights.rules[source.id].shows(path)
        ]
        keys = "parent_of(coalesce(path, root)) as parent, name_of(coalesce(path, root)) as name"
        query = sql.render(
            "permissions/scans",
            blanks=", ".join(f"null::{schema.SCANS[name]} as {name}" for name in _OF_ALL_THAT_WAS_SEEN),
            refreshed=sql.texts(refreshed),
            rows=self._filter.lasting(logged, f"(select *, {keys} from {rows})", EVERYTHING),
            sources=sql.texts([source.id for source in logged.sources]),
        )
        return f"({query})"

    def errors(self, state: State, rows: str) -> str:
        """An error at a folder may reveal what is in it, so it is shown only if the folder's children are."""
        if not any(catalog.errors for catalog in state.catalogs):
            return rows
        keyed = f"(select *, path as parent, '' as name, epoch_us(scanned_at) as moment from {rows})"
        query = sql.render(
            "permissions/errors",
            rows=self._filter.lasting(state, keyed, EVERYTHING),
            closed=self._filter.closed(state, EVERYTHING),
            is_open=is_outside("closed", "moment"),
            is_pruned=is_pruned(state, "moment", "moment + 1"),
            former=self._filter.former(state),
        )
        return f"({query})"

    def closed_as_errors(self, state: State, *, ever: bool = False) -> str:
        """The folders that the user cannot fully see, as scan errors, so that other code treats them like
        folders that could not be listed. A `restricted` one casts no doubt on what is shown beneath it.

        With `ever`, those of all times, each with its period from `since` to `until`.
        """

        def folders(span: Span, periods: str) -> str:
            versions = state.versions(span) if ever else state.entries(span)
            message = sql.literal(f"{self._rights.account.name} may not list it")
            return sql.render(
                "permissions/closed_folders", versions=versions, periods=periods, message=message
            )

        rules = [
            (s.id, rule.folder, "restricted" if rule.shown else "unlisted", *rule.period)
            for s in state.sources
            for rule in self._rights.rules[s.id].all
        ]
        periods = sql.rows(_PERIODS, (dict(zip(_PERIODS, rule, strict=True)) for rule in rules))
        found = [folders(spans.among({folder for _, folder, *_ in rules} or {"/"}), periods)]
        if (ever or state.at is not None) and self._filter.may_withhold(state):
            withheld = sql.render("permissions/withheld_in", withheld=self._filter.withheld(state, "/"))
            found.append(folders(EVERYTHING, f"({withheld})"))
        if ever:
            return f"from {sql.union(found, {})}"
        moment = moment_of(state)
        return f"select distinct * exclude (since, until) from {sql.union(found, {})} where since <= {moment} and {moment} < until"
