"""What storage cost over a period."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Annotated

from fsarchive import names, sql, times
from fsarchive.errors import UsageError, option
from fsarchive.options import Help
from fsarchive.output import charts
from fsarchive.query import keys, moments, zips
from fsarchive.query.coverage import Coverage
from fsarchive.query.moments import When
from fsarchive.query.notes import on_filtered_values, on_grouped_values, unknown_tags
from fsarchive.reports.report import Report, Scope
from fsarchive.reports.usage import ByKeys, columns_of, keys_of, order_of
from fsarchive.units import first_few
from fsarchive.views.run_log import first_scan_times, pruned_at_start

MONTH = 30 * times.DAY
_RATE = re.compile(r"\d{1,15}(\.\d*)?|\.\d+")


def bill(
    scope: Scope,
    by: ByKeys = "owner",
    from_: Annotated[When | None, Help("its start (30 days before its end).", "TIME")] = None,
    to: Annotated[When | None, Help("its end (now). A date counts whole.", "TIME")] = None,
    price: Annotated[float | str | None, Help("the cost of a TB for a month, or tag:KEY.", "N")] = None,
) -> Report:
    state, chosen = zips.without_members(scope.everywhere), keys.parse(by)  # even for a place in a zip file
    if to is not None and state.at is not None:
        raise UsageError(f"{option('at')} and {option('to')} both name the end of a bill; give one")
    end = moments.resolve(state, to) or state.at or times.now()
    end += (end + 1) % times.SECOND == 0  # the end of a day is the start of the next
    start = end - MONTH if from_ is None else moments.resolve(state, from_, end_of_day=False) or 0
    if start >= end:
        raise UsageError(
            f"{option('from_')} ({times.format_time(start)}) is not "
            f"before {option('to')} ({times.format_time(end)})"
        )
    by_age = scope.filter.age is not None or any(key.term == keys.TERMS["age"] for key in chosen)
    # Ages are as of the period's end. If none are needed, the present state gives the same answer, and faster
    # from summaries.
    scope = replace(scope, everywhere=state.as_of(end if by_age else None))
    rate, priced_by = _rate(scope, price)
    terms = {**keys_of(chosen), "price": priced_by} if priced_by else keys_of(chosen)
    rows = scope.sums.by(terms, "files", "unsized", "space", since=start)
    query = sql.render(
        "reports/bill",
        rows=rows,
        keys=columns_of(chosen),
        order=order_of(chosen),
        rate=rate,
        start=start,
        end=end,
        month=MONTH,
    )

    def notes() -> Iterator[str]:
        yield f"From {times.format_time(start)} to {times.format_time(end)}."
        yield from _doubts(scope, start, end)
        unsized = f"unsized > 0 and began < {end} and ended > {start}"
        if any(s.is_imported for s in scope.whole.sources) and scope.whole.fetch(
            f"select 1 from {rows} where {unsized} limit 1"
        ):
            yield "Some files are not billed for some of the period, as no size was listed for them."
        yield from unknown_tags(scope.tags, (key for key in terms.values() if isinstance(key, str)))
        columns = (key.derived for key in chosen if key.derived)
        yield from on_grouped_values(scope.whole, scope.sums, columns, start)
        yield from on_filtered_values(scope.whole, scope.place, scope.filter, scope.tags, start)
        if priced_by and scope.whole.fetch(f"select 1 from ({query}) where cost is null limit 1"):
            yield f"A cost is empty where some of the bytes had no tag '{names.printable(priced_by)}' with a price at the time."
        yield from scope.coverage.notes_on_use() if by_age else ()

    labels, value = [key.name for key in chosen], "tb_months" if price is None else "cost"
    period = f"{times.format_time(start)[:10]} to {times.format_time(end - 1)[:10]}"
    return Report(
        query,
        partial(charts.by_keys, f"{'TB-months' if price is None else 'Cost'}, {period}", labels, value),
        notes,
    )


def _rate(scope: Scope, price: float | str | None) -> tuple[str, str | None]:
    """SQL for a row's price of a TB for a month, and the key of the tag that gives it."""
    text = str(price).strip()
    if text.lower().startswith("tag:"):
        key = text[4:].strip()
        for host in scope.whole.hosts:
            for path, value in scope.tags.values(key).get(host, {}).items():
                is_related = names.overlap(path, scope.place.path)
                if is_related and not _RATE.fullmatch(value):
                    raise UsageError(
                        f"the tag {key} of {host}:{path} is '{value}', and a price is a number such as 12.50"
                    )
        return "try_cast(price as double)", key
    if price is not None and not (
        0 <= price < float("inf") if isinstance(price, int | float) else _RATE.fullmatch(text)
    ):
        raise UsageError(
            f"{option('price')} is the cost of one TB for a month, such as 12.50, or tag:KEY; not '{price}'"
        )
    return f"{sql.literal(None if price is None else float(price))}::double", None


def _doubts(scope: Scope, start: int, end: int) -> Iterator[str]:
    state = scope.whole
    firsts = first_scan_times(state)
    late = sorted(
        f"{s.host}:{s.root} ({times.format_time(firsts[s.id])[:10]})"
        for s in state.sources
        if firsts.get(s.id, start) > start
    )
    if late:
        first = "first kept scan" if pruned_at_start(state) else "first scan"
        yield names.printable(f"Nothing is billed before the {first} of {first_few(late, 3)}.")
    at_end = Coverage(state.as_of(end if end < times.now() else None), scope.place)
    yield at_end.age("Billed as last scanned, over a month before the end", MONTH)
    if end > times.now() + times.SKEW:
        yield "The period has not ended; the last scan's bytes are taken to hold until it does."
    yield from scope.coverage.notes_on_period(start, end)
