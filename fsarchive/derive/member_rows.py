"""The stored rows of `members`: what needs a container's whole list is worked out here, where it can spill to disk."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice

import pyarrow as pa

from fsarchive import schema, sql
from fsarchive.containers import CORRUPT, Member
from fsarchive.derive.builtin.members import unpacked
from fsarchive.derive.workers import Outcome
from fsarchive.storage import duck
from fsarchive.tables.parquet import ROW_GROUP, arrow_schema

_LISTED = arrow_schema(
    {"number": "INTEGER", "turn": "INTEGER"} | {name: schema.MEMBERS[name] for name in Member._fields}
)
_CONTAINERS = arrow_schema({"number": "INTEGER", "content": "VARCHAR", "error": "VARCHAR"})


@contextmanager
def stored(db: duck.Connection, outcomes: Sequence[Outcome]) -> Iterator[str]:
    """SQL for the rows, which lasts for the block."""
    files = [(number, each.content, each.error) for number, each in enumerate(outcomes)]
    stream = pa.RecordBatchReader.from_batches(_LISTED, _batches(outcomes))
    with (
        duck.named(db, pa.table(_batch(files, _CONTAINERS))) as file_stream,
        duck.named(db, f"from {file_stream}") as containers,
        duck.named(db, stream) as member_stream,
        duck.named(db, f"from {member_stream}") as listed,
    ):
        value = ", ".join(f"{name} := m.{name}" for name in schema.MEMBERS)
        query = sql.render(
            "derive/members", containers=containers, listed=listed, value=value, corrupt=sql.literal(CORRUPT)
        )
        with duck.named(db, query) as rows:
            yield rows


def _batches(outcomes: Sequence[Outcome]) -> Iterator[pa.RecordBatch]:
    rows = (
        (number, turn, *member)
        for number, outcome in enumerate(outcomes)
        for turn, member in enumerate(unpacked(outcome.pieces), 1)
    )
    while some := list(islice(rows, ROW_GROUP)):
        yield _batch(some, _LISTED)


def _batch(rows: Sequence[tuple[object, ...]], columns: pa.Schema) -> pa.RecordBatch:
    return pa.record_batch(list(zip(*rows, strict=True)), schema=columns)
