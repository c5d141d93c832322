"""Random moves on a real disk. The view, `diff`, tags, labels and `forget` must all agree with a plain model."""

import os
import shutil
from itertools import count
from random import Random

import pytest

import fsarchive
from tests import system
from tests.soak import SEEDS
from tests.support import column, make, output_of

_KINDS = ("move", "move", "copy", "replace", "link")


class Disk:
    """Each folder has a file `id`, and each file a time of its own."""

    def __init__(self, top, random):
        self.random, self.numbers, self.roots = random, count(1), [top / "one", top / "two"]
        for folder in ("", "a", "a/in", "b", "c"):
            for root in self.roots:
                self.add(root / folder)
        os.link(top / "one/a/file", top / "one/a/in/link")
        os.link(top / "one/b/file", top / "two/b/link")

    def add(self, folder):
        for name in ("id", "file"):
            number = next(self.numbers)
            os.utime(make(folder, {name: str(number)}) / name, (number, number))

    def paths(self, top=None):
        return sorted(path for root in ([top] if top else self.roots) for path in (root, *root.rglob("*")))

    def change(self):
        """Changes that have no file or folder in common. Returns the moves, each with whether it is certain."""
        moves, touched, targets = {}, set(), []
        for kind in _KINDS:
            path = self.random.choice([p for p in self.paths() if p.name != "id" and p not in self.roots])
            folder = self.random.choice([p for p in self.paths() if p.is_dir()])
            inodes, new = {each.stat().st_ino for each in self.paths(path)}, folder / f"n{next(self.numbers)}"
            if kind == "copy" and path.is_file():
                new = folder / path.name  # without hashes, only the name tells a copy
            is_free = touched.isdisjoint({*inodes, folder.stat().st_ino}) and not new.exists()
            if not is_free or any(each.is_relative_to(path) for each in (new, *targets)) or new in moves:
                continue
            if kind == "move":
                moves[path] = path.rename(new), True
            elif kind == "link" and path.is_file():
                os.link(path, new)
            else:
                if kind == "copy":
                    output_of("cp", "-a", path, new)
                    moves[path] = new, False
                shutil.rmtree(path) if path.is_dir() else path.unlink()
                if not new.exists():
                    self.add(new)  # on the inodes that were just freed
            touched |= inodes | {each.stat().st_ino for each in self.paths(new)}
            targets.append(new)
        return moves


def followed(path, moves):
    for old, (new, certain) in moves.items():
        if path.is_relative_to(old):
            return new / path.relative_to(old), certain
    return path, True


def versions(arc):
    return set(column(arc.sql("from versions")))


@pytest.mark.parametrize("seed", SEEDS)
def test_all_agree_on_the_moves(arc, root, tmp_path, seed):
    system.birth_times(root)
    random = Random(seed)
    disk, expected = Disk(root, random), set()
    last = arc.ingest(disk.roots)[-1]
    lives = {path: [(path, True)] for path in disk.paths() if path.is_dir() and path not in disk.roots}
    for number, path in enumerate(lives):
        arc.tag("add", path, number=str(number))

    for _ in range(3):
        before, moves = disk.paths(), disk.change()
        first, last = last, arc.ingest(random.sample(disk.roots, 2))[-1]
        expected |= {(str(old), str(new), certain) for old, (new, certain) in moves.items()}
        assert set(arc.sql("select old_path, path, certain from moves").rows()) == expected
        changes = arc.diff(from_=first.scanned_at)
        assert {(row["old_path"], row["path"]) for row in changes if row["change"] == "moved"} == {
            (str(path), str(new)) for path in before if (new := followed(path, moves)[0]) != path
        }
        for life in lives.values():
            life.append(followed(life[-1][0], moves))

    old_root, moves = disk.roots[0], {disk.roots[0]: (root / "renamed", True)}
    arc.ingest(old_root.rename(root / "renamed"))
    expected.add((str(old_root), str(root / "renamed"), True))
    for life in lives.values():
        life.append(followed(life[-1][0], moves))
    arc.prune(keep_last=3, yes=True)
    assert set(arc.sql("select old_path, path, certain from moves").rows()) == expected

    alive = {str(number): life for number, life in enumerate(lives.values()) if life[-1][0].exists()}
    tagged = dict(arc.sql("select value, path from tags").rows())
    assert {number: tagged[number] for number in alive} == {n: str(life[-1][0]) for n, life in alive.items()}

    life = max(alive.values(), key=lambda life: len(set(life)))
    folder, names = life[-1][0], {str(path / "id") for path, _ in life} & versions(arc)
    labelled = fsarchive.open(arc.export(tmp_path / "labelled.fsa"))
    labelled.ingest(folder, vis="hr")
    assert not names & versions(labelled)

    doubts = [number for number, (_, certain) in enumerate(life) if not certain]
    staying = names & {str(path / "id") for path, _ in life[: max(doubts, default=0)]}
    possible = [name.partition(":")[2] for name in arc.forget(folder, yes=True).possible_names]
    assert names & versions(arc) == staying
    assert all(name.startswith(tuple(possible)) for name in staying)
    assert not arc.check()

    folder.rename(disk.roots[1] / "exposed")
    with pytest.raises(fsarchive.ConfirmationError, match="labelled 'hr'"):
        labelled.ingest(disk.roots[1])
