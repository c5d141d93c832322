"""Finding a function by its name."""

import sys

import pytest

from fsarchive.derive import known
from fsarchive.errors import MissingExtraError, UsageError

MODULE = """
def lines(file):
    return len(file.readlines())

def marked(file):
    return 1

marked.version, marked.where = 2, "ext = 'h5'"
LIMIT = 3
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder, with the module `lab_tools`."""
    (tmp_path / "lab_tools.py").write_text(MODULE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [each for each in sys.path if each not in ("", ".")])
    yield tmp_path
    sys.modules.pop("lab_tools", None)


def install(folder, package, **entries):
    record = folder / f"{package}-1.0.dist-info"
    record.mkdir()
    (record / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.0\n")
    lines = [f"{name} = {value}\n" for name, value in entries.items()]
    (record / "entry_points.txt").write_text("[fsarchive.derive]\n" + "".join(lines))
    sys.path.append(str(folder))


def test_a_package_adds_functions_but_replaces_no_built_in_one(folder):
    built_in = known.names()
    install(folder, "lab", lines="lab_tools:lines", marked="lab_tools:marked", format="lab_tools:lines")
    assert known.names() == built_in | {
        "lines": "lab_tools:lines, of the package lab",
        "marked": "lab_tools:marked, of the package lab",
    }
    assert "lab_tools" not in sys.modules
    assert known.find("lines") == known.Known(sys.modules["lab_tools"].lines, None, None)
    assert known.find("marked") == known.Known(sys.modules["lab_tools"].marked, "2", "ext = 'h5'")
    assert known.find("format").function is not sys.modules["lab_tools"].lines


def test_a_name_must_mean_one_function(folder):
    install(folder, "lab", lines="lab_tools:lines")
    install(folder, "other", lines="lab_tools:marked")
    with pytest.raises(UsageError, match="lab_tools:lines and lab_tools:marked; uninstall one"):
        known.find("lines")
    with pytest.raises(UsageError, match="installed: format, image, lines, members, sensitive, table"):
        known.find("formats")


def test_a_module_in_the_working_folder_is_found(folder):
    assert known.imported("lab_tools:marked") == known.Known(
        sys.modules["lab_tools"].marked, "2", "ext = 'h5'"
    )


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ("lab_tools", "is not module:name"),
        ("lab_tools.py:lines", "write mine:count"),
        ("a/b:c", "is not module:name"),
        ("absent:lines", "No module named 'absent'"),
        ("lab_tools:line", r"lab_tools\.py: AttributeError.*'line'"),
        ("lab_tools:LIMIT", "name a function"),
        ("script:f", "cannot import script:f: SystemExit"),
        ("colorsys:f", r"python[\d.]+/colorsys\.py"),
    ],
)
def test_a_bad_reference_says_what_is_wrong(folder, reference, message):
    for name in ("script.py", "colorsys.py"):
        (folder / name).write_text("raise SystemExit(2)")
    with pytest.raises(UsageError, match=message):
        known.imported(reference)


def test_a_missing_library_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "PIL", None)
    with pytest.raises(MissingExtraError, match=r"need PIL.*\[derive\]"):
        known.find("image")
