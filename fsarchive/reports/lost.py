"""The files that have left a place, and what has become of them."""

from dataclasses import replace
from functools import partial
from typing import Annotated

from fsarchive.options import Help
from fsarchive.output import charts
from fsarchive.output.result import Result
from fsarchive.query import moments
from fsarchive.query.moments import When
from fsarchive.reports.report import Scope


def lost(
    scope: Scope,
    all: Annotated[bool, Help("every file that left, also those that have a copy.")] = False,
    from_: Annotated[
        When | None, Help("only files that left, or lost their last copy, since then.", "TIME")
    ] = None,
) -> Result:
    """Files that left, and have no copy."""
    from fsarchive.copies.lost import departed

    since = moments.resolve(scope.everywhere, from_, scope.place, end_of_day=False)
    rows = departed(scope.everywhere, scope.place, since, scope.filter, every=all)
    return replace(rows, _chart=partial(charts.titled, charts.fates, str(scope)))
