// What has become of a file or a folder that is gone.

import { bar, placeLink, sizeText, tag } from "./columns.js";
import { h, pair, quiet, unlisted } from "./dom.js";
import { counted, formatTime, printable } from "./format.js";
import { placeOf, relativeTo } from "./places.js";

const FATES = {
  lost: "Its last contents are nowhere in the record",
  unknown: "Whether it has a copy is not known",
  moved: "It was moved",
  elsewhere: "Its last contents are elsewhere",
  packed: "A member of a container has its last contents",
  stored: "The archive has its last contents",
};

/** `go(place)` shows a place. */
export function fileFate({ own, note }, go) {
  if (!own) return quiet("Not known.");
  const copy = own.copy && placeOf({ host: own.copy_host, path: own.copy });
  const isOther = copy && copy !== placeOf(own);
  return [
    h("p.fate", {}, tag(own.status), " ", `${FATES[own.status]}.`, own.reason && sentence(own.reason)),
    own.moved_to && own.status !== "moved" && h("dl", {}, pair(["Last at", printable(own.moved_to)])),
    isOther &&
      h(
        "dl",
        {},
        [h("dt", {}, "Copy"), h("dd", {}, placeLink(copy, go))],
        pair(["Disk", printable(own.copy_volume ?? own.copy_host)]),
        pair(["Last seen", formatTime(own.copy_checked_at)]),
      ),
    quiet(note),
  ];
}

function sentence(reason) {
  return ` ${reason[0].toUpperCase()}${printable(reason.slice(1))}.`;
}

export function folderFates({ counts, rows, note }, folder, select) {
  const total = counts.reduce((sum, row) => sum + row.size, 0);
  const count = ({ status, files, size }) => [
    h("span", {}, tag(status, FATES[status])),
    bar(total && size / total, `var(--fsa-${{ lost: "bad", unknown: "amber" }[status] ?? "good"})`),
    h("span.number", {}, sizeText(size)),
    h("span.number.quiet", {}, counted(files, "file")),
  ];
  const file = (row) =>
    h(
      "div.copy",
      {},
      tag(row.status, printable(row.reason ?? FATES[row.status])),
      placeLink(placeOf(row), select, { text: relativeTo(folder, placeOf(row)) }),
      h("span.number", {}, sizeText(row.size)),
    );
  return [
    counts.length ? h("div.breakdown.fate", {}, counts.map(count)) : quiet("No file was in it."),
    rows.map(file),
    unlisted(rows),
    quiet(note),
  ];
}
