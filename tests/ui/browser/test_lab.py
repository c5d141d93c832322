"""The widgets in a real JupyterLab."""

import json
import os
import re
import secrets
import shutil
import subprocess
import time
from base64 import b64decode

import nbformat
import pytest
from playwright.sync_api import expect

from tests import system
from tests.soak import long
from tests.support import CHECKOUT, HOST, make
from tests.ui.browser.driver import HOSTILE, App

pytestmark = long

OFFLINE = (
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
)
SESSION = "window.jupyterapp?.shell.currentWidget?.sessionContext"
ECHO = """
echo = ipywidgets.Label()
ipywidgets.dlink((w, "selection"), (echo, "value"), lambda place: f"Python has {place!a}, {len(w.result)} rows")
ipywidgets.VBox([w, echo])
"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """The folder that it serves, its address and its token."""
    folder, token = tmp_path_factory.mktemp("lab"), secrets.token_hex()
    homes = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    environment = os.environ | dict.fromkeys(homes, str(folder / "home")) | {"JUPYTER_TOKEN": token}
    options = (
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        "--port=0",
        "--LabApp.expose_app_in_browser=True",
    )
    command = [system.program("jupyter-lab"), *options, *OFFLINE]
    with subprocess.Popen(command, cwd=folder, env=environment) as process:
        try:
            started = folder / "home" / f"jpserver-{process.pid}.json"
            while not (started.exists() and started.read_text().endswith("}")):
                assert process.poll() is None, "JupyterLab did not start"
                time.sleep(0.1)
            yield folder, json.loads(started.read_text())["url"], token
        finally:
            process.terminate()


@pytest.fixture
def run(lab, page, request):
    """Runs code in a new notebook where `arc` is open, and gives its widgets."""
    folder, url, token = lab

    def run(archive, code, *more, widgets=1):
        name = request.node.name
        start = f"import fsarchive, ipywidgets\narc = fsarchive.open({str(archive.path)!r})\n"
        kernel = {"kernelspec": {"name": "python3", "display_name": "Python"}}
        cells = list(map(nbformat.v4.new_code_cell, (start + code, *more)))
        notebook = nbformat.v4.new_notebook(cells=cells, metadata=kernel)
        nbformat.write(notebook, folder / f"{name}.ipynb")
        page.goto(f"{url}lab/workspaces/{name}/tree/{name}.ipynb?token={token}")
        page.wait_for_function(f"{SESSION}?.session?.kernel?.status === 'idle'", timeout=90_000)
        page.evaluate(
            "jupyterapp.shell.collapseLeft(); jupyterapp.commands.execute('notebook:run-all-cells')"
        )
        expect(page.locator(".fsa-app")).to_have_count(widgets)
        return [App(element) for element in page.locator(".fsa-app").all()]

    return run


def test_the_browser_by_mouse_and_by_keyboard(run, page, demo):
    [app] = run(demo, "w = arc.browse('nas1:/projects')" + ECHO)
    app.expand("shared")
    app.row("sync.sh").click()
    expect(page.get_by_text("Python has 'nas1:/projects/shared/sync.sh', 6 rows")).to_be_visible()
    app.press("Name")
    expect(app.names.first).to_have_text("alumni")
    app.choose_scan("2026-06-01")
    expect(app.summary).to_contain_text("1,326 files")
    app.element.get_by_label("Scan", exact=True).select_option("")
    app.press("All hosts")
    expect(app.names.first).to_have_text("laptop")

    # In a notebook most of these keys are shortcuts that would add, change or delete cells.
    app.row("usb-blue").click()
    app.keys("d", "d", "b", "m", "/", *"analysis", "Enter", selects="analysis.py")
    expect(app.card("Preview")).to_contain_text("import")
    app.keys("Enter")
    expect(app.row("figures")).to_be_visible()
    app.keys("Escape", "ArrowLeft", selects="paper")
    app.keys("Enter")
    expect(app.folder).to_have_text("paper")
    app.keys("Backspace")
    expect(page.get_by_text("Python has 'laptop:/home/field/paper', 3 rows")).to_be_visible()
    expect(page.locator(".jp-Cell.jp-CodeCell")).to_have_count(1)

    app.press("On disk")
    app.keys("d", "d")
    expect(app.grid).to_contain_text("On disk")

    page.evaluate("jupyterapp.commands.execute('apputils:change-theme', {theme: 'JupyterLab Dark'})")
    expect(app.element).to_have_css("background-color", "rgb(17, 17, 17)")


def test_parts_compose_and_python_steers_them(run, page, demo):
    code = """
parts = [getattr(arc.widgets, name)(height=360) for name in ("tree", "treemap", "counts", "diff")]
hits, about = arc.widgets.search("lane7", height=200), arc.widgets.details(height=200)
ipywidgets.dlink((hits, "selection"), (about, "selection"))
twins = arc.widgets.duplicates("laptop:/home", height=260)
for part in parts[1:]:
    ipywidgets.link((parts[0], "path"), (part, "path"))
ipywidgets.dlink((hits, "selection"), (parts[0], "selection"))
go, back = ipywidgets.Button(description="Go"), ipywidgets.Button(description="Too early")
go.on_click(lambda _: setattr(parts[0], "path", "/projects/imaging"))
back.on_click(lambda _: parts[2].set_trait("at", "2026-06-02") or parts[0].set_trait("path", "laptop:/home"))
ipywidgets.VBox([ipywidgets.HBox([go, back]), ipywidgets.HBox(parts[:2]), ipywidgets.HBox(parts[2:]), hits, about, twins])
"""
    tree, treemap, counts, diff, hits, about, twins = run(demo, code, widgets=7)
    expect(twins.row("figure-1.png")).to_contain_text("redundant")
    page.get_by_role("button", name="Go", exact=True).click()
    expect(tree.folder).to_have_text("imaging")
    expect(treemap.treemap).to_contain_text("timelapse")
    expect(counts.element).to_contain_text("70files")
    expect(diff.row("roots-2024")).to_contain_text("gone")
    hits.row("lane7.fastq.gz").click()
    expect(tree.selected).to_have_text("lane7.fastq.gz")
    expect(counts.folder).to_have_text("projects")
    expect(about.card("Other copies")).to_contain_text("not hashed")
    page.get_by_role("button", name="Too early").click()
    expect(counts.element.get_by_role("alert")).to_contain_text("laptop:/home is not in the archive as of")


def test_a_session_from_the_first_scan_to_a_new_kernel(run, page, lab, arc, root, request):
    data = os.urandom(5 << 20)  # more than one message holds
    make(root, {"kept": "12345", "lost": data})
    [observing] = re.findall(
        r"```python\n([^`]*\.observe\([^`]*)```", (CHECKOUT / "docs/widgets.md").read_text()
    )
    page.set_viewport_size({"width": 1000, "height": 2800})  # JupyterLab draws only the cells in sight
    browser, counts = run(
        arc,
        f"from fsarchive import progress\nprogress._NOTEBOOK_DELAY = 0\nroot = {str(root)!r}\narc.ingest(root, content='store')",
        "arc.report('owners').plot();",
        "arc.report('types').select('size').plot();",
        "w = arc.browse(path=root, height=500)\nw",
        observing,
        "arc.widgets.counts(height=150)",
        widgets=2,
    )
    expect(page.locator(".jp-RenderedImage img:not([class*=jp-needs])")).to_have_count(2)
    expect(page.locator(".jp-RenderedHTML table").first).to_be_hidden()

    # Another process scans, and nobody touches the widgets.
    expect(counts.element).to_contain_text("2files")
    (root / "lost").unlink()
    arc.ingest(root)
    expect(counts.element).to_contain_text("1file")
    expect(browser.names).to_have_text(["kept"])

    browser.search.fill("lost")
    browser.press("Show 1 deleted item")
    expect(page.locator(".widget-label", has_text=f"{root}/lost")).to_be_visible()
    with page.expect_download() as file:
        browser.press("Download")
    assert (file.value.suggested_filename, file.value.path().read_bytes()) == ("lost", data)

    browser.row("lost").click()
    page.evaluate("jupyterapp.commands.commandExecuted.connect((_, { id }) => (window.ran ??= []).push(id))")
    browser.keys("Control+s")
    page.wait_for_function(
        "window.ran?.includes('docmanager:save') && !jupyterapp.shell.currentWidget.context.model.dirty"
    )
    saved = nbformat.read(lab[0] / f"{request.node.name}.ipynb", 4).cells[0].outputs
    assert len(saved) > 1 and {kind for output in saved for kind in output.data} == {"text/plain"}
    assert [output.output_type for output in saved if output.data["text/plain"]] == ["execute_result"]
    browser.keys("Shift+Enter")
    page.wait_for_function("ran.includes('notebook:run-cell-and-select-next')")
    expect(page.locator(".fsa-app").first.get_by_role("treegrid")).to_contain_text("kept")

    page.evaluate(f"{SESSION}.restartKernel()")
    expect(page.get_by_text("Run this cell again to use it")).to_have_count(2)
    page.evaluate("jupyterapp.commands.execute('docmanager:save')")
    page.reload()
    page.locator(".jp-Cell", has_text="arc.browse").scroll_into_view_if_needed()
    expect(page.get_by_role("cell", name="kept")).to_be_visible()
    expect(page.get_by_text("model not found").first).to_be_attached()
    expect(page.get_by_text("model not found").first).to_be_hidden()


def reopened_without_its_kernel(page, path):
    """The outputs that the notebook has saved, as text."""
    page.evaluate(f"{SESSION}.restartKernel()")
    expect(page.locator(".fsa-stand-in:not(.jupyter-widgets *)").filter(visible=False)).to_have_count(0)
    page.evaluate("jupyterapp.commands.execute('docmanager:save')")
    page.reload()
    expect(page.get_by_text("model not found").first).to_be_attached()
    expect(page.get_by_text("Error displaying widget").filter(visible=True)).to_have_count(0)
    return json.dumps([cell.outputs for cell in nbformat.read(path, 4).cells])


def test_widgets_in_containers_leave_what_they_showed(run, page, lab, arc, root, request):
    arc.ingest(
        make(root, {"a/in-box": "1", "b/in-closed-tab": "1", "c/added-later": "1", "d/in-output": "1"})
    )
    page.set_viewport_size({"width": 1000, "height": 2800})
    run(
        arc,
        f"tree = lambda name: arc.widgets.tree({str(root)!r} + name, height=150)\n"
        "ipywidgets.HBox([tree('/a'), arc.widgets.counts(height=150)])",
        "ipywidgets.Tab([ipywidgets.Label(), ipywidgets.VBox([tree('/b')])])",
        "box = ipywidgets.VBox()\ndisplay(box)\nprint('printed after')\nbox.children = [tree('/c')]",
        "out = ipywidgets.Output()\nwith out:\n    display(tree('/d'))\nout",
        widgets=5,
    )
    expect(page.locator(".jp-OutputArea-output:not(.jupyter-widgets *) > .fsa-stand-in table")).to_have_count(
        4
    )
    expect(page.get_by_text("Run this cell again").filter(visible=True)).to_have_count(0)
    saved = reopened_without_its_kernel(page, lab[0] / f"{request.node.name}.ipynb")
    for name in ("in-box", "added-later", "in-output"):
        expect(page.get_by_role("cell", name=name)).to_be_visible()
    expect(page.get_by_text("Run this cell again").filter(visible=True)).to_have_count(5)
    expect(page.locator(".jp-OutputArea-output", has_text="printed after")).to_be_visible()
    assert "in-closed-tab" not in saved


def test_a_notebook_keeps_what_was_last_shown(run, page, lab, arc, root, request):
    arc.ingest(make(root, {"p/kept": "1", "p/private/x": "22"}))
    [app] = run(arc, "arc.browse()")
    app.row("p").dblclick()
    expect(page.locator(".fsa-stand-in")).to_contain_text("private")
    page.evaluate("jupyterapp.commands.execute('docmanager:save')")
    page.reload()  # after which the kernel can no longer update an output
    expect(app.names).to_have_text(["private", "kept"])
    shutil.rmtree(root / "p/private")
    arc.ingest(root)
    arc.forget(root / "p/private", yes=True)
    expect(app.names).to_have_text(["kept"])
    expect(page.locator(".fsa-stand-in")).not_to_contain_text("private")
    assert "private" not in reopened_without_its_kernel(page, lab[0] / f"{request.node.name}.ipynb")
    scan = list(arc.scans())[-1]
    caption = page.get_by_text(f"{HOST}:{root}/p, as of {scan['scanned_at'].astimezone():%Y-%m-%d %H:%M:%S}")
    expect(caption).to_be_visible()
    expect(caption).to_contain_text(scan["id"])
    expect(page.get_by_role("cell", name="kept")).to_be_visible()


def test_a_widget_that_leaves_takes_its_rows_with_it(run, page, lab, arc, root, request):
    names = ("cleared", "taken-out", "closed", "stays", "appended", "in-output")
    arc.ingest(make(root, {f"{number}/row-{name}": "1" for number, name in enumerate(names)}))
    page.set_viewport_size({"width": 1000, "height": 2800})
    run(
        arc,
        f"trees = [arc.widgets.tree({str(root)!r} + f'/{{n}}', height=150) for n in range(6)]\n"
        "out = ipywidgets.Output()\nwith out:\n    display(trees[0])\nout",
        "box = ipywidgets.VBox([trees[1], trees[3]])\nbox",
        "trees[2]",
        "other = ipywidgets.Output()\nother.append_display_data(trees[4])\nother",
        "with other:\n    display(trees[5])",
        widgets=6,
    )
    expect(page.locator(".jp-Cell").nth(3).locator(".widget-output .fsa-app")).to_have_count(2)
    expect(page.locator(".fsa-stand-in table")).to_have_count(6)
    expect(page.locator(".jupyter-widgets .fsa-stand-in")).to_have_count(0)
    leave = "out.clear_output(); box.children = box.children[1:]; trees[2].close()"
    page.evaluate(f"code => {SESSION}.session.kernel.requestExecute({{code}}).done", leave)
    expect(page.locator(".fsa-stand-in table")).to_have_count(3)

    # Neither closing a view of the notebook nor stopping its kernel takes any.
    page.evaluate("async () => void (await jupyterapp.commands.execute('docmanager:clone'))")
    expect(page.locator(".fsa-app")).to_have_count(6)
    page.evaluate("jupyterapp.shell.currentWidget.dispose()")
    expect(page.locator(".fsa-app")).to_have_count(3)
    page.locator(".jp-InputPrompt").first.click()
    page.evaluate(f"{SESSION}.shutdown()")
    page.evaluate("jupyterapp.commands.execute('docmanager:save')")
    saved = (lab[0] / f"{request.node.name}.ipynb").read_text()
    assert [name for name in names if f"row-{name}" in saved] == ["stays", "appended", "in-output"]


def test_saved_widget_state_holds_no_forgotten_row(run, page, lab, arc, root, request):
    arc.ingest(make(root, {"kept": "1", "private/x": "22"}))
    tree, details = run(
        arc,
        "tree, details = arc.widgets.tree(height=200), arc.widgets.details(height=200)\n"
        "ipywidgets.dlink((tree, 'selection'), (details, 'selection'))\n"
        "out = ipywidgets.Output()\nwith out:\n    display(tree, details)\nout",
        widgets=2,
    )
    tree.row("private").click()
    tree.keys("x")
    expect(tree.element.get_by_text("1 checked")).to_be_visible()
    expect(page.locator(".fsa-stand-in").last).to_contain_text(f"{root}/private, as of")
    arc.forget(root / "private", yes=True)
    expect(tree.element.get_by_text("1 checked")).to_be_hidden()
    expect(details.element).not_to_contain_text("private")
    expect(page.locator(".fsa-stand-in", has_text="private")).to_have_count(0)
    toggle = "jupyterapp.commands.execute('@jupyter-widgets/jupyterlab-manager:saveWidgetState')"
    page.evaluate(toggle)
    try:
        page.evaluate("jupyterapp.commands.execute('docmanager:save')")
    finally:
        page.evaluate(toggle)  # the setting outlasts the page
    saved = (lab[0] / f"{request.node.name}.ipynb").read_text()
    assert "OutputModel" in saved and "kept" in saved and "private" not in saved


def test_the_styles_of_one_output_reach_no_other(run, page, demo):
    page.set_viewport_size({"width": 1000, "height": 4000})
    [app] = run(demo, "arc.browse('nas1:/projects')", "arc.report('summary', 'nas1:/projects')", "arc.du()")
    page.evaluate("jupyterapp.commands.execute('apputils:change-theme', {theme: 'JupyterLab Dark'})")
    expect(app.element).to_have_css("background-color", "rgb(17, 17, 17)")
    expect(app.summary.locator("b")).to_have_css("color", "rgb(255, 255, 255)")
    expect(app.summary).to_have_css("background-color", "rgba(0, 0, 0, 0)")
    total = page.locator(".figures b").first
    expect(total).to_have_css("color", "rgb(29, 36, 48)")
    expect(page.locator(".bars td").first).to_have_css("text-align", "left")
    expect(page.locator(".jp-RenderedHTML table").last).to_be_visible()

    # Not even an element with the very classes of another output takes on its styles.
    strays = page.evaluate("""() => [[".fsa-app", ".figures"], [".figures", ".fsa-app"]].flatMap(([from, to]) => {
      const [copy, bare] = [0, 1].map(() => document.querySelector(from).cloneNode(true));
      const all = (top) => [top, ...top.querySelectorAll("*")];
      for (const element of all(bare)) element.removeAttribute("class");
      document.querySelector(to).append(copy, bare);
      const look = (top) => all(top).map((each) => getComputedStyle(each)).map((s) => s.color + s.display + s.font);
      const [classed, plain] = [copy, bare].map(look);
      const differing = all(copy).filter((_, index) => classed[index] !== plain[index]);
      copy.remove(), bare.remove();
      return differing.map((element) => element.getAttribute("class"));
    })""")
    assert strays == []


def test_a_tag_shows_in_a_narrow_tree_and_comes_off_the_rows_that_have_it(run, page, arc, root):
    long = "a-name-that-leaves-no-room-for-anything-else"
    arc.ingest(make(root, {long: "333", "b": "22", "untagged": "1"}))
    arc.tag("add", [root / long, root / "b"], action="archive")
    [app] = run(arc, "arc.widgets.tree(layout={'width': '280px'})")
    expect(app.row(long).get_by_title("action=archive")).to_be_in_viewport(ratio=1)
    assert app.row(long).get_by_title("action=archive").bounding_box()["width"] >= 12
    app.row(long).get_by_role("checkbox").click()
    app.row("untagged").click(modifiers=["Shift"])
    app.element.get_by_label("Tag, as KEY=VALUE").fill("action")
    app.press("Remove tag")
    expect(app.element).to_contain_text("Removed 2 tags on 2 paths")
    expect(app.element.get_by_title("action=archive")).to_have_count(0)
    assert not arc.tag("list")


def test_a_plot_in_a_script_that_matplotlib_has_no_font_for(run, page, arc, root):
    arc.ingest(make(root, {"実験データ.csv": "1"}))
    only_its_own = (
        "import matplotlib.font_manager\nfonts = matplotlib.font_manager.fontManager.ttflist\n"
        "fonts[:] = [font for font in fonts if font.fname.startswith(matplotlib.get_data_path())]\n"
        "matplotlib.font_manager.findSystemFonts = list"
    )
    run(arc, only_its_own, "arc.report('largest').plot();", widgets=0)
    source = page.get_by_role("img", name="A chart").get_attribute("src")
    assert "実験データ.csv</text>" in b64decode(source.partition(",")[2]).decode()
    expect(page.locator(".jp-OutputArea-output")).to_have_count(1)


def test_hostile_names_reach_python_as_they_are(run, page, arc, root):
    contents = {name: f"<script>alert({number})</script>" for number, name in enumerate(HOSTILE)}
    arc.ingest(make(root, contents), content="store")
    code = """
w, echo = arc.browse(), ipywidgets.Label()
ipywidgets.dlink((w, "selection"), (echo, "value"), lambda place: f"inode {arc.stat(place).df().inode[0]}." if place else "")
ipywidgets.VBox([w, echo])
"""
    [app] = run(arc, code)
    for name, shown in HOSTILE.items():
        app.row(shown).click()
        expect(page.get_by_text(f"inode {(root / os.fsdecode(name)).stat().st_ino}.")).to_be_visible()
        expect(app.card("Preview").locator("pre")).to_have_text(contents[name])
    expect(app.element.locator("img, script, mjx-container")).to_have_count(0)


def test_checked_rows_are_tagged_and_python_reads_them(run, page, arc, root):
    arc.ingest(make(root, {"a.csv": "4444", "b.csv": "333", "c.png": "22", "d/e": "1"}))
    code = """
w, echo = arc.browse(panel="insights"), ipywidgets.Label()
w.observe(lambda _: echo.set_trait("value", f"{[p[-5:] for p in w.checked]} {w.filters} {len(w.result)}"), ["checked", "filters"])
ipywidgets.VBox([w, echo])
"""
    [app] = run(arc, code)
    app.row("a.csv").get_by_role("checkbox").click()
    app.row("c.png").click(modifiers=["Shift"])
    app.keys("ArrowUp", "x")
    expect(page.get_by_text("['a.csv', 'c.png'] {} 4")).to_be_visible()
    text = app.element.get_by_label("Tag, as KEY=VALUE")
    text.fill("action")
    app.press("Add tag")
    expect(app.element.get_by_role("alert")).to_contain_text("write a tag as KEY=VALUE")
    text.fill("action=archive")
    app.keys("Enter")
    expect(app.row("c.png")).to_contain_text("action=archive")
    assert [row["path"] for row in arc.tag("list")] == [f"{root}/a.csv", f"{root}/c.png"]
    app.card("By tag").get_by_role("button", name="archive").click()
    expect(page.get_by_text("{'tag:action': ['archive']} 2")).to_be_visible()
    expect(app.names).to_have_text(["a.csv", "c.png"])
