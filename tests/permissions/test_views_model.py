"""Each user's view of random disks: the present against find, du and cat run as that user, and the past against
the three rules, through every way out.
"""

import os
import random
import re
import stat
from contextlib import ExitStack, suppress
from itertools import product

import duckdb
import pytest

import fsarchive
from fsarchive import times
from fsarchive.maintenance import prune
from fsarchive.permissions import conditions
from fsarchive.posix import identity
from fsarchive.ui.browse import requests
from tests.access.people import ANN, BOB, EVE
from tests.access.world import PEOPLE, World
from tests.archives import everything_in
from tests.soak import SEEDS, long
from tests.support import HOST

pytestmark = long


@pytest.fixture
def held(top):
    with ExitStack() as stack:
        yield stack


def view_of(arc, person):
    view = fsarchive.open(arc.path, as_user=str(person))
    view._store = arc._store  # as in a server, where the users' views share their work
    return view


def paths(view, at=None):
    return {path for (path,) in view.sql("select path from entries", at=at).rows()}


def stored(view, path, at=None):
    try:
        return view.cat(path, at=at)
    except (PermissionError, FileNotFoundError, fsarchive.NotStoredError):
        return None


def totals(view, at=None):
    query = "select path, total_files, total_size, total_allocated from directories"
    return {path: tuple(rest) for path, *rest in view.sql(query, at=at).rows()}


def assert_present(view, world, person):
    now = world.rounds[-1]
    assert paths(view) == now.seen[person]
    assert {path: stored(view, path) for path in now.read[person]} == now.read[person]
    files, found = set(filter(os.path.isfile, now.seen[person])), totals(view)
    for folder in now.seen[person] - files:
        beneath = [now.status[path].st_size for path in files if path.startswith(f"{folder}/")]
        is_open = person.find(folder, "-maxdepth", "0", "-executable", "-print0")
        assert found[folder][:2] == ((len(beneath), sum(beneath)) if is_open else (None, None)), folder
        if is_open and not world.excluded:
            assert found[folder][2] == person.du(folder), folder


def assert_past(view, world, person, number):
    then, allowed = world.rounds[number], world.shown(person, number)
    at = times.to_datetime(then.time)
    shown = paths(view, at)
    # The kernel of that day took a later holder of the uid for the earlier one, so it may have allowed more.
    assert shown == allowed if then.names[person.uid] == world.names[person.uid] else shown <= allowed
    assert {path for (path,) in view.sql("select path from entries_at(?)", [at]).rows()} == shown
    files = {path for path in shown if then.status[path].st_mode & stat.S_IFREG}
    hashed = {path for (path,) in view.sql("select path from files where sha256 is not null", at=at).rows()}
    assert hashed == {path for path in files if world.bytes_for(person, path, number)}
    for path in world.rng.sample(sorted(files), min(len(files), 3)):
        if world.is_listed(path):  # it is read from the disk, unless it has changed since
            assert stored(view, path, at) in (None, world.live_bytes_for(person, path, number)), path
        else:
            assert stored(view, path, at) == world.bytes_for(person, path, number), path
    found = {path: counts for path, counts in totals(view, at).items() if path in then.status}
    assert found.keys() == shown - files
    for folder, (count, size, _) in found.items():
        beneath = [then.status[path].st_size for path in files if path.startswith(f"{folder}/")]
        assert (count or 0, size or 0) == (len(beneath), sum(beneath)), folder
    return shown, hashed, found


def every_answer(view, world, kept):
    """All that the page and the commands tell, as text."""
    places = [f"{HOST}:{root}" for root in (world.listed.parent, *world.roots)]
    first = times.to_datetime(world.rounds[kept[0]].time)
    asked = [{"place": places[0]}, *({"place": p, "at": first.isoformat()} for p in places[:2])]
    asked.append({"place": places[0], "since": first.isoformat()})
    for request, params in product((*requests._LISTS, *requests._OTHERS), asked):
        with suppress(fsarchive.NotFoundError, fsarchive.UsageError):
            yield str(view.requests.answer(request, params | {"search": "unique"}))
    for table in ("versions", "scans", "scan_errors", "sources", "tag_history", "data_table"):
        yield str(list(view.sql(f"from {table}").rows()))
    with suppress(fsarchive.NotFoundError):
        yield str(list(view.diff(places[0], from_=first).rows()))
        yield str(list(view.du(places[0], depth=9, at=first).rows()))


def assert_every_way_out(arc, world, person, kept, answers, folder):
    view = view_of(arc, person)
    exported = fsarchive.open(view.export(folder / f"{person.uid}.fsa"))
    assert not exported.check()
    script = view.views()
    stock = duckdb.connect(config={"autoinstall_known_extensions": False}).execute(script)
    for number in kept:
        shown, at = answers[number][0], times.to_datetime(world.rounds[number].time)
        assert {path for (path,) in stock.execute("select path from entries_at(?)", [at]).fetchall()} == shown
        assert not shown or paths(exported, at) == shown
    with suppress(fsarchive.UsageError):  # if they see no file of their own
        arc.report("summary", each="owner", owner=world.names[person.uid]).save(folder / "pages")
    told = "".join([*every_answer(view, world, kept), script, everything_in(exported.path)])
    told += "".join(page.read_text() for page in folder.glob("pages/*"))
    allowed = " ".join(path for number in kept for path in world.shown(person, number))
    assert set(re.findall("unique[0-9a-f]{8}", told)) <= set(re.findall("unique[0-9a-f]{8}", allowed))
    own = {world.bytes_for(person, path, number) for number in kept for path in world.shown(person, number)}
    every = {data for round in world.rounds for read in round.read.values() for data in read.values()}
    assert not [data for data in every - own if data and data[:18].decode() in told]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_view_keeps_to_the_three_rules(arc, top, held, tmp_path, monkeypatch, seed):
    if seed % 2:  # as in a large archive
        monkeypatch.setattr(conditions, "WORTH_SKIPPING", 0)
        monkeypatch.setattr(conditions, "_IN_ONE_PATTERN", 1)
    names = {0: "root", ANN.uid: "ann", BOB.uid: "bob", EVE.uid: "eve"}
    monkeypatch.setattr(identity, "user_name", names.get)
    world = World(rng := random.Random(seed), top, held, names)
    for number, steps in enumerate((70, 30, 30, 30)):
        if number == 2:
            names[BOB.uid] = "ben"
        world.change(steps)
        world.record(arc, tmp_path)
        for path in rng.sample([p for p in world.rounds[-1].status if os.path.isdir(p)], 2):
            arc.tag("add", path, project=os.path.basename(path))
        person = PEOPLE[number % 3]
        assert_present(view_of(arc, person), world, person)

    numbers = range(len(world.rounds))
    before = {p: {n: assert_past(view_of(arc, p), world, p, n) for n in numbers} for p in PEOPLE}
    kept = [*sorted(rng.sample(numbers[:-1], rng.choice([1, 2]))), numbers[-1]]
    monkeypatch.setattr(prune.Rules, "kept", lambda _, scans, *others: {scans[number] for number in kept})
    arc.prune(keep_last=1, yes=True)
    for person in PEOPLE:
        view = view_of(arc, person)
        after = {number: assert_past(view, world, person, number) for number in kept}
        assert after == {number: before[person][number] for number in kept}
    person = PEOPLE[seed % 3]
    assert_every_way_out(arc, world, person, kept, before[person], tmp_path)
