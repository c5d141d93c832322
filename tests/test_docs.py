"""The docs against the product. `python -m tests.test_docs` writes the command reference."""

import re
import shlex
import shutil

import typer

from fsarchive import Archive
from fsarchive.cli.app import app
from tests.support import CHECKOUT

PAGE = CHECKOUT / "docs/commands.md"
MARK = "## Reference\n"
COMMANDS = typer.main.get_command(app).commands


def reference():
    pages = []
    for name, command in sorted(COMMANDS.items()):
        context = typer.Context(
            command, info_name=f"fsarchive {name}", terminal_width=110, max_content_width=110
        )
        pages.append(f"\n### {name}\n\n```\n{command.get_help(context)}\n```\n")
    return "".join(pages)


def test_the_command_reference_is_current():
    assert PAGE.read_text().partition(MARK)[2] == reference()


def test_each_command_has_an_example_and_a_method():
    for name, command in COMMANDS.items():
        assert f"fsarchive {name}" in command.help
        assert hasattr(Archive, name) or hasattr(Archive, f"{name}_")


def test_links_lead_somewhere():
    for page in (CHECKOUT / "README.md", CHECKOUT / "CHANGELOG.md", *CHECKOUT.glob("docs/*.md")):
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), f"{page.name} links to {target}"
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text()) if anchor else []
            assert not anchor or anchor in [
                re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings
            ]


def test_the_readmes_first_screen(cli, tmp_path, monkeypatch):
    shutil.copytree(CHECKOUT / "data-samples", tmp_path / "data-samples")
    shell, python = re.findall(r"(?s)```\w+\n(.*?)```", (CHECKOUT / "README.md").read_text())[:2]
    commands = [
        shlex.split(line, comments=True)[1:] for line in shell.splitlines() if line.startswith("fsarchive")
    ]
    for arguments in (arguments for arguments in commands if arguments != ["serve"]):
        assert cli(*arguments, cwd=tmp_path, status=int(arguments[0] == "compare")).out
    exec(python, {})


if __name__ == "__main__":
    PAGE.write_text(PAGE.read_text().partition(MARK)[0] + MARK + reference())
