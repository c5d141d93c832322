// The web page's way in: the view is the address, and the heading says who is signed in.

import { BROWSER, mount } from "./app.js";
import { button, failure, fill, h } from "./dom.js";
import { printable } from "./format.js";
import { nameOf, placeOf } from "./places.js";
import { fetchAnswer, fetchDownload, fetchLogin, signIn, signOut } from "./server.js";
import { keep, keptKey, keptPositions, showAddress, Unfolded } from "./tab.js";
import { DEFAULTS, View } from "./view.js";

const REFUSED = "refused"; // the key that a wrong token gets
const WRONG_TOKEN = "That token is not valid. A server prints a new one each time it starts.";

/** The key leaves the address at once, so that a bookmark or a shared link does not carry it. */
function takeKey() {
  const key = new URLSearchParams(location.search).get("tab");
  if (key === null) return;
  keep({ key });
  showAddress(location.pathname + location.hash);
}

function showInstead(...children) {
  fill(document.body, h("div.app", {}, children));
}

function askForToken() {
  if (document.querySelector("input[type=password]")) return;
  const input = h("input.search", {
    type: "password",
    "aria-label": "Token",
    autocomplete: "off",
    required: "",
  });
  const complaint = h("div.error", { role: "alert" }, keptKey() === REFUSED && WRONG_TOKEN);
  const onsubmit = async (event) => {
    event.preventDefault();
    fill(complaint);
    const { key, error } = await signIn(input.value.trim().replace(/^.*token=|#.*$/g, ""));
    if (key && key !== REFUSED) {
      keep({ key });
      return location.reload();
    }
    fill(complaint, error ?? WRONG_TOKEN);
    input.select();
  };
  const hint = "This archive needs a token. It is in the address that `fsarchive serve` printed.";
  showInstead(h("form.message", { onsubmit }, hint, input, h("button.button", {}, "Open"), complaint));
  input.focus();
}

function askForReload({ name }) {
  const text = `This tab was opened as ${printable(name)}, who is no longer signed in.`;
  showInstead(
    h(
      "div.message",
      { role: "alert" },
      text,
      button("Reload", () => location.reload()),
    ),
  );
}

/** Only the proxy can end a login that it made. */
function loginBar({ name, by_proxy }) {
  const complaint = h("span.error", { role: "alert", hidden: "" });
  const leave = async () => {
    const { error } = await signOut(keptKey());
    if (!error) return location.replace(location.pathname);
    fill(complaint, `You are still signed in. ${error}`).hidden = false;
  };
  const who = name ? ["Signed in as ", h("b", {}, printable(name))] : "Signed in with the server's own token";
  return h("div.login", {}, complaint, h("span", {}, who), !by_proxy && button("Sign out", leave));
}

function inAddress() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

/** An address whose path is a file's becomes that of its folder, with the file selected. */
async function settleAddress(tab) {
  const [{ hash }, values] = [location, inAddress()];
  if (!values.path) return;
  const { path, selection } = await fetchAnswer(tab, "landing", { place: values.path, at: values.at ?? "" });
  if (!selection || hash !== location.hash) return;
  showAddress(`#${new URLSearchParams({ ...values, path, selection })}`);
}

function keepInAddress(tab, path) {
  const defaults = { ...DEFAULTS, version: "", path };
  const read = () => ({ ...defaults, ...inAddress() });
  const view = new View(read());
  addEventListener("popstate", async ({ state }) => {
    keep({}); // an address that was typed or opened in this tab has made an entry without the key
    if (!state) await settleAddress(tab);
    view.set(read());
  });
  const write = () => {
    const values = Object.entries(view.pick(Object.keys(defaults)));
    const telling = values.filter(([key, value]) => key === "path" || value !== defaults[key]);
    const hash = String(new URLSearchParams(telling)).replace(/%2F|%3A/g, decodeURIComponent);
    // Back returns to the last folder, list, time or filter, not to every row that the cursor passed.
    const isStep = ["path", "pane", "at", "since", "filters"].some((key) => read()[key] !== view.get(key));
    document.title = `${nameOf(view.get("path"))} · fsarchive`;
    clearTimeout(retry);
    if (!showAddress(`#${hash}`, isStep)) retry = setTimeout(write, 1000);
  };
  let retry;
  view.watch(Object.keys(defaults), write);
  return view;
}

async function openPage() {
  const login = await fetchLogin(keptKey());
  if (login.isSignedOut) return askForToken();
  const tab = login.by_proxy ? login.name : keptKey();
  // A login can end while the page is open.
  const checked = async (pending) => {
    const answer = await pending;
    if (answer.isSignedOut) (login.by_proxy ? askForReload : askForToken)(login);
    return answer;
  };
  const [start] = login.error
    ? [login]
    : await Promise.all([fetchAnswer(tab, "start", {}), settleAddress(tab)]);
  if (start.error) return showInstead(failure({ message: start.error, retry: openPage }));
  // A user starts in the folder that holds most of their bytes.
  const { path, at = "", measure = "" } = inAddress();
  const mine = start.user && path === undefined && (await fetchAnswer(tab, "mine", { at, measure }));
  mount(document.body, {
    view: keepInAddress(tab, placeOf(mine?.places?.[0] ?? start)),
    send: (request, params) => checked(fetchAnswer(tab, request, params)),
    saveFile: (params) => checked(fetchDownload(tab, "file", params)),
    saveList: (name, params) => checked(fetchDownload(tab, name, params)),
    start: { ...start, mine: mine?.places && mine },
    unfolded: new Unfolded(),
    positions: keptPositions,
    ...BROWSER,
  });
  document.querySelector(".fsa-app").prepend(loginBar(login));
  document.querySelector("[role=treegrid]").focus();
}

localStorage.removeItem(`fsarchive-token ${location.pathname}`); // where 0.3.0 left it for any app to read
takeKey();
openPage();
