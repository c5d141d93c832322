"""What a function's bytecode says that it uses: variables, texts and imports."""

import dis
import re
from collections.abc import Iterable, Iterator
from types import CellType, CodeType, FunctionType
from typing import Any, NamedTuple

# These depend on the layout of the source, and on where a module was imported.
_LAYOUT = {"NOP", "EXTENDED_ARG", "PUSH_NULL"}
LOADS = {"LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"}


class Import(NamedTuple):
    name: str  # with a relative import's dots
    members: tuple[str, ...]
    gives_top: bool  # `import a.b` gives `a`


def steps_of(code: CodeType) -> list[dis.Instruction]:
    return [step for step in dis.get_instructions(code) if step.opname not in _LAYOUT]


def codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_in(constant)


def import_at(steps: list[dis.Instruction], index: int) -> Import | None:
    step = steps[index]
    if step.opname == "IMPORT_NAME":
        level, members = steps[index - 2].argval, steps[index - 1].argval or ()
        return Import("." * level + step.argval, members, not members)
    is_text = step.opname == "LOAD_CONST" and type(step.argval) is str
    if is_text and steps[index - 1].argval in ("import_module", "__import__"):
        return Import(step.argval, (), steps[index - 1].argval == "__import__")
    return None


def imports(function: FunctionType) -> Iterator[Import]:
    for steps in map(steps_of, codes_in(function.__code__)):
        yield from filter(None, (import_at(steps, index) for index in range(len(steps))))


def variables(function: FunctionType) -> dict[str, Any]:
    """The global and enclosed ones that its code names, and its defaults."""
    code, namespace = function.__code__, function.__globals__
    found = {name: namespace[name] for name in _loaded(function) if name in namespace}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        if cell != CellType():  # it may be empty
            found[name] = cell.cell_contents
    arguments = reversed(code.co_varnames[: code.co_argcount])
    found.update(zip(arguments, reversed(function.__defaults__ or ()), strict=False))
    return found | (function.__kwdefaults__ or {})


def texts(function: FunctionType) -> set[str]:
    constants = [step.argval for step in _all_steps(function) if step.opname == "LOAD_CONST"]
    return set(_texts_in([*constants, *variables(function).values()]))


def named_in_texts(function: FunctionType) -> dict[str, Any]:
    """The globals that it may look up by name: pandas' `@name`, or any word if it calls `eval` or the like.

    A name that is built as the function runs, or that stands in other text such as SQL, is not found.
    So that variable is missing in the worker, and a change to it is no edit.
    """
    text = "\n".join(texts(function))
    if {"eval", "exec", "globals"}.isdisjoint(_loaded(function)):
        code = function.__code__
        words = set(re.findall(r"(?<!\w)@(\w+)", text)) - {*code.co_varnames, *code.co_cellvars}
    else:
        words = set(re.findall(r"\b_?[^\W\d_]\w*", text))  # not `__file__`, or IPython's `_` and `_1`
    return {word: function.__globals__[word] for word in sorted(words) if word in function.__globals__}


def _all_steps(function: FunctionType) -> Iterator[dis.Instruction]:
    for code in codes_in(function.__code__):
        yield from dis.get_instructions(code)


def _loaded(function: FunctionType) -> list[str]:
    return [step.argval for step in _all_steps(function) if step.opname in LOADS]


def _texts_in(values: Iterable[Any]) -> Iterator[str]:
    """Also those in a short list of settings, but not in data."""
    for value in values:
        if type(value) is str:
            yield value
        elif type(value) in (list, tuple, set, frozenset, dict) and len(value) <= 100:
            items = value.values() if type(value) is dict else value
            yield from (each for each in items if type(each) is str)
