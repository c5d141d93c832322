"""Cutting files into chunks, and putting into packs those that are not stored yet."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from threading import Lock, get_ident
from typing import NamedTuple

from fsarchive import digests
from fsarchive.content_file import Readable
from fsarchive.contents.chunking import chunks, is_one_chunk
from fsarchive.contents.index import Index, Slot
from fsarchive.contents.packs import PackWriter, pack_name
from fsarchive.contents.reader import Piece
from fsarchive.digests import Block, Digests, Hasher, Recent, SparseHasher
from fsarchive.repository.new_files import NewFiles
from fsarchive.storage.files import File


class Load(NamedTuple):
    """Finished packs, and the contents that they complete."""

    contents: list[tuple[Digests, list[Piece]]]
    packs: list[File]
    chunks: list[tuple[str, str, int]]  # digest, pack and slot


@dataclass
class _Lane:
    """A pack being filled. Each thread has its own, so that they compress side by side."""

    lock: Lock = field(default_factory=Lock)
    pack: PackWriter | None = None


class _Risk:
    """Around steps after whose failure the index may name chunks that no pack holds. The run then fails too."""

    has_failed = False

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, *_: object) -> None:
        if kind:
            self.has_failed = True


class Packer:
    """`store` and `keep` may be called from many threads."""

    def __init__(self, writer: NewFiles, compartment: str, chunk_size: int, index: Index) -> None:
        self.writer, self.compartment, self.chunk_size = writer, compartment, chunk_size
        self._index = index
        self._lanes: dict[int, _Lane] = {}
        self._finished: list[File] = []
        self._kept: list[tuple[Digests, list[Piece]]] = []
        self._chunks: dict[str, list[tuple[str, int]]] = {}  # by uncommitted pack: digests and lengths
        self._lock = Lock()  # for all five
        self._at_risk = _Risk()

    def store(self, file: Readable, recent: Recent) -> tuple[Digests, list[Piece]]:
        """Hash a file and store its chunks, unless its content is here already."""
        extents = file.extents()
        hasher = digests.hasher_for(extents, file.size, recent)
        extents = digests.aligned(extents, self.chunk_size or 1, file.size)
        if file.size <= digests.BLOCK:
            blocks = list(digests.blocks(file, extents))
            found = digests.digest(blocks, hasher)
            return found, [] if self._holds(found) else self._store_blocks(blocks, found)
        # Equal content may have been cut differently, and then only its digest shows that it is here.
        with self._lock:
            may_be_here = self._index.has_size(file.size)
        if may_be_here and self._holds(found := digests.hash_file(file, recent)):
            return found, []
        pieces = self._store_blocks(_hashed(digests.blocks(file, extents), hasher))
        return hasher.digests(), pieces

    def store_whole(self, data: memoryview, found: Digests) -> None:
        """`store` and `keep`, for bytes that are in memory and hashed."""
        if self._holds(found):
            return
        if is_one_chunk(found.size, self.chunk_size):
            self.keep(found, [Piece(0, found.size, found.key, *self._place(found.key, data))])
        else:
            self.keep(found, self._store_blocks([data], found))

    def keep(self, found: Digests, pieces: list[Piece]) -> None:
        """Record which pieces make up a content."""
        key = found.key
        with self._lock:
            if pieces and not self._index.has_content(key):
                self._index.add_content(key, found.size)
                self._kept.append((found, pieces))

    def unload(self) -> Load:
        """All its work, for the writer of another process to adopt."""
        return Load(*self._take(), [(chunk, *place) for chunk, place in self._index.new_chunks.items()])

    def close(self) -> None:
        self._index.close()
        for lane in self._lanes.values():
            if lane.pack:
                lane.pack.abandon()

    def _take(self) -> tuple[list[tuple[Digests, list[Piece]]], list[File]]:
        with self._lock:
            kept, self._kept = self._kept, []
        self._finish_lanes()  # after taking the pieces, so that each lies in a finished pack
        with self._lock:
            packs, self._finished = self._finished, []
        return kept, packs

    def _finish_lanes(self) -> None:
        with self._lock:
            lanes = list(self._lanes.values())
        for lane in lanes:
            with lane.lock:
                pack, lane.pack = lane.pack, None
            if pack:
                self._finish(pack)  # its thread goes on with another meanwhile

    def _holds(self, content: Digests) -> bool:
        with self._lock:
            return self._index.has_content(content.key)

    def _store_blocks(self, blocks: Iterable[Block], whole: Digests | None = None) -> list[Piece]:
        pieces, start = [], 0
        for chunk in chunks(blocks, self.chunk_size):
            if isinstance(chunk, int):
                pieces.append(Piece(start, chunk))
            else:
                known = whole.sha256 if whole and whole.size == len(chunk) else None
                digest = known or hashlib.sha256(chunk).hexdigest()
                pieces.append(Piece(start, len(chunk), digest, *self._place(digest, chunk)))
            start += pieces[-1].length
        return pieces or [Piece(0, 0)]

    def _place(self, digest: str, chunk: memoryview) -> Slot:
        if not (lane := self._lanes.get(get_ident())):
            with self._lock:
                lane = self._lanes[get_ident()] = _Lane()
        with lane.lock, self._at_risk:
            with self._lock:
                if found := self._index.where(digest):
                    return found
                lane.pack = lane.pack or PackWriter(self.writer, self.compartment)
                place = lane.pack.name, lane.pack.slots
                self._chunks.setdefault(lane.pack.name, []).append((digest, len(chunk)))
                self._index.add_chunk(digest, place)
            lane.pack.add(chunk, digest)
            if lane.pack.is_full:
                pack, lane.pack = lane.pack, None
                self._finish(pack)
        return place

    def _finish(self, pack: PackWriter) -> None:
        try:
            file = pack.finish()
        except BaseException:
            pack.abandon()
            raise
        self._on_finished(file)

    def _on_finished(self, pack: File) -> None:
        with self._lock:
            self._finished.append(pack)
            self._chunks.pop(pack_name(pack), None)


class Survey(Packer):
    """Stores nothing, but notes the digests that storing the same files would look up."""

    def __init__(self, writer: NewFiles, chunk_size: int) -> None:
        super().__init__(writer, "", chunk_size, Index.empty())
        self.digests: set[str] = set()

    def keep(self, found: Digests, pieces: list[Piece]) -> None:
        self.digests.add(found.key)

    def _place(self, digest: str, chunk: memoryview) -> Slot:
        self.digests.add(digest)
        return "", 0


def _hashed(blocks: Iterable[Block], hasher: Hasher | SparseHasher) -> Iterator[Block]:
    for block in blocks:
        hasher.update(block)
        yield block
