// What a tab keeps through reloads. It is in the tab's history entries, since any app of this origin can read storage.

const kept = { key: "", unfolded: [], positions: [], ...history.state };

export function keptKey() {
  return kept.key;
}

export function keep(values) {
  Object.assign(kept, values);
  showAddress(location.href);
}

/** Whether it worked. Some browsers refuse many changes in a row, as when an arrow key is held. */
export function showAddress(address, isStep = false) {
  try {
    history[isStep ? "pushState" : "replaceState"](kept, "", address);
    return true;
  } catch {
    return false;
  }
}

const KEPT_POSITIONS = 50;

/** Where the last few lists were left. As much of a `Map` as lists.js needs. */
export const keptPositions = {
  get: (list) => new Map(kept.positions).get(list),
  set(list, position) {
    const others = kept.positions.filter(([other]) => other !== list);
    keep({ positions: [...others, [list, position]].slice(-KEPT_POSITIONS) });
  },
};

/** The tree's unfolded folders. */
export class Unfolded extends Set {
  constructor() {
    super();
    for (const place of kept.unfolded) super.add(place);
  }

  add(place) {
    if (this.has(place)) return this;
    super.add(place);
    keep({ unfolded: [...this] });
    return this;
  }

  delete(place) {
    const had = super.delete(place);
    keep({ unfolded: [...this] });
    return had;
  }
}
