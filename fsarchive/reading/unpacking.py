"""Batches of members. A compressed stream is read twice at most: for its small members, and for its large ones."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from fsarchive.reading.batch import WHOLE, Batch
from fsarchive.reading.containers import Containers
from fsarchive.reading.members import Member, members_of, unpack
from fsarchive.tasks import Amount, batched

_BYTES = 4 << 20  # a batch carries them while it waits its turn


def by_container(members: pa.Table, containers: Batch) -> list[Batch]:
    """Each container's rows lie together in `members`."""
    numbers, batches, start = {content: n for n, content in enumerate(containers.contents)}, [], 0
    for each in pc.value_counts(members["container_content"]).to_pylist():  # in the order of first appearance
        batches.append(
            Batch(members.slice(start, each["counts"]), containers.take([numbers[each["values"]]]))
        )
        start += each["counts"]
    return batches


def unpacked(containers: Containers, group: list[Batch], limit: Amount) -> Iterator[Batch]:
    """The small members come with their bytes. Whoever gets the large ones reads them."""
    for batch in group:
        if pc.max(batch.rows["size"]).as_py() > WHOLE:
            yield from _large(batch)
    small = (each for batch in group for each in _small(containers, batch))
    for some in batched(small, lambda each: each[0].size, (limit[0], min(limit[1], _BYTES))):
        members, data, reasons = zip(*some, strict=True)
        columns = {
            "content": [member.content for member in members],
            "size": [member.size for member in members],
            "is_first": pa.repeat(True, len(some)),
            "data": pa.array(data, pa.large_binary()),
            "reason": pa.array(reasons, pa.string()),
        }
        yield Batch(pa.table(columns))


def _large(batch: Batch) -> Iterator[Batch]:
    """Those of one stream stay together, as each thread would unpack all that comes before its own."""
    large = batch.rows.filter(pc.greater(batch.rows["size"], WHOLE))
    if streamed := large.filter(large["is_streamed"]):
        yield Batch(streamed, batch.container)
    others = large.filter(pc.invert(large["is_streamed"]))
    yield from (Batch(others.slice(start, 1), batch.container) for start in range(len(others)))


def _small(containers: Containers, batch: Batch) -> Iterator[tuple[Member, bytes | None, str | None]]:
    with containers.of(batch) as container:
        yield from unpack(container, (member for member in members_of(batch) if member.size <= WHOLE))
