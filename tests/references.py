"""The generated parts of the docs. Each follows the heading `MARK` on its page."""

import dataclasses
import inspect
import re
from collections import Counter
from functools import cached_property
from inspect import Parameter
from typing import NamedTuple

import typer

import fsarchive
from fsarchive.api.browsing import Widgets
from fsarchive.cli import app  # noqa: F401 (it registers the commands)
from fsarchive.cli import commands as command_line
from fsarchive.query.find import Found
from tests.support import CHECKOUT

MARK = "## Reference\n"
COMMANDS = {name: command_line.built(name) for name in command_line.COMMANDS}

# A command that takes all the options of a group names only the group.
GROUPS = {
    "Output": ("--format", "--output"),
    "Labels": ("--auths", "--all-auths"),
    "Viewer": ("--as", "--as-host"),
    "Filters": ("--tag", "--owner", "--group", "--type", "--age", "--derived"),
    "Selection": (
        "--min-size",
        "--max-size",
        "--older-than",
        "--newer-than",
        "--time",
        "--exclude",
        "--inside",
    ),
}
# The help of arguments that the usage line and the top of the page explain.
OBVIOUS = ("What to do.", "PATH or HOST:PATH.", "PATH or HOST:PATH; by default the whole archive.")
REPEATS = " Repeat for more."

KEYWORD_GROUPS = {
    title: [flag.removeprefix("--").replace("-", "_") for flag in GROUPS[title]]
    for title in ("Filters", "Selection")
}
CLASSES = {
    "arc": fsarchive.Archive,
    "arc.widgets": Widgets,
    "result": fsarchive.Result,
    "found": Found,
    "comparison": fsarchive.Comparison,
}
INTERNAL = ("requests", "of", "holding", "for_display")
SORTED_TABLES = ("write_sorted", "sorted_union", "merge_join")  # docs/sorted-tables.md has these


class Row(NamedTuple):
    """An option or an argument, as the page explains it."""

    flag: str  # empty for an argument
    term: str
    meaning: str

    def __str__(self):
        return f"- `{self.term}`: {self.meaning}"


def commands():
    rows = {name: rows_of(command) for name, command in sorted(COMMANDS.items())}
    shared = shared_options(rows.values())
    ungrouped = sorted(set(shared).difference(*GROUPS.values()))
    parts = []
    for title, flags in {**GROUPS, "Other shared options": ungrouped}.items():
        parts += [f"### {title}", lines(shared[flag] for flag in flags)]
    for name, its_rows in rows.items():
        parts += command_section(name, its_rows, shared)
    return page_of(parts)


def rows_of(command):
    rows = []
    for each in command.params:
        if each.param_type_name == "argument":
            if each.help not in OBVIOUS:
                rows.append(Row("", each.metavar, each.help))
        elif each.name != "archive":  # every command takes it
            term = each.get_help_record(typer.Context(command))[0].replace(" / ", "/")
            term = re.sub("[<>]", "", term) + ("..." if each.multiple else "")
            meaning = each.help.removesuffix(REPEATS)
            if each.envvar:
                meaning += f" By default `${each.envvar}`."
            rows.append(Row(each.opts[0], term, meaning))
    return sorted(rows, key=lambda row: bool(row.flag))  # the arguments first


def shared_options(rows_of_each_command):
    """For each flag, its most common meaning, if several commands have that."""
    counts = Counter(row for rows in rows_of_each_command for row in rows if row.flag)
    shared = {}
    for row, count in counts.most_common():
        if count > 1:
            shared.setdefault(row.flag, row)
    return shared


def command_section(name, rows, shared):
    command = COMMANDS[name]
    description, _, examples = command.help.partition("\b\n")
    description = one_line(description)
    if arguments := command.collect_usage_pieces(typer.Context(command))[1:]:
        usage = re.sub("[{}]", "", " ".join([name, *arguments]))
        description = f"`{usage}`: {description}"
    own = [row for row in rows if row != shared.get(row.flag)]
    groups, flags = grouped([row.flag for row in rows if row not in own], GROUPS)
    taken = [*(f"`{flag}`" for flag in flags), *(f"[{title}](#{title.lower()})" for title in groups)]
    parts = [f"### {name}", description, f"```\n{examples}\n```", lines(own)]
    if taken:
        parts.append(f"Shared: {', '.join(taken)}.")
    return parts


def grouped(options, groups):
    """The titles of the groups that are whole among the options, and the options that are in none of those."""
    titles = [title for title, group in groups.items() if set(group) <= set(options)]
    return titles, [each for each in options if not any(each in groups[title] for title in titles)]


def python():
    public = {name: getattr(fsarchive, name) for name in fsarchive.__all__ if name not in SORTED_TABLES}
    functions = (
        entry(f"fsarchive.{name}", each) for name, each in public.items() if inspect.isfunction(each)
    )
    parts = ["### Functions", *functions]
    for prefix, kind in CLASSES.items():
        entries = (entry(f"{prefix}.{name}", member) for name, member in members(kind).items())
        parts += [f"### {kind.__name__}", summary(kind), *entries]
    fields = ", ".join(f"`{field.name}`" for field in dataclasses.fields(fsarchive.Scan))
    parts += ["### Scan", f"{summary(fsarchive.Scan)} Its fields are {fields}."]
    errors = (
        f"- `{name}({', '.join(base.__name__ for base in kind.__bases__)})`: {summary(kind)}"
        for name, kind in public.items()
        if inspect.isclass(kind) and issubclass(kind, Exception)
    )
    return page_of([*parts, "### Errors", lines(errors)])


def members(kind):
    """The public methods and properties, without those that the section on `Result` has."""
    inherited = dir(fsarchive.Result) if fsarchive.Result in kind.__bases__ else []
    return {
        name: member
        for name, member in inspect.getmembers(kind)
        if not (name.startswith("_") or name in inherited or name in INTERNAL)
        and (inspect.isfunction(member) or isinstance(member, property | cached_property))
    }


def entry(name, member):
    if not inspect.isfunction(member):
        return f"#### {name}\n\n{summary(member)}"
    return f"#### {name}\n\n`{name}{signature(member)}`\n\n{summary(member)}"


def signature(function):
    """With the type of what it returns, and without those of its parameters."""
    whole = inspect.signature(function)
    titles, kept = grouped([name for name in whole.parameters if name != "self"], KEYWORD_GROUPS)
    parameters = [whole.parameters[name].replace(annotation=Parameter.empty) for name in kept]
    parameters += (Parameter(title.upper(), Parameter.KEYWORD_ONLY) for title in titles)
    arguments = str(inspect.Signature(sorted(parameters, key=lambda each: each.kind)))
    returned = whole.return_annotation
    text = returned if isinstance(returned, str) else inspect.formatannotation(returned)
    text = re.sub(r"\b(collections\.abc|typing|pathlib[\w.]*|pyarrow\.lib|_io|fsarchive[\w.]*)\.", "", text)
    return f"{arguments.replace(repr(print), 'print')} -> {text}"


def summary(member):
    """The docstring as it was written: `help()` adds the options' meanings, which commands.md has."""
    return one_line(inspect.getdoc(inspect.unwrap(member)))


def one_line(text):
    return " ".join(text.split())


def lines(items):
    return "\n".join(map(str, items))


def page_of(parts):
    return "\n" + "\n\n".join(filter(None, parts)) + "\n"


PAGES = {CHECKOUT / "docs/commands.md": commands, CHECKOUT / "docs/python-reference.md": python}


def write():
    for page, generate in PAGES.items():
        page.write_text(page.read_text().partition(MARK)[0] + MARK + generate())
