"""Every report, by its name."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from fsarchive.errors import UsageError
from fsarchive.output import charts
from fsarchive.output.result import Result
from fsarchive.query import ordering
from fsarchive.reports import standard
from fsarchive.reports.bill import bill
from fsarchive.reports.cold import cold
from fsarchive.reports.forecast import forecast
from fsarchive.reports.report import Report, Scope
from fsarchive.reports.usage import age, owners, types, usage

REPORTS: dict[str, Callable[..., Report]] = {
    make.__name__.replace("_", "-"): make
    for make in (
        *(usage, bill, cold, forecast, owners, age, types, standard.sizes),
        *(
            standard.largest,
            standard.recent,
            standard.small_files,
            standard.growth,
            standard.audit,
            standard.copies,
        ),
    )
}


def report(
    scope: Scope, name: str, *, sort: str | None = None, limit: int | None = None, **options: Any
) -> Result:
    if not (make := REPORTS.get(name.replace("_", "-"))):
        raise UsageError(f"there is no report '{name}'; choose from {', '.join(REPORTS)}, summary")
    ordering.check_limit(limit)
    if "limit" in (known := options_of(name, make, options)) and limit is not None:
        options["limit"] = limit
    made = make(scope, **options)
    result = Result.of(
        scope.everywhere,
        made.query,
        explain=lambda _: "\n".join(filter(None, (*made.notes(), *scope.notes()))),
        chart=partial(charts.titled, made.chart, str(scope)),
    )
    return ordering.ordered(result, sort, None if "limit" in known else limit)


def options_of(name: str, make: Callable[..., object], given: dict[str, Any]) -> list[str]:
    known = list(inspect.signature(make).parameters)[1:]
    for option in given.keys() - known:
        takes = ", ".join(each.rstrip("_") for each in known) or "none of its own"
        raise UsageError(f"the {name} report has no option '{option.rstrip('_')}'; it takes {takes}")
    return known
