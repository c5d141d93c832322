import compileall
import os
import shutil
import venv
import zipfile

import pytest

import fsarchive
from fsarchive.tables.index import building
from fsarchive.units import format_size
from tests import system
from tests.support import Link, column, make, only, output_of, relative

TAG = {"CACHEDIR.TAG": "Signature: 8a477f597d28d172789f06886806bc55"}
VENV = {"pyvenv.cfg": "home = /usr/bin", "bin/activate": "x", "lib/python3.11/site-packages/six.py": "x"}
CONDA = {"conda-meta/history": "", "bin/zstd": "x", "lib/libz.so.1": "x"}
CMAKE = {"CMakeCache.txt": "x", "cmake_install.cmake": "x", "CMakeFiles/a.dir/a.o": "x", "libx.a": "x"}
CARGO = TAG | {".rustc_info.json": "x", "debug/deps/a.rlib": "x", "debug/a.d": "x"}
BYTECODE = {"a.py": "x", "__pycache__/a.cpython-311.pyc": "x"}

# Each folder, and what is listed of it.
CASES = {
    "venv": (VENV | TAG | {".gitignore": "*", "done": "", "lib/python3.11": BYTECODE}, ["."]),
    "venv in a project": (VENV | BYTECODE, ["__pycache__"]),
    "uv venv among data": (VENV | TAG | {"run1/a.dat": "x"}, []),
    "venv in a repository": (VENV | {".git/HEAD": "x"}, []),
    "venv among a project's lib": (VENV | {"lib/mine.py": "x"}, []),
    "venv with results": (VENV | {"bin/results.csv": "x"}, []),
    "venv in .local": (VENV | {"share/keyrings/login": "x"}, []),
    "venv with a checkout": (VENV | {"lib/python3.11/site-packages/mine/.git": "gitdir: x"}, []),
    "marker is a folder": ({"pyvenv.cfg": {}, "bin/a": "x"}, []),
    "marker is a link": ({"pyvenv.cfg": Link("../venv/pyvenv.cfg"), "bin/a": "x"}, []),
    "conda": (CONDA, ["."]),
    "conda base": (
        CONDA | {"condabin/conda": "x", "envs/a": CONDA, "envs/b": CONDA | {"a.csv": "x"}},
        ["envs/a"],
    ),
    "conda without history": ({"conda-meta/a.json": "x"}, []),
    "npm": (
        {"package.json": "{}", "node_modules/a": {"package.json": "{}", "node_modules/b/c": "x"}},
        ["node_modules"],
    ),
    "global npm": ({"node_modules/npm": {"package.json": "{}", "node_modules/b/c": "x"}}, []),
    "npm with notes": ({"package.json": "{}", "node_modules/notes.txt": "x"}, []),
    "cmake": (CMAKE | {"sub": CMAKE}, ["."]),
    "cmake in source": (CMAKE | {"src/CMakeLists.txt": "x"}, ["CMakeFiles"]),
    "cmake with results": (CMAKE | {"out/deep/down/results": "x"}, ["CMakeFiles"]),
    "meson": ({"meson-private/coredata.dat": "x", "build.ninja": "x", "a.p/a.c.o": "x"}, ["."]),
    "cargo": ({"target": CARGO}, ["target"]),
    "cargo with results": ({"target": CARGO | {"debug/out.dat": "x"}}, []),
    "cargo with a thesis": ({"target": CARGO | {"tmp/thesis.docx": "x"}}, []),
    "maven": ({"pom.xml": "x", "target": {"classes/A.class": "x", "a.jar": "x"}}, ["target"]),
    "only names": ({"build/a.o": "x", "target/a.jar": "x", "CMakeFiles/a.log": "x"}, []),
    "bytecode with data": (BYTECODE | {"__pycache__/a.npy": "x"}, []),
    "bytecode without sources": ({"__pycache__/a.cpython-311.pyc": "x"}, []),
    "cache <b>'\n": ({"target": TAG | {"blob.bin": "x", "sdists-v9/.git": "", "x": VENV}}, ["target"]),
    "short tag": ({"CACHEDIR.TAG": TAG["CACHEDIR.TAG"][:-1], "blob": "x"}, []),
    "tagged project": (TAG | {"paper/thesis.tex": "x"}, []),
    "tagged photos": (TAG | {"a.CR2": "x"}, []),
    "tagged scratch": (TAG | {"a/b/.hg/store": "x", "a/env": VENV}, ["a/env"]),
}
TREE = {name: tree for name, (tree, _) in CASES.items()}


def du(*folders):
    """Each folder's bytes, with a file counted in the first that has it."""
    lines = output_of(system.gnu("du"), "-s0B1", *folders).split(b"\0")[:-1]
    return {os.fsdecode(path): int(size) for size, path in (line.split(b"\t", 1) for line in lines)}


def listed(result):
    return dict(result.select("path", "allocated").rows())


def test_only_folders_that_hold_nothing_else_are_listed(prebuilt):
    arc, root = prebuilt(TREE)
    found = arc.report("rebuildable")
    assert listed(found) == du(*(root / name / each for name, (_, its) in CASES.items() for each in its))
    assert "with notes/node_modules (notes.txt)" in arc.report("rebuildable", root / "npm with notes").note
    assert (
        f"{len(found)} folders again, with {format_size(sum(listed(found).values()))}"
        in arc.report("summary").html()
    )


def test_a_place_may_be_such_a_folder_or_lie_in_one(prebuilt):
    arc, root = prebuilt(TREE)
    row = only(arc.report("rebuildable", root / "npm/node_modules"))
    assert (row["what"], row["marker"], row["files"]) == ("npm packages", "../package.json", 2)
    assert row["owner"] == root.owner()
    assert relative(arc.report("rebuildable", root / "venv/lib"), root) == ["venv/lib/python3.11/__pycache__"]
    assert not arc.report("rebuildable", root / "venv/pyvenv.cfg")


@pytest.mark.not_quick
def test_what_real_tools_make(arc, root):
    project = "cmake_minimum_required(VERSION 3.10)\nproject(x C)\nadd_executable(hello m.c)"
    make(
        root,
        {"py/a.py": "", "js/package.json": "{}", "dep/package.json": '{"name": "d", "version": "1.0.0"}'},
    )
    make(root, {"c": {"CMakeLists.txt": project, "m.c": "int main() {}"}})
    venv.create(root / "env", symlinks=True)
    compileall.compile_dir(root / "py", quiet=1)
    npm = ("--offline", "--no-audit", "--no-update-notifier", "--cache", root.parent / "npm")
    output_of(system.program("npm"), "install", "../dep", *npm, cwd=root / "js")
    output_of(system.program("cmake"), "-B", "build", cwd=root / "c")
    output_of(system.program("cmake"), "--build", "build", cwd=root / "c")
    shutil.copytree(root / "py", root / "project", ignore=shutil.ignore_patterns("__pycache__"))
    venv.create(root / "project", symlinks=True)
    arc.ingest(root)
    made = ("env", "py/__pycache__", "js/node_modules", "c/build")
    assert listed(arc.report("rebuildable")) == du(*(root / each for each in made))


@pytest.mark.parametrize("is_indexed", [False, True])
def test_hard_links_count_once(arc, root, monkeypatch, is_indexed):
    monkeypatch.setattr(building, "LAG", 0 if is_indexed else 5)
    make(root, {"a": CONDA, "b": CONDA, "pkgs/big": "x" * 65536, "a/lib/shared": "x" * 32768})
    for name in ("a/lib/big", "a/bin/big", "b/lib/big"):
        os.link(root / "pkgs/big", root / name)
    os.link(root / "a/lib/shared", root / "b/lib/shared")
    arc.ingest(root)
    assert any(source.entries.indexed for source in arc._state().sources) == is_indexed
    found = arc.report("rebuildable")
    assert listed(found) == du(root / "a", root / "b") and "would not free 64.0 KiB" in found.note
    assert listed(arc.report("rebuildable", root / "b")) == du(root / "b")


def test_a_folder_must_be_known_in_full(arc, root):
    make(root, TAG | {"whole": VENV, "unread": VENV, "labelled": VENV})
    with zipfile.ZipFile(root / "a.zip", "w") as packed:
        packed.writestr("env/pyvenv.cfg", "x")
    (root / "unread/lib/python3.11").chmod(0)
    with system.without_root_powers():
        arc.ingest(root)
    arc.ingest(root / "labelled/lib/python3.11", vis="hr")
    arc.ingest(f"zip::{root}/a.zip")
    assert relative(arc.report("rebuildable"), root) == ["whole"]
    assert relative(fsarchive.open(arc.path, auths="hr").report("rebuildable"), root) == ["labelled", "whole"]


def test_a_root_is_never_listed(arc, root):
    arc.ingest(make(root, VENV))
    assert not arc.report("rebuildable")


def test_the_past_filters_and_a_users_view(arc, top):
    root = top
    make(root, {"open": VENV, "closed": VENV, "hiding": VENV | {"notes.txt": "x"}, "was": VENV})
    os.chown(root / "open/bin/activate", 4321, 0)
    (root / "closed/lib/python3.11").chmod(0o700)
    os.chown(root / "hiding/pyvenv.cfg", 4321, 0)
    (root / "hiding").chmod(0o711)
    arc.ingest(root)
    make(root, {"was/notes.txt": "x"})
    arc.ingest(root)
    first = min(column(arc.scans(), "scanned_at"))
    assert relative(arc.report("rebuildable"), root) == ["closed", "open"]
    assert relative(arc.report("rebuildable", at=first), root) == ["closed", "open", "was"]
    assert relative(arc.report("rebuildable", owner="root"), root) == ["closed"]
    view = fsarchive.open(arc.path, as_user="4321:4321").report("rebuildable")
    assert relative(view, root) == ["open"]
