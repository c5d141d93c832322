"""The generated parts of the docs. Each follows the heading `MARK` on its page."""

import dataclasses
import inspect
import re
import textwrap
from functools import cached_property
from types import UnionType
from typing import Union, get_args, get_origin

import typer

import fsarchive
from fsarchive.api.browsing import Widgets
from fsarchive.api.scanning import Places
from fsarchive.cli import app  # noqa: F401 (it registers the commands)
from fsarchive.cli import commands as command_line
from fsarchive.parquet_tools.tables import Input, KeyNames
from fsarchive.query.find import Found
from fsarchive.query.moments import When
from fsarchive.query.places import Typed
from fsarchive.times import Moment
from fsarchive.views.filter import Tagged, Whose
from tests.support import CHECKOUT

MARK = "## Reference\n"
INTERNAL = ("requests", "holding", "for_display")
COMMANDS = {name: command_line.built(name) for name in command_line.COMMANDS}
ALIASES = {
    "When": When,
    "Moment": Moment,
    "Typed": Typed,
    "Tagged": Tagged,
    "Whose": Whose,
    "Places": Places,
    "Input": Input,
    "KeyNames": KeyNames,
}


class Verbatim(str):
    __repr__ = str.__str__


def commands():
    pages = []
    for name, command in sorted(COMMANDS.items()):
        context = typer.Context(
            command, info_name=f"fsarchive {name}", terminal_width=110, max_content_width=110
        )
        pages.append(f"\n### {name}\n\n```\n{command.get_help(context)}\n```\n")
    return "".join(pages)


def python():
    public = {name: getattr(fsarchive, name) for name in fsarchive.__all__}
    parts = ["### Functions"]
    parts += [described(f"fsarchive.{name}", f) for name, f in public.items() if inspect.isfunction(f)]
    for prefix, kind in {
        "arc": fsarchive.Archive,
        "arc.widgets": Widgets,
        "result": fsarchive.Result,
        "found": Found,
        "comparison": fsarchive.Comparison,
        "scan": fsarchive.Scan,
    }.items():
        parts += [f"### {kind.__name__}", inspect.getdoc(kind), *members(prefix, kind)]
    errors = [
        f"| `{name}` | {', '.join(f'`{base.__name__}`' for base in kind.__bases__)} | {kind.__doc__} |"
        for name, kind in public.items()
        if inspect.isclass(kind) and issubclass(kind, Exception)
    ]
    parts += ["### Errors", "\n".join(["| error | derives from | meaning |", "|---|---|---|", *errors])]
    return "\n" + "\n\n".join(parts) + "\n"


def members(prefix, kind):
    """A member is for users if its name is public and it has a docstring."""
    if kind is fsarchive.Scan:
        yield "Its fields are " + ", ".join(f"`{field.name}`" for field in dataclasses.fields(kind)) + "."
        return
    inherited = dir(fsarchive.Result) if fsarchive.Result in kind.__bases__ else []
    for name, member in inspect.getmembers(kind):
        if name.startswith("_") or name in inherited or name in INTERNAL:
            continue
        if inspect.isfunction(member) and member.__doc__:
            yield described(f"{prefix}.{name}", member)
        elif isinstance(member, property | cached_property) and member.__doc__:
            yield f"#### {prefix}.{name}\n\n{inspect.getdoc(member)}"


def short(annotation):
    """A type, with the short names that the page explains, and the same with every Python."""
    if isinstance(annotation, str):
        return annotation
    members = list(get_args(annotation)) if get_origin(annotation) in (Union, UnionType) else [annotation]
    found = []
    for name, alias in ALIASES.items():
        if set(get_args(alias)) <= set(members):
            found.append(name)
            members = [each for each in members if each not in get_args(alias)]
    members.sort(key=lambda each: each is type(None))
    found += (each.__name__ if type(each) is type else str(each) for each in members)
    return re.sub(r"\b(collections\.abc|typing|datetime|fsarchive[\w.]*)\.", "", " | ".join(found)).replace(
        "NoneType", "None"
    )


def described(name, function):
    signature = inspect.signature(function)
    parameters = [
        each.replace(annotation=Verbatim(short(each.annotation).replace(" ", "\xa0")))
        for each in signature.parameters.values()
        if each.name != "self"
    ]
    # No-break spaces let a line end only between arguments.
    arguments = str(inspect.Signature(parameters)).replace(" = ", "=").replace(": ", ":\xa0")
    arguments = arguments.replace(repr(print), "print")
    signature = f"{name}{arguments}\xa0->\xa0{short(signature.return_annotation)}"
    lines = textwrap.fill(
        signature, 110, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False
    )
    lines = lines.replace("\xa0", " ")
    return f"#### {name}\n\n```\n{lines}\n```\n\n{inspect.getdoc(function)}"


PAGES = {CHECKOUT / "docs/commands.md": commands, CHECKOUT / "docs/python-reference.md": python}


def write():
    for page, generate in PAGES.items():
        page.write_text(page.read_text().partition(MARK)[0] + MARK + generate())
