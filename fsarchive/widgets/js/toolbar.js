// The controls above the panels: breadcrumbs, the search box and the scan pickers.

import { Loader } from "./client.js";
import { button, fill, h, keys } from "./dom.js";
import { formatTime, printable } from "./format.js";
import { nameOf, placeOf, trail } from "./places.js";

const TYPING_PAUSE = 120;

export function breadcrumbs({ view }) {
  const element = h("nav.crumbs", { "aria-label": "Path" });
  view.watch(["path"], () => {
    const [path, hadFocus] = [view.get("path"), element.matches(":focus-within")];
    const crumb = (place) =>
      button(nameOf(place), () => view.enter(place), { "aria-current": place === path ? "location" : null });
    fill(
      element,
      trail(path).map((place, index) => [index > 0 && h("span.quiet", {}, "›"), crumb(place)]),
    );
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

export function scanPicker({ view, client }, { mustCompare }) {
  let known = { rows: [], before: null };
  const timeOf = (id) => known.rows.find((scan) => scan.id === id)?.scanned_at;
  const picker = (key, label, choose) =>
    h("select", { "aria-label": label, onchange: ({ target }) => choose(target.value), name: key });
  const since = picker("since", "Compare from", (id) => view.set({ since: id }));
  const at = picker("at", "Scan", (id) => {
    // A comparison cannot run backwards, so its start gives way.
    const passed = timeOf(id) <= timeOf(view.get("since"));
    const earlier = known.rows.find((scan) => scan.scanned_at < timeOf(id))?.id ?? id;
    view.set(passed ? { at: id, since: earlier } : { at: id });
  });
  const arrow = h("span.quiet", {}, "→");
  const compare = button("Compare", () => view.set({ since: view.get("since") ? "" : known.before }));
  const element = h("div.scans", {}, since, arrow, at, !mustCompare && compare);

  const draw = () => {
    const comparing = Boolean(view.get("since"));
    const latest = known.rows.length ? `Latest · ${formatTime(known.rows[0].scanned_at)}` : "Latest";
    const earlier = known.rows.filter((scan) => !(scan.scanned_at > timeOf(view.get("at"))));
    offer(at, [["", latest], ...scanOptions(known.rows)], view.get("at"));
    offer(since, scanOptions(earlier), view.get("since"));
    at.dataset.past = Boolean(view.get("at"));
    since.hidden = arrow.hidden = !comparing;
    compare.disabled = !comparing && !known.before;
    compare.title = compare.disabled
      ? "There is no earlier scan to compare with"
      : "Show what grew and shrank";
    compare.setAttribute("aria-pressed", comparing);
  };
  // The other panels show the error; the picker stays, as the way out of a time that is wrong.
  const loader = new Loader(element, draw);
  view.watch(["path", "at", "stamp"], () => {
    const params = { place: view.get("path"), at: view.get("at") };
    loader.run(
      () => client.idle().then(() => client.ask("scans", params)),
      (answer) => {
        known = answer;
        draw();
      },
    );
  });
  view.watch(["at", "since"], draw);
  return element;
}

function scanOptions(scans) {
  const several = new Set(scans.map(placeOf)).size > 1;
  const remarks = (scan) => [several && printable(placeOf(scan)), scan.status === "partial" && "incomplete"];
  return scans.map((scan) => [
    scan.id,
    [formatTime(scan.scanned_at), ...remarks(scan)].filter(Boolean).join(" · "),
  ]);
}

/** A time that is none of the scans, as Python can set, becomes one more option. */
function offer(select, options, value) {
  const all = options.some(([id]) => id === value) ? options : [...options, [value, value]];
  fill(
    select,
    all.map(([id, label]) => h("option", { value: id }, label)),
  );
  select.value = value;
}
