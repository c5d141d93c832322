// What is being looked at. Every panel reads it, and changes the others only through it.

import { shortTrail, trail } from "./places.js";

/** The values that a widget shares with Python, and a page with its address. */
export const DEFAULTS = {
  path: "",
  selection: "",
  at: "",
  since: "",
  search: "",
  inside: "",
  pane: "tree",
  sort: "",
  measure: "size",
  colour: "type",
  tag_key: "",
  older_than: "1y",
  filters: "",
  panel: "details",
};

export class View {
  disks = {}; // as `shortTrail` takes them
  #values;
  #watchers = [];
  #changed = new Set();

  constructor(values) {
    this.#values = { ...DEFAULTS, version: "", stamp: "", checked: [], ...values };
  }

  get(key) {
    return this.#values[key];
  }

  pick(keys) {
    return Object.fromEntries(keys.map((key) => [key, this.#values[key]]));
  }

  /** Changes made together reach each watcher once. A chosen `version` lasts while its entry and the time do. */
  set(values) {
    const [old, next] = [this.#values, { ...this.#values, ...values }];
    const stays = (old.selection || old.path) === (next.selection || next.path) && old.at === next.at;
    for (const [key, value] of Object.entries(stays ? values : { version: "", ...values })) {
      if (this.#values[key] === value) continue;
      if (!this.#changed.size) queueMicrotask(() => this.#notify());
      this.#values[key] = value;
      this.#changed.add(key);
    }
  }

  /** Calls back now, and whenever one of the keys changes. */
  watch(keys, callback) {
    this.#watchers.push({ keys, callback });
    callback(new Set(keys));
  }

  enter(path) {
    const selection = this.get("selection");
    this.set({ path, selection: trail(selection).includes(path) && selection !== path ? selection : "" });
  }

  /** Shows a place in the tree, going up as far as that takes. */
  reveal(selection) {
    const path = trail(selection).findLast((folder) => trail(this.get("path")).includes(folder));
    this.set({ path, selection, pane: "tree" });
  }

  /** Goes up a level, with the folder that was left selected. */
  leave() {
    const path = this.get("path");
    if (path) this.set({ path: shortTrail(path, this.disks).at(-2), selection: path });
  }

  #notify() {
    const changed = this.#changed;
    this.#changed = new Set();
    for (const { keys, callback } of this.#watchers) {
      if (keys.some((key) => changed.has(key))) callback(changed);
    }
  }
}
