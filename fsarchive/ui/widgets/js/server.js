// The web page's requests to its server. Each says which tab it comes from; web/tabs.py tells why.

import { h } from "./dom.js";
import { TIME_ZONE } from "./format.js";

const UNREACHABLE = { error: "The server does not answer.", canRetry: true };

/** Promises `{ key }` for this tab, or else `{ error }`. */
export function signIn(token) {
  const read = (response) => ({ key: new URL(response.url).searchParams.get("tab") });
  return fetchFrom("./", "", read, { method: "POST", body: new URLSearchParams({ token }) });
}

export function signOut(tab) {
  return fetchFrom("sign-out", tab, (response) => response.json(), { method: "POST" });
}

export function fetchLogin(tab) {
  return fetchFrom("login", tab, (response) => response.json());
}

export function fetchAnswer(tab, request, params) {
  return fetchFrom(`api/${request}?${new URLSearchParams(params)}`, tab, (response) => response.json());
}

/** By a form, so that the browser streams the file to disk and the key stays out of its list of downloads. */
export async function fetchDownload(tab, name, params) {
  const action = `download/${name}?${new URLSearchParams(params)}`;
  // A form that fails would show the error in place of the page, so the download is tried first.
  const trial = await fetchFrom(action, tab, (response) => response.body.cancel());
  if (trial?.error) return trial;
  const field = h("input", { type: "hidden", name: "tab", value: tab });
  const form = document.body.appendChild(h("form", { method: "post", action }, field));
  form.submit();
  form.remove();
  return {};
}

/** What `read` makes of a good response, or else `{ error }`. */
async function fetchFrom(address, tab, read, options = {}) {
  const headers = { "X-Fsarchive-Tab": encodeURIComponent(tab), "X-Fsarchive-Zone": TIME_ZONE };
  try {
    const response = await fetch(address, { headers, ...options });
    if (response.ok) return await read(response);
    if (response.status === 401) return { error: "This tab is not signed in.", isSignedOut: true };
    return { ...(await response.json()), canRetry: response.status >= 500 };
  } catch {
    return UNREACHABLE;
  }
}
