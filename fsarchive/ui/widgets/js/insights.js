// Charts of the folder in view. A click on a bar filters all the other panels and charts.

import { Loader } from "./client.js";
import { colourOf, tagKeyPicker } from "./colours.js";
import { incompleteMark, sizeText } from "./columns.js";
import { fill, h } from "./dom.js";
import { filtersOf, toggleFilter, valueText } from "./filters.js";
import { counted, formatCount, formatShare, printable } from "./format.js";
import { timeline } from "./timeline.js";

const CHARTED_BY = ["at", "measure", "filters"];

export function insightsPanel(context) {
  const { view, client, isShown } = context;
  const title = h("h3.name");
  view.watch(["path"], () => fill(title, printable(view.get("path")) || "All hosts"));

  /** It asks only while the panel is shown. */
  const chart = (label, heading, ask, extra, draw) => {
    const body = h("div.content.scrolls");
    const loader = new Loader(body);
    const asked = extra.colour === "tag" ? [...CHARTED_BY, "tag_key"] : CHARTED_BY;
    view.watch(["path", "stamp", "panel", ...asked], () => {
      if (!isShown("insights")) return;
      const params = { place: view.get("path"), ...view.pick(asked), ...extra };
      loader.run(
        () => ask(params),
        (answer) => {
          const focused = body.querySelector(":focus")?.value;
          if (answer.outside) fill(title, printable(answer.outside));
          fill(body, draw(answer));
          [...body.querySelectorAll("button")].find((each) => each.value === focused)?.focus();
        },
      );
    });
    return h("div.card", { role: "group", "aria-label": label }, h("h4", {}, heading ?? label), body);
  };
  const asking = (request) => (params) => client.askLater(request, params);
  const by = (colour, label) =>
    chart(label, null, asking("bars"), { colour }, (answer) => bars(context, answer, colour));
  const keys = tagKeyPicker(view);
  const formats = chart("By format", null, askFormats, {}, (answer) => bars(context, answer, "format"));
  formats.hidden = true;
  /** The chart takes its place before its bars come, so that no other bar moves from under the pointer. */
  async function askFormats(params) {
    formats.hidden = !(await client.askLater("charts", {})).formats;
    return formats.hidden ? { rows: [] } : client.askLater("formats", params);
  }
  const charts = [
    chart("Size over time", null, asking("over_time"), {}, timeline),
    by("owner", "By owner"),
    by("age", "By last use"),
    by("type", "By type"),
    formats,
    chart("By tag", ["By tag", keys.element], asking("bars"), { colour: "tag" }, (answer) => {
      keys.show(answer);
      return bars(context, answer, "tag");
    }),
  ];
  const hint = h("span.quiet.hint", {}, "Click a bar to filter");
  return h("section.panel.insights", {}, h("header", {}, title, hint), h("div.charts", {}, charts));
}

function bars({ view, palette }, { rows, filter, complete, note }, colour) {
  if (!rows.length) return h("p.quiet", {}, note ?? "No files.");
  const scheme = palette.scheme(rows.map((row) => row.value).filter(Boolean), colour);
  const chosen = filtersOf(view)[filter] ?? [];
  const largest = Math.max(1, ...rows.map((row) => row.size));
  const total = rows[0].count === rows.length && rows.reduce((sum, row) => sum + row.size, 0);
  const line = ({ value, size, files }) => {
    const text = valueText(filter, value);
    const onclick = () => {
      toggleFilter(view, filter, value);
      view.set({ since: "" });
    };
    return h(
      "button.choice",
      {
        type: "button",
        value: JSON.stringify(value),
        title: [text, counted(files, "file"), total && formatShare(size / total)].filter(Boolean).join(" · "),
        "aria-pressed": chosen.includes(value),
        style: { "--share": `${(100 * size) / largest}%`, "--colour": colourOf(scheme, value) },
        onclick,
      },
      h("span.name", {}, text),
      h("span.number", {}, sizeText(size)),
    );
  };
  const rank = (row) => [...scheme.keys(), row.value].indexOf(row.value);
  const more = rows[0].count - rows.length;
  return [
    (colour === "age" ? rows.toSorted((a, b) => rank(a) - rank(b)) : rows).map(line),
    more > 0 && h("p.quiet", {}, `and ${formatCount(more)} more`),
    !complete && h("p.quiet", {}, incompleteMark(complete), "Incomplete"),
  ];
}
