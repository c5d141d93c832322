from contextlib import ExitStack
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

from tests import system
from tests.ui.browser.driver import App

expect.set_options(timeout=30_000)  # only a failing test waits this long


@pytest.fixture(scope="module")
def chromium():
    """For one module only: while Playwright runs, this thread's event loop is taken."""
    program = system.program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(chromium):
    """Fails the test if a script throws, or asks any other host than loopback for anything."""
    problems = []
    with chromium.new_context(viewport={"width": 1400, "height": 1000}, timezone_id="UTC") as context:
        page = context.new_page()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        page.on(
            "request",
            lambda r: r.url.startswith(("http://127.0.0.1:", "data:", "blob:")) or problems.append(r.url),
        )
        yield page
    assert problems == []


@pytest.fixture
def visit(page, demo):
    with ExitStack() as servers:

        def visit(archive=demo, base_url=None, user=None, **view):
            server = servers.enter_context(archive.serve(port=0, base_url=base_url))
            token = archive.users("add", "visitor", as_user=str(user)) if user else server.token
            address = f"{server.url.partition('?')[0]}?token={token}#{urlencode(view)}"
            page.goto(address)
            app = App(page.locator(".fsa-app"))
            app.server, app.address = server, address
            return app

        yield visit
