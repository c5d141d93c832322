"""The served page in the system's Firefox. Playwright cannot drive that one, so this speaks WebDriver BiDi."""

import json
import re
import subprocess
import time
from contextlib import closing, suppress

import pytest
import websocket

from tests import system

# Each step waits for its element, and gives its middle.
FIND = """async (selector, text) => {
  for (let tries = 0; tries < 300; tries++) {
    const found = [...document.querySelectorAll(selector)].find((element) => element.textContent.includes(text));
    const box = found?.getBoundingClientRect();
    if (box?.width) return `${Math.round(box.x + box.width / 2)} ${Math.round(box.y + box.height / 2)}`;
    await new Promise((resolve) => setTimeout(resolve, 100));
  }
  throw new Error(`no ${selector} with ${text}`);
}"""


class Firefox:
    def __init__(self, connection):
        self._connection = connection
        self.call("session.new", capabilities={})
        self.tab = self.call("browsingContext.create", type="tab")["context"]

    def call(self, method, **params):
        self._connection.send(json.dumps({"id": 1, "method": method, "params": params}))
        reply = json.loads(self._connection.recv())
        assert reply["type"] == "success" and reply["result"].get("type") != "exception", reply
        return reply["result"]

    def find(self, selector, text=""):
        options = {"expression": f"({FIND})(...{json.dumps([selector, text])})", "awaitPromise": True}
        return self.call("script.evaluate", target={"context": self.tab}, **options)["result"][
            "value"
        ].split()

    def click(self, selector, text=""):
        x, y = map(int, self.find(selector, text))
        presses = ({"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp"))
        self._perform("pointer", [{"type": "pointerMove", "x": x, "y": y}, *presses])

    def type(self, text):
        self._perform("key", [{"type": kind, "value": key} for key in text for kind in ("keyDown", "keyUp")])

    def _perform(self, device, actions):
        self.call(
            "input.performActions",
            context=self.tab,
            actions=[{"type": device, "id": device, "actions": actions}],
        )


@pytest.fixture
def firefox(tmp_path):
    (tmp_path / "user.js").write_text(
        'user_pref("network.dns.disabled", true);'
    )  # so it reaches loopback only
    command = [
        system.program("firefox-esr"),
        "--headless",
        "--profile",
        tmp_path,
        "--remote-debugging-port=0",
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env={"HOME": tmp_path}) as process:
        try:
            address = next(found[0] for line in process.stderr if (found := re.search(r"ws://\S+", line)))
            options = {"timeout": 60, "suppress_origin": True}
            with closing(websocket.create_connection(f"{address}/session", **options)) as connection:
                yield Firefox(connection)
        finally:
            process.terminate()


def test_the_tree_the_treemap_and_a_deleted_file(firefox, demo):
    with demo.serve(port=0) as server:
        url = f"{server.url}#path=laptop:/home/field/paper"
        firefox.call("browsingContext.navigate", context=firefox.tab, url=url, wait="interactive")
        firefox.find(".fsa-tile", "figure-1.png")
        firefox.click(".fsa-line", "draft.md")
        firefox.find("pre", "## Results")
        firefox.click(".fsa-crumbs button", "field")
        firefox.type("/notes")
        firefox.click("button", "Show 1 deleted item")
        firefox.find("pre", "watered daily")
        firefox.find(".fsa-actions button", "Download")


def test_signing_in_cuts_other_windows_off_and_lasts_until_signing_out(firefox, demo):
    def evaluate(tab, expression):
        options = {"target": {"context": tab}, "awaitPromise": True, "userActivation": True}
        return firefox.call("script.evaluate", expression=expression, **options)["result"].get("value")

    def tabs():
        return {each["context"] for each in firefox.call("browsingContext.getTree")["contexts"]}

    def retried(step):
        """The tab may be between two pages."""
        for _ in range(100):
            with suppress(AssertionError):
                return step()
            time.sleep(0.1)
        return step()

    with demo.serve(port=0) as server:
        neighbour = f"http://127.0.0.1:{server.port}/page.css"  # any other document of the origin
        firefox.call("browsingContext.navigate", context=firefox.tab, url=neighbour, wait="complete")
        before = tabs()
        evaluate(firefox.tab, f"new Promise((resolve) => (open('{neighbour}').onload = () => resolve()))")
        [other] = tabs() - before
        assert evaluate(other, "opener.location.href") == neighbour
        firefox.call("browsingContext.navigate", context=firefox.tab, url=server.url, wait="none")
        retried(lambda: firefox.find(".fsa-login"))
        assert evaluate(other, "!opener || opener.closed")
        firefox.call("browsingContext.reload", context=firefox.tab, wait="complete")
        firefox.click("button", "Sign out")
        retried(lambda: firefox.find("input[type=password]"))
