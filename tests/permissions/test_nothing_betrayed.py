"""Two archives that differ only in what a user cannot see give that user the same bytes."""

import json
import zlib
from itertools import product
from types import SimpleNamespace
from uuid import UUID

import pytest

import fsarchive
from fsarchive.reports.by_name import REPORTS
from fsarchive.repository.store import Store
from fsarchive.sample.memory import MemoryTree
from fsarchive.scan import plan, stages
from fsarchive.scan.ingest import ingest
from fsarchive.scan.options import Options
from fsarchive.times import DAY
from fsarchive.ui.browse import requests
from tests.archives import START, holds
from tests.soak import IS_SOAK, long, sample
from tests.support import HOST
from tests.ui.test_serve import fetch

pytestmark = long

USERS = {"root": (0, "wheel"), "ann": (1001, "lab"), "bob": (1002, "hr")}
ANN = "1001:100"
MODES = {"/r/home": 0o711, "/r/home/ann": 0o700, "/r/home/bob": 0o700, "/r/pub/shut": 0o750, "/shut": 0o700}
DAYS = [f"2023-11-{day} 23:00Z" for day in (15, 16, 17)]
PLACES = [
    *("", f"{HOST}:/", "other:/r"),
    *(f"{HOST}:/r{path}" for path in ("", "/home", "/home/ann", "/home/ann/notes", "/home/bob", "/pub")),
    *(f"{HOST}:/r/pub/{path}" for path in ("key", "shut", "shut/SECRET", "later", "later/SECRET", "gone")),
]


class World:
    """Three days of one tree. With `secrets`, more happens where Ann cannot look."""

    def __init__(self, path, monkeypatch, secrets):
        self.arc, self.monkeypatch = fsarchive.open(path, create=True), monkeypatch
        self.tree = MemoryTree("disk", USERS, {"wheel": 0, "lab": 100, "hr": 200})
        self.put("pub/readme home/index", b"for all", "root")
        self.put("home/ann/notes home/ann/copy pub/gone", b"of ann", "ann")
        self.put("home/bob/a pub/shut/a pub/later/a", b"of bob")
        self.put("pub/key", b"SECRET" if secrets else b"for al", mode=0o600)
        for day in (1, 2, 3):
            self.put("home/ann/log", b"x" * day, "ann")
            if secrets:
                self.put(f"home/bob/SECRET{day}.bam home/SECRET/{day} pub/shut/SECRET", b"of ann" * day)
                self.put(f"pub/later/SECRET pub/shut/{day}/SECRET pub/shut/denied/SECRET", b"for all")
                self.tree.remove(f"/r/home/bob/SECRET{day - 1}.bam")
                self.tree.unreadable = {"/r/pub/shut/denied"}
            if day == 3:
                self.tree.remove("/r/pub/gone")
                self.tree._nodes["/r/pub/later"].mode = 0o700
            self.scan(day, f"{HOST}:/r", exclude=["pub/shut/SECRET.tmp"] * secrets)
        if secrets:
            self.scan(4, f"{HOST}:/r/home/bob")
            self.put("../shut/inner/SECRET", b"of ann")
            self.scan(5, f"{HOST}:/shut/inner")
            self.scan(6, "other:/r")

    def put(self, paths, data, owner="bob", mode=0o644):
        for path in paths.split():
            self.tree.put(f"/r/{path}".replace("/r/..", ""), data, owner, START, mode)
        for node in self.tree._nodes.values():
            node.inode, node.mode = zlib.crc32(node.path.encode()), MODES.get(node.path, node.mode)

    def scan(self, day, place, **settings):
        self.monkeypatch.setattr(stages, "os", SimpleNamespace(urandom=lambda size: bytes([day] * size)))
        self.monkeypatch.setattr(plan, "uuid4", lambda: UUID(int=day))
        settings = {} if place.endswith("bob") else {"content": "store"} | settings
        options = Options(
            settings, workers=1, yes=True, open_tree=lambda _: self.tree, clock=lambda: START + day * DAY
        )
        ingest(Store(self.arc.path), place, options)


@pytest.fixture
def worlds(tmp_path, monkeypatch):
    return [World(tmp_path / f"{secrets}.fsa", monkeypatch, secrets).arc for secrets in (False, True)]


def test_the_page_gets_the_same_bytes(worlds):
    paths = [
        *(f"api/{name}" for name in (*requests._LISTS, *requests._OTHERS)),
        *(f"download/{name}.csv" for name in (*requests._LISTS, "counts")),
        "download/file",
    ]
    times = [{}, {"at": DAYS[1], "since": DAYS[0], "measure": "allocated", "colour": "owner"}]
    tokens = [arc.users("add", "ann", as_user=ANN) for arc in worlds]
    with worlds[0].serve(port=0) as plain, worlds[1].serve(port=0) as secret:
        answered = set()
        few = [(f"{HOST}:/r", when) for when in times] + [(f"{HOST}:/r/home/ann/notes", {})]
        for path, (place, when) in product(
            paths, product(PLACES, times) if IS_SOAK else [*few, (f"{HOST}:/r/pub", {})]
        ):
            asked = {"place": place, "search": "*", **when}
            one, other = (
                fetch(server.url, path, token=token, **asked)
                for server, token in zip((plain, secret), tokens, strict=True)
            )
            assert (one.status, one.body) == (other.status, other.body), (path, asked)
            assert one.status < 500, (path, asked, one.body)
            answered |= {path} if one.status == 200 else set()
        assert answered == set(paths)
        assert json.loads(fetch(secret.url, "api/search", search="SECRET*").body)["count"] > 5


def test_filters_and_tags_tell_nothing_more(worlds):
    for arc in worlds:
        arc.tag("add", [f"{HOST}:/r/pub", f"{HOST}:/r/home/ann"], project="open")
    worlds[1].tag(
        "add", [f"{HOST}:/r/home/SECRET", f"{HOST}:/r/pub/shut/SECRET"], project="SECRET", SECRET="1"
    )
    views = [fsarchive.open(arc.path, as_user=ANN).requests for arc in worlds]
    filters = [
        '{"owner": "bob"}',
        '{"tag:project": ["SECRET", null], "age": "under 1 month", "type": "other"}',
    ]
    names = ("tree", "search", "deleted", "cold", "tiles", "bars", "over_time")
    for name, place, chosen in product(names, (f"{HOST}:/r", f"{HOST}:/r/pub"), filters):
        asked = {"place": place, "search": "*", "colour": "tag", "filters": chosen}
        one, other = (view.answer(name, asked) for view in views)
        assert one == other, (name, asked)


def answer(step, *arguments, **options):
    try:
        result = step(*arguments, **options)
        return sorted(map(repr, result.rows())), repr(result).count("\n")
    except fsarchive.ArchiveError as error:
        return type(error), str(error)


def views_of(arc):
    return [name for (name,) in arc.sql("select view_name from duckdb_views() where not internal").rows()]


def test_commands_and_sql_give_the_same_answers(worlds):
    def answers(view):
        for at in (None, DAYS[1]):
            for name in views_of(view):
                yield (name, at), answer(view.sql, f"from {name}", at=at)
            for name in REPORTS:
                yield (name, at), answer(view.report, name, at=at)
            yield ("find", at), answer(view.find, all_versions=True, at=at)
        for place in sample(PLACES[1:], 5):
            for step in (view.ls, view.du, view.stat, view.history, view.scans, view.diff, view.duplicates):
                yield (step.__name__, place), answer(step, place)

    views = (fsarchive.open(arc.path, as_user=ANN) for arc in worlds)
    for one, other in zip(*map(answers, views), strict=True):
        assert one == other


def test_an_export_holds_the_view_and_no_more(worlds, tmp_path):
    view = fsarchive.open(worlds[1].path, as_user=ANN)
    exported = fsarchive.open(view.export(tmp_path / "ann.fsa"))
    assert holds(worlds[1].path, "SECRET") and not holds(exported.path, "SECRET")
    for at in (None, *DAYS):
        query = "select path, size, sha256 from entries"
        assert sorted(exported.sql(query, at=at).rows()) == sorted(view.sql(query, at=at).rows())
        totals = (arc.du("/r", depth=0, at=at).select("total_size", "complete") for arc in (exported, view))
        assert len({next(each.rows()) for each in totals}) == 1
    assert exported.cat("/r/home/ann/notes") == b"of ann"
    assert not list(exported.check(read_data=True))
    with pytest.raises(fsarchive.ArchiveError):
        exported.cat("/r/pub/key")
