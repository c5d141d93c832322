"""The filter of prefixes spares a search most indexes, and never one that has a hit."""

import io
import random
from fnmatch import fnmatchcase

import pyarrow as pa
import pytest

from fsarchive.storage.files import File
from fsarchive.tables import parquet, spans
from fsarchive.tables.index import building, prefixes
from fsarchive.views.index import search
from tests.archives import Machine
from tests.encrypted import also_encrypted
from tests.soak import SEEDS
from tests.support import column


def word(chance, letters="abAB.é𝄞ß\r\n_1"):
    return "".join(chance.choices(letters, k=chance.randrange(3, 24)))


@pytest.mark.parametrize("seed", SEEDS)
def test_it_has_every_key_and_prefix_and_few_others(seed):
    chance = random.Random(seed)
    keys = sorted({word(chance) for _ in range(4000)})
    builder, names = prefixes.Builder(len(keys)), File("a/b.parquet", 1, "its checksum")
    for some in (pa.array(keys)[:1000], pa.array(keys)[1000:]):
        builder.add("names", some)
    data = b"".join(builder.pages(names))

    def has(text, is_whole, order="names", data=data):
        wanted, file = prefixes.probe(text, is_whole=is_whole), File("a/b.bloom", len(data), "")
        return not wanted or prefixes.may_have(io.BytesIO(data), file, names, order, wanted)

    assert all(has(key, True) and has(key[: chance.randrange(len(key) + 1)], False) for key in keys)
    assert sum(has(key, True, "endings") for key in keys) < len(keys) / 20
    for damaged in (bytes(len(data)), data[4096:] + data[:4096]):
        assert all(has(key, True, data=damaged) for key in keys)


@also_encrypted
def test_searches_find_every_hit_in_few_indexes(arc, monkeypatch):
    monkeypatch.setattr(parquet, "PART_ROWS", 24)
    monkeypatch.setattr(building, "LAG", 1)
    monkeypatch.setattr(building, "_MOST_PARTS", 2)
    chance = random.Random(1)
    own = sorted({word(chance) for _ in range(150)})
    Machine("h").scan(arc, [(f"d/{name}", b"") for name in [*own, "the\r\nrare name.txt"]], content="none")
    everything = column(arc.find(), "name")
    for name in chance.sample(own, 6):
        for pattern in (name, f"{name[:-1]}*", f"*{name[1:]}"):
            wanted = sorted(each for each in everything if fnmatchcase(each, pattern))
            assert sorted(column(arc.find(pattern), "name")) == wanted
    state, patterns = arc._state(), ("the\r\nrare name.txt", "the\r\nrare*", "*name.txt")
    indexes = state.sources[0].entries.indexes
    assert len(indexes) > 2
    for pattern in patterns:
        assert search.candidates(state, spans.EVERYTHING, [pattern]).count("/index/") == 1
    for index in indexes:
        (arc.path / index.prefixes.path).unlink()
    assert [len(arc.find(pattern)) for pattern in patterns] == [1, 1, 1]
