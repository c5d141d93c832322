"""`diff --patch`. The truth is GNU patch: applied to the old version, it must give the new one."""

import os
import pty
import random
import subprocess

import pytest

import fsarchive
from fsarchive import NotFoundError, NotStoredError, UsageError
from fsarchive.query import hunks, patch
from fsarchive.ui.browse.view import place_at
from tests.access.people import ANN, homes
from tests.support import COMMAND, HOST, command_line, make
from tests.system import program
from tests.ui.test_widgets_requests import ask


def applied(folder, old, diff):
    (folder / "old").write_bytes(old)
    command = [program("patch"), "--binary", "--fuzz=0", "--force", "-o", folder / "new", folder / "old"]
    done = subprocess.run(command, input=bytes(diff), capture_output=True, check=True)
    assert b"offset" not in done.stdout
    return (folder / "new").read_bytes()


def changed(diff):
    return [line for line in diff.split("\n")[2:] if line.startswith(("+", "-"))]


def stored(arc, root, tree):
    return arc.ingest(make(root, tree), content="store")


@pytest.mark.parametrize("steps", [hunks._STEPS, 0])
def test_gnu_patch_turns_the_old_lines_into_the_new(tmp_path, monkeypatch, steps):
    monkeypatch.setattr(hunks, "_STEPS", steps)
    rng = random.Random(1)
    odd = [b"\n", b"a\n", b"a\r\n", b"a\rb\n", b"\xe9\n", b"-- a\n", b"@@ -1 +1 @@\n", b"\\ x\n", b"\x0c\n"]
    for _ in range(150):
        words = odd + [b"%d\n" % n for n in range(rng.choice([0, 5, 500]))]
        old = rng.choices(words, k=rng.choice([0, 1, 8, 80]))
        new = list(old)
        for _ in range(rng.choice([1, 3, 30])):
            at = rng.randint(0, len(new))
            new[at : at + rng.randint(0, 3)] = rng.choices(words, k=rng.randint(0, 3))
        old, new = (side + [b"end"] * rng.randint(0, 1) for side in (old, new))
        body = b"".join(hunks.hunks(old, new))
        assert bool(body) == (old != new)
        if body:
            assert applied(tmp_path, b"".join(old), b"--- a\n+++ b\n" + body) == b"".join(new)


def test_a_few_edits_among_repeated_lines_stay_a_few():
    old = random.Random(2).choices([b"0\n", b"1\n"], k=50_000)
    new = [*old[:10], b"x\n", *old[10:40_000], *old[40_001:]]
    assert sum(line[:1] in b"+-" for line in hunks.hunks(old, new)) == 2


def test_many_edits_are_still_told_apart(monkeypatch):
    monkeypatch.setattr(hunks, "_STEPS", 0)
    old = [b"%d\n" % n for n in range(5000)]
    new = [b"x\n" if n % 10 == 0 else line for n, line in enumerate(old)]
    assert sum(line[:1] in b"+-" for line in hunks.hunks(old, new)) == 1000


def test_the_times_choose_the_versions(arc, root):
    file = root / "f"
    arc.ingest(make(root.parent / "earlier", {"g": ""}))
    first, second, _ = (stored(arc, root, {"f": text}) for text in ("1\n", "2\n", "3\n"))
    file.chmod(0o600)
    last = stored(arc, root, {})
    assert changed(arc.diff(file, patch=True)) == ["-2", "+3"]
    assert changed(arc.diff(file, patch=True, from_=first)) == ["-1", "+3"]
    assert changed(arc.diff(file, patch=True, to=second)) == ["-1", "+2"]
    assert changed(arc.diff(file, patch=True, from_=first, to=second)) == ["-1", "+2"]
    early = arc.diff(file, patch=True, from_="30d")
    assert changed(early) == ["-1", "+3"] and "nothing earlier is known" in early.note
    assert arc.diff(file, patch=True, from_=last) == arc.diff(file, patch=True, to=first) == ""
    with pytest.raises(UsageError, match="later than the end"):
        arc.diff(file, patch=True, from_=second, to=first)


def test_files_that_come_go_and_move(arc, root):
    first = stored(arc, root, {"gone": "g\n", "d/f": "1\n", "d/same": "s\n", "skipped": "x\n"})
    (root / "gone").unlink()
    (root / "d").rename(root / "e")
    stored(arc, root, {"new": "n\n", "e/f": "2\n"})
    arc.ingest(root, exclude="skipped")
    for times in ({}, {"from_": first}):
        gone, new = (arc.diff(root / name, patch=True, **times) for name in ("gone", "new"))
        assert changed(gone) == ["-g"] and "\n+++ /dev/null\n" in gone
        assert changed(new) == ["+n"] and new.startswith("--- /dev/null\n")
        for name in ("d/f", "e/f"):
            moved = arc.diff(root / name, patch=True, **times)
            assert changed(moved) == ["-1", "+2"] and moved.startswith(f"--- {root}/d/f\t")
        assert arc.diff(root / "e/same", patch=True, **times) == ""
        with pytest.raises(NotFoundError, match="excluded"):
            arc.diff(root / "skipped", patch=True, **times)


def test_a_file_that_moved_onto_another_is_not_taken_for_that(arc, root):
    first = stored(arc, root, {"log": "new\n", "log.1": "old\n"})
    (root / "log").rename(root / "log.1")
    assert arc.diff(root / "log", patch=True, from_=stored(arc, root, {})) == ""
    for times in ({}, {"from_": first}):
        assert arc.diff(root / "log", patch=True, **times) == ""
        assert changed(arc.diff(root / "log.1", patch=True, **times)) == ["-old", "+new"]


def test_named_versions_are_compared_whatever_came_later(arc, root):
    stored(arc, root, {"was": "0\n", "stays": "s\n"})
    (root / "was").rename(root / "f")
    stored(arc, root, {"f": "1\n", "new": "n\n"})
    (root / "f").unlink()
    stored(arc, root, {})
    stored(arc, root, {"f": "22\n"})
    (root / "f").chmod(0o600)
    stored(arc, root, {})
    place = f"{HOST}:{root}/f"
    chmod, remade, moved = (row["version"] for row in ask(arc, "versions", place=place)["rows"])
    stored(arc, root, {"f": "333\n"})

    def diff(*versions):
        return patch.of_versions(arc._state(), place_at(place), *versions)

    assert (diff(chmod), diff(chmod).note) == ("", "The contents are the same.")
    assert changed(diff(remade)) == changed(diff(chmod, moved)) == ["-1", "+22"]
    assert changed(diff(moved)) == ["-0", "+1"] and f"{root}/was" in diff(moved).note
    assert ask(arc, "preview", place=place, version=chmod)["text"] == "22\n"
    with pytest.raises(NotFoundError, match="no such version"):
        diff(chmod, "5")
    for name in ("f", "new", "stays"):
        assert patch.has_moved_here(arc._state(), place_at(f"{HOST}:{root}/{name}")) == (name == "f")


def test_a_user_gets_only_versions_that_they_may_read(arc, top):
    stored(arc, homes(top), {})
    stored(arc, top, {"home/ann/notes": "later", "pub/key": "later"})
    ann = fsarchive.open(arc.path, as_user=str(ANN))
    assert "+later" in ann.diff(top / "home/ann/notes", patch=True)
    with pytest.raises(PermissionError, match="may not read"):
        ann.diff(top / "pub/key", patch=True)


def test_what_is_not_plain_text(arc, root, monkeypatch):
    stored(arc, root, {"bin": b"\0a", "wide": "é\n".encode("utf-16"), "long": "a\n" * 9})
    stored(arc, root, {"bin": b"\0b", "wide": "è\n".encode("utf-16"), "long": "b\n" * 9})
    assert arc.diff(root / "bin", patch=True) == f"Binary files {root}/bin and {root}/bin differ\n"
    wide = arc.diff(root / "wide", patch=True)
    assert changed(wide) == ["-é", "+è"] and "UTF-16" in wide.note
    for limit in ("MOST_LINES", "LARGEST"):
        with monkeypatch.context() as limits, pytest.raises(UsageError, match=r"limit of 8.*fsarchive cat"):
            limits.setattr(patch, limit, 8)
            arc.diff(root / "long", patch=True)
    with pytest.raises(UsageError, match="is no file"):
        arc.diff(root, patch=True)


def test_bytes_that_are_not_stored_name_the_remedy(arc, root):
    arc.ingest(make(root, {"f": "1\n"}), content="hash")
    stored(arc, root, {"f": "2\n"})
    with pytest.raises(NotStoredError, match=r"as of .*--content store"):
        arc.diff(root / "f", patch=True)


def test_a_pipe_gets_exact_bytes_and_a_terminal_no_control_characters(arc, root, tmp_path):
    name, old, new = 'a "b\n\x1b', b"caf\xe9\r\n\tx\n", b"caf\xe8\r\n\tx\n\x1b[2J"
    stored(arc, root, {name: old})
    stored(arc, root, {name: new})
    assert applied(tmp_path, old, command_line("diff", root / name, "--patch").stdout) == new
    ours, theirs = pty.openpty()
    subprocess.run([*COMMAND, "diff", root / name, "--patch"], stdout=theirs, check=True)
    shown = os.read(ours, 4096)
    os.close(ours), os.close(theirs)
    assert b"\x1b" not in shown and b"+caf\\xe8\\r" in shown and b" \tx" in shown
