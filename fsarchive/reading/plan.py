"""Deciding where each content is read from, and in what order."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cached_property
from itertools import chain
from typing import Any

import pyarrow as pa

from fsarchive import sql
from fsarchive.contents.reader import ContentReader
from fsarchive.mounted import Disks
from fsarchive.posix.mounts import UNSTABLE_INODES
from fsarchive.reading.batch import Batch, cut
from fsarchive.reading.live import Trees
from fsarchive.reading.opener import Opener
from fsarchive.reading.reach import Reach
from fsarchive.reading.unpacking import by_container, unpacked
from fsarchive.repository.catalog import Source
from fsarchive.sources.addresses import Address
from fsarchive.storage import duck
from fsarchive.storage.duck_errors import translated_errors
from fsarchive.tasks import BATCH, Amount, interleaved, worker_count
from fsarchive.views.state import State

_MEMORY = 192 << 20
_ROWS = 8192


class Reading(ExitStack):
    """The one way to the bytes of recorded files. Of servers, it contacts only those in `named`."""

    def __init__(
        self,
        state: State,
        named: Sequence[Address] = (),
        storage_options: Mapping[str, Any] | None = None,
        *,
        only_stored: bool = False,
    ) -> None:
        super().__init__()
        self._state, self._reader = state, ContentReader.of(state)
        self._trees: Trees = {s.id: "it is not stored" for s in state.sources}
        self._inventing: list[str] = []
        if not only_stored:
            reach = self.enter_context(Reach(Disks(state), named, storage_options, may_recall=False))
            self._trees = {s.id: reach.tree(s) or reach.why_offline(s) for s in state.sources}
            self._inventing = [s.id for s in state.sources if _invents_inodes(reach.disks, s)]
        self.opener = Opener(self._reader, self._trees, state.store.is_remote)
        self.callback(self.opener.containers.close)

    @cached_property
    def db(self) -> duck.Connection:
        """Where batches are planned. It spills to disk rather than grow."""
        return self.enter_context(duck.connect(memory_limit=_MEMORY))

    def batches(
        self,
        files: str,
        limit: Amount = BATCH,
        db: duck.Connection | None = None,
        *,
        containers: str | None = None,
        ahead: bool = True,
    ) -> Iterator[Batch]:
        """Each content of `files` once, in an order that is quick to read. `files` has rows of `keyed_files`.

        With `containers`, rows of `members.containers`, `files` may have their members too. Those are unpacked
        `ahead`, so that no container is read again, however the batches are shared out.
        """
        with translated_errors(self._state.store), (db or self.db).cursor() as cursor:
            if containers is None:
                yield from self._real(cursor, self._wanted(cursor, files), limit)
                return
            wanted = self._wanted(cursor, files, ", route, container_content")
            packed = self._take_out_members(cursor, wanted)
            yield from self._real(cursor, wanted, limit)
            groups = self._members(cursor, packed, containers)
            if not ahead:
                yield from chain.from_iterable(groups)
                return
            pool = self.enter_context(ThreadPoolExecutor(threads := worker_count(None), "fsarchive-unpack"))
            self.callback(self.opener.containers.stop)
            unpacking = (unpacked(self.opener.containers, group, limit) for group in groups)
            yield from interleaved(pool, unpacking, threads)

    def _wanted(self, cursor: duck.Connection, files: str, also: str = "") -> str:
        sources = self._state.sources
        rows = sql.render(
            "reading/wanted",
            files=f"(from ({files}))",
            also=also,
            ignoring=sql.texts([s.id for s in sources if s.settings.ignore_inodes]),
            inventing=sql.texts(self._inventing),
            imported=sql.texts([s.id for s in sources if s.is_imported]),
        )
        return _table(cursor, rows)

    def _real(
        self, cursor: duck.Connection, wanted: str, limit: Amount, ways: Sequence[str] = ("stored", "live")
    ) -> Iterator[Batch]:
        reachable = sql.texts([source for source, tree in self._trees.items() if not isinstance(tree, str)])
        for way in ways:
            query = sql.render(
                f"reading/{way}", wanted=wanted, pieces=self._reader.pieces(), reachable=reachable
            )
            yield from cut(duck.batches(cursor.sql(query), _ROWS), limit)

    def _take_out_members(self, cursor: duck.Connection, wanted: str) -> str:
        """A table of the members to unpack, whose contents are no longer `wanted`: those with no cheaper copy."""
        unstored = f"(from {wanted} anti join {self._reader.pieces()} using (digest))"
        packed = _table(
            cursor,
            f"select content, size, is_sparse, route, container_content from {unstored} where route is not null",
        )
        cursor.execute(
            f"delete from {wanted} where route is not null and content in (select content from {packed})"
        )
        gone = self._out_of_reach(cursor, f"from {wanted} semi join {packed} using (content)")
        cursor.execute(f"delete from {wanted} where content in (from {gone})")
        cursor.execute(f"delete from {packed} where content in (select content from {wanted})")
        return packed

    def _members(self, cursor: duck.Connection, packed: str, containers: str) -> Iterator[list[Batch]]:
        """A batch for each container. Small containers come in groups."""
        holding = f"from {containers} where content in (select container_content from {packed})"
        holders = self._wanted(cursor, holding, ", format")
        is_shared = "min(hash(container_content)) < max(hash(container_content))"
        shared = f"select content from {packed} group by content having {is_shared}"
        rivals = f"select container_content from {packed} where content in ({shared})"
        gone = self._out_of_reach(cursor, f"from {holders} where content in ({rivals})")
        choice = sql.render("reading/members", packed=packed, holders=holders, gone=gone)
        with duck.named(cursor, choice, shared=True) as chosen, cursor.cursor() as other:
            cursor.execute(
                f"delete from {holders} where content not in (select container_content from {chosen})"
            )
            [(left,)] = cursor.execute(f"select count(distinct content) from {packed}").fetchall()
            for batch in self._real(cursor, holders, BATCH):
                its = f"from {chosen} where container_content in ({sql.literals(batch.contents)})"
                rows = other.sql(its).to_arrow_table()
                left -= len(rows)
                yield by_container(rows, batch)
        assert not left, "a member's container is missing from the plan"

    def _out_of_reach(self, cursor: duck.Connection, copies: str) -> str:
        """A table of the contents that none of these copies gives. A failure found later could not be made up in one pass."""
        found = pa.chunked_array(
            [
                pa.array(self.opener.out_of_reach(batch), pa.string())
                for batch in self._real(cursor, _table(cursor, copies), BATCH, ["live"])
            ],
            pa.string(),
        )
        with duck.named(cursor, pa.table({"content": found})) as rows:
            return _table(cursor, f"from {rows}")


def _table(cursor: duck.Connection, query: str) -> str:
    name = duck.new_name()  # it ends with the cursor
    cursor.execute(f"create temp table {name} as {query}")
    return name


def _invents_inodes(disks: Disks, source: Source) -> bool:
    remount = disks.find(source)
    return remount is not None and disks.holder(remount.real(source.root)).type in UNSTABLE_INODES
