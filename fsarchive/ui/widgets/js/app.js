// Puts the panels of one widget, or of the page, together.

import { Client } from "./client.js";
import { Palette } from "./colours.js";
import { countsPanel } from "./counts.js";
import { Details } from "./details.js";
import { fill, h, keys, switcher } from "./dom.js";
import { downloader } from "./downloads.js";
import { filterChips } from "./filters.js";
import { holdFocus } from "./focus.js";
import { insightsPanel } from "./insights.js";
import { Lists } from "./lists.js";
import { minePanel } from "./mine.js";
import { breadcrumbs, insideSwitch, scanPicker, searchBox } from "./toolbar.js";
import { Treemap } from "./treemap.js";

const RECHECK_AFTER = 3000;

export const BROWSER = {
  panes: ["tree", "search", "deleted", "changes", "cold", "duplicates"],
  panels: ["treemap", "details", "insights"],
};

/**
 * `panes` are the lists on offer and `panels` what stands beside them. `start` is the answer to that request.
 * `unfolded` has the tree's open folders, and `positions` where each list was left.
 * With `mayTag`, rows can be checked and tagged.
 * `send(request, params)` promises an answer; downloads.js describes `savers`. It returns the client.
 */
export function mount(
  parent,
  { view, send, start, panes, panels, mayTag, unfolded = new Set(), positions = new Map(), ...savers },
) {
  view.disks = start.disks;
  const client = new Client(send, view);
  const download = downloader(savers);
  // The details and the insights take turns in one place.
  const takeTurns = panels.includes("details") && panels.includes("insights");
  const isShown = (name) => !takeTurns || (view.get("panel") === "insights") === (name === "insights");
  const context = {
    view,
    client,
    download,
    start,
    unfolded,
    positions,
    mayTag,
    isShown,
    palette: new Palette(view),
  };
  const lists = panes.length ? new Lists(context, panes) : null;
  const search = panes.includes("search") ? searchBox(context, () => lists.focus()) : null;
  const reveal = (place) => {
    view.reveal(place);
    lists.focus();
  };
  const makers = {
    treemap: () => new Treemap(context).element,
    counts: () => countsPanel(context),
    insights: () => insightsPanel(context),
    details: () => new Details(context, panes.includes("tree") ? reveal : null).element,
  };
  const made = Object.fromEntries(panels.map((name) => [name, makers[name]()]));
  const measure = switcher(view, "measure", "Measure", { size: "Size", allocated: "On disk" });
  const scans = scanPicker(context, { mustCompare: panes.includes("changes") && !search });
  const shortcuts = keys({
    Backspace: () => view.leave(),
    "/": () => {
      search?.focus();
      search?.select();
    },
    Escape: () => view.set(view.get("search") ? { search: "", pane: "tree" } : { selection: "" }),
  });

  // A scan may have finished while the user was away.
  let checked = Date.now();
  const recheck = () => {
    if (Date.now() - checked < RECHECK_AFTER) return;
    checked = Date.now();
    client.recheck();
  };

  const app = h(
    "div.app",
    {
      "data-panels": [...(lists ? ["lists"] : []), ...panels.slice(0, takeTurns ? -1 : undefined)].join(" "),
      onkeydown: (event) => event.target.matches("input, select") || shortcuts(event),
      onpointerenter: recheck,
      onfocusin: recheck,
    },
    start.user && minePanel(context, search && ((values) => lists.show(values))),
    h(
      "div.toolbar",
      {},
      breadcrumbs(context),
      search,
      search && insideSwitch(context),
      h("div.settings", {}, scans.picker, measure),
    ),
    scans.banner,
    download.banner,
    filterChips(context, () => lists?.focus()),
    h("div.panels", {}, lists?.element, Object.values(made)),
  );
  if (takeTurns) {
    const tabs = switcher(view, "panel", "Panel", { details: "Details", insights: "Insights" });
    tabs.classList.add("fsa-panel-tabs");
    view.watch(["panel"], () => {
      const focused = tabs.querySelector(":focus");
      app.dataset.panel = isShown("insights") ? "insights" : "details";
      for (const name of ["details", "insights"]) made[name].hidden = !isShown(name);
      made[app.dataset.panel].querySelector("header").prepend(tabs);
      focused?.focus();
    });
  }
  // JupyterLab would typeset whatever stands between two dollar signs.
  app.classList.add("mathjax_ignore", "tex2jax_ignore");
  holdFocus(app);
  fill(parent, app);
  return client;
}
