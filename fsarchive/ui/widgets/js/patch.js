// The unified diff beside a version of a file.

import { button, fill, h, quiet } from "./dom.js";

const LINE_KINDS = { "+": "added", "-": "removed", "@": "hunk", "\\": "hunk" };

/**
 * What the version on show can be compared with, by the `rows` of all versions, newest first.
 * Each is a label, a title and the values for the request.
 */
export function versionComparisons({ rows, hasMovedHere, shown: { version } }) {
  const files = rows.filter((row) => row.kind === "file");
  const index = files.findIndex((row) => row.version === version);
  if (index < 0) return [];
  const hasPrevious = index < files.length - 1 || hasMovedHere;
  const toLatest = { from_version: version, version: files[0].version };
  return [
    hasPrevious && ["From previous", "From the version before this one", { version }],
    index > 0 && ["To latest", "From this version to the latest", toLatest],
  ].filter(Boolean);
}

/** The same, while the browser compares two scans. */
export function scanComparisons({ rows, shown }, { since, at }) {
  if (!since || !rows.length || shown.kind !== "file") return [];
  return [["Between scans", "The change between the two scans that are compared", { since, at }]];
}

/** The inside of the card. `loaded(values, draw)` gives an element that fills once the diff has come. */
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
