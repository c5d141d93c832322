"""Classes of age. Ages count back from when each file was last checked, as what happened since is not known."""

from fsarchive import sql
from fsarchive.views.index.sums import Term

LIMITS = {
    "under 1 month": 30,
    "1 to 6 months": 182,
    "6 to 12 months": 365,
    "1 to 2 years": 730,
    "2 to 5 years": 1826,
}
CLASSES = (*LIMITS, "over 5 years")


def rank(day: str) -> Term:
    """A class's number, from 1; null if the day is unknown. Ages are whole days, in UTC."""
    passed = " + ".join(f"(checked_day - {day} >= {days})::tinyint" for days in LIMITS.values())
    return Term(f"1::tinyint + {passed}", ("checked_day", day))


def name_of(rank: str) -> str:
    return f"({sql.literal(CLASSES)})[{rank}]"
