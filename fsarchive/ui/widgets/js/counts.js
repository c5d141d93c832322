// A folder's recursive counts, and its files by type, age, owner or tag.

import { Loader } from "./client.js";
import { colourOf, colourSwitcher, tagKeyPicker } from "./colours.js";
import { bar, incompleteMark, sizeText } from "./columns.js";
import { fill, h } from "./dom.js";
import { counted, formatCount, printable } from "./format.js";
import { nameOf } from "./places.js";

export const COUNTED_BY = ["at", "since", "measure", "colour", "tag_key"];
const LISTED_CLASSES = 100;

export function countsPanel({ view, client, palette }) {
  const content = h("div.content.scrolls");
  const loader = new Loader(content);
  const keys = tagKeyPicker(view);
  const title = h("h3", {}, "Counts");
  view.watch(["path", "stamp", "filters", ...COUNTED_BY], () => {
    const params = { place: view.get("path"), ...view.pick(["filters", ...COUNTED_BY]) };
    loader.run(
      () => client.ask("counts", params),
      (answer) => {
        keys.show(answer);
        fill(title, "Counts", answer.outside && ` of ${nameOf(answer.outside)}`);
        fill(content, figures(answer.folder), breakdown(answer, params, palette));
      },
    );
  });
  const header = h("header", {}, title, keys.element, colourSwitcher(view));
  return h("section.panel.counts", {}, header, content);
}

function figures(folder) {
  const figure = (label, value) =>
    h("div.figure", {}, h("b", {}, incompleteMark(folder.complete), value), label);
  return h(
    "div.figures",
    {},
    figure("in size", sizeText(folder.total_size)),
    folder.total_allocated != null && figure("on disk", sizeText(folder.total_allocated)),
    figure(folder.total_files === 1 ? "file" : "files", formatCount(folder.total_files)),
    folder.total_dirs != null &&
      figure(folder.total_dirs === 1 ? "folder" : "folders", formatCount(folder.total_dirs)),
  );
}

export function breakdown({ rows }, { colour }, palette) {
  const scheme = palette.scheme(rows.map((row) => row.class));
  const total = rows.reduce((sum, row) => sum + row.size, 0);
  const line = ({ class: name, files, size }) => [
    h("span.name", { title: printable(name) }, printable(name)),
    bar(total && size / total, colourOf(scheme, name)),
    h("span.number", {}, sizeText(size)),
    h("span.number.quiet", {}, counted(files, "file")),
  ];
  const rank = (row) => [...scheme.keys(), row.class].indexOf(row.class);
  const ordered = colour === "age" ? rows.toSorted((a, b) => rank(a) - rank(b)) : rows;
  const more = rows.length - LISTED_CLASSES;
  return [
    h("div.breakdown", {}, ordered.slice(0, LISTED_CLASSES).map(line)),
    more > 0 && h("p.quiet", {}, `and ${formatCount(more)} more`),
  ];
}
