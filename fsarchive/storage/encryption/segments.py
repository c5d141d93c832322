"""One encrypted file, in Tink's "AES-GCM-HKDF Streaming AEAD". docs/format.md describes it.

Whole files are encrypted. With Parquet's own encryption, DuckDB fails on filters and maps, and the documents would
need a second method.
"""

import os
from collections.abc import Callable
from typing import BinaryIO

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from fsarchive.range_file import RangeFile
from fsarchive.storage.files import ENCRYPTED_START

SEGMENT = 64 << 10  # as stored; the first one includes the header
HEADER, _SALT, _TAG = ENCRYPTED_START[0], 32, 16
_PLAIN = SEGMENT - _TAG


def stored_size(size: int) -> int:
    return HEADER + size + _TAG * (_number(max(0, size - 1)) + 1)


def plain_size(stored: int) -> int:
    return max(0, stored - HEADER - _TAG * -(-stored // SEGMENT))


def stored_span(span: range, stored: int) -> range:
    """The whole segments that hold some plain bytes, in a file of that stored size."""
    return range(
        max(HEADER, _number(span.start) * SEGMENT), min(stored, (_number(span.stop - 1) + 1) * SEGMENT)
    )


def _number(position: int) -> int:
    """The segment that holds a plain byte."""
    return (position + HEADER) // _PLAIN


class _Cipher:
    def __init__(self, key: bytes, name: str, header: bytes) -> None:
        salt, self._prefix = header[1 : 1 + _SALT], header[1 + _SALT :]
        self.aes = AESGCM(HKDF(SHA256(), 32, salt, os.fsencode(name)).derive(key))

    def nonce(self, number: int, *, is_last: bool) -> bytes:
        return self._prefix + number.to_bytes(4) + bytes([is_last])


class Encrypting:
    """A stream to write and close. It closes the stream beneath it."""

    def __init__(self, key: bytes, name: str, stored: BinaryIO) -> None:
        header = ENCRYPTED_START + os.urandom(HEADER - 1)
        self._cipher, self._stored, self._is_closed = _Cipher(key, name, header), stored, False
        self._number, self._room = 0, _PLAIN - HEADER
        self._pending = bytearray()  # a segment is known not to be the last only once more follows
        self._output = bytearray()  # used again for each write, since fresh memory is slow to touch
        stored.write(header)

    def write(self, data: bytes | memoryview) -> int:
        rest, end = memoryview(data).cast("B"), 0
        length = len(rest)
        if len(self._output) < (most := stored_size(len(self._pending) + length)):
            self._output = bytearray(most)
        output = memoryview(self._output)
        while len(self._pending) + len(rest) > self._room:
            taken = self._room - len(self._pending)
            plain = self._pending + rest[:taken] if self._pending else rest[:taken]
            start, end = end, end + self._room + _TAG
            nonce = self._cipher.nonce(self._number, is_last=False)
            self._cipher.aes.encrypt_into(nonce, plain, None, output[start:end])
            self._pending.clear()
            rest, self._number, self._room = rest[taken:], self._number + 1, _PLAIN
        self._pending += rest
        self._stored.write(output[:end])
        return length

    def finish(self) -> None:
        nonce = self._cipher.nonce(self._number, is_last=True)
        self._stored.write(self._cipher.aes.encrypt(nonce, self._pending, None))

    def close(self) -> None:
        if not self._is_closed:
            self._is_closed = True
            with self._stored:
                self.finish()

    def __enter__(self) -> "Encrypting":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Decrypted(RangeFile):
    """A seekable file, which gives no byte that it has not authenticated. It closes the stream beneath it."""

    def __init__(self, key: bytes, name: str, stored: BinaryIO, damage: Callable[[], Exception]) -> None:
        self._stored = stored
        segments = _Segments(key, name, stored, damage)
        super().__init__(segments.size, segments.plain)

    def close(self) -> None:
        self._stored.close()
        super().close()


class _Segments:
    """It has no reference to its `Decrypted`, so a file that DuckDB drops without closing is closed at once."""

    def __init__(self, key: bytes, name: str, stored: BinaryIO, damage: Callable[[], Exception]) -> None:
        self._stored, self._damage = stored, damage
        self._stored_size = stored.seek(0, os.SEEK_END)
        self.size = plain_size(self._stored_size)
        stored.seek(0)
        header = stored.read(HEADER)
        if stored_size(self.size) != self._stored_size or len(header) != HEADER or header[0] != HEADER:
            raise damage()
        self._cipher = _Cipher(key, name, header)
        self._latest, self._latest_start = memoryview(b""), 0  # small reads often fall in one segment
        if not self.size:  # no read would authenticate it
            self._decrypted(range(HEADER, self._stored_size))

    def plain(self, start: int, end: int) -> memoryview:
        if not self._latest_start <= start < end <= self._latest_start + len(self._latest):
            self._latest = self._decrypted(stored_span(range(start, end), self._stored_size))
            self._latest_start = max(0, _number(start) * _PLAIN - HEADER)
        return self._latest[start - self._latest_start : end - self._latest_start]

    def _decrypted(self, span: range) -> memoryview:
        self._stored.seek(span.start)
        stored = memoryview(getattr(self._stored, "read_buffer", self._stored.read)(len(span)))
        if len(stored) < len(span):
            raise self._damage()
        plain, filled = memoryview(bytearray(len(span))), 0
        for number in range(span.start // SEGMENT, -(-span.stop // SEGMENT)):
            start, end = max(span.start, number * SEGMENT), min(span.stop, (number + 1) * SEGMENT)
            nonce = self._cipher.nonce(number, is_last=end == self._stored_size)
            target = plain[filled : (filled := filled + end - start - _TAG)]
            try:
                self._cipher.aes.decrypt_into(
                    nonce, stored[start - span.start : end - span.start], None, target
                )
            except InvalidTag:
                raise self._damage() from None
        return plain[:filled]
