"""Several patterns, braces, and patterns that start at a folder."""

import random
import shlex
from fnmatch import fnmatchcase

import pytest

from fsarchive import UsageError, braces
from fsarchive.tables import parquet
from fsarchive.tables.index import building
from tests.archives import Machine
from tests.support import column, make, output_of, relative

FILES = [
    *("a.csv", "b.h5", "c.CSV", "d.txt", "{a,b}.txt", "a.txt", "{id}.csv", "x{", "é[1]%/linux/z.h"),
    *("linux/a.h", "linux/deep/b.h", "other/linux/c.h"),
]


@pytest.fixture
def found(arc, root):
    arc.ingest(make(root, dict.fromkeys(FILES, "text")), content="store")
    return lambda *patterns, **options: sorted(relative(arc.find(*patterns, kind="file", **options), root))


def test_several_patterns(found, root, cli):
    both = ["a.csv", "a.txt", "b.h5"]
    assert found("a.[ct]*", "*.h5") == found(["a.csv", b"a.txt", "b.h5", "?.h5"]) == both
    assert found(pattern="b.h5") == ["b.h5"] and found([]) == []
    assert found(r"^a\.[ct]", "5$", regex=True) == both
    assert sorted(cli("find", "a.[ct]*", "*.h5").out.split()) == [f"{root}/{name}" for name in both]


def test_a_folder_after_a_pattern_is_refused_since_it_would_not_narrow_the_search(arc, found, root, cli):
    Machine("nas").scan(arc)
    for folder in (root / "linux", "linux", "./linux", ".", "nas:", "nas:/r/a/", "/r"):
        assert "--under" in cli("find", "*.h", folder, "-0", status=2, cwd=root).err
    assert "--under" in cli("find", "a.csv", "linux", "-0", status=2, cwd=root).err  # both are there
    assert len(cli("find", "{*.h5,other}", root / "a.csv", cwd=root).out.split()) == 3
    assert len(arc.find(root / "linux", root / "other")) == 2


def test_a_pattern_that_the_shell_expanded_gets_a_hint(found, root, cli):
    assert "quotes" in cli("find", "a.csv", "a.txt", cwd=root).err
    assert cli("find", "a.csv", "*.h5", cwd=root).err == ""


def test_braces(found):
    assert found("*.{csv,h5}") == ["a.csv", "b.h5", "{id}.csv"]
    assert found("?.{c{sv,x},h{,5}}", ignore_case=True) == [
        "a.csv",
        "b.h5",
        "c.CSV",
        "linux/a.h",
        "linux/deep/b.h",
        "other/linux/c.h",
        "é[1]%/linux/z.h",
    ]
    assert found("{a,b}.txt") == ["a.txt", "{a,b}.txt"]
    assert found("[{]a,b}.{txt,md}") == ["{a,b}.txt"]
    assert found("{id}.{csv,h5}", "x{") == ["x{", "{id}.csv"]
    assert found("^a{1,2}.c", regex=True) == ["a.csv"]
    assert found("*.{csv,h5}", exclude="{a,b}.*") == ["{id}.csv"]


def test_braces_are_written_out_as_bash_does():
    chance = random.Random(1)

    def text(depth):
        if not depth or chance.random() < 0.3:
            return chance.choice(["a", "b.", "", "{c}"])
        return f"{text(depth - 1)}{{{','.join(text(depth - 1) for _ in range(chance.choice([2, 3])))}}}"

    texts = [f"x{text(3)}" for _ in range(50)]
    printed = output_of("bash", "-c", "\n".join(f"echo {each}" for each in texts)).decode().splitlines()
    assert [braces.expanded(each, r"\0") for each in texts] == list(map(shlex.split, printed))


def test_the_limit_on_patterns(found):
    digit = "{0,1,2,3,4,5,6,7,8,9}"
    assert (
        found(digit * 3)
        == found("{" * 1000 + "}" * 1000)
        == found([f"{n}{'?' * 46}" for n in range(1000)])
        == []
    )
    for patterns in ("{a,b}" * 800, "{a," * 1000 + "}" * 1000, [digit * 3, "a"], digit * 2 + "a" * 4000):
        with pytest.raises(UsageError, match="at most 1,000 patterns"):
            found(patterns)


def test_a_pattern_with_a_slash_starts_at_the_folder(arc, found, root):
    here = ["linux/a.h", "linux/deep/b.h"]
    for pattern in ("linux/*.h", "./linux/*.h", f"{root}/linux/*.h", "[l]inu?/*.h", "{linux,bsd}/*.h"):
        assert found(pattern, under=root) == here
    assert found("LINUX/*", under=root, ignore_case=True) == found("^linux/", under=root, regex=True) == here
    assert found("linux/*.h", under=root / "é[1]%") == ["é[1]%/linux/z.h"]
    assert found("{d.txt,linux/a.h}", under=root) == ["d.txt", "linux/a.h"]
    assert len(found("*/linux/*.h", under=root)) == 4
    assert sorted(relative(arc.grep("text", root, name="linux/*.{c,h}"), root)) == here
    assert "'linux/*.h' starts at /; '*/linux/*.h' matches at any depth" in arc.find("linux/*.h").note


def test_the_index_gives_each_hit_once(arc, monkeypatch):
    monkeypatch.setattr(parquet, "PART_ROWS", 24)
    monkeypatch.setattr(building, "LAG", 1)
    chance, machine = random.Random(2), Machine("h")
    names = sorted({"".join(chance.choices("abc", k=5)) for _ in range(150)})
    machine.scan(arc, [(f"d/{name}", b"") for name in names], content="none")
    monkeypatch.setattr(building, "LAG", 100)
    machine.scan(arc, [("d/aaaaaa", b"")], content="none")  # in a part that no index covers
    everything = column(arc.find(), "name")
    assert arc._state().sources[0].entries.indexes
    for count in (2, 2, 3, 3, 4, 8):
        pieces = (name[:3] for name in chance.sample(names, count))
        globs = ["aa*", *(chance.choice(["{}*", "*{}", "*{}*", "{}?a"]).format(piece) for piece in pieces)]
        wanted = sorted(name for name in everything if any(fnmatchcase(name, glob) for glob in globs))
        result = arc.find(globs)
        assert result._paths is not None and len(result) == len(wanted)
        assert sorted(result["name"]) == sorted(column(result, "name")) == wanted


def test_a_scans_excludes_take_braces_too(arc, root):
    arc.config("add", "exclude", "*.{key,pem}")
    make(root, dict.fromkeys(("a.csv", "a.h5", "a.key", "a.pem", "a.txt", "b.{csv,h5}"), ""))
    arc.ingest(root, exclude="*.{csv,h5}")
    assert relative(arc.find(kind="file"), root) == ["a.txt"]
