"""Who a tab is, and what another app of the same origin can learn. In Chromium."""

import pytest
from playwright.sync_api import expect

from tests.support import HOST, make
from tests.ui.browser.driver import App

# All that a script can find. `url` is the page's address.
LOOK_AROUND = """async (url) => JSON.stringify([
  { ...localStorage }, { ...sessionStorage }, document.cookie, await cookieStore.getAll(), await indexedDB.databases(),
  await caches.keys(), document.referrer, window.name, history.state, navigation.entries().map((e) => [e.url, e.getState()]),
  await Promise.all(["", "login", "api/tree"].map(async (path) => (await fetch(url + path)).text())),
])"""


@pytest.fixture
def server(arc, root):
    make(root, {"open/folder-name/a": "for all", "hr/pay": "for hr"})
    arc.ingest(root / "open", content="store")
    arc.ingest(root / "hr", content="store", vis="hr")
    with arc.serve(port=0, base_url="/user/ann/") as server:
        server.page = server.url.partition("?")[0]
        server.tokens = {
            "clerk": arc.users("add", "clerk", all=True),
            "boss": arc.users("add", "boss", all=True, auths="hr"),
        }
        yield server


def test_a_path_with_escapes_as_under_jupyterhub(page, arc, root):
    arc.ingest(make(root, {"a": "its bytes"}), content="store")
    with arc.serve(port=0, base_url="/user/a%40b.org/proxy/8000/") as server:
        page.goto(server.url)
        app = App(page.locator(".fsa-app"))
        app.row("a").click()
        page.reload()
        with page.expect_download() as file:
            app.press("Download")
        assert file.value.path().read_text() == "its bytes"
        assert page.url.startswith(f"http://127.0.0.1:{server.port}/user/a%40b.org/proxy/8000/#")


def signed_in(page, server, name, root):
    page.goto(f"{server.page}?token={server.tokens[name]}#path={HOST}:{root}")
    expect(page.locator(".fsa-login")).to_contain_text(f"Signed in as {name}")
    return App(page.locator(".fsa-app"))


def test_each_tab_keeps_its_identity(page, server, root):
    clerk, other = signed_in(page, server, "clerk", root), page.context.new_page()
    boss = signed_in(other, server, "boss", root)
    for tab, app, sees_hr in ((page, clerk, False), (other, boss, True)):
        with tab.expect_download() as file:
            app.press("CSV")
        assert (f"{root}/hr" in file.value.path().read_text()) == sees_hr
        tab.reload()
        expect(app.row("open")).to_be_visible()
        expect(app.row("hr")).to_have_count(int(sees_hr))
    page.goto(f"{server.page}#path={HOST}:{root}/open")  # a bookmark
    page.reload()
    expect(clerk.folder).to_have_text("open")


def test_signing_out_ends_one_tab_and_its_history(page, server, root):
    boss, other = signed_in(page, server, "boss", root), page.context.new_page()
    clerk = signed_in(other, server, "clerk", root)
    boss.row("hr").dblclick()
    expect(boss.names).to_have_text(["pay"])
    boss.press("Sign out")
    # A refused request can show the form before the page has loaded again, and that load would undo a Back.
    page.wait_for_url(server.page)
    expect(page.get_by_label("Token")).to_be_visible()
    page.go_back()
    page.wait_for_url("**#path=**")
    expect(page.get_by_label("Token")).to_be_visible()
    other.reload()
    expect(clerk.row("open")).to_be_visible()


def test_a_wrong_token_is_named_and_the_right_one_shows_the_link(page, server, root):
    page.goto(f"{server.url}-old#path={HOST}:{root}/open")
    expect(page.get_by_role("alert")).to_contain_text("That token is not valid")
    assert server.token not in page.url
    page.get_by_label("Token").fill(server.tokens["clerk"])
    page.keyboard.press("Enter")
    expect(App(page.locator(".fsa-app")).folder).to_have_text("open")


def test_another_app_of_the_origin_learns_nothing(page, server, root):
    neighbour = server.page.replace("/ann/", "/eve/")
    page.context.route(neighbour, lambda route: route.fulfill(content_type="text/html", body="<p>An app</p>"))
    page.goto(neighbour)
    with page.context.expect_page() as opened:  # it holds a handle on the tab in which the user then signs in
        page.evaluate("url => { window.handle = open(url) }", neighbour)
    tab = opened.value
    tab.wait_for_load_state()
    assert page.evaluate("handle.document.body.innerText") == "An app"
    app = signed_in(tab, server, "boss", root)
    app.expand("open")
    expect(app.row("folder-name")).to_be_visible()
    secrets = [
        server.tokens["boss"],
        tab.evaluate("history.state.key"),
        tab.context.cookies()[0]["value"],
        str(root),
    ]
    assert page.evaluate("handle.closed")

    framed = """url => new Promise((resolve) => {
      const frame = Object.assign(document.createElement("iframe"), { src: url });
      frame.onload = () => resolve(frame.contentDocument?.title ?? null);
      document.body.append(frame);
    })"""
    assert page.evaluate(framed, server.page) is None

    tab.evaluate("url => { location = url }", neighbour)
    tab.wait_for_url(neighbour)
    for found in (each.evaluate(LOOK_AROUND, server.page) for each in (page, tab)):
        assert "needs a valid token" in found and not [secret for secret in secrets if secret in found]

    with page.context.expect_page() as opened:  # and it tries to keep a handle while the user goes back
        tab.evaluate("url => { open(url) }", neighbour)
    opened.value.wait_for_load_state()
    assert opened.value.evaluate("opener.document.body.innerText") == "An app"
    tab.go_back()
    expect(app.element).to_be_visible()
    assert opened.value.evaluate("!opener || opener.closed")


@pytest.mark.parametrize("site", ["auth_request"], indirect=True)
def test_a_tab_stops_when_the_proxys_login_changes(page, site):
    def sign_in(name):
        page.context.add_cookies([{"name": "session", "value": name, "url": site}])

    sign_in("ann")
    page.goto(site)
    app = App(page.locator(".fsa-app"))
    with page.expect_download() as file:
        app.press("CSV")
    assert "notes" in file.value.path().read_text()
    sign_in("daemon")
    page.get_by_role("button", name="On disk").dispatch_event("click")
    expect(page.get_by_role("alert")).to_contain_text("opened as ann")
    app.press("Reload")
    expect(page.locator(".fsa-login")).to_have_text("Signed in as daemon")
