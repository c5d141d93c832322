// Says whose view this is, and where that user's own files are.

import { bar, sizeText } from "./columns.js";
import { failure, fill, h } from "./dom.js";
import { counted, printable } from "./format.js";
import { folderAbove, placeOf, relativeTo } from "./places.js";

// A row leads to the same list whatever was searched for before.
const AFRESH = { selection: "", pane: "tree", search: "", inside: "", filters: "" };

/** `showHits(values)` changes the view to a search, if there is one. */
export function minePanel({ view, client, start }, showHits) {
  const who = `The view of ${printable(start.user)}`;
  const title = start.is_stranger
    ? `${who}, who has no account here: what is open to everyone`
    : `${who} · My files`;
  const body = h("div.mine-lists");
  const folders = (rows) => {
    const above = folderAbove(rows.map(placeOf));
    const open = (row) => ({
      text: relativeTo(above, placeOf(row)),
      title: printable(placeOf(row)),
      onclick: () => view.set({ ...AFRESH, path: placeOf(row) }),
    });
    return ownList("Where", above && ` in ${printable(above)}`, rows, open);
  };
  const age = ({ trait }) => {
    if (!showHits || !start.owner) return { text: trait };
    const filters = JSON.stringify({ owner: [start.owner], age: [trait] });
    const hits = { ...AFRESH, path: placeOf(start), pane: "search", search: "*", since: "" };
    return {
      text: trait,
      title: `List my files of this age: ${trait}`,
      onclick: () => showHits({ ...hits, filters }),
    };
  };
  const show = ({ places, ages, note }) =>
    fill(
      body,
      places.length
        ? [folders(places), ownList("Last used", "", ages, age)]
        : (note ?? "You own no files here."),
    );
  if (!start.is_stranger) {
    let known = start.mine; // if the page has asked already, to choose its first folder
    view.watch(["at", "measure", "stamp"], () => {
      if (known) show(known);
      else client.ask("mine", view.pick(["at", "measure"])).then(show, (error) => fill(body, failure(error)));
      known = null;
    });
  }
  return h("details.mine", { open: "" }, h("summary", {}, title), body);
}

/** `describe(row)` gives its `text` and, if it leads anywhere, a `title` and `onclick`. */
function ownList(heading, remark, rows, describe) {
  const most = Math.max(1, ...rows.map((row) => row.size));
  const line = (row) => {
    const { text, title, onclick } = describe(row);
    const cells = [
      h(onclick ? "span.link" : "span", {}, text),
      bar(row.size / most, "var(--fsa-accent)"),
      h("span.number", {}, sizeText(row.size)),
      h("span.number.quiet", {}, counted(row.files, "file")),
    ];
    if (!onclick) return h("div.mine-row", {}, cells);
    const label = `${title}, ${cells[2].textContent}, ${cells[3].textContent}`;
    return h("button.mine-row", { type: "button", title, "aria-label": label, onclick }, cells);
  };
  const top = h("div", {}, h("b", {}, heading), h("span.quiet", {}, remark));
  return h("div.mine-list", { role: "group", "aria-label": heading }, top, rows.map(line));
}
