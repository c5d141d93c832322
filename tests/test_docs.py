"""The docs against the product. `python -m tests.test_docs` writes the generated references."""

import inspect
import os
import re
import shlex
import time

import pytest

import fsarchive
from fsarchive import Archive, NotFoundError
from fsarchive.cli.app import TASKS
from tests import references, system
from tests.references import COMMANDS
from tests.support import CHECKOUT, COMMAND, make, output_of

PAGES = [*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/*.md")]


@pytest.mark.parametrize("page", references.PAGES, ids=lambda page: page.stem)
def test_the_generated_references_are_current(page):
    assert page.read_text().partition(references.MARK)[2] == references.PAGES[page]()


def test_the_command_reference_leads_to_each_option_of_the_help(cli):
    page = (CHECKOUT / "docs/commands.md").read_text()
    sections = dict(part.split("\n", 1) for part in page.split("\n### ")[1:])

    def flags(text):
        return set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", text))

    def explained(section):
        return flags(" ".join(re.findall(r"(?m)^- `(.*?)`: \S", section)))

    shared = explained("".join(text for title, text in sections.items() if title not in COMMANDS))
    for name in COMMANDS:
        own, _, taken = sections[name].partition("\nShared: ")
        groups = "".join(sections[title] for title in re.findall(r"\[(\w+)\]", taken))
        in_help = flags(" ".join(re.findall(r"(?m)^  (-.*?)(?:  |$)", cli(name, "--help").out)))
        assert flags(taken) <= shared
        assert explained(own + groups) | flags(taken) == in_help - {"--archive", "--help"}, name


def test_the_python_reference_names_all_that_is_public():
    page = (CHECKOUT / "docs/python-reference.md").read_text()
    for name in set(fsarchive.__all__) - {"__version__", *references.SORTED_TABLES}:
        assert re.search(rf"(?m)^(### {name}$|#### fsarchive\.{name}$|- `{name}\()", page), name
    for prefix, kind in {"arc": Archive, "result": fsarchive.Result}.items():
        fields = getattr(kind, "__dataclass_fields__", ())
        for name in set(dir(kind)) - {*fields, *references.INTERNAL}:
            assert name.startswith("_") or re.search(
                rf"(?m)^#### {prefix}\.{name}\n\n(`.*`\n\n)?+[^#\s]", page
            ), name


@pytest.mark.parametrize("name", references.SORTED_TABLES)
def test_the_page_on_sorted_tables_has_the_signatures(name):
    signature = references.signature(getattr(fsarchive, name))
    assert f"`{name}{signature}`" in (CHECKOUT / "docs/sorted-tables.md").read_text()


def test_each_command_has_an_example_and_a_documented_method():
    for name, command in COMMANDS.items():
        assert f"fsarchive {name}" in command.help
        assert inspect.getdoc(getattr(Archive, name, None) or getattr(Archive, f"{name}_"))


def test_the_help_lists_each_command_under_one_task(cli):
    listed = re.findall(r"(?m)^  ([a-z]+)  ", cli("--help").out)
    assert listed == " ".join(TASKS.values()).split() and sorted(listed) == sorted(COMMANDS)


def test_a_host_without_its_colon_gets_a_hint(arc, root):
    arc.ingest(make(root, {"file": ""}), host="disk1")
    for typed, meant in {"disk1": "disk1:", f"disk1{root}": f"disk1:{root}"}.items():
        with pytest.raises(NotFoundError, match=f"write {re.escape(meant)}$"):
            arc.ls(typed)
        assert len(arc.ls(meant)) == 1


def assert_leads_somewhere(origin, linked, anchor):
    assert linked.exists(), f"{origin} links to {linked}"
    if anchor:
        headings = re.findall(r"(?m)^#+ (.*)", re.sub(r"(?s)```.*?```", "", linked.read_text()))
        anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
        assert anchor in anchors, f"{origin} links to {linked}#{anchor}"


def test_links_lead_somewhere():
    for page in (*PAGES, *CHECKOUT.glob("notebooks/*.ipynb")):
        for target, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)#?([\w-]*)\)", page.read_text()):
            assert_leads_somewhere(page, page.parent / target if target else page, anchor)


def test_the_pages_that_the_code_cites_exist():
    for path in CHECKOUT.glob("fsarchive/**/*"):
        if path.suffix in (".py", ".sql", ".js", ".c"):
            for target, anchor in re.findall(r"(docs/[\w-]+\.md)#?([\w-]*)", path.read_text()):
                assert_leads_somewhere(path, CHECKOUT / target, anchor)


def test_the_readme_lists_every_page():
    readme = (CHECKOUT / "README.md").read_text()
    assert [page.name for page in CHECKOUT.glob("docs/*.md") if f"](docs/{page.name})" not in readme] == []


def run_recipe(title, root):
    """The commands under a heading of contents.md, with its folders moved into `root`."""
    script = re.search(rf"(?s)## {title}\n.*?```sh\n(.*?)```", (CHECKOUT / "docs/contents.md").read_text())[1]
    script = re.sub(r" (/data|/mnt|/scratch)\b", rf" {root}\1", script)
    output_of("bash", "-ec", f'fsarchive() {{ {shlex.join(COMMAND)} "$@"; }}\n{script}')
    return {str(path.relative_to(root)): path.read_text() for path in root.rglob("*") if path.is_file()}


def test_the_recipe_that_frees_space(root):
    kept = {"data/originals/a": "1", "data/originals/b": "1", "data/other": "2"}
    assert run_recipe("Free space", make(root, kept | {"data/-copy\n": "1"})) == kept


def test_the_recipe_that_consolidates_disks(root, disk):
    system.program("rsync")
    make(disk().plug(root / "mnt/old").folder, {"renamed": "1", "d/only\n": "22", "clash": "old"})
    make(disk().plug(root / "mnt/new").folder, {"f": "1", "clash": "new"})
    expected = {"f": "1", "clash": "new", "from-old/clash": "old", "from-old/d/only\n": "22"}
    assert run_recipe("Consolidate disks", root) == {
        f"mnt/new/{path}": text for path, text in expected.items()
    }


def test_the_recipe_that_purges_scratch(root):
    make(root / "scratch", dict.fromkeys(("cold", "read", "fresh", "d/keep/cold"), ""))
    for name, times in {"cold": (0, 0), "d/keep/cold": (0, 0), "read": (time.time(), 0)}.items():
        os.utime(root / "scratch" / name, times)
    assert sorted(run_recipe("Purge scratch", root)) == [
        "scratch/d/keep/cold",
        "scratch/fresh",
        "scratch/read",
    ]


if __name__ == "__main__":
    references.write()
