// A scrolling treegrid that draws only the lines in sight.

import { fill, h, keys } from "./dom.js";
import { formatCount } from "./format.js";

const LINE_HEIGHT = 24;
const SPARE_LINES = 8;

export class Grid {
  #actions;
  #head = h("div.head", { role: "row" });
  #body = h("div.body", { role: "rowgroup" });
  #id = `fsa-${Math.random().toString(36).slice(2)}`;
  #lines = [];
  #columns = [];
  #fitting = [];
  #sort = "";
  #cursor = -1;
  #anchor; // the place at which a range of checked rows begins
  #isDue = false;

  /**
   * Each of the actions `select`, `activate`, `toggle` and `more` takes a line, and `sort` an order.
   * If rows can be checked, `check` takes lines: it checks them all, or with `flip` unchecks those that were.
   */
  constructor(actions) {
    this.#actions = actions;
    const listeners = { onkeydown: this.#keys(), onscroll: () => this.#drawLines() };
    this.element = h("div.grid", { role: "treegrid", tabindex: 0, ...listeners }, this.#head, this.#body);
    this.#body.addEventListener("mousedown", (event) => this.#press(event));
    new ResizeObserver(() => this.#draw()).observe(this.element);
  }

  show(lines, columns, sort) {
    const current = this.#lines[this.#cursor];
    // On a line that has just turned into more rows, the cursor stays where it is.
    const stays = current && !current.row && lines[this.#cursor]?.branch === current.branch;
    if (!stays) this.#cursor = current?.row ? lines.findIndex((line) => line.place === current.place) : -1;
    [this.#lines, this.#columns, this.#sort] = [lines, columns, sort];
    this.#draw();
    if (stays && lines[this.#cursor].row) this.#actions.select(lines[this.#cursor]);
  }

  /** Puts the cursor on a place, if it is listed. */
  point(place) {
    if (this.#lines[this.#cursor]?.place !== place) {
      this.#cursor = this.#lines.findIndex((line) => line.place === place);
    }
    this.#scrollToCursor();
    this.#drawLines();
  }

  /** How far it is scrolled, and the place that the cursor is on. */
  get position() {
    return { top: this.element.scrollTop, place: this.#lines[this.#cursor]?.place ?? "" };
  }

  ensureCursor() {
    if (this.#cursor < 0) this.#moveTo(0);
  }

  #keys() {
    const page = () => Math.floor(this.element.clientHeight / LINE_HEIGHT) - 2;
    const onLine = (action) => () => this.#lines[this.#cursor] && action(this.#lines[this.#cursor]);
    const parent = ({ level }) => this.#lines.findLastIndex((l, i) => i < this.#cursor && l.level < level);
    const { toggle, activate, more, check } = this.#actions;
    return keys({
      x: check && onLine((line) => line.row && this.#flip(line)),
      X: check && (() => this.#checkUpTo(this.#cursor)),
      ArrowDown: () => this.#moveTo(this.#cursor + 1),
      ArrowUp: () => this.#moveTo(this.#cursor - 1),
      PageDown: () => this.#moveTo(this.#cursor + page()),
      PageUp: () => this.#moveTo(this.#cursor - page()),
      Home: () => this.#moveTo(0),
      End: () => this.#moveTo(Infinity),
      ArrowRight: onLine((line) => (line.expanded ? this.#moveTo(this.#cursor + 1) : toggle(line))),
      ArrowLeft: onLine((line) =>
        line.expanded ? toggle(line) : line.level > 1 && this.#moveTo(parent(line)),
      ),
      " ": onLine(toggle),
      Enter: onLine((line) => (line.row ? activate(line) : more(line))),
    });
  }

  #press(event) {
    const index = event.target.closest(".fsa-line")?.dataset.index;
    if (index === undefined || event.button) return;
    const line = this.#lines[index];
    // The line is about to be drawn anew, and the browser would then not know what to focus.
    event.preventDefault();
    this.element.focus({ preventScroll: true });
    if (!line.row) return this.#actions.more(line);
    const isBox = event.target.closest(".fsa-cell")?.querySelector(".fsa-check");
    if (this.#actions.check && (isBox || event.shiftKey || event.ctrlKey || event.metaKey)) {
      if (event.shiftKey) this.#checkUpTo(Number(index));
      else this.#flip(line);
      return this.#moveTo(Number(index));
    }
    this.#anchor = line.place;
    this.#moveTo(Number(index));
    if (event.target.closest(".fsa-twisty")) this.#actions.toggle(line);
    else if (event.detail === 2) this.#actions.activate(line);
  }

  #flip(line) {
    this.#anchor = line.place;
    this.#actions.check([line], { flip: true });
  }

  #checkUpTo(index) {
    const anchor = this.#lines.findIndex((line) => line.row && line.place === this.#anchor);
    const ends = [anchor < 0 ? index : anchor, index];
    const lines = this.#lines.slice(Math.min(...ends), Math.max(...ends) + 1);
    this.#actions.check(lines.filter((line) => line.row));
  }

  #moveTo(index) {
    if (!this.#lines.length) return;
    this.#cursor = Math.max(0, Math.min(index, this.#lines.length - 1));
    if (this.#lines[this.#cursor].row) this.#actions.select(this.#lines[this.#cursor]);
    this.#scrollToCursor();
    this.#drawLines();
  }

  #scrollToCursor() {
    if (this.#cursor < 0) return;
    const top = this.#cursor * LINE_HEIGHT;
    const least = top + LINE_HEIGHT + this.#head.offsetHeight - this.element.clientHeight;
    this.element.scrollTop = Math.min(top, Math.max(least, this.element.scrollTop));
  }

  #draw() {
    const width = this.element.clientWidth;
    const isKnown = ({ field }) => !field || this.#lines.some(({ row }) => row?.[field] != null);
    this.#fitting = this.#columns.filter((column) => width >= (column.from ?? 0) && isKnown(column));
    this.element.style.setProperty("--columns", this.#fitting.map((column) => column.width).join(" "));
    this.element.setAttribute("aria-rowcount", this.#lines.length + 1);
    this.#body.style.height = `${this.#lines.length * LINE_HEIGHT}px`;
    const focused = this.#head.querySelector(":focus")?.textContent;
    fill(
      this.#head,
      this.#fitting.map((column) => this.#heading(column)),
    );
    [...this.#head.querySelectorAll("button")].find((b) => b.textContent === focused)?.focus();
    this.#drawLines();
  }

  #heading({ label, sort, numeric, follows }) {
    const key = sort?.replace("-", "");
    const order = { [key]: "ascending", [`-${key}`]: "descending" }[this.#sort];
    const onclick = () => this.#actions.sort({ ascending: `-${key}`, descending: key }[order] ?? sort);
    const onkeydown = keys({ Enter: onclick, " ": onclick });
    const text = sort ? h("button", { type: "button", onclick, onkeydown }, label) : label;
    return h(
      numeric ? "div.cell.number" : "div.cell",
      { role: "columnheader", "aria-sort": follows ? null : order },
      text,
    );
  }

  /** Once for all that one click changes, since each drawing is laid out anew. */
  #drawLines() {
    if (this.#isDue) return;
    this.#isDue = true;
    queueMicrotask(() => {
      this.#isDue = false;
      this.#drawLinesNow();
    });
  }

  #drawLinesNow() {
    const { scrollTop, clientHeight } = this.element;
    const first = Math.max(0, Math.floor(scrollTop / LINE_HEIGHT) - SPARE_LINES);
    const end = Math.ceil((scrollTop + clientHeight) / LINE_HEIGHT) + SPARE_LINES;
    fill(
      this.#body,
      this.#lines.slice(first, end).map((line, offset) => this.#line(line, first + offset)),
    );
    if (this.#cursor < 0) this.element.removeAttribute("aria-activedescendant");
    else this.element.setAttribute("aria-activedescendant", `${this.#id}-${this.#cursor}`);
    // Only at the very end do rows load by themselves: further up they would push away what follows.
    const last = this.#lines.at(-1);
    if (end >= this.#lines.length && last && !last.row && !last.branch.loading && !last.branch.error) {
      this.#actions.more(last);
    }
  }

  #line(line, index) {
    const properties = {
      role: "row",
      id: `${this.#id}-${index}`,
      style: { top: `${index * LINE_HEIGHT}px`, "--level": line.level - 1 },
      "data-index": index,
      "data-state": line.row?.keep && line.row.group ? "first" : line.row?.trend,
      "aria-rowindex": index + 2,
      "aria-level": line.level,
      "aria-expanded": line.expanded,
      "aria-selected": index === this.#cursor,
    };
    if (!line.row) return h("div.line", properties, restOf(line.branch));
    const cell = ({ numeric, draw }) =>
      h(numeric ? "div.cell.number" : "div.cell", { role: "gridcell" }, draw(line));
    return h("div.line", properties, this.#fitting.map(cell));
  }
}

function restOf({ error, loading, rows, count }) {
  if (error) {
    const retry = error.retry && h("span.link", {}, " Retry");
    return h("div.rest.error", { role: "gridcell", title: error.message }, error.message, retry);
  }
  const text = loading ? "Loading…" : `Show more (${formatCount(rows.length)} of ${formatCount(count)})`;
  return h("div.rest", { role: "gridcell" }, text);
}
