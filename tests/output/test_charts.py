import io
import re
import warnings
from base64 import b64decode

import matplotlib
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager
from matplotlib.figure import Figure
from pandas import DataFrame

from fsarchive.output import charts
from tests.support import make


def test_bars_of_whole_numbers_are_labelled_in_their_unit():
    ax = Figure().subplots()
    charts.bars("Space", "ext", "size", DataFrame({"ext": ["h5"], "size": [2048]}), ax)
    assert "2.0 KiB" in [text.get_text() for text in ax.texts]


@pytest.fixture
def fonts(monkeypatch):
    """Matplotlib with only the fonts that it comes with."""
    manager = font_manager.fontManager
    own = [font for font in manager.ttflist if font.fname.startswith(matplotlib.get_data_path())]
    monkeypatch.setattr(manager, "ttflist", own)
    monkeypatch.setattr(font_manager, "findSystemFonts", list)
    return manager


def font_with(characters, weight, path):
    glyphs = [".notdef", *(f"uni{ord(each):04X}" for each in characters)]
    font = FontBuilder(1000)
    font.setupGlyphOrder(glyphs)
    font.setupCharacterMap(dict(zip(map(ord, characters), glyphs[1:], strict=True)))
    font.setupGlyf({name: TTGlyphPen(None).glyph() for name in glyphs})
    font.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 0)))
    font.setupHorizontalHeader(ascent=800, descent=-200)
    font.setupNameTable({"familyName": path.stem, "styleName": "Regular"})
    font.setupOS2(usWeightClass=weight)
    font.setupPost()
    font.save(path)
    return path


def drawn_quietly(result, caplog):
    with warnings.catch_warnings(action="error"):
        ax = result.plot()
        for kind in ("png", "pdf"):
            ax.figure.savefig(io.BytesIO(), format=kind)
    assert [record for record in caplog.records if record.levelname != "INFO"] == []
    return ax


@pytest.mark.parametrize("weight", [400, 300])
def test_names_are_drawn_with_the_installed_fonts_that_have_them(arc, root, fonts, tmp_path, caplog, weight):
    fonts.addfont(font_with("実験", weight, tmp_path / f"Kanji{weight}.ttf"))
    fonts.addfont(font_with("ไทย", 400, tmp_path / f"Thai{weight}.ttf"))
    arc.ingest(make(root, {"実験/x": "1"}))
    arc.tag("add", root, {"実験": "実験ไทย"})
    ax = drawn_quietly(arc.report("usage", root / "実験", by="tag:実験"), caplog)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["実験ไทย"]
    assert ax.get_title("left") == "Space by 実験"


def test_a_font_that_was_installed_after_matplotlib_listed_them(
    arc, root, fonts, tmp_path, caplog, monkeypatch
):
    (tmp_path / "Broken.ttf").write_text("no font")
    installed = [str(tmp_path / "Broken.ttf"), str(font_with("実験", 400, tmp_path / "Late.ttf"))]
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: installed)
    arc.ingest(make(root, {"実験.csv": "1"}))
    assert drawn_quietly(arc.report("largest"), caplog).get_yticklabels()[0].get_text().endswith("/実験.csv")


def test_without_a_font_names_are_spelt_out_and_a_notebook_gets_them_as_text(arc, root, fonts, caplog):
    arc.ingest(make(root, {"実験.csv": "22", "長" * 80: "1"}))
    ax = drawn_quietly(arc.report("largest"), caplog)
    with warnings.catch_warnings(action="error"):
        svg = b64decode(re.search('base64,(.*?)"', ax.figure._repr_html_())[1]).decode()
        assert "/実験.csv</text>" in svg
        ax.figure.canvas.draw()
    assert ax.get_yticklabels()[0].get_text().endswith("/\\u5b9f\\u9a13.csv")


def test_a_plot_of_some_rows_states_the_totals_of_all(arc, root):
    arc.ingest(make(root, {"empty": ""}))
    arc.ingest(make(root, {"a/x": "x" * 4096, "b/x": "x" * 2048, "c/x": "x" * 1024}))
    grown = arc.diff(root, summary="folder")
    assert grown.plot().get_xlabel() == ""
    for part in (grown.head(2), grown.where("size_delta < 4096").select("size_delta").head(5)):
        ax = part.plot()
        assert ax.get_title("left") == "What grew and shrank: +7.0 KiB in all"
        assert ax.get_xlabel() == "Drawn from 2 of 3 rows."
        ax.figure.canvas.draw()
        assert all(ax.figure.bbox.contains(*at) for at in ax.xaxis.label.get_window_extent().corners())
    assert [text.get_text() for text in arc.report("sizes").head(1).plot().texts][:2] == ["25%", "0%"]
