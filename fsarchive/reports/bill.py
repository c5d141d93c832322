"""What storage cost over a period."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from functools import partial
from typing import Annotated

from fsarchive import amounts, names, sql, times
from fsarchive.errors import ConfirmationError, UsageError, option
from fsarchive.options import Help
from fsarchive.output import charts
from fsarchive.query import keys, moments, zips
from fsarchive.query.coverage import Coverage
from fsarchive.query.moments import When
from fsarchive.query.notes import on_filtered_values, on_grouped_values, unknown_tags
from fsarchive.query.places import Place
from fsarchive.reports import money
from fsarchive.reports.report import Report, Scope
from fsarchive.reports.usage import ByKeys, columns_of, keys_of, order_of
from fsarchive.sources import addresses
from fsarchive.units import first_few
from fsarchive.views.run_log import first_scan_times, pruned_at_start
from fsarchive.views.state import State
from fsarchive.views.sums import Sums

MONTH = 30 * times.DAY


def bill(
    scope: Scope,
    by: ByKeys = "owner",
    month: Annotated[
        str | date | None, Help("a calendar month, such as 2026-11, or `last`.", "MONTH")
    ] = None,
    from_: Annotated[When | None, Help("its start (30 days before its end).", "TIME")] = None,
    to: Annotated[When | None, Help("its end (now). A date counts whole.", "TIME")] = None,
    price: Annotated[money.Price | None, Help("the cost of a TB for a month, or tag:KEY.", "N")] = None,
    yes: Annotated[bool, Help("accept an estimate for a time whose scans were pruned.")] = False,
) -> Report:
    """What the space cost over a period, in TB-months."""
    state, chosen = zips.without_members(scope.everywhere), keys.parse(by)  # even for a place in a zip file
    start, end = _period(state, scope.place, month, from_, to)
    length = MONTH if month is None else end - start
    by_age = scope.filter.age is not None or any(key.term == keys.TERMS["age"] for key in chosen)
    # Ages are as of the period's end. If none are needed, the present state gives the same answer, and faster
    # from summaries.
    scope = replace(scope, everywhere=state.as_of(end if by_age else None))
    thinned = scope.coverage.thinned(start, end)
    if thinned and not yes:
        raise ConfirmationError(
            names.printable(
                f"scans of this period were pruned from {first_few(thinned, 3)}, so its bill may differ from one "
                f"that was made before; to accept an estimate, add {option('yes', True)}"
            )
        )
    priced_by = _tag_of(price)
    terms = {**keys_of(chosen), "price": priced_by} if priced_by else keys_of(chosen)
    sums = Sums(scope.whole, scope.place.path, scope.filter, scope.tags, until=end)
    rows = sums.by(terms, "files", "unsized", "space", since=start)
    if priced_by:
        rows, rate = (
            f"(from {rows} left join {_rates(scope, priced_by, start, end)} using (price))",
            "tagged::hugeint",
        )
    else:
        rate = "null::hugeint" if price is None else money.given_rate(price)
    query = sql.render(
        "reports/bill",
        rows=rows,
        grouped=sql.listed(keys_of(chosen)),
        keys=columns_of(chosen),
        order=order_of(chosen),
        rate=rate,
        cost=money.cost(f"sum({money.charge('byte_time', 'rate', per=length)})"),
        start=start,
        end=end,
        month=length,
    )

    def notes() -> Iterator[str]:
        months = "A month is 30 days." if month is None else "That is one month."
        yield f"From {times.format_time(start)} to {times.format_time(end)}. {months}"
        if thinned:
            yield "This bill is an estimate."
        yield from _doubts(scope, start, end)
        yield from _left_out(scope, end)
        unsized = f"unsized > 0 and began < {end} and ended > {start}"
        if any(s.is_imported for s in scope.whole.sources) and scope.whole.fetch(
            f"select 1 from {rows} where {unsized} limit 1"
        ):
            yield "Some files are not billed for some of the period, as no size was listed for them."
        yield from unknown_tags(scope.tags, (key for key in terms.values() if isinstance(key, str)))
        columns = (key.derived for key in chosen if key.derived)
        yield from on_grouped_values(scope.whole, sums, columns, start)
        yield from on_filtered_values(scope.whole, scope.place, scope.filter, scope.tags, start)
        if priced_by and scope.whole.fetch(f"select 1 from ({query}) where cost is null limit 1"):
            yield f"A cost is empty where some of the bytes had no tag '{names.printable(priced_by)}' at the time."
        yield from scope.coverage.notes_on_use() if by_age else ()

    labels, value = [key.name for key in chosen], "tb_months" if price is None else "cost"
    period = f"{times.format_time(start)[:10]} to {times.format_time(end - 1)[:10]}"
    return Report(
        query,
        partial(charts.by_keys, f"{'TB-months' if price is None else 'Cost'}, {period}", labels, value),
        notes,
        counts_the_past=True,
    )


def _period(
    state: State, place: Place, month: str | date | None, from_: When | None, to: When | None
) -> tuple[int, int]:
    """One that ends where the next begins shares no moment with it."""
    if month is not None:
        if (from_, to, state.at) != (None, None, None):
            raise UsageError(
                f"{option('month')} names the whole period, so it cannot go with "
                f"{option('from_')}, {option('to')} or {option('at')}"
            )
        return times.parse_month(month)
    if to is not None and state.at is not None:
        raise UsageError(f"{option('at')} and {option('to')} both name the end of a bill; give one")
    end = moments.resolve(state, to, place) or state.at or times.now()
    if end + 1 == times.start_of_day(times.to_datetime(end + 1).astimezone().date()):  # a date counts whole
        end += 1
    elif to is not None:
        end = moments.resolve(state, to, place, end_of_day=False) or end
    start = end - MONTH if from_ is None else moments.resolve(state, from_, place, end_of_day=False) or 0
    if start >= end:
        raise UsageError(
            f"{option('from_')} ({times.format_time(start)}) is not "
            f"before {option('to')} ({times.format_time(end)})"
        )
    return start, end


def _tag_of(price: money.Price | None) -> str | None:
    prefix, _, key = str(price).partition(":")
    return key.strip() if prefix.strip().lower() == "tag" else None


def _rates(scope: Scope, key: str, start: int, end: int) -> str:
    """Each `price` that the tag had here in the period, with its rate as `tagged`."""
    amounts.check_unit_of_price(key)
    rates, hosts = dict[str, str](), scope.whole.hosts
    for (host, path), periods in scope.tags.periods.get(scope.tags.spelt(key), {}).items():
        if host not in hosts or not names.overlap(path, scope.place.path):
            continue
        for value in {
            each.value for each in periods if each.since < end and start < each.until
        } - rates.keys():
            try:
                rates[value] = money.rate(amounts.price(value))
            except UsageError as error:
                raise UsageError(
                    f"the tag {key} of {host}:{path} in this period: {error}. "
                    f"To correct it, add the tag again with {option('since', 'always')}"
                ) from None
    rows = ({"price": price, "tagged": rate} for price, rate in rates.items())
    return sql.rows(dict.fromkeys(("price", "tagged"), "VARCHAR"), rows)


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


def _left_out(scope: Scope, end: int) -> Iterator[str]:
    """What a store charges for, but no listing of its current objects shows."""
    buckets = scope.whole.narrowed(lambda source: _is_bucket(source.url or source.host))
    counts = "regexp_extract(arg_max_null(message, scanned_at), '[\\d,]+ old version[^;]*')"
    scans = f"{scope.whole.scans()} where status in {sql.CHAINED} and scanned_at < {sql.timestamp(end)}"
    found = scope.whole.fetch(
        f"select host, {counts} as old from {scans} group by host, source having old <> '' order by all"
    )
    if buckets.sources or found:
        yield (
            "Only current objects are billed. A store may also charge for old versions, snapshots, unfinished "
            "uploads, minimum sizes and durations, and requests."
        )
    if found:
        counted = [f"{host} had {old}" for host, old in found]
        yield names.printable(f"At its last inventory before the end, {first_few(counted, 3)}.")


def _is_bucket(url: str) -> bool:
    address = addresses.parse(url)
    return bool(address and address.has_keys)
