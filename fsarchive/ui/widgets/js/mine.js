// Says whose view this is, and where that user's own files are.

import { bar, sizeText } from "./columns.js";
import { failure, fill, h } from "./dom.js";
import { counted, printable } from "./format.js";
import { placeOf } from "./places.js";

export function minePanel({ view, client, start }) {
  const who = `The view of ${printable(start.user)}`;
  const title = start.is_stranger
    ? `${who}, who has no account here: what is open to everyone`
    : `${who} · My files`;
  const body = h("div.mine-lists");
  const list = (heading, rows, label) => {
    const most = Math.max(1, ...rows.map((row) => row.size));
    const line = (row) =>
      h(
        "div.mine-row",
        {},
        label(row),
        bar(row.size / most, "var(--fsa-accent)"),
        sizeText(row.size),
        h("span", {}, counted(row.files, "file")),
      );
    return h("div", { role: "group", "aria-label": heading }, h("b", {}, heading), rows.map(line));
  };
  const link = (row) =>
    h(
      "button.button",
      { type: "button", title: printable(placeOf(row)), onclick: () => view.set({ path: placeOf(row) }) },
      printable(row.path),
    );
  const show = ({ places, ages, note }) =>
    fill(
      body,
      places.length
        ? [list("Where", places, link), list("Last used", ages, (row) => h("span", {}, row.trait))]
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
