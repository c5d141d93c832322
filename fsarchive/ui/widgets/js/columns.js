// The columns of each list. `from` is the width at which one appears; one whose `field` is null throughout does not.
// One that `follows` sorts as another does, and leaves the arrow to that one.

import { h } from "./dom.js";
import {
  exactSize,
  formatCount,
  formatDate,
  formatShare,
  formatSize,
  formatTime,
  printable,
  signed,
} from "./format.js";
import { nameOf, parentOf, placeOf, relativeTo } from "./places.js";

export const INCOMPLETE = "Incomplete: the scans did not see all that lies beneath";

const UNPACKED = "Unpacked. A member of a container adds to no total";

export function incompleteMark(complete) {
  return (
    complete === false && h("span.warning", { title: INCOMPLETE, role: "img", "aria-label": INCOMPLETE }, "!")
  );
}

export function sizeText(bytes) {
  return h("span", { title: exactSize(bytes) }, formatSize(bytes));
}

export function deltaText(bytes) {
  return h(bytes > 0 ? "span.grew" : "span.shrank", { title: exactSize(bytes) }, signed(bytes, formatSize));
}

export function placeLink(place, go, { title = printable(place), text = printable(place) } = {}) {
  return h("button.link.name", { type: "button", title, onclick: () => go(place) }, text);
}

export function bar(share, colour) {
  return h(
    "span.bar",
    {},
    h("span", { style: { width: `${Math.min(1, share) * 100}%`, background: colour } }),
  );
}

function icon({ kind, path, format, is_host }) {
  if (format) return h("span.icon", { "data-kind": "container" });
  return h("span.icon", { "data-kind": is_host || path === "/" ? "host" : (kind ?? "file") });
}

export function tag(text, title) {
  return text && h("span.tag", { "data-tag": text, title }, text);
}

function problemTag({ format, problem }) {
  return problem && tag(format ? "incomplete" : "unreadable", printable(problem));
}

function ownTags({ tags }) {
  const texts = tags?.map((pair) => printable(pair.join("=")));
  const pill = (text) => h("span.tag", {}, text);
  return texts && h("span.own-tags", { title: texts.join("\n") }, texts.map(pill));
}

/** `checked` is a set of places. The grid takes the clicks. A member of a container has no box. */
export function checkColumn(checked) {
  const draw = ({ row, place }) =>
    !row.container &&
    h("input.check", {
      type: "checkbox",
      tabindex: -1,
      checked: checked.has(place) ? "" : null,
      "aria-label": `Check ${nameOf(place)}`,
      onclick: (event) => event.preventDefault(),
    });
  return { label: "", width: "22px", draw };
}

const NAME = {
  label: "Name",
  sort: "name",
  width: "minmax(0, 1fr)",
  draw: ({ row, place }) => [
    h("span.twisty"),
    icon(row),
    h("span.name", { title: printable(place) }, row.is_host ? printable(place) : nameOf(place)),
    tag(["new", "gone"].includes(row.trend) && row.trend),
    problemTag(row),
    ownTags(row),
  ],
};

/** Where a moved entry was. If it kept its name, its folder says it all. */
function origin(root, place, old) {
  const shown = nameOf(old) === nameOf(place) && parentOf(old) !== root ? parentOf(old) : old;
  const path = h("span.where", { title: printable(old) }, h("bdi", {}, relativeTo(root, shown)));
  return h("span.origin", {}, "from", path);
}

function pathColumn(root, sort) {
  const draw = ({ row, place }) => [
    icon(row),
    h("span.name", { title: printable(place) }, nameOf(place)),
    h(
      "span.where",
      { title: printable(place) },
      h("bdi", {}, place === root ? "" : relativeTo(root, parentOf(place))),
    ),
    row.old_path && origin(root, place, placeOf({ host: row.host, path: row.old_path })),
    problemTag(row),
    ownTags(row),
  ];
  return { label: "Name", sort, width: "minmax(0, 1fr)", draw };
}

function sizeColumn(field, label = "Size") {
  const draw = ({ row }) => {
    if (row.closed) return h("span", { title: "This folder is closed to you" }, "closed");
    if (row.container && row[field] != null)
      return h("span.unpacked", { title: `${exactSize(row[field])}\n${UNPACKED}` }, formatSize(row[field]));
    return [incompleteMark(row.complete), sizeText(row[field])];
  };
  return { label, sort: "-size", width: "92px", numeric: true, draw };
}

function shareColumn(field) {
  const draw = ({ row, branch }) => {
    const share = row[field] / branch.folder[field];
    return (
      row[field] != null &&
      !row.container &&
      share >= 0 && [bar(share, "var(--fsa-accent)"), h("span.share", {}, formatShare(share))]
    );
  };
  return { label: "Share", sort: "-size", follows: true, width: "104px", from: 430, draw };
}

function countColumn(label, sort, field, from) {
  return {
    label,
    sort,
    field,
    from,
    width: "76px",
    numeric: true,
    draw: ({ row }) => formatCount(row[field]),
  };
}

function changeColumn(field, label) {
  return { label, sort: "-change", width: "92px", numeric: true, draw: ({ row }) => deltaText(row[field]) };
}

const CHANGE_BAR = {
  label: "",
  width: "72px",
  from: 490,
  draw: ({ row, branch }) => {
    branch.largest ??= Math.max(1, ...branch.rows.map((other) => Math.abs(other.size_delta)));
    return bar(
      Math.abs(row.size_delta) / branch.largest,
      `var(--fsa-${row.size_delta > 0 ? "grew" : "shrank"})`,
    );
  },
};

const FILES_CHANGE = {
  label: "± Files",
  sort: "-files",
  width: "72px",
  from: 560,
  numeric: true,
  draw: ({ row }) => signed(row.files_delta, formatCount),
};

function dateColumn(label, field, sort, from) {
  const draw = ({ row }) => h("span.quiet", { title: formatTime(row[field]) }, formatDate(row[field]));
  return { label, sort, field, from, width: "92px", numeric: true, draw };
}

const OWNER = {
  label: "Owner",
  sort: "owner",
  field: "owner",
  width: "76px",
  from: 680,
  draw: ({ row }) => h("span.name.quiet", { title: printable(row.owner) }, printable(row.owner)),
};

const WHAT_CHANGED = {
  label: "What",
  width: "84px",
  draw: ({ row }) => tag(row.change),
};

const ROLES = {
  keep: "The copy to keep",
  redundant: "A separate copy of the one to keep",
  "same file": "Not a second copy",
  stays: "Not to be deleted",
  unknown: "Whether this has a twin is not known",
};

function roleOf({ status, keep, redundant, reason }) {
  if (status === "unknown") return "unknown";
  if (keep) return "keep";
  if (redundant) return "redundant";
  return reason.endsWith("under another name") ? "same file" : "stays";
}

const ROLE = {
  label: "Copy",
  width: "88px",
  draw: ({ row }) =>
    h("span", { title: [ROLES[roleOf(row)], row.reason].filter(Boolean).join(": ") }, tag(roleOf(row))),
};
const GROUP = {
  label: "Group",
  width: "56px",
  from: 480,
  numeric: true,
  draw: ({ row }) => row.keep && formatCount(row.group),
};
const RECLAIMABLE = {
  label: "Reclaimable",
  width: "92px",
  from: 570,
  numeric: true,
  draw: ({ row }) => row.keep && sizeText(row.reclaimable),
};

/** A list's columns, and the order it has when the user has chosen none of them. */
export function columnsOf(pane, { path, since, measure, user }) {
  const field = `total_${measure}`;
  const size = sizeColumn(field, measure === "size" ? "Size" : "On disk");
  const changeLabel = measure === "size" ? "Change" : "± On disk";
  const counts = [
    countColumn("Files", "-files", "total_files", 510),
    countColumn("Folders", "-dirs", "total_dirs", 730),
  ];
  const modified = (from) => dateColumn("Modified", "mtime", "-mtime", from);
  if (pane === "search")
    return { natural: "-size", columns: [pathColumn(path, "name"), size, modified(500), OWNER] };
  if (pane === "deleted") {
    const gone = dateColumn("Gone since", "valid_to");
    return { columns: [pathColumn(path, "name"), { ...size, from: 460 }, gone, OWNER] };
  }
  if (pane === "changes") {
    const change = changeColumn(`${measure}_delta`, changeLabel);
    return { columns: [WHAT_CHANGED, pathColumn(path, "path"), change, { ...OWNER, from: 760 }] };
  }
  if (pane === "cold") {
    const used = dateColumn("Last used", "last_used", "-mtime", 380);
    const files = countColumn("Files", "-files", "total_files", 600);
    return {
      natural: "-size",
      columns: [pathColumn(path, "name"), size, files, used, OWNER],
    };
  }
  if (pane === "duplicates") {
    const columns = [GROUP, ROLE, pathColumn(path), { ...sizeColumn("size"), sort: null }];
    return { columns: user ? columns : [...columns, RECLAIMABLE] }; // in a user's view no row may go
  }
  if (since) {
    const change = changeColumn("size_delta", changeLabel);
    return { columns: [NAME, CHANGE_BAR, change, { ...size, from: 420 }, FILES_CHANGE, OWNER] };
  }
  return { natural: "-size", columns: [NAME, shareColumn(field), size, ...counts, modified(600), OWNER] };
}
