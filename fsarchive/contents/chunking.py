"""Cutting a stream of blocks into chunks. Holes pass through as they are."""

from collections.abc import Iterable, Iterator

from pyfastcdc import FastCDC

from fsarchive.digests import Block

AVERAGE_CHUNK = 256 << 10  # FastCDC keeps chunks between a quarter of this and four times it


def chunks(blocks: Iterable[Block], chunk_size: int) -> Iterator[memoryview | int]:
    """Fixed chunks of a size, or with 0 chunks cut where the content says, so that an edit changes few."""
    tail = memoryview(b"")
    for block in blocks:
        if isinstance(block, int):
            yield from filter(None, (tail, block))
            tail = memoryview(b"")
        elif block:
            # The last chunk may go on in the next block.
            *whole, tail = _cut(memoryview(bytes(tail) + block if tail else block), chunk_size)
            yield from whole
    if tail:
        yield tail


def is_one_chunk(length: int, chunk_size: int) -> bool:
    """Whether that many bytes are too few to be cut, whatever they hold."""
    return 0 < length <= (chunk_size or AVERAGE_CHUNK // 4)


def _cut(data: memoryview, chunk_size: int) -> list[memoryview]:
    if is_one_chunk(len(data), chunk_size):
        return [data]
    if chunk_size:
        return [data[start : start + chunk_size] for start in range(0, len(data), chunk_size)]
    return [
        data[chunk.offset : chunk.offset + chunk.length] for chunk in FastCDC(AVERAGE_CHUNK).cut_buf(data)
    ]
