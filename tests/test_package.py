"""Installed outside the checkout, it runs the main job."""

import os
import re
import runpy
import shutil
import site
import sys

import pytest

from tests import system
from tests.support import CHECKOUT, make, output_of

MAIN_JOB = """
import fsarchive, sys
arc = fsarchive.demo()
print(fsarchive.__file__.startswith(sys.argv[1]), len(arc.find('*.bam')), 'function' in arc.browse()._esm)
"""


@pytest.mark.not_quick
@pytest.mark.parametrize("origin", ["wheel", "git", "no compiler"])
def test_an_installed_package(tmp_path, origin):
    git, uv, source, target = (
        system.program("git"),
        system.program("uv"),
        tmp_path / "source",
        tmp_path / "installed",
    )
    shutil.copytree(
        CHECKOUT / "fsarchive", source / "fsarchive", ignore=shutil.ignore_patterns("*.so", "__pycache__")
    )
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(CHECKOUT / name, source)
    # The libraries come from this environment, so that nothing is downloaded.
    offline = ["--offline", "--no-cache", "--no-build-isolation", "--python", sys.executable]
    if origin == "git":
        for step in (
            ["init"],
            ["add", "."],
            ["-c", "user.name=t", "-c", "user.email=t@example.org", "commit", "-m", "All"],
        ):
            output_of(git, *step, cwd=source)
        package, offline = f"git+file://{source}", offline[1:]
    else:
        compiler = {"CC": "false"} if origin == "no compiler" else {}
        output_of(uv, "build", "--wheel", *offline, source, env=os.environ | compiler)
        [package] = source.glob("dist/*.whl")
    output_of(uv, "pip", "install", "--no-deps", "--no-index", "--target", target, *offline, package)
    shutil.rmtree(source)

    # Without `site`, the checkout's own editable install is out of sight.
    def python(*arguments):
        path = os.pathsep.join([str(target), *site.getsitepackages()])
        return output_of(
            sys.executable, "-S", *arguments, cwd=tmp_path, env=os.environ | {"PYTHONPATH": path}
        ).decode()

    python(target / "bin/fsarchive", "ingest", make(tmp_path / "data", {"f": "bytes"}), "--content", "store")
    assert python(target / "bin/fsarchive", "cat", "data/f") == "bytes"
    assert python("-c", MAIN_JOB, target).split() == ["True", "72", "True"]
    assert origin != "no compiler" or "portable lister" in python("-m", "fsarchive", "--version")


def test_windows_gets_a_clear_message(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(ImportError, match=r"Linux and macOS.*WSL"):
        runpy.run_path(str(CHECKOUT / "fsarchive/__init__.py"))


def test_no_template_makes_a_table_under_a_fixed_name():
    """Only the scripts for stock DuckDB, and the SQLite file of chunks, may: their names are an interface."""
    making = {
        path.relative_to(CHECKOUT / "fsarchive").parts[0]
        for path in (CHECKOUT / "fsarchive").rglob("*.sql")
        if re.search(r"create (or replace )?(temp )?(table|view) \w", path.read_text())
    }
    assert making <= {"views", "contents"}
