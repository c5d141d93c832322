"""`--sort` and `--limit`."""

from typing import Annotated

from fsarchive import sql
from fsarchive.errors import UsageError, option
from fsarchive.options import Help
from fsarchive.output import display
from fsarchive.output.result import Result
from fsarchive.views.terms import AGES

Sort = Annotated[
    str | None,
    Help("By this column: numbers descending, the rest ascending; or add :asc or :desc.", "COLUMN"),
]


def check_limit(limit: int | None) -> None:
    if limit is not None and not 1 <= limit < 2**63:
        raise UsageError(f"{option('limit')} must be a count of rows, 1 or more, not {limit}")


def ordered(result: Result, sort: str | None, limit: int | None) -> Result:
    """`sort` is a column, with `:asc` or `:desc` or else in its usual order: numbers descending, the rest ascending."""
    check_limit(limit)
    if sort is not None:
        name, colon, direction = sort.strip().rpartition(":")
        if not colon or direction.lower() not in ("asc", "desc"):
            name, direction = sort.strip(), ""
        columns = {column.lower(): column for column in result.columns}
        # Where there are totals, those are what is shown.
        if not (column := columns.get(f"total_{name.lower()}") or columns.get(name.lower())):
            raise UsageError(f"cannot sort by '{name}'; the columns are {', '.join(result.columns)}")
        value = sql.identifier(column)
        value = f"list_position({sql.literal(AGES)}, {value})" if column == "age" else value
        direction = direction or ("desc" if display.is_numeric(result.types[column]) else "asc")
        result = result.sorted(f"{value} {direction} nulls last, columns(*)")
    return result if limit is None else result.head(limit)
