"""Seeded random writers and upkeep, killed at random moments and on a disk that fills, against a plain model."""

import hashlib
import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest

import fsarchive
from tests.crashing import Failed, killed_at
from tests.encrypted import also_encrypted, new_archive
from tests.soak import IS_SOAK, SEEDS, long
from tests.support import column, make

pytestmark = long

KILLS = 20 if IS_SOAK else 8  # for each seed
NAMES = ("f", "g", "d/h")


class Model:
    """For each source, the files that each of its held scans saw."""

    def __init__(self, random, root, folder, encrypted):
        self.random, self.root, self.folder, self.counts = random, root, folder, Counter()
        self.scans = {name: {} for name in "abc"}
        self.arc = new_archive(folder, encrypted, auths="hr")
        self.lengths = {}  # how many moments each kind of step had when it last ran to its end

    def on_disk(self, source):
        top = self.root / source
        return {str(path): path.read_bytes() for path in top.rglob("*") if path.is_file()}

    def edit(self, source):
        make(self.root / source, {"keep": source})
        for name in self.random.sample(NAMES, 2):
            (self.root / source / name).unlink(missing_ok=True)
            if self.random.random() < 0.8:
                make(self.root / source, {name: Random(self.random.randrange(6)).randbytes(2500)})

    def run(self, method, *arguments, **options):
        """Whether it surely finished. Most steps are killed."""
        length = self.lengths.get(method)
        moment = self.random.randrange(1, length + 1) if length and self.random.random() < 0.8 else 0
        try:
            moments = killed_at(moment, self.folder, method, *arguments, **options)
        except Failed as failure:
            assert failure.kind in ("SystemFailure", "BusyError"), failure
            self.counts[failure.kind] += 1
            return False
        self.counts["kills" if moments is None else "finished"] += 1
        self.lengths[method] = moments or length
        return moments is not None

    def ingest(self, source, **options):
        finished = self.run(
            "ingest", self.root / source, content="store", chunk_size=1000, restart=True, **options
        )
        new = self.held(source) - self.scans[source].keys()
        assert len(new) == 1 if finished else len(new) <= 1, (finished, new, [*self.arc.scans().rows()])
        self.scans[source] |= dict.fromkeys(new, self.on_disk(source))

    def held(self, source):
        return set(column(self.arc.scans().where(f"status = 'ok' and root = '{self.root / source}'"), "id"))

    def step(self):
        kind = self.random.choice(
            ["scan"] * 3 + ["race"] * 2 + ["label", "prune", "forget", "compact", "vacuum", "repair"]
        )
        source = self.random.choice("abc")
        if kind in ("scan", "label"):
            self.edit(source)
            self.ingest(
                source, **{"vis": self.random.choice(["hr", ""]), "yes": True} if kind == "label" else {}
            )
        elif kind == "race":
            others = self.random.sample("abc", 2)
            for each in others:
                self.edit(each)
            with ThreadPoolExecutor() as pool:
                for future in [
                    *(pool.submit(self.ingest, each) for each in others),
                    pool.submit(self.run, "vacuum"),
                ]:
                    future.result()
        elif kind == "prune":
            pruned = {name: dict(list(scans.items())[-2:]) for name, scans in self.scans.items()}
            self.all_or_nothing(self.run("prune", keep_last=2, yes=True), pruned)
        elif kind == "forget" and self.scans[source]:
            self.all_or_nothing(self.run("forget", self.root / source, yes=True), self.scans | {source: {}})
        elif kind != "forget":
            options = {"compact": {}, "vacuum": {"grace": "0"}, "repair": {"repair": True}}[kind]
            self.run("check" if kind == "repair" else kind, **options)

    def all_or_nothing(self, finished, after):
        if finished or any(self.held(name) != scans.keys() for name, scans in self.scans.items()):
            self.scans = after

    def verify(self):
        arc = fsarchive.open(self.folder, auths="hr")
        assert not arc.check(read_data=True), repr(arc.check(read_data=True))
        assert {name: self.held(name) for name in self.scans} == {
            name: set(s) for name, s in self.scans.items()
        }
        if held := [(name, scan) for name, scans in self.scans.items() for scan in scans]:
            name, scan = self.random.choice(held)
            paths = column(arc.find(kind="file", under=self.root / name, at=scan))
            assert {path: arc.cat(path, at=scan) for path in paths} == self.scans[name][scan]
        latest = {
            path: hashlib.sha256(data).hexdigest()
            for s in self.scans.values()
            if s
            for path, data in [*s.values()][-1].items()
        }
        assert dict(arc.find(kind="file").select("path", "sha256").rows()) == latest


@pytest.mark.parametrize("seed", SEEDS)
@also_encrypted
def test_kills_races_and_full_disks(root, tmp_path, mount, monkeypatch, seed, encrypted):
    disk = mount(tmp_path / "disk", "-t", "tmpfs", "-o", "size=16M", "tmpfs")
    monkeypatch.setenv("FSARCHIVE_AUTHS", "hr")
    monkeypatch.setenv("TEST_WITHOUT_LOCKS", "yes" * (seed % 2))
    model = Model(random := Random(seed), root, disk / "a.fsa", encrypted)
    while model.counts["kills"] < KILLS:
        if random.random() < 0.15:
            (disk / "filler").write_bytes(
                bytes(max(0, shutil.disk_usage(disk).free - random.randrange(120_000)))
            )
        model.step()
        (disk / "filler").unlink(missing_ok=True)
        model.verify()
    print(dict(model.counts))
