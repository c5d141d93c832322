"""`report lost`: what has become of the files that left a place."""

import hashlib
import os
import random
import shutil
import zipfile
from itertools import count, pairwise, product

import pandas
import pytest

import fsarchive
from fsarchive.maintenance.retention import Rules
from tests import system
from tests.access.people import ANN, BOB, give
from tests.containers.packing import tar_of
from tests.soak import SEEDS
from tests.support import HOST, Link, column, make, only


def fates(arc, root, place="", **options):
    """By relative path, the status and the copy. A path that has left twice shows its last time."""

    def short(path):
        return path and path.removeprefix(f"{root}/")

    rows = arc.report("lost", f"{HOST}:{root}/{place}", all=True, **options).sorted("left_at")
    return {short(row["path"]): (row["status"], short(row["copy"])) for row in rows}


def reasons(arc, place=None):
    return {os.path.basename(row["path"]): row["reason"] for row in arc.report("lost", place, all=True)}


def pack(path, files):
    path.write_bytes(tar_of({name: text.encode() for name, text in files.items()}))


def listing(arc, host, files, algorithm="sha256"):
    rows = [
        (path, len(data), hashlib.new(algorithm, data.encode()).hexdigest()) for path, data in files.items()
    ]
    arc.import_(pandas.DataFrame(rows, columns=["path", "size", algorithm]), host=host)


def test_a_deleted_folder(arc, root, cli):
    make(
        root, {"raw": {"only": "1", "twice": "22", "kept": "333", "empty": "", "link": Link("x")}, "bk": "22"}
    )
    os.link(root / "raw/kept", root / "hard")
    os.mkfifo(root / "raw/pipe")
    first = arc.ingest(root, content="hash")
    assert "no file that has left" in cli("report", "lost", root, "--exit-code").err
    shutil.rmtree(root / "raw")
    second = arc.ingest(root)
    assert fates(arc, root, "raw") == {
        "raw/only": ("lost", None),
        "raw/twice": ("elsewhere", "bk"),
        "raw/kept": ("elsewhere", "hard"),
        "raw/empty": ("stored", "raw/empty"),
        "raw/link": ("stored", "raw/link"),
    }
    done = cli("report", "lost", root / "raw", "--exit-code", status=1)
    assert "raw/only" in done.out and "twice" not in done.out and "1 lost" in done.err and "--all" in done.err
    assert "twice" in cli("report", "lost", root / "raw", "--all").out
    cli("report", "lost", root / "raw/twice", "--exit-code")
    cli("report", "lost", root, "--exit-code", "--from", second.id)
    cli("report", "lost", root, "--exit-code", "--from", first.id, status=1)
    assert not arc.report("lost", root, all=True, at=first) and not arc.report("lost", root, owner="54321")
    copy = only(arc.report("lost", root / "raw/twice", all=True))
    [(volume, seen)] = arc.sql("select volume, checked_at from files where name = 'bk'").rows()
    assert (copy["copy_volume"], copy["copy_checked_at"], copy["left_at"]) == (volume, seen, seen)


def test_files_are_followed_through_moves(arc, root):
    names = ("plain", "edited", "deleted", "trashed", "saved", "rotated", "victim", "folder", "again")
    make(root, {"a": {name: name * 2 for name in names}, "d/x": "x", "keep": "k", "new": "newer"})
    arc.ingest(root, content="hash")
    os.rename(root / "a", root / "b")
    arc.ingest(root)
    b = root / "b"
    os.rename(b / "plain", root / "plain")
    (b / "edited").write_text("something else")
    (b / "deleted").unlink()
    (b / "again").unlink()
    os.renames(b / "trashed", root / ".Trash-0/trashed")
    os.rename(make(root, {"tmp": "as an editor saves"}) / "tmp", b / "saved")
    os.rename(b / "rotated", b / "rotated.1")
    os.rename(root / "new", b / "victim")
    (b / "folder").unlink()
    shutil.rmtree(root / "d")
    make(root, {"b/rotated": "fresh", "b/folder/in": "inside", "d/x": "another"})
    arc.ingest(root)
    make(b, {"again": "other contents"})
    arc.ingest(root)
    ends = {
        "plain": ("moved", "plain"),
        "deleted": ("lost", None),
        "trashed": ("unknown", ".Trash-0/trashed"),
        "rotated": ("moved", "b/rotated.1"),
        **dict.fromkeys(("victim", "folder", "again"), ("lost", None)),
    }
    stayed = {f"a/{name}": ("moved", f"b/{name}") for name in ("edited", "saved")}
    expected = {f"{top}/{name}": fate for top in "ab" for name, fate in ends.items()} | stayed
    assert fates(arc, root) == expected | {"new": ("moved", "b/victim"), "d/x": ("lost", None)}
    assert fates(arc, root, "a") == {path: fate for path, fate in expected.items() if path[0] == "a"}
    # Each file once, under its last name.
    assert len(arc.report("lost", root)) == 6 and len(arc.report("lost", root / "a")) == 5
    assert "edited" in reasons(arc)["edited"]


def test_without_hashes_only_a_certain_move_settles_it(arc, root, cli):
    make(root, {"was": "hashed once", "twin": "hashed once"})
    arc.ingest(root, content="hash")
    make(root, {"was": "edited more", "moved": "1", "copied": "22", "gone": "333"})
    arc.ingest(root, content="none", yes=True)
    os.rename(root / "moved", root / "there")
    (root / "sub").mkdir()
    shutil.copy2(root / "copied", root / "sub")
    for name in ("was", "copied", "gone"):
        (root / name).unlink()
    arc.ingest(root)
    unknown = dict.fromkeys(("was", "copied", "gone"), ("unknown", None))
    assert fates(arc, root) == unknown | {"moved": ("moved", "there")}
    assert reasons(arc)["copied"].endswith(f"may have moved to {root}/sub/copied")
    said = cli("report", "lost", "--exit-code", status=1).err
    assert "3 unknown" in said and "--content hash" in said


@pytest.mark.long
def test_other_sources_and_listings(arc, root):
    files = {"rivalled": "1", "by-md5": "22", "listed": "333", "itself": "4444", "none": "55555"}
    make(root, {"a": files | {"left-out": "666666"}, "a/copy.tmp": "666666", "a/stays": "-" * 9, "b/x": "1"})
    arc.ingest(root / "a", content="hash")
    arc.ingest(root / "b")
    listing(arc, "tape", {"/t/m": "22"}, "md5")
    listing(arc, "shelf", {"/s/l": "333"})
    for name in (*files, "left-out"):
        (root / "a" / name).unlink()
    arc.ingest(root / "a", exclude="*.tmp")
    listing(arc, "old", {f"{root}/a/itself": "4444"})  # made before the deletion, for all that is known
    assert fates(arc, root, "a") == {
        "a/rivalled": ("unknown", None),
        "a/by-md5": ("elsewhere", "/t/m"),
        "a/listed": ("elsewhere", "/s/l"),
        "a/itself": ("unknown", "a/itself"),
        "a/none": ("lost", None),
        "a/left-out": ("unknown", "a/copy.tmp"),
        "a/copy.tmp": ("unknown", None),
    }
    assert f"ingest {root}/b --host {HOST} --content hash" in arc.report("lost").note
    arc.ingest(root / "b", content="hash")
    assert fates(arc, root, "a/rivalled") == {"a/rivalled": ("elsewhere", "b/x")}


@pytest.mark.long
def test_an_old_record_of_a_deleted_file_is_no_copy(arc, root):
    make(root, {"a": {"f": "1", "twin": "1", "stays": "22"}, "usb/g": "333"})
    arc.ingest(root / "usb", host="usb", content="hash")
    os.rename(root / "usb/g", root / "a/g")
    arc.ingest(root / "a", content="hash")
    arc.ingest(root / "a", host="alias", content="hash", yes=True)
    for name in ("f", "twin", "g"):
        (root / "a" / name).unlink()
    arc.ingest(root / "a", host=HOST, yes=True)
    assert {status for status, _ in fates(arc, root, "a").values()} == {"unknown"}


def test_a_source_that_is_gone(arc, root, cli):
    make(root, {"a": {"only": "1", "twice": "22"}, "b/copy": "22"})
    for name in "ba":
        arc.ingest(root / name, content="hash")
    shutil.rmtree(root / "a")
    cli("ingest", root / "a", status=1)
    assert fates(arc, root, "a") == {"a/only": ("unknown", None), "a/twice": ("elsewhere", "b/copy")}
    assert "--yes" in cli("report", "lost", root / "a", "--exit-code", status=1).err
    arc.ingest(root / "a", yes=True)
    assert fates(arc, root, "a") == {"a/only": ("lost", None), "a/twice": ("elsewhere", "b/copy")}


def test_containers(arc, root):
    make(root, {"a": "1", "b": "22", "out/c": "333", "z": "55555"})
    pack(root / "keep.tar", {"in/a": "1"})
    pack(root / "unpacked.tar", {"c": "333", "a": "1"})
    pack(root / "partly.tar", {"c": "333", "b": "22"})
    with zipfile.ZipFile(root.parent / "own.zip", "w") as file:
        file.writestr("z", "55555")
    arc.ingest(root, content="hash")
    arc.ingest(f"zip::{root.parent}/own.zip", host="zipped", content="hash")
    (root / "a").unlink()
    before = arc.ingest(root)
    assert fates(arc, root) == {"a": ("lost", None)}
    assert "fsarchive derive members" in arc.report("lost").note
    arc.derive("members")
    for name in ("b", "z", "unpacked.tar", "partly.tar"):
        (root / name).unlink()
    arc.ingest(root)
    assert fates(arc, root) == {
        "a": ("packed", "keep.tar/in/a"),
        "b": ("lost", None),
        "z": ("packed", "/z"),
        "unpacked.tar": ("elsewhere", "out/c"),
        "partly.tar": ("lost", None),
    }
    assert "1 of the 2 files" in reasons(arc)["partly.tar"] and "derive" not in arc.report("lost").note
    pack(root / "keep.tar", {"other": "4444"})
    arc.ingest(root)
    now = fates(arc, root)
    assert now["a"] == now["unpacked.tar"] == ("lost", None)
    assert fates(arc, root, at=before) == {"a": ("packed", "keep.tar/in/a")}


@pytest.mark.long
def test_copies_in_doubt_and_in_a_stored_container(arc, root):
    make(
        root, {"a": {"early": "1" * 600, "cut": "2" * 700, "in-stored": "33", "rotten": "4444", "stays": "-"}}
    )
    make(root, {"b/rotten": "4444", "c/stays": "-"})
    pack(root / "b/cut.tar", {"early": "1" * 600, "cut": "2" * 700})
    os.truncate(root / "b/cut.tar", 2200)
    pack(root / "c/stored.tar", {"x": "33"})
    arc.ingest([root / "a", root / "b"], content="hash", derive="members")
    arc.ingest(root / "c", content="store", derive="members")
    (root / "b/rotten").write_text("5555")
    arc.verify(root / "b")
    for name in ("a/early", "a/cut", "a/in-stored", "a/rotten", "c/stored.tar"):
        (root / name).unlink()
    arc.ingest([root / "a", root / "c"])
    report = arc.report("lost", root / "a", all=True)
    rows = {os.path.basename(row["path"]): row for row in report}
    statuses = {"early": "packed", "cut": "unknown", "in-stored": "stored", "rotten": "unknown"}
    assert {name: row["status"] for name, row in rows.items()} == statuses
    assert arc.cat(rows["in-stored"]["copy"], at=rows["in-stored"]["copy_checked_at"]) == b"33"
    assert "verify" in rows["rotten"]["reason"] and "read to the end" in report.note


def test_stored_bytes_and_pruned_history(arc, root, monkeypatch):
    make(root, {"stored": "1", "edited": "22", "stays": "333"})
    arc.ingest(root, content="store")
    make(root, {"edited": "4444", "brief": "55555"})
    arc.ingest(root)
    for name in ("stored", "edited", "brief"):
        (root / name).unlink()
    arc.ingest(root)
    rows = list(arc.report("lost", all=True))
    assert [row["status"] for row in rows] == ["stored"] * 3
    assert [arc.cat(row["copy"], at=row["copy_checked_at"]) for row in rows] == [b"55555", b"4444", b"1"]
    damaged = fsarchive.open(shutil.copytree(arc.path, root.parent / "damaged.fsa"))
    for file in damaged.path.rglob("packs/*"):
        file.unlink()
    assert (
        all("damaged" in reason for reason in reasons(damaged).values()) and len(damaged.report("lost")) == 3
    )
    arc.ingest(root)
    monkeypatch.setattr(Rules, "kept", lambda _, scans, *others: {scans[0], scans[-1]})
    arc.prune(keep_last=1, yes=True)
    assert fates(arc, root) == {"stored": ("stored", "stored"), "edited": ("unknown", None)}
    assert "pruned" in reasons(arc)["edited"] and "pruned" in arc.report("lost").note


def test_a_hidden_copy_is_not_betrayed(arc, root):
    make(root, {"open": {"a": "1", "b": "22", "stays": "333"}, "secret/a": "1"})
    arc.ingest(root / "open", content="hash")
    (root / "open/a").unlink()
    os.rename(root / "open/b", root / "secret/b")
    arc.ingest(root / "open")
    before = repr(arc.report("lost", all=True))
    arc.ingest(root / "secret", vis="hr", content="store")
    hidden = arc.report("lost", all=True)
    assert [
        line for line in repr(hidden).splitlines() if "labelled source" not in line
    ] == before.splitlines()
    found = {"open/a": ("moved", "secret/a"), "open/b": ("moved", "secret/b")}
    assert fates(fsarchive.open(auths="hr"), root, "open") == found


@pytest.mark.long
def test_a_view_and_a_union(arc, top, tmp_path):
    make(top, {"a": {"mine": "1", "his": "22", "stays": "333"}, "closed/copy": "1"})
    for path, owner, mode in (("a/mine", ANN, 0o600), ("a/his", BOB, 0o600), ("closed", BOB, 0o700)):
        give(top / path, owner, mode)
    arc.ingest(top / "a", content="hash")
    (top / "a/mine").unlink()
    os.rename(top / "a/his", top / "closed/his")
    arc.ingest(top / "a")
    before = repr(fsarchive.open(as_user=str(ANN)).report("lost", top / "a", all=True))
    other = fsarchive.open(tmp_path / "other.fsa", create=True)
    other.ingest(top / "closed", content="hash")
    found = {"a/mine": ("elsewhere", "closed/copy"), "a/his": ("elsewhere", "closed/his")}
    assert fates(fsarchive.union([arc, other]), top) == found
    arc.ingest(top / "closed", content="store")
    view = fsarchive.open(as_user=str(ANN))
    assert fates(view, top) == {"a/mine": ("lost", None), "a/his": ("unknown", None)}
    assert repr(view.report("lost", top / "a", all=True)) == before and "may read" in before


class Model:
    """A disk, and which file each scan saw at each path. A file is a number that it keeps for life."""

    def __init__(self, rng, root):
        self.rng, self.root, self.numbers = rng, root, count()
        self.now, self.contents, self.scans = {}, {}, []
        for _ in range(30):
            self.write(self.free_path(), f"twin {rng.randrange(25)}")

    def free_path(self):
        while True:
            path = "/".join(self.rng.choices(["a", "b", "a-b"], k=self.rng.randint(1, 2)))
            if (path := f"{path}/{self.rng.randrange(8)}.dat") not in self.now:
                (self.root / path).parent.mkdir(parents=True, exist_ok=True)
                return path

    def write(self, path, text=None):
        if path not in self.now:
            self.now[path] = next(self.numbers)
        self.contents[self.now[path]] = text or f"new {next(self.numbers)}"
        (self.root / path).write_text(self.contents[self.now[path]])

    def move(self, old, new):
        os.rename(self.root / old, self.root / new)
        self.now |= {
            new + p[len(old) :]: self.now.pop(p) for p in list(self.now) if f"{p}/".startswith(f"{old}/")
        }

    def change(self):
        for _ in range(6):
            path, other = self.rng.sample(sorted(self.now), 2)
            step, folder = self.rng.randrange(7), os.path.dirname(path)
            if step == 0:
                self.write(path)
            elif step == 1:
                self.write(self.free_path())
            elif step == 2:
                self.move(path, self.free_path())
            elif step == 3:
                self.move(path, other)
            elif step == 4:
                self.move(folder, f"moved{next(self.numbers)}")
            else:
                (self.root / path).unlink()
                del self.now[path]

    def expected(self, packed, is_hashed):
        """The status and the possible copies, by path and by the number of the scan that found it gone."""
        found, places = {}, {file: path for path, file in self.now.items()}
        last = {file: text for scan in self.scans for file, text in scan.values()}
        for number, (before, after) in enumerate(pairwise(self.scans), 1):
            old, new = ({file for file, _ in scan.values()} for scan in (before, after))
            for path, (file, _) in before.items():
                if path in after and (
                    after[path][0] == file or (file not in new and after[path][0] not in old)
                ):
                    found[path, number] = None if after[path][0] == file else "may be an edit"
                elif file in places:
                    found[path, number] = "moved", {places[file]}
                elif not is_hashed:
                    found[path, number] = "unknown", {None}
                elif copies := {p for p, other in self.now.items() if self.contents[other] == last[file]}:
                    found[path, number] = "elsewhere", copies
                else:
                    found[path, number] = (
                        ("packed", {f"all.tar/{last[file]}"}) if last[file] in packed else ("lost", {None})
                    )
        return found


@pytest.mark.long
@pytest.mark.parametrize("seed", SEEDS)
def test_against_a_model(arc, root, seed):
    system.birth_times(root)
    model, packed = Model(random.Random(seed), root), {f"twin {n}": f"twin {n}" for n in range(8)}
    pack(root / "all.tar", packed)
    is_hashed = seed % 4 != 3
    for number in range(7):
        if number:
            model.change()
        arc.ingest(root, content="hash" if is_hashed else "none")
        model.scans.append({path: (file, model.contents[file]) for path, file in model.now.items()})
    arc.derive("members")
    times = column(arc.scans(), "scanned_at")
    expected = model.expected(packed, is_hashed)
    rows = {
        (os.path.relpath(r["path"], root), times.index(r["left_at"])): r for r in arc.report("lost", all=True)
    }
    sure = {key: fate for key, fate in expected.items() if isinstance(fate, tuple)}
    assert sure.keys() <= rows.keys() <= {key for key, fate in expected.items() if fate}
    for key, (status, copies) in sure.items():
        row = rows[key]
        assert (row["status"], row["copy"] and os.path.relpath(row["copy"], root)) in product(
            [status], copies
        ), key


def test_another_name_of_a_file_is_no_move_until_a_scan_has_seen_it_since(arc, root):
    make(root, {"d/x": "1", "d/stays": "22", "d/k": "", "e/k": ""})
    for name in ("x", "stays"):
        os.link(root / "d" / name, root / "e" / name)
    arc.ingest(root / "d", content="hash")
    arc.ingest(root / "e", content="hash")
    for name in ("d/x", "e/x", "d/stays"):
        (root / name).unlink()
    arc.ingest(root / "d")
    assert column(arc.report("lost", root / "d"), "status") == ["unknown", "unknown"]
    arc.ingest(root / "e")
    assert fates(arc, root, "d") == {"d/x": ("lost", None), "d/stays": ("moved", "e/stays")}


def test_a_recent_period_has_the_files_that_lost_their_last_copy_in_it(arc, root):
    make(root, {"p": {"moved": "1", "packed": "22", "twin": "333", "safe": "4444", "long lost": "55555"}})
    pack(make(root, {"q/k": ""}) / "q/t.tar", {"packed": "22", "safe": "4444"})
    make(root, {"p/second": "333"})
    arc.ingest(root, content="hash", derive="members")
    (root / "p/moved").rename(root / "q/moved")
    for name in ("packed", "twin", "safe", "long lost"):
        (root / "p" / name).unlink()
    start = arc.ingest(root)
    pack(root / "q/t.tar", {"safe": "4444"})
    for name in ("q/moved", "p/second"):
        (root / name).unlink()
    arc.ingest(root)
    assert fates(arc, root, "p", from_=start) == dict.fromkeys(
        ("p/moved", "p/packed", "p/second"), ("lost", None)
    )


def test_a_recent_period_has_a_container_whose_members_lost_their_copies_in_it(arc, root):
    pack(make(root, {"f": "precious"}) / "t.tar", {"f": "precious"})
    arc.ingest(root, content="hash", derive="members")
    (root / "t.tar").unlink()
    start = arc.ingest(root)
    assert not arc.report("lost")
    arc.ingest(make(root, {"f": "edited"}))
    assert fates(arc, root, from_=start) == {"t.tar": ("lost", None)}


def test_no_scan_is_advised_for_a_member_that_cannot_be_read(arc, root):
    pack(make(root, {"raw": "1" * 2000}) / "cut.tar", {"raw": "1" * 2000})
    os.truncate(root / "cut.tar", 1500)
    arc.ingest(root, content="hash", derive="members")
    (root / "raw").unlink()
    arc.ingest(root)
    found = arc.report("lost", root)
    assert only(found)["reason"].startswith("a member of a container") and "ingest" not in found.note


def test_a_time_whose_scan_was_pruned_has_the_answer_of_the_scan_before(arc, root, monkeypatch):
    pack(make(root, {"packed": "1", "lost": "22", "later": "333", "stays": ""}) / "t.tar", {"packed": "1"})
    scans = [arc.ingest(root, content="store", derive="members")]
    for names in (("packed", "lost"), ("later",), ("t.tar",)):
        for name in names:
            (root / name).unlink()
        scans.append(arc.ingest(root))
    monkeypatch.setattr(Rules, "kept", lambda _, times, *others: {times[0], times[1], times[3]})
    arc.prune(keep_last=1, yes=True)
    expected = {"packed": ("packed", "t.tar/packed"), "lost": ("stored", "lost")}
    assert fates(arc, root, at=scans[2].scanned_at) == expected
    assert fates(arc, root, at=scans[2].scanned_at, from_=scans[0]) == expected
