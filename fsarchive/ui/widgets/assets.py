"""The front end as one script and one style sheet. A widget's script cannot import its neighbours."""

import re
from functools import cache
from pathlib import Path

_FOLDER = Path(__file__).parent
_IMPORT = re.compile(r'^import \{[^}]*\} from "\./([\w.]+)";\n', re.MULTILINE)
_EXPORT = re.compile(r"^export (?!default)", re.MULTILINE)


@cache
def script(entry: str) -> str:
    """A module after all that it imports. They share one scope, so their top-level names must differ.

    An import must be written `import { … } from "./file.js";`.
    """
    texts: dict[str, str] = {}

    def add(name: str) -> None:
        text = (_FOLDER / "js" / name).read_text("utf-8")
        for imported in _IMPORT.findall(text):
            if imported not in texts:
                add(imported)
        texts[name] = _EXPORT.sub("", _IMPORT.sub("", text))

    add(entry)
    return "\n".join(texts.values())


@cache
def styles() -> str:
    """A notebook's outputs share one page. So the rules are nested in our outermost element, and reach no other."""
    texts = {path.name: path.read_text("utf-8") for path in sorted((_FOLDER / "css").glob("*.css"))}
    outermost = texts.pop("root.css")
    return "\n".join([":where(.fsa-root) {", *texts.values(), "}", outermost])
