"""All reports with their options, for the command's help and for `help(arc.report)`."""

import inspect
from collections.abc import Callable

from fsarchive.options import Option, options_of
from fsarchive.reports import by_name
from fsarchive.reports.summary import summary

EVERY: dict[str, Callable[..., object]] = {**by_name.REPORTS, "summary": summary}


def described() -> str:
    """What a report is for is the first line of its docstring."""
    lines = ["The reports, and their own options:", ""]
    for name, make in EVERY.items():
        purpose = (inspect.getdoc(make) or "").partition("\n")[0]
        lines += [f"- `{name}`: {purpose}", *(f"  {_line(each)}" for each in options_of(make) if each.help)]
    shared = (_line(each) for each in options_of(by_name.report) if each.help)
    return "\n".join([*lines, "", "For all but `summary`:", "", *shared])


def _line(option: Option) -> str:
    choices = f" One of {', '.join(option.choices)}." if option.choices else ""
    return f"- `{option.name}`: {option.help and option.help.text}{choices}"
