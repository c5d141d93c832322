"""Times, as people write and read them. Inside fsarchive a time is microseconds since 1970, UTC."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from datetime import UTC, date, datetime, timedelta, tzinfo

from fsarchive.errors import UsageError

SECOND = 1_000_000
DAY = 86_400 * SECOND
SKEW = 300 * SECOND  # clocks may differ by this much before one counts as wrong
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)

# A day inside the years 1 to 9999, so that every time zone can show them.
EARLIEST = (datetime(1, 1, 2, tzinfo=UTC) - _EPOCH) // _MICROSECOND
LATEST = (datetime(9999, 12, 30, tzinfo=UTC) - _EPOCH) // _MICROSECOND

# Stores and tools give 1601, 1970 or the first day of 1980 for a time that they do not know.
FIRST_REAL = (datetime(1980, 1, 2, tzinfo=UTC) - _EPOCH) // _MICROSECOND

_UNITS = {
    "s sec second": SECOND,
    "min minute": 60 * SECOND,
    "h hour": 3600 * SECOND,
    "d day": DAY,
    "w week": 7 * DAY,
    "mo month": 30 * DAY,
    "y year": 365 * DAY,
}
_UNIT_LENGTHS = {
    word + s: length for words, length in _UNITS.items() for word in words.split() for s in ("", "s")
}
_AGE = re.compile(r"(\d{1,9}(?:\.\d+)?)\s*([a-z]+)(?: ago)?")
_YEAR_LAST = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)((?:[ T].*)?)")
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)((?:[ T].*)?)")
_MONTH = re.compile(r"([12]\d{3})[-/.](0?[1-9]|1[0-2])")

_WHOLE_SECONDS = re.compile(r"[ T]\d\d:?\d\d:?\d\d(?![.,\d])")

Moment = str | datetime | date | timedelta

_SHOWN_ZONE = ContextVar[tzinfo | None]("shown_zone", default=None)


def now() -> int:
    return time.time_ns() // 1000


def from_datetime(moment: datetime) -> int:
    return ((moment if moment.tzinfo else moment.astimezone()) - _EPOCH) // _MICROSECOND


def to_datetime(micros: int) -> datetime:
    return _EPOCH + timedelta(microseconds=micros)


def format_time(moment: datetime | int) -> str:
    """Local time, with its offset."""
    return as_shown(moment).isoformat(" ", "seconds")


def as_shown(moment: datetime | int) -> datetime:
    """In the reader's zone."""
    exact = to_datetime(moment) if isinstance(moment, int) else moment
    return exact.astimezone(_SHOWN_ZONE.get())


@contextmanager
def shown_in(name: str | None) -> Iterator[None]:
    """Meanwhile the reader's zone is this one, such as Europe/Paris. An unknown name leaves the local one."""
    from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

    zone = None
    with suppress(ZoneInfoNotFoundError, ValueError, OSError):
        zone = ZoneInfo(name) if name else None
    token = _SHOWN_ZONE.set(zone)
    try:
        yield
    finally:
        _SHOWN_ZONE.reset(token)


def parse_duration(duration: str | timedelta) -> int:
    if isinstance(duration, timedelta):
        return duration // _MICROSECOND
    text = str(duration).strip().lower()
    if text == "0":
        return 0
    match = _AGE.fullmatch(text)
    if match and match[2] == "m":
        raise UsageError(f"'{duration}' could be minutes or months; write {match[1]}min or {match[1]}mo")
    if not match or match[2] not in _UNIT_LENGTHS:
        raise UsageError(f"'{duration}' is not a duration; write it like 90s, 30min, 12h, 7d, 2w, 6mo or 1y")
    return int(float(match[1]) * _UNIT_LENGTHS[match[2]])


def parse_time(
    moment: Moment, *, end_of_day: bool = True, ages_from: int | None = None, zone: tzinfo | None = None
) -> int:
    """A date, a time or an age. Without an offset it is in the zone, or else local.

    A bare date is that day's end, or its start. Text in whole seconds is likewise that second's end or start,
    so that the time printed for a scan includes the scan.
    """
    if isinstance(moment, timedelta) or _AGE.fullmatch(str(moment).strip().lower()):
        return max(
            EARLIEST,
            (ages_from or now()) - parse_duration(moment if isinstance(moment, timedelta) else str(moment)),
        )
    try:
        value = moment if isinstance(moment, date) else _read_date(str(moment).strip())
        if not isinstance(value, datetime):
            if end_of_day and value < date.max:  # its last hour may come twice, or not at all
                return start_of_day(value + timedelta(days=1), zone) - 1
            return start_of_day(value, zone)
        value = value if value.tzinfo else value.replace(tzinfo=zone)
        if isinstance(moment, str) and from_datetime(value.replace(fold=1)) != from_datetime(value):
            raise UsageError(f"the clocks changed at '{moment}', so it has two readings; add the UTC offset")
        is_rounded = end_of_day and isinstance(moment, str) and _WHOLE_SECONDS.search(moment)
        return from_datetime(value) + (SECOND - 1 if is_rounded else 0)
    except UsageError:
        raise
    except (ValueError, OverflowError):
        raise UsageError(
            f"'{moment}' is not a time; write it like 2026-03-31, '2026-03-31 14:30' or 7d"
        ) from None


def start_of_day(day: date, zone: tzinfo | None = None) -> int:
    """Where the clocks skip or repeat midnight, it is the first moment with that date."""
    readings = (datetime(day.year, day.month, day.day, tzinfo=zone, fold=fold) for fold in (0, 1))
    moments = sorted(map(from_datetime, readings))
    return moments[0] if to_datetime(moments[0]).astimezone(zone).date() == day else moments[1]


def parse_month(month: str | date) -> tuple[int, int]:
    """Its start and that of the next, in local time. `last` is the month before this one."""
    text = month.strftime("%Y-%m") if isinstance(month, date) else str(month).strip().lower()
    if text == "last":
        text = (date.today().replace(day=1) - timedelta(days=1)).strftime("%Y-%m")
    match = _MONTH.fullmatch(text)
    if not match:
        raise UsageError(f"'{month}' is not a month; write it like 2026-11, or `last`")
    first = date(int(match[1]), int(match[2]), 1)
    return start_of_day(first), start_of_day((first + timedelta(days=31)).replace(day=1))


def _read_date(text: str) -> date:
    if text.lower() in ("today", "yesterday"):
        return date.today() - timedelta(days=text.lower() == "yesterday")
    if match := _YEAR_LAST.fullmatch(text):
        month, day = sorted((int(match[1]), int(match[2])))
        if len(match[3]) == 2 or month != day <= 12:
            raise UsageError(f"the date '{text}' could be read two ways; write it as YYYY-MM-DD")
        text = f"{match[3]}-{month:02}-{day:02}{match[4]}"
    elif match := _YEAR_FIRST.fullmatch(text):
        text = f"{match[1]}-{match[2]:0>2}-{match[3]:0>2}{match[4]}"
    return date.fromisoformat(text) if len(text) <= 10 else datetime.fromisoformat(text)
