"""One encrypted file, beside Tink's own implementation of the construction."""

import io
import os
from random import Random

import pytest
import tink
from hypothesis import given
from hypothesis import strategies as st
from tink import secret_key_access, streaming_aead
from tink.proto import aes_gcm_hkdf_streaming_pb2, common_pb2, tink_pb2

from fsarchive.storage.encryption import segments

KEY, NAME = bytes(range(32)), "public/data/packs/a.parquet"
SEGMENT, FIRST, LATER = 65536, 65536 - 40 - 16, 65536 - 16
SIZES = [0, 1, FIRST - 1, FIRST, FIRST + 1, FIRST + LATER, FIRST + LATER + 1, 300_000]


class Damage(Exception):
    pass


class Kept(io.BytesIO):
    def close(self):
        pass


@pytest.fixture(scope="module")
def reference():
    streaming_aead.register()
    params = {"ciphertext_segment_size": SEGMENT, "derived_key_size": 32, "hkdf_hash_type": common_pb2.SHA256}
    key = aes_gcm_hkdf_streaming_pb2.AesGcmHkdfStreamingKey(key_value=KEY, params=params)
    data = {
        "type_url": "type.googleapis.com/google.crypto.tink.AesGcmHkdfStreamingKey",
        "value": key.SerializeToString(),
        "key_material_type": "SYMMETRIC",
    }
    entry = {"key_data": data, "status": "ENABLED", "key_id": 1, "output_prefix_type": "RAW"}
    keyset = tink_pb2.Keyset(primary_key_id=1, key=[entry]).SerializeToString()
    return tink.proto_keyset_format.parse(keyset, secret_key_access.TOKEN).primitive(
        streaming_aead.StreamingAead
    )


def encrypted(*writes):
    with segments.Encrypting(KEY, NAME, stored := Kept()) as stream:
        for data in writes:
            stream.write(data)
    return stored.getvalue()


def opened(stored, name=NAME):
    return segments.Decrypted(KEY, name, io.BytesIO(stored), Damage)


@pytest.mark.parametrize("size", SIZES)
def test_tink_reads_what_we_write_and_the_other_way(reference, size):
    plain = Random(size).randbytes(size)
    ours = encrypted(plain)
    assert reference.new_decrypting_stream(io.BytesIO(ours), NAME.encode()).read() == plain
    with reference.new_encrypting_stream(theirs := Kept(), NAME.encode()) as stream:
        stream.write(plain)
    assert opened(theirs.getvalue()).read() == plain
    assert len(ours) == len(theirs.getvalue()) == segments.stored_size(size)
    assert segments.plain_size(len(ours)) == size


@given(st.lists(st.sampled_from([*SIZES, LATER, 7]), max_size=5), st.randoms(use_true_random=False))
def test_any_range_of_any_writes(sizes, random):
    writes = [Random(size).randbytes(size) for size in sizes]
    plain, stream = b"".join(writes), opened(encrypted(*writes))
    for _ in range(20):
        start, length = random.randint(0, len(plain) + 1), random.choice([0, 1, 100, *SIZES])
        stream.seek(start)
        assert stream.read(length) == plain[start : start + length]


def test_the_same_bytes_are_never_encrypted_alike():
    assert len({encrypted(bytes(100))[40:] for _ in range(5)}) == 5


def flipped(stored, position):
    return stored[:position] + bytes([stored[position] ^ 1]) + stored[position + 1 :]


def segment(stored, number):
    return stored[number * SEGMENT : (number + 1) * SEGMENT]


CHANGES = {
    "first byte": lambda stored: flipped(stored, 0),
    "salt": lambda stored: flipped(stored, 5),
    "nonce": lambda stored: flipped(stored, 39),
    "middle": lambda stored: flipped(stored, 100_000),
    "last tag": lambda stored: flipped(stored, len(stored) - 1),
    "cut at a segment": lambda stored: stored[: 3 * SEGMENT],
    "cut within a tag": lambda stored: stored[: 3 * SEGMENT + 5],
    "cut to one tag": lambda stored: stored[:56],
    "cut to the header": lambda stored: stored[:40],
    "emptied": lambda stored: b"",
    "appended": lambda stored: stored + os.urandom(20),
    "reordered": lambda stored: b"".join(segment(stored, number) for number in (0, 2, 1, 3, 4)),
    "segment dropped": lambda stored: b"".join(segment(stored, number) for number in (0, 1, 3, 4)),
    "another file's segment": lambda stored: (
        segment(stored, 0) + segment(encrypted(bytes(300_000)), 1) + stored[2 * SEGMENT :]
    ),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_is_damage(change):
    with pytest.raises(Damage):
        opened(CHANGES[change](encrypted(bytes(300_000)))).read()


@pytest.mark.parametrize("size", [0, 10])
def test_a_file_under_another_name_is_damage(size):
    with pytest.raises(Damage):
        opened(encrypted(bytes(size)), "public/data/packs/b.parquet").read()
