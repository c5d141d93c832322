// The controls above the panels: breadcrumbs, the search box and the scan pickers.

import { Loader } from "./client.js";
import { button, fill, h, keys } from "./dom.js";
import { distinctTimes, formatTime, printable } from "./format.js";
import { nameOf, placeOf, shortTrail } from "./places.js";

const TYPING_PAUSE = 120;

export function breadcrumbs({ view }) {
  const element = h("nav.crumbs", { "aria-label": "Path" });
  view.watch(["path"], () => {
    const [path, hadFocus] = [view.get("path"), element.matches(":focus-within")];
    const crumb = (place, index) => [
      index > 0 && h("span.quiet", {}, "›"),
      button(
        Object.values(view.disks).includes(place) ? printable(place) : nameOf(place),
        () => view.enter(place),
        {
          "aria-current": place === path ? "location" : null,
        },
      ),
    ];
    fill(element, shortTrail(path, view.disks).map(crumb));
    if (hadFocus) element.lastChild.focus();
    requestAnimationFrame(() => (element.scrollLeft = element.scrollWidth));
  });
  return element;
}

/** `leave` hands the keyboard on to the results. */
export function searchBox({ view }, leave) {
  let pause;
  const search = () => {
    clearTimeout(pause);
    view.set({ search: input.value, pane: input.value ? "search" : "tree" });
  };
  const finish = () => {
    search();
    queueMicrotask(leave);
  };
  const input = h("input.search", {
    type: "search",
    placeholder: "Search names  ( / )",
    title: "Any part of a name, or a pattern with * and ?",
    spellcheck: false,
    "aria-label": "Search",
    oninput: () => {
      clearTimeout(pause);
      pause = setTimeout(search, TYPING_PAUSE);
    },
    onkeydown: keys({
      Enter: finish,
      ArrowDown: finish,
      Escape: () => {
        input.value = "";
        finish();
      },
    }),
  });
  view.watch(["search"], () => {
    if (input.value !== view.get("search")) input.value = view.get("search");
  });
  return input;
}

/** It shows only where there are members, which a later commit may bring. */
export function insideSwitch({ view, client, start }) {
  const flip = () => view.set({ inside: view.get("inside") ? "" : "yes" });
  const element = button("Inside", flip, { title: "Also search inside zip, tar and compressed files" });
  const show = ({ has_members }) => (element.hidden = !has_members);
  show(start);
  view.watch(["stamp"], () => view.get("stamp") && client.askLater("start", {}).then(show, () => {}));
  view.watch(["inside"], () => element.setAttribute("aria-pressed", Boolean(view.get("inside"))));
  return element;
}

/** The picker, and a banner that shows while the view is of the past. */
export function scanPicker({ view, client }, { mustCompare }) {
  let known = { rows: [] };
  const moveTo = (id) => {
    // A comparison cannot run backwards, so its start gives way.
    const time = known.rows.find((scan) => scan.id === id)?.scanned_at;
    const earlier = known.rows.find((scan) => scan.scanned_at < time)?.id ?? id;
    view.set(view.get("since") && time <= known.since ? { at: id, since: earlier } : { at: id });
  };
  const since = h("select", {
    name: "since",
    "aria-label": "Compare from",
    onchange: () => view.set({ since: since.value }),
  });
  const at = h("select", { name: "at", "aria-label": "Scan", onchange: () => moveTo(at.value) });
  const arrow = h("span.quiet", {}, "→");
  const compare = button("Compare", () => view.set({ since: view.get("since") ? "" : known.before }));
  const picker = h("div.scans", {}, since, arrow, at, !mustCompare && compare);
  const when = h("span");
  const back = button("Back to the latest", () => {
    view.set({ at: "" });
    at.focus();
  });
  const banner = h("div.banner", { role: "note", "aria-label": "The past" }, when, back);

  const draw = (answer) => {
    known = answer;
    const comparing = Boolean(view.get("since"));
    const label = distinctTimes(known.rows.map((scan) => scan.scanned_at));
    const latest = known.rows.length ? `Latest · ${formatTime(known.rows[0].scanned_at)}` : "Latest";
    const earlier = known.rows.filter((scan) => scan.scanned_at <= (known.at ?? Infinity));
    offer(at, [["", latest], ...scanOptions(known.rows, label)], view.get("at"), known.at);
    offer(since, scanOptions(earlier, label), view.get("since"), known.since);
    at.dataset.past = Boolean(view.get("at"));
    banner.hidden = !view.get("at");
    fill(when, h("b", {}, "This is the past."), known.at && ` You see the files as of ${label(known.at)}.`);
    since.hidden = arrow.hidden = !comparing;
    compare.disabled = !comparing && !known.before;
    compare.title = compare.disabled
      ? "There is no earlier scan to compare with"
      : "Show what grew and shrank";
    compare.setAttribute("aria-pressed", comparing);
  };
  // The other panels show the error; the picker stays, as the way out of a time that is wrong.
  const drawUndated = () => draw({ rows: known.rows, before: known.before });
  const loader = new Loader(picker, drawUndated);
  view.watch(["at", "since"], drawUndated);
  view.watch(["path", "at", "since", "stamp"], () => {
    const params = { place: view.get("path"), ...view.pick(["at", "since"]) };
    loader.run(() => client.askLater("scans", params), draw);
  });
  return { picker, banner };
}

function scanOptions(scans, label) {
  const several = new Set(scans.map(placeOf)).size > 1;
  const remarks = (scan) => [several && printable(placeOf(scan)), scan.status === "partial" && "incomplete"];
  return scans.map((scan) => [
    scan.id,
    [label(scan.scanned_at), ...remarks(scan)].filter(Boolean).join(" · "),
  ]);
}

/** A time that is none of this place's scans becomes one more option. */
function offer(select, options, value, time) {
  const all = options.some(([id]) => id === value)
    ? options
    : [...options, [value, formatTime(time) || value]];
  fill(
    select,
    all.map(([id, label]) => h("option", { value: id }, label)),
  );
  select.value = value;
}
