// The panel that shows the tree, the search results, the deleted matches, the changes, the cold folders or
// the duplicates.

import { Loader } from "./client.js";
import { checkColumn, columnsOf, deltaText, incompleteMark, sizeText } from "./columns.js";
import { button, failure, fill, h, message } from "./dom.js";
import { counted, formatCount, printable } from "./format.js";
import { Grid } from "./grid.js";
import { Outline, opens } from "./outline.js";
import { placeOf, trail } from "./places.js";
import { tagBar } from "./tagging.js";

// A pane is offered only while the view has the value that it `needs`.
const PANES = {
  tree: { title: "Folders", nothing: "This folder is empty." },
  search: { title: "Results", nothing: "Nothing here matches.", needs: "search" },
  deleted: { title: "Deleted", nothing: "Nothing that was deleted here matches.", needs: "search" },
  changes: { title: "Changes", nothing: "Nothing changed here.", needs: "since" },
  cold: { title: "Cold", nothing: "No folder here is known to be unused for that long." },
  duplicates: { title: "Duplicates", nothing: "No duplicates are known here." },
};
const ASKED = ["at", "since", "search", "inside", "sort", "measure", "filters", "older_than"];
const UNUSED_FOR = {
  "30d": "30 days",
  "90d": "90 days",
  "180d": "180 days",
  "1y": "1 year",
  "2y": "2 years",
  "5y": "5 years",
};
const FEW_HOSTS = 5;

/** What tells one list from another. The tree is the same whatever is in the search box. */
function listKey(shown) {
  const search = PANES[shown.pane].needs === "search" ? shown.search : "";
  return JSON.stringify({ ...shown, search });
}

export class Lists {
  #context;
  #panes;
  #outline = null;
  #coming; // the outline that was asked for last
  #open;
  #shown = {};
  #wantsCursor = false;
  #tabs = h("div.tabs", { role: "tablist" });
  #summary = h("div.totals", { role: "status" });
  #notice = h("div.notice");
  #foot = h("div.foot");
  #deleted = h("div.offer");
  #deletedLoader = new Loader(this.#deleted, (error) =>
    fill(this.#deleted, !error.isClosed && failure(error)),
  );
  #unusedFor = h("select.picker", {
    "aria-label": "Unused for",
    onchange: () => this.#context.view.set({ older_than: this.#unusedFor.value }),
  });
  #grid;
  #content = h("div.content");
  #loader = new Loader(this.#content, (error) => this.#fail(error));

  constructor(context, panes) {
    [this.#context, this.#panes, this.#open] = [context, panes, context.unfolded];
    this.#grid = new Grid({
      select: ({ place, row }) => context.view.set({ selection: place, version: row.version ?? "" }),
      sort: (sort) => context.view.set({ sort }),
      activate: (line) => this.#activate(line),
      toggle: (line) => this.#toggle(line),
      more: ({ branch }) => this.#outline && this.#update(this.#outline.more(branch)),
      check: context.mayTag && ((lines, how) => this.#check(lines, how)),
    });
    this.element = h(
      "section.panel.lists",
      {},
      h("header", {}, this.#tabs, this.#unusedFor, this.#summary),
      fill(this.#content, this.#grid.element, this.#notice, this.#deleted, this.#foot),
      context.mayTag && tagBar(context, () => this.focus()),
    );
    this.#grid.element.addEventListener("scrollend", () => this.#notePosition());
    context.view.watch(["checked"], () => this.#draw());
    context.view.watch(["path", "pane", "stamp", ...ASKED], () => this.#reload());
    context.view.watch(["selection"], () => this.#follow());
  }

  /** Takes the keyboard. The cursor waits for rows that are on their way. */
  focus() {
    this.#wantsCursor = !this.#outline && this.#pane !== "tree";
    this.#grid.element.focus();
    if (this.#outline && this.#pane !== "tree") this.#grid.ensureCursor();
  }

  get #offered() {
    const offered = this.#panes.filter((pane) => this.#context.view.get(PANES[pane].needs) !== "");
    return offered.length ? offered : this.#panes.slice(0, 1);
  }

  get #pane() {
    const pane = this.#context.view.get("pane");
    return this.#offered.includes(pane) ? pane : this.#offered[0];
  }

  #reload() {
    const { view, client, positions } = this.#context;
    const [pane, path, asked] = [this.#pane, view.get("path"), view.pick(ASKED)];
    const ask = (request, params) => client.askFirst(request, { ...asked, ...params });
    const outline = new Outline(ask, pane, path, pane === "tree" ? this.#open : null, view.disks);
    const shown = { ...asked, path, pane };
    // Another search or order is no step that Back undoes, and begins at the top even if it was seen before.
    const isAfresh = ["search", "sort"].some((key) => this.#shown[key] !== shown[key]);
    const isStep = ["path", "pane"].some((key) => this.#shown[key] !== shown[key]);
    this.#notePosition();
    const left = isAfresh && !isStep ? null : positions.get(listKey(shown));
    [this.#outline, this.#coming] = [null, outline];
    this.#drawTabs();
    const load = async () => {
      await outline.load();
      if (outline.top.error) throw outline.top.error;
      if (left) await outline.extend(left.extents, () => this.#coming === outline);
      if (outline.open) await this.#unfold(outline);
    };
    this.#loader.run(load, () => {
      if (isAfresh || isStep) this.#grid.element.scrollTop = 0;
      [this.#outline, this.#shown] = [outline, shown];
      this.#draw();
      // The selection may have moved while this was loading.
      this.#follow();
      if (left && [left.place, ""].includes(this.#grid.position.place))
        this.#grid.element.scrollTop = left.top;
      if (this.#wantsCursor && this.#content.matches(":focus-within")) this.#grid.ensureCursor();
      this.#wantsCursor = false;
    });
    this.#offerDeleted(pane === "search" && asked.search && { ...asked, place: path });
  }

  /** For the way back to this list. */
  #notePosition() {
    if (!this.#outline) return;
    const position = { ...this.#grid.position, extents: this.#outline.extents };
    this.#context.positions.set(listKey(this.#shown), position);
  }

  /** Changes the view, and takes the keyboard to the rows that come of it. */
  show(values) {
    this.#context.view.set(values);
    queueMicrotask(() => this.focus());
  }

  /** Looking through the history takes longer, so the hits do not wait for it. */
  #offerDeleted(params) {
    const { client } = this.#context;
    const show = () => this.show({ pane: "deleted" });
    fill(this.#deleted);
    this.#deletedLoader.run(
      async () => (params ? client.askLater("deleted", params) : {}),
      ({ count }) => fill(this.#deleted, count && button(`Show ${counted(count, "deleted item")}`, show)),
    );
  }

  /** Opens the way to the selection; or, on a first screen of a few hosts, the first of them. */
  async #unfold(outline) {
    const selection = this.#context.view.get("selection");
    const [first] = outline.top.rows;
    const isFirstScreen = !this.#shown.pane && !this.#open.size;
    if (selection) return outline.reveal(selection);
    if (isFirstScreen && !outline.root && first && outline.top.count <= FEW_HOSTS) {
      this.#open.add(placeOf(first));
      await outline.load(placeOf(first));
    }
  }

  async #follow() {
    const { view } = this.#context;
    const [outline, selection] = [this.#outline, view.get("selection")];
    this.#grid.point(selection);
    if (!outline?.open || !selection || outline.lines().some((line) => line.place === selection)) return;
    await this.#update(outline.reveal(selection));
    this.#grid.point(view.get("selection"));
  }

  #check(lines, { flip } = {}) {
    const places = lines.filter(({ row }) => !row.container).map(({ place }) => place);
    const checked = new Set(this.#context.view.get("checked"));
    for (const place of places) if (!(flip && checked.delete(place))) checked.add(place);
    this.#context.view.set({ checked: [...checked] });
  }

  #activate({ row, place }) {
    const { view } = this.#context;
    if (this.#pane === "deleted") return; // it is in no tree, and the details show all there is
    if (this.#pane !== "tree" && this.#panes.includes("tree")) view.reveal(place);
    else if (opens(row)) view.enter(place);
  }

  #toggle({ place, expanded }) {
    if (expanded == null || !this.#outline) return;
    if (expanded) this.#open.delete(place);
    else this.#open.add(place);
    this.#update(this.#outline.load(place));
  }

  /** Draws before and after some more of the outline loads. */
  async #update(loading) {
    const outline = this.#outline;
    this.#draw();
    try {
      await loading;
      if (outline === this.#outline) this.#draw();
    } catch (error) {
      if (outline === this.#outline) this.#fail(error);
    }
  }

  #draw() {
    if (!this.#outline) return;
    const [{ top }, { pane, sort }] = [this.#outline, this.#shown];
    // Members are not compared, and take no space on disk.
    const unpacked = top.folder?.container && { since: "", measure: "size" };
    const { columns, natural = "" } = columnsOf(pane, {
      ...this.#shown,
      ...unpacked,
      user: this.#context.start.user,
    });
    const isChosen =
      sort && columns.some((column) => column.sort?.replace("-", "") === sort.replace("-", ""));
    this.#grid.element.setAttribute("aria-label", PANES[pane].title);
    const boxes = this.#context.mayTag ? [checkColumn(new Set(this.#context.view.get("checked")))] : [];
    this.#grid.show(this.#outline.lines(), [...boxes, ...columns], isChosen ? sort : natural);
    fill(this.#notice, !top.count && this.#whyEmpty());
    fill(this.#summary, this.#totals(top));
    fill(this.#foot, top.note && h("div.note", {}, top.note), top.count > 0 && this.#downloads());
  }

  #fail(error) {
    this.#outline = null;
    this.#grid.show([], [], "");
    fill(this.#summary);
    fill(this.#foot);
    fill(this.#notice, failure(error));
  }

  #drawTabs() {
    const tab = (pane) =>
      button(PANES[pane].title, () => this.#context.view.set({ pane }), {
        role: "tab",
        "aria-selected": pane === this.#pane,
      });
    const hadFocus = this.#tabs.matches(":focus-within");
    fill(this.#tabs, this.#offered.map(tab));
    if (hadFocus) this.#tabs.querySelector("[aria-selected=true]").focus();
    const chosen = this.#context.view.get("older_than");
    const option = (value) =>
      h("option", { value }, value in UNUSED_FOR ? `unused for ${UNUSED_FOR[value]}` : `unused: ${value}`);
    fill(this.#unusedFor, [...new Set([...Object.keys(UNUSED_FOR), chosen])].map(option)).value = chosen;
    this.#unusedFor.hidden = this.#pane !== "cold";
  }

  #totals({ folder, rows, count }) {
    const { pane, measure } = this.#shown;
    if (pane !== "tree") return count > 0 && `${formatCount(rows.length)} of ${formatCount(count)}`;
    return [
      incompleteMark(folder.complete),
      folder.size_delta ? deltaText(folder.size_delta) : null,
      folder.container && h("span", {}, "Unpacked"),
      h("b", {}, sizeText(folder[folder.container ? "total_size" : `total_${measure}`])),
      folder.total_files != null &&
        h(
          "span",
          {},
          counted(folder.total_files, "file"),
          folder.total_dirs != null && `, ${counted(folder.total_dirs, "folder")}`,
        ),
    ];
  }

  #whyEmpty() {
    const { pane, path, since, search, filters } = this.#shown;
    const { start } = this.#context;
    const { folder } = this.#outline.top;
    if (folder?.container && folder.complete) return message("There is nothing in it.");
    if (filters && !since && !folder?.container && (pane === "tree" || (pane === "search" && search)))
      return message("No file here matches with these filters.");
    if (pane === "tree" && !path && !since) return message("Nothing here yet.");
    if (pane === "search" && !search) return message("Type part of a name, or a pattern with * and ?.");
    if (["search", "deleted", "duplicates"].includes(pane) && !trail(placeOf(start)).includes(path)) {
      const widen = button("Search everywhere", () => this.show({ path: placeOf(start) }));
      return message([
        pane === "search" ? `Nothing in ${printable(path)} matches.` : PANES[pane].nothing,
        widen,
      ]);
    }
    if (pane === "tree" && since) return message("Nothing grew or shrank here.");
    return message(folder?.complete === false ? "Nothing could be read here." : PANES[pane].nothing);
  }

  #downloads() {
    const { path, pane, ...asked } = this.#shown;
    const { download } = this.#context;
    const link = ([format, label]) =>
      button(label, () => download.list(`${pane}.${format}`, { ...asked, place: path }));
    const formats = Object.entries({ csv: "CSV", jsonl: "JSON lines", parquet: "Parquet" });
    return download.list && h("div.downloads", {}, "Download this list:", formats.map(link));
  }
}
