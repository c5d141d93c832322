// The unified diff beside a version of a file.

import { button, fill, h, quiet } from "./dom.js";

const LINE_KINDS = { "+": "added", "-": "removed", "@": "hunk", "\\": "hunk" };

/**
 * What a version can be compared with, among the `rows` of all versions, newest first.
 * Each is a label, a title and the times for the request.
 */
export function comparisons(rows, version) {
  const files = rows.filter((row) => row.kind === "file");
  const index = files.findIndex((row) => row.version === version);
  if (index < 0) return [];
  const { at } = files[index];
  return [
    index < files.length - 1 && ["From previous", "The last change of contents up to this version", { at }],
    index > 0 && ["To latest", "From this version to the latest", { since: at, at: files[0].at }],
  ].filter(Boolean);
}

/** The inside of the card. `loaded(times, draw)` gives an element that fills once the diff has come. */
export function patchViewer(choices, loaded) {
  const body = h("div");
  const buttons = choices.map(([label, title], index) => button(label, () => choose(index), { title }));
  const choose = (index) => {
    for (const each of buttons) each.setAttribute("aria-pressed", each === buttons[index]);
    fill(body, loaded(choices[index][2], patchLines));
  };
  choose(0);
  return [h("div.switcher", { role: "group", "aria-label": "Compare with" }, buttons), body];
}

function patchLines({ lines, note }) {
  const line = (text, index) =>
    index < 2 ? patchHeader(text) : h("div", { "data-line": LINE_KINDS[text[0]] }, text);
  return [lines.length > 0 && h("pre.text.patch", {}, lines.map(line)), quiet(note)];
}

/** One of the first two lines, which name the versions. If room is short, the start of the path is cut. */
function patchHeader(text) {
  const [path, time = ""] = text.slice(4).split("\t");
  const parts = [text.slice(0, 4), h("span.where", {}, h("bdi", {}, path)), ` ${time.replace(/\..*/, "")}`];
  return h("div.patch-header", { title: text }, parts);
}
