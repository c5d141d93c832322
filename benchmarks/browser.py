"""Times the browser in Chromium, from a request or a click to the painted rows.

python benchmarks/browser.py ARCHIVE [--repeat N]

It measures where the browser starts, and in the folder with most entries; give it an archive in which that
is a million files. Each repeat opens the archive anew, so only the system's file cache is warm.
"""

import argparse
import shutil
import statistics
import time
from collections import defaultdict
from urllib.parse import urlencode

from playwright.sync_api import sync_playwright

import fsarchive
from fsarchive import names

# Milliseconds from an action, or without one from navigation, to the frame after `wanted` appears.
UNTIL_PAINTED = """async ([wanted, pressed]) => {
  const start = pressed ? performance.now() : 0;
  if (pressed) document.querySelector(pressed).dispatchEvent(new MouseEvent("mousedown", { bubbles: true }));
  while (!document.querySelector(wanted)) {
    const failure = document.querySelector("[role=alert]");
    if (failure) throw new Error(failure.textContent);
    if (performance.now() - start > 30000) throw new Error(`${wanted} never appeared; are all files empty?`);
    await new Promise(requestAnimationFrame);
  }
  await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  return performance.now() - start;
}"""
ROW = ".fsa-line .fsa-name"
AT_REST = "!document.querySelector('[aria-busy=true]')"


def in_page(chromium, archive, folder):
    """First paint in a folder, and opening it from its parent."""
    with fsarchive.open(archive).serve(port=0) as server, chromium.new_context() as context:
        page = context.new_page()
        page.goto(f"{server.url}#{urlencode({'path': folder} if folder else {})}", wait_until="commit")
        yield "first paint", page.evaluate(UNTIL_PAINTED, [ROW, None])
        yield "treemap", page.evaluate(UNTIL_PAINTED, [".fsa-tile", None])
        if folder:
            page.wait_for_function(f"() => {AT_REST}")
            page.keyboard.press("Backspace")
            page.wait_for_selector("[aria-selected=true][aria-expanded]")
        page.wait_for_function(f"() => {AT_REST}")
        closed = page.locator(f"{'[aria-selected=true]' * bool(folder)}[aria-expanded=false]").first
        if closed.count():
            row, level = f"#{closed.get_attribute('id')}", int(closed.get_attribute("aria-level"))
            child = f"{row} + [aria-level='{level + 1}'] .fsa-name"
            yield "opening a folder", page.evaluate(UNTIL_PAINTED, [child, f"{row} .fsa-twisty"])


def in_kernel(archive, folder):
    """What a notebook's cell spends before its widget can ask for rows."""
    start = time.perf_counter()
    fsarchive.open(archive).browse(folder)._repr_mimebundle_()
    yield "running the cell", (time.perf_counter() - start) * 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("archive")
    parser.add_argument("--repeat", type=int, default=5)
    options = parser.parse_args()
    arc = fsarchive.open(options.archive)
    [(entries,)] = arc.sql("select count(*) from entries").rows()
    [(largest, held)] = arc.sql(
        "select host || ':' || path, dirs + files as held from directories order by held desc limit 1"
    ).rows()
    print(f"{entries:,} entries; the largest folder is {names.printable(largest)}, with {held:,}")

    timings = defaultdict(list)
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for _ in range(options.repeat):
            for where, folder in (("at the start", None), ("largest folder", largest)):
                for what, taken in (*in_page(chromium, arc.path, folder), *in_kernel(arc.path, folder)):
                    timings[where, what].append(taken)
    print(f"{'':36}{'median':>9}{'worst':>9}")
    for (where, what), taken in timings.items():
        print(f"{where:18}{what:18}{statistics.median(taken):6.0f} ms{max(taken):6.0f} ms")


if __name__ == "__main__":
    main()
