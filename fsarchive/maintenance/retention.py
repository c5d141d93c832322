"""The rules that say which scans `prune` keeps."""

from collections.abc import Set
from dataclasses import dataclass
from typing import Annotated

from fsarchive import times
from fsarchive.errors import UsageError, option
from fsarchive.options import Help

# Each rule keeps the last scan in each of the latest N periods that have a scan, by local time.
_PERIODS = {"daily": "%Y-%m-%d", "weekly": "%G-%V", "monthly": "%Y-%m", "yearly": "%Y"}
_LONG_LEAP = 8 * times.DAY


@dataclass(frozen=True)
class Rules:
    keep_last: Annotated[int | None, Help("Keep the N latest scans.", "N")] = None
    keep_daily: Annotated[int | None, Help("Keep the last scan of N days.", "N")] = None
    keep_weekly: Annotated[int | None, Help("Keep the last scan of N weeks.", "N")] = None
    keep_monthly: Annotated[int | None, Help("Keep the last scan of N months.", "N")] = None
    keep_yearly: Annotated[int | None, Help("Keep the last scan of N years.", "N")] = None
    # Counted back from the source's latest scan, so an offline source keeps its history.
    keep_within: Annotated[
        int | None,
        Help("Keep all scans within this time of the latest.", "DURATION", parse=times.parse_duration),
    ] = None

    def __post_init__(self) -> None:
        given = [value for value in vars(self).values() if value is not None]
        if not given:
            raise UsageError(
                f"give at least one rule, such as {option('keep_last', 3)} or {option('keep_monthly', 12)}"
            )
        if min(given) < 0:
            raise UsageError("a rule cannot keep a negative number of scans")

    def kept(self, scans: list[int], now: int, from_lists: Set[int] = frozenset()) -> set[int]:
        """Which scans to keep, given the times of one source's scans, oldest first."""
        # Scans that a wrong clock dated in the future are kept, and do not count for any rule.
        keep = {time for time in scans if time > now + times.SKEW}
        scans = scans[: len(scans) - len(keep)]
        keep.update(scans[-max(1, self.keep_last or 0) :])
        if self.keep_within is not None and scans:
            # A long gap before the latest scan may also mean a wrong clock, so that scan alone does not move
            # the window.
            has_leapt = len(scans) > 1 and scans[-1] - scans[-2] > max(self.keep_within, _LONG_LEAP)
            start = scans[-2 if has_leapt else -1] - self.keep_within
            keep.update(time for time in scans if time >= start)
        # A scan from a list stands for its period only if there is no other.
        preferred_last = sorted(scans, key=lambda time: time not in from_lists)
        for rule, period in _PERIODS.items():
            latest = {times.to_datetime(time).astimezone().strftime(period): time for time in preferred_last}
            keep.update(sorted(latest.values(), reverse=True)[: getattr(self, f"keep_{rule}") or 0])
        return keep
