"""The treemap of a huge folder reads only the parts that can matter, and is the same as if it read all."""

import random

import pytest

import fsarchive
from fsarchive.tables import parquet
from fsarchive.ui.browse import shares
from fsarchive.ui.browse.view import View
from fsarchive.views import large
from tests.archives import START, Machine
from tests.soak import SEEDS, long


@pytest.fixture(autouse=True)
def all_is_huge(monkeypatch):
    monkeypatch.setattr(parquet, "PART_ROWS", 24)
    monkeypatch.setattr(parquet, "ROW_GROUP", 3)
    monkeypatch.setattr(shares, "_SORTED_FILES", 0)
    monkeypatch.setattr(shares, "_TILES", 40)


def test_only_the_parts_around_large_folders_are_read(arc):
    machine = Machine("h").edit([(f"{a}/{b}/{c}/f", b"1") for a in "cdefghijk" for b in "xyz" for c in "123"])
    machine.scan(arc, [("e/y/2/large", 10**6)], content="none")
    state = arc._state()
    span, [source] = large.beneath(state, "/r", "total_size", 1000), state.sources
    assert span.ranges[0].parents == ["/r", "/r/e", "/r/e/y", "/r/e/y/2"]
    assert len(list(filter(span.overlaps, source.totals.current))) < len(source.totals.current) / 2
    tiles = shares.tiles(View.of(state, {"place": "h:/r"}))["tiles"]
    assert [tile["path"] for tile in tiles] == [*span.ranges[0].parents, "/r/e/y/2/large"]


@long
@pytest.mark.parametrize("seed", SEEDS)
def test_tiles_equal_those_from_all_parts(arc, monkeypatch, seed):
    monkeypatch.setattr(large, "_MOST_SHARE", 1)
    chance, machine = random.Random(seed), Machine("h")

    def edit(count):
        for number in range(count):
            folders = chance.choices(["a", "a b", "a.x", "b", "c"], k=chance.randrange(5))
            size, owner = int(1000 * chance.paretovariate(0.9)), chance.choice(["first", "second"])
            machine.tree.put("/".join(["/r", *folders, f"{number}.dat"]), size, owner, START)

    edit(300)
    machine.tree._nodes["/r/a"].mode = 0o700
    first = machine.scan(arc, content="none")
    edit(30)
    machine.scan(arc, content="none")
    machine.tree.put("/r/c/own/source/deep/large", 10**6, "first", START)
    machine.scan(arc, folder="/c/own/source", max_depth=9)
    user = fsarchive.open(arc.path, as_user="1002:100", as_hosts=["h"])
    asked = [{}, {"measure": "allocated"}, {"at": first.id}, {"filters": '{"owner": ["second"]}'}]
    views = [
        View.of(reader._state(), {"place": place, **options})
        for reader in (arc, user)
        for place in ("", "h:/r/c")
        for options in asked
    ]
    quick = list(map(shares.tiles, views))

    def everything(view, least, with_small):
        return plain(view, least, with_small=True)

    plain = shares._folders_and_leaves
    monkeypatch.setattr(shares, "_folders_and_leaves", everything)
    assert quick == list(map(shares.tiles, views))
    assert max(len(each["tiles"]) for each in quick) > 10
