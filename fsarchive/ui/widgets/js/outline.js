// The rows of a list or a tree that have been loaded so far, for one state of the view.

import { placeOf, shortTrail, trail } from "./places.js";

export class Outline {
  #ask;
  #disks;
  #branches = new Map();

  /** `ask(request, params)` promises an answer. Only a tree has `open`, the set of its unfolded places. */
  constructor(ask, request, root, open, disks) {
    [this.#ask, this.#disks] = [ask, disks];
    Object.assign(this, { request, root, open });
  }

  get top() {
    return this.#branches.get(this.root);
  }

  /** A folder's first page, and those of the folders in it that are open. */
  async load(place = this.root) {
    if (this.#branches.has(place)) return;
    const branch = { place, rows: [], count: 0, pages: 0, loading: true };
    this.#branches.set(place, branch);
    await this.#fetch(branch);
    // A folder that holds only one other is no place to stop.
    if (branch.count === 1 && branch.rows[0].kind === "dir") this.open?.add(placeOf(branch.rows[0]));
    await this.#loadOpen(branch);
  }

  async more(branch) {
    if (branch.loading) return;
    await this.#fetch(branch);
    await this.#loadOpen(branch);
  }

  #loadOpen({ rows }) {
    const folders = rows.filter(opens).map(placeOf);
    return Promise.all(folders.filter((folder) => this.open?.has(folder)).map((folder) => this.load(folder)));
  }

  /** The number of rows loaded in each branch that has more than one page of them. */
  get extents() {
    const long = [...this.#branches.values()].filter((branch) => branch.pages > 1);
    return long.map(({ place, rows }) => [place, rows.length]);
  }

  /** Loads as far as the `extents` of an earlier outline went, for as long as it `isWanted()`. */
  async extend(extents, isWanted) {
    for (const [place, length] of extents) {
      const branch = this.#branches.get(place);
      while (branch && isWanted() && !branch.error && branch.rows.length < Math.min(length, branch.count)) {
        await this.more(branch);
      }
    }
  }

  /** Opens the way to a place. A row that lies beyond the pages loaded so far is fetched by itself. */
  async reveal(place) {
    const steps = this.root ? trail(place) : shortTrail(place, this.#disks);
    if (!steps.includes(this.root)) return;
    for (let index = steps.indexOf(this.root) + 1; index < steps.length; index++) {
      const [folder, step] = [steps[index - 1], steps[index]];
      this.open.add(folder);
      await this.load(folder);
      const branch = this.#branches.get(folder);
      await branch.fetched;
      if (branch.rows.some((row) => placeOf(row) === step)) continue;
      if (branch.rows.length < branch.count) branch.pinned = (await this.#ask("row", { place: step })).rows;
      if (!branch.pinned?.some((row) => placeOf(row) === step)) return;
    }
  }

  /** What to draw, top to bottom. A line without a row stands for the rest of its branch. */
  lines(branch = this.top, level = 1, lines = []) {
    const add = (row) => {
      const place = placeOf(row);
      const expanded = this.open && opens(row) && !isEmpty(row) ? this.open.has(place) : null;
      lines.push({ row, place, level, branch, expanded });
      if (expanded && this.#branches.has(place)) this.lines(this.#branches.get(place), level + 1, lines);
    };
    branch.rows.forEach(add);
    if (branch.loading || branch.error || branch.rows.length < branch.count) lines.push({ level, branch });
    branch.pinned
      ?.filter((row) => !branch.rows.some((other) => placeOf(other) === placeOf(row)))
      .forEach(add);
    return lines;
  }

  #fetch(branch) {
    Object.assign(branch, { loading: true, error: null });
    branch.fetched = this.#ask(this.request, { place: branch.place, offset: branch.rows.length })
      .then((page) => {
        Object.assign(branch, page, { rows: branch.rows.concat(page.rows), pages: branch.pages + 1 });
        // After a new scan a list can end early; it is then being loaded again.
        if (!page.rows.length) branch.count = branch.rows.length;
      })
      .catch((error) => (branch.error = error))
      .finally(() => (branch.loading = false));
    return branch.fetched;
  }
}

/** A folder, or a container whose members are known: only that has a `format`. */
export function opens(row) {
  return row.kind === "dir" || Boolean(row.format);
}

/** In a comparison, a folder that is empty now may still have lost something. */
function isEmpty(row) {
  return !(row.format || row.trend || row.total_files + row.total_dirs > 0);
}
