// The list of an entry's versions, in which one is chosen.

import { sizeText } from "./columns.js";
import { fill, h, unlisted } from "./dom.js";
import { distinctTimes, formatDate } from "./format.js";

const ENDINGS = { removed: "gone since", excluded: "left out since" };

export function stateTag(text) {
  return h("span.tag", { "data-tag": "past" }, text);
}

/** If room is short, the line breaks before the date. */
function ending({ ended, valid_to }) {
  if (valid_to == null) return "latest";
  return [`${ENDINGS[ended] ?? "until"} `, h("span.number", {}, formatDate(valid_to))];
}

export class VersionList {
  tag = h("span.slot"); // names the version on show, unless that is the usual one
  rows = [];
  hasMovedHere = false;
  shown = {};
  #choose;
  #scanLink;
  #links = [];

  /** `choose(row)` is called on a click, and `scanLink(scan, label)` makes a link to a scan. */
  constructor(choose, scanLink) {
    [this.#choose, this.#scanLink] = [choose, scanLink];
  }

  draw({ rows, has_moved_here }) {
    [this.rows, this.hasMovedHere] = [rows, has_moved_here];
    this.#links = rows.map((row) => {
      const onclick = () => {
        this.#press(row.version);
        this.#choose(row);
      };
      const properties = { type: "button", title: "Show this version", "data-key": row.version, onclick };
      return h("button.link", properties, this.#label(row.valid_from));
    });
    const line = (row, index) => [
      this.#links[index],
      h("span.number", {}, row.kind === "dir" ? "folder" : sizeText(row.size)),
      h("span.quiet", {}, ending(row)),
      this.#scanLink(row.scan, row.scan && "go there"),
    ];
    this.mark(this.shown);
    return [h("div.versions", {}, rows.map(line)), unlisted(rows)];
  }

  /** Takes the attributes of the version on show. They may come before the rows or after. */
  mark(entry) {
    this.shown = entry;
    this.#press(entry.version);
    const began = Math.floor(entry.version / 1000);
    fill(this.tag, entry.is_other_version && stateTag(`Version of ${this.#label(began)}`));
  }

  #press(version) {
    for (const link of this.#links) link.setAttribute("aria-pressed", link.dataset.key === version);
  }

  #label(time) {
    return distinctTimes(this.rows.map((row) => row.valid_from))(time);
  }
}
