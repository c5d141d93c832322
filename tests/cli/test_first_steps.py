"""What a newcomer tries first."""

import json
import pydoc

import pytest

import fsarchive
from fsarchive.options import options_of
from fsarchive.reports.catalogue import EVERY
from tests.support import make


def test_scan_suggests_ingest(cli, root):
    assert "`fsarchive ingest FOLDER`" in cli("scan", root, status=2).err


def test_config_add_can_be_the_first_command(cli, root):
    added = cli("config", "add", make(root, {"file": ""}), "--format", "json")
    assert "Made a new archive" in added.err and json.loads(added.out)[0]["value"] == str(root)
    cli("ingest")
    assert fsarchive.open().find("file")["path"] == [f"{root}/file"]


@pytest.mark.parametrize(
    ("words", "status"),
    [
        ("list", 1),
        ("remove content", 1),
        ("add", 2),
        ("add colour red", 2),
        ("add content all", 2),
        ("add derive no", 2),
    ],
)
def test_any_other_first_config_makes_no_archive(cli, tmp_path, words, status):
    cli("config", *words.split(), status=status)
    assert not (tmp_path / "test.fsa").exists()


def test_help_lists_each_report_with_its_purpose_and_options(demo):
    entries = pydoc.plain(pydoc.render_doc(demo.report)).split("\n    - `")
    for name, report in EVERY.items():
        entry = next(each for each in reversed(entries) if each.startswith(f"{name}`: "))
        assert entry.splitlines()[0].endswith(".")
        assert all(f"`{each.name}`" in entry for each in options_of(report) if each.help)
