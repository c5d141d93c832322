"""Names in any script on a chart.

Matplotlib draws a box, and warns, for a character that its font lacks. So such a text also gets installed fonts that
have the rest. What no font has is spelt out, as in \\u65e5. A notebook then shows the figure as SVG with the real
text, which the web browser draws with its own fonts.
"""

import base64
import io
import warnings
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

import matplotlib
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.font_manager import FontEntry
from matplotlib.text import Text
from matplotlib.ticker import FixedFormatter

_LONGEST_SPELT = 44  # characters in a line


def make_readable(ax: Axes) -> None:
    real, spelt = dict[Text, str](), dict[Text, str]()
    unreadable = [text for text in ax.findobj(Text) if _add_fonts(text)]
    if unreadable:
        _find_new_fonts()
    for text in unreadable:
        if lacking := _add_fonts(text):
            real[text], spelt[text] = text.get_text(), _spelt(text.get_text(), lacking)
    if spelt:
        _set_texts(ax, spelt)
        ax.figure._repr_html_ = partial(_as_html, ax, real, spelt)  # type: ignore[method-assign, union-attr]


def _find_new_fonts() -> None:
    """Matplotlib lists the system's fonts once, and so misses those that were installed later."""
    manager = font_manager.fontManager
    for path in sorted(set(font_manager.findSystemFonts()) - {font.fname for font in manager.ttflist}):
        with suppress(Exception):  # as Matplotlib skips a font that it cannot read
            manager.addfont(path)


def _add_fonts(text: Text) -> set[str]:
    """Returns the characters that it still lacks."""
    lacking = {character for character in text.get_text() if not character.isascii()}
    for family in text.get_fontfamily():
        lacking = _lacking(lacking, text, family)
    if not lacking:
        return lacking
    weight = _as_number(text.get_fontweight())
    for font in _installed(weight):
        if _among(font.fname, lacking):
            family = _family(font, weight)
            text.set_fontfamily([*text.get_fontfamily(), family])
            lacking = _lacking(lacking, text, family)
    return lacking


def _lacking(characters: set[str], text: Text, family: str) -> set[str]:
    if not characters:
        return characters
    properties = text.get_fontproperties().copy()
    properties.set_family(family)
    return characters - _among(font_manager.findfont(properties), characters)


def _installed(weight: int) -> list[FontEntry]:
    """The best match first. A "last resort" font is left out, as it has a box for every character."""
    plain = (
        font
        for font in font_manager.fontManager.ttflist
        if font.style == "normal" and "lastresort" not in font.name.lower().replace(" ", "")
    )
    return sorted(
        plain, key=lambda font: (abs(_as_number(font.weight) - weight), "Sans" not in font.name, font.name)
    )


def _family(font: FontEntry, weight: int) -> str:
    """Matplotlib complains if a family lacks the weight that is asked for, so such a font gets a second name."""
    if _as_number(font.weight) == weight:
        return font.name
    alias = replace(font, name=f"{font.name} as {weight}", weight=weight)
    font_manager.fontManager.ttflist.append(alias)
    return alias.name


def _as_number(weight: str | int) -> int:
    return int(font_manager.weight_dict.get(str(weight), weight))


def _among(path: str, characters: set[str]) -> set[str]:
    return {character for character in characters if _has(path, character)}


@cache
def _has(path: str, character: str) -> bool:
    try:
        return bool(font_manager.get_font(path).get_char_index(ord(character)))
    except (OSError, RuntimeError):  # Matplotlib's list of fonts may be out of date
        return False


def _spelt(text: str, lacking: set[str]) -> str:
    """A line keeps its end, as a long label does."""
    lines = []
    for line in text.split("\n"):
        parts = [each.encode("unicode_escape").decode() if each in lacking else each for each in line]
        while sum(map(len, parts)) > max(_LONGEST_SPELT, len(line)):
            parts[:2] = "…"
        lines.append("".join(parts))
    return "\n".join(lines)


def _set_texts(ax: Axes, texts: dict[Text, str]) -> None:
    for text, new in texts.items():
        text.set_text(new)
    labels = [tick.label1 for tick in ax.yaxis.majorTicks]
    if texts.keys() & labels:  # they are set anew at each drawing
        ax.yaxis.set_major_formatter(FixedFormatter([label.get_text() for label in labels]))


def _as_html(ax: Axes, real: dict[Text, str], spelt: dict[Text, str]) -> str:
    """An image in HTML, since JupyterLab does not shrink a plain SVG output to fit."""
    unchanged = [text for text in real if text.get_text() == spelt[text]]
    svg = io.BytesIO()
    _set_texts(ax, {text: real[text] for text in unchanged})
    try:
        with warnings.catch_warnings(), matplotlib.rc_context({"svg.fonttype": "none"}):
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
            ax.figure.canvas.print_figure(svg, format="svg", bbox_inches="tight")
    finally:
        _set_texts(ax, {text: spelt[text] for text in unchanged})
    source = f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
    return f'<img src="{source}" alt="A chart" style="max-width: 100%">'
