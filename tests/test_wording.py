"""Messages name options as the caller would write them."""

import ast
import inspect
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import fsarchive
from fsarchive.errors import command_line, option
from fsarchive.reports.by_name import REPORTS
from fsarchive.reports.summary import summary
from tests.support import make

PACKAGE = Path(fsarchive.__file__).parent


@pytest.fixture(scope="module")
def modules():
    """The source of all that Python callers can reach."""
    files = [file for file in PACKAGE.rglob("*.py") if file.parent != PACKAGE / "cli"]
    return {file: ast.parse(file.read_text()) for file in files}


def texts(node):
    """Each string in the code, apart from docstrings. An f-string comes whole."""
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    elif isinstance(node, ast.JoinedStr):
        yield "".join(part.value if isinstance(part, ast.Constant) else "x" for part in node.values)
    if not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
        for child in ast.iter_child_nodes(node):
            if not (isinstance(node, ast.JoinedStr) and isinstance(child, ast.Constant)):
                yield from texts(child)


def mentions(node):
    return [n for n in ast.walk(node) if isinstance(n, ast.Call) and getattr(n.func, "id", "") == "option"]


@pytest.mark.parametrize(
    ("arguments", "flag", "keyword"),
    [
        (("yes", True), "--yes", "yes=True"),
        (("keep_last", 3), "--keep-last 3", "keep_last=3"),
        (("max_depth", 0), "--max-depth 0", "max_depth=0"),
        (("root", "/a b"), "--root '/a b'", "root='/a b'"),
        (("from_",), "--from", "from_="),
        (("map", {"path": "Full"}), "--map path=Full", "map={'path': 'Full'}"),
    ],
)
def test_an_option_is_a_flag_in_all_threads_of_a_command_and_only_then(arguments, flag, keyword):
    with command_line(), ThreadPoolExecutor(1) as pool:
        assert pool.submit(option, *arguments).result() == flag
    assert option(*arguments) == keyword


def test_no_message_spells_an_option_by_hand(modules):
    by_hand = [
        (file.name, text)
        for file, module in modules.items()
        for text in texts(module)
        # A flag that stands alone is a word of a command that is being built.
        if " " in text and re.search(r"(?<![\w-])--[a-z]", re.sub(r"`[a-z][^`]*`", "", text))
    ]
    assert not by_hand


def test_no_option_is_spelt_at_import_when_there_is_no_caller_yet(modules):
    for file, module in modules.items():
        for statement in module.body:
            assert isinstance(statement, ast.FunctionDef | ast.ClassDef) or not mentions(statement), file


def test_every_argument_that_a_message_names_exists(modules):
    methods = [method for _, method in inspect.getmembers(fsarchive.Archive, inspect.isfunction)]
    methods += [fsarchive.compact, summary, *REPORTS.values()]
    arguments = {name for method in methods for name in inspect.signature(method).parameters}
    named = [call.args[0] for module in modules.values() for call in mentions(module)]
    assert {name.value for name in named if isinstance(name, ast.Constant)} <= arguments


def test_python_and_the_command_line_each_get_their_own_words(arc, root, cli):
    arc.ingest(make(root, {"file": ""}))
    lazy = arc.find("il")
    assert "--contains" in cli("find", "il").err and "contains=True" in repr(lazy)
    with pytest.raises(fsarchive.ConfirmationError, match="add yes=True"):
        arc.forget(root)


def test_a_path_that_looks_like_an_option_is_quoted_as_it_is(arc, root):
    arc.ingest(make(root, {"file": ""}))
    with pytest.raises(fsarchive.NotFoundError, match="old --yes"):
        arc.ls(root / "old --yes")
