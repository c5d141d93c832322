// A place is "HOST:/PATH", and "" is the whole archive. A host may have "://" or "::/" in it.

import { printable } from "./format.js";

export function placeOf({ host, path }) {
  return host ? `${host}:${path}` : "";
}

function splitPlace(place) {
  const [, host, path] = /^(.+?)(?<!:):(\/(?!\/).*)$/s.exec(place) ?? [place, "", "/"];
  return { host, path };
}

export function parentOf(place) {
  const { host, path } = splitPlace(place);
  return path === "/" ? "" : placeOf({ host, path: path.slice(0, path.lastIndexOf("/")) || "/" });
}

export function nameOf(place) {
  const { host, path } = splitPlace(place);
  return printable(path === "/" ? host || "All hosts" : path.slice(path.lastIndexOf("/") + 1));
}

/** The places from the whole archive down to this one. */
export function trail(place) {
  return place ? [...trail(parentOf(place)), place] : [""];
}

/** As `trail`, without the folders above a disk. `disks` has the place at which such a host begins, by its root. */
export function shortTrail(place, disks) {
  const steps = trail(place);
  const first = steps.indexOf(disks[steps[1]]);
  return first < 0 ? steps : ["", ...steps.slice(first)];
}

/** The deepest folder that has all these places beneath it. */
export function folderAbove(places) {
  const trails = places.map((place) => trail(parentOf(place)));
  return trails[0].findLast((folder) => trails.every((steps) => steps.includes(folder)));
}

/** The way from a folder down to a place, as text. */
export function relativeTo(folder, place) {
  const inside = folder && trail(place).includes(folder);
  return printable(inside ? place.slice(folder.length).replace(/^\//, "") : place);
}
