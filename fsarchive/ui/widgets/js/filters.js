// The filters, which the view keeps as JSON text, and the chips that show them.

import { button, fill, h } from "./dom.js";
import { printable } from "./format.js";

export function filtersOf(view) {
  try {
    const entries = Object.entries(JSON.parse(view.get("filters") || "{}"));
    return Object.fromEntries(entries.map(([key, values]) => [key, [values].flat()]));
  } catch {
    return {}; // the panels say what is wrong with them
  }
}

export function toggleFilter(view, key, value) {
  const filters = filtersOf(view);
  const values = filters[key] ?? [];
  filters[key] = values.includes(value) ? values.filter((other) => other !== value) : [...values, value];
  if (!filters[key].length) delete filters[key];
  view.set({ filters: Object.keys(filters).length ? JSON.stringify(filters) : "" });
}

export function valueText(key, value) {
  if (value !== null) return printable(String(value));
  return key.startsWith("tag:") ? "(no tag)" : "(unknown)";
}

/** `leave` takes the keyboard once the last chip is gone. */
export function filterChips({ view, start }, leave) {
  const element = h("div.chips", { role: "group", "aria-label": "Filters" });
  const chip = (key, value) => {
    const name = printable(key.replace(/^tag:/, ""));
    const text = key === "owner" && value === start.owner ? "me" : valueText(key, value);
    return h(
      "button.chip",
      {
        type: "button",
        title: "Remove this filter",
        "aria-label": `Remove the filter ${name} ${text}`,
        onclick: () => toggleFilter(view, key, value),
      },
      h("span.quiet", {}, name),
      h("span.name", {}, text),
      "×",
    );
  };
  view.watch(["filters", "since"], () => {
    const hadFocus = element.matches(":focus-within");
    element.hidden = !view.get("filters");
    fill(
      element,
      h("span.quiet", {}, view.get("since") ? "Off while comparing:" : "Only files with"),
      Object.entries(filtersOf(view)).map(([key, values]) => values.map((value) => chip(key, value))),
      button("Clear filters", () => view.set({ filters: "" })),
    );
    if (hadFocus && element.hidden) leave();
    else if (hadFocus) element.querySelector("button").focus();
  });
  return element;
}
