"""Reads an encrypted archive by the steps of docs/format.md, with none of fsarchive's code."""

import base64
import hashlib
import hmac
import io
import json
import re
import unicodedata

import pyarrow.parquet as pq
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.argon2 import Argon2id
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.keywrap import aes_key_unwrap

from tests.maintenance.test_check import flip
from tests.support import make

TYPED = " cafe\u0301 au\u00a0lait "
LARGE = b"".join(hashlib.sha256(str(number).encode()).digest() for number in range(10_000))


def master_key(key_file, passphrase):
    line, checksum = key_file.read_bytes().splitlines()
    assert hashlib.sha256(line).hexdigest() == checksum.decode()
    key = json.loads(line)
    assert (key["version"], key["memory_kib"], key["passes"], key["lanes"]) == (1, 65536, 3, 4)
    spaced = "".join(" " if unicodedata.category(each) == "Zs" else each for each in passphrase.strip())
    derived = Argon2id(
        salt=base64.b64decode(key["salt"]),
        length=32,
        iterations=key["passes"],
        lanes=key["lanes"],
        memory_cost=key["memory_kib"],
    ).derive(unicodedata.normalize("NFC", spaced).encode())
    return aes_key_unwrap(derived, base64.b64decode(key["wrapped"]))


def name_of(path):
    if path.startswith("aside/"):
        path = re.sub(r"\.[0-9a-f]{8}$", "", path.removeprefix("aside/"))
    return path.replace("public/spare/manifests/", "manifests/").replace("/spare/catalog/", "/catalog/")


def decrypted(file_key, path, stored):
    assert stored[0] == 40
    salt, prefix = stored[1:33], stored[33:40]
    cipher = AESGCM(HKDF(SHA256(), 32, salt, info=name_of(path).encode()).derive(file_key))
    segments = [stored[start : start + 65536] for start in range(0, len(stored), 65536)]
    segments[0] = segments[0][40:]
    return b"".join(
        cipher.decrypt(
            prefix + number.to_bytes(4, "big") + bytes([number == len(segments) - 1]), segment, None
        )
        for number, segment in enumerate(segments)
    )


def test_a_stranger_gets_the_names_and_the_contents(root, tmp_path, cli, monkeypatch):
    monkeypatch.setenv("FSARCHIVE_PASSPHRASE", TYPED)
    cli("key", "create")
    cli("ingest", make(root, {"small": "hello", "large": LARGE}), "--content", "store")
    folder = tmp_path / "test.fsa"
    master = master_key(folder / "manifests/key-1", TYPED)

    def read(path):
        return decrypted(master[:32], path, (folder / path).read_bytes())

    def document(name):
        data = read(f"public/catalog/{name}.json")
        assert name.endswith("-" + hmac.digest(master[32:], data, "sha256").hex()[:32])
        return json.loads(data)

    def rows(files):
        for file in files:
            data = read(file["path"])
            assert (len(data), hashlib.sha256(data).hexdigest()) == (file["bytes"], file["sha256"])
            yield from pq.read_table(io.BytesIO(data)).to_pylist()

    manifest = json.loads(read(f"manifests/{max(path.name for path in folder.glob('manifests/*.json'))}"))
    index = {key: name for page in manifest["pages"] for key, name in document(page).items()}
    [source] = (document(name) for key, name in index.items() if key.startswith("public/"))
    contents = json.loads(read(document(index["public"])["contents"]["path"]))
    chunks = {(row["pack"], row["slot"]): row["data"] for row in rows(contents["packs"])}
    stored = {}
    for piece in sorted(rows(contents["pieces"]), key=lambda piece: piece["start"]):
        stored[piece["digest"]] = stored.get(piece["digest"], b"") + chunks[piece["pack"], piece["slot"]]
    files = (row for row in rows(source["tables"]["entries"]["current"]) if row["kind"] == "file")
    assert {row["name"]: stored[row["sha256"]] for row in files} == {"small": b"hello", "large": LARGE}

    # The rule for names holds for spares and for what a repair sets aside, too.
    flip(pack := folder / contents["packs"][0]["path"])
    cli("check", "--repair")
    paths = [str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()]
    others = [path for path in paths if not re.search(rf"^locks/|^leases/|/key-1$|{pack.name}", path)]
    assert any("/spare/" in path for path in others) and any(path.startswith("aside/") for path in paths)
    assert all(map(read, others))
