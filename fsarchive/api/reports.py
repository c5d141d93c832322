"""Tags, reports and metrics."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from fsarchive import times
from fsarchive.api.base import Base
from fsarchive.api.common import AnyPlace, At, Host
from fsarchive.errors import UsageError, option
from fsarchive.options import Help, takes_groups, takes_options, with_more_help
from fsarchive.output.result import Result
from fsarchive.permissions.accounts import Account
from fsarchive.views.filter import Tagged, TotalsFilter, pairs
from fsarchive.views.state import State

if TYPE_CHECKING:
    from fsarchive.reports.tagging import Retagged


def _list_of_reports() -> str:
    from fsarchive.reports.catalogue import described

    return described()


class Reports(Base):
    @with_more_help(_list_of_reports)
    @takes_groups
    def report(
        self,
        name: str,
        place: AnyPlace = None,
        *,
        host: Host = None,
        filters: TotalsFilter,
        at: At = None,
        **options: Any,
    ) -> Result:
        """A report, with a `.plot()`. All but "summary" take `sort` and `limit`."""
        from fsarchive.reports import by_name
        from fsarchive.reports.report import Scope

        # These are also for what has been deleted since.
        scope = Scope(*self._asked(place, at, host=host, ever=name in ("bill", "lost", "churn")), filters)
        given = {key: value for key, value in options.items() if value is not None}
        if name != "summary":
            return by_name.report(scope, name, **given)
        from fsarchive.reports.summary import summary

        def seen_by(account: Account) -> State:
            return self._as(replace(self._reader, account=account))._state().as_of(scope.everywhere.at)

        make = partial(summary, seen_by)
        by_name.check_options(name, make, given)
        return make(scope, **given)

    @takes_options
    def tag(
        self,
        action: str = "list",
        subject: Any = None,
        /,
        *tags: Tagged,
        since: Annotated[
            times.Moment | None, Help("Correct the past too, from a time on or `always`.", "TIME")
        ] = None,
        encoding: Annotated[
            str | None, Help("For import: that of a table that is not UTF-8.", "NAME")
        ] = None,
        at: At = None,
        **values: object,
    ) -> "Result | Retagged":
        """`tag("add", place, project="barley")`, `tag("remove", place, "project")`, `tag("import", table)` or `tag("list")`.

        "add" and "remove" also take a list of places, or a Result. A table is a file, a workbook or a DataFrame, with a column `path`.
        """
        from fsarchive.reports import tag_places, tag_sheets, tagging

        if action == "list" and not (tags or values or since or isinstance(subject, Result)):
            return tagging.listed(*self._at(subject, at, ever=True))
        if at is not None:
            raise UsageError(f"{option('at')} is for `tag list`; a tag is changed now")
        if encoding is not None and action != "import":  # then it is a tag's key like any other
            values["encoding"] = encoding
        self._for_writing()
        state, asked = self._state(), tag_sheets.Asked()
        inheriting: list[str] = []
        if action == "import" and subject is not None and not (tags or values):
            asked = tag_sheets.from_table(state, subject, encoding)
            wanted = asked.wanted
        elif (
            action == "add"
            and subject is not None
            and (given := [p for each in (*tags, values) for p in pairs(each)])
        ):
            if empty := [key for key, value in given if value is None]:
                raise UsageError(f"the tag {empty[0]} has no value; `tag remove` takes one off")
            if len({key.lower() for key, _ in given}) < len(set(given)):
                raise UsageError("a path has one value for each key, and a key is given twice")
            wanted = [
                tagging.Wanted(place, *pair) for place in tag_places.places(state, subject) for pair in given
            ]
        elif action == "remove" and subject is not None and tags and not values:
            places = tag_places.places(state, subject, or_tagged=True)
            wanted, inheriting = tagging.removals(state, places, tags)
        else:
            raise UsageError(
                "tag takes `add PLACE KEY=VALUE…`, `remove PLACE KEY…`, `import FILE` or `list [PLACE]`"
            )
        start = (
            None
            if since is None
            else times.EARLIEST
            if since == "always"
            else times.parse_time(since, end_of_day=False)
        )
        if start is not None and start > times.now():
            raise UsageError(
                f"{option('since')} is for the past, and {times.format_time(start)} has not come yet"
            )
        done = tagging.apply(self._store, state, wanted, times.now(), start)
        done.unmatched, done.links, done.inheriting = asked.unmatched, asked.links, inheriting
        return done

    @takes_options
    def metrics(
        self,
        *,
        tag: Annotated[str | Iterable[str], Help("Also the usage by this tag.", "KEY", repeats=True)] = (),
    ) -> str:
        """Prometheus text: usage by source, owner and the tags with these keys, volumes, and the last scans."""
        from fsarchive.reports.metrics import metrics
        from fsarchive.reports.report import Scope

        keys = [
            key.strip().removeprefix("tag:")
            for each in ([tag] if isinstance(tag, str) else tag)
            for key in each.split(",")
        ]
        if any("=" in key for key in keys):
            raise UsageError(
                f"for metrics, {option('tag')} names just a key, "
                "such as project; each of its values gets a series"
            )
        return metrics(Scope(*self._at(None, None)), list(dict.fromkeys(keys)))
