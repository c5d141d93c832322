"""What a container holds. There may be millions of members, so they leave the worker in compressed pieces."""

import pickle
import zlib
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from fsarchive import containers
from fsarchive.content_file import ContentFile
from fsarchive.derive.plain import Pieces

_PIECE = 4096  # members


def describe(file: ContentFile) -> Pieces:
    return Pieces(_packed(map(tuple, containers.walk(file))))


def unpacked(pieces: Iterable[bytes]) -> Iterator[tuple[Any, ...]]:
    for piece in pieces:
        yield from pickle.loads(zlib.decompress(piece))


def _packed(members: Iterator[tuple[Any, ...]]) -> Iterator[bytes]:
    while some := list(islice(members, _PIECE)):
        yield zlib.compress(pickle.dumps(some), 1)
