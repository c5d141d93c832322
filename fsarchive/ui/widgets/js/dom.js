// Building elements. Text is only ever added as text nodes, so a name cannot become markup.

import { formatCount } from "./format.js";

/** `h("div.row.big", { title }, ...children)`. Classes get the prefix `fsa-`; `on…` keys are listeners. */
export function h(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.map((name) => `fsa-${name}`));
  for (const [key, value] of Object.entries(properties)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (key === "style") for (const pair of Object.entries(value)) element.style.setProperty(...pair);
    else if (value != null) element.setAttribute(key, value);
  }
  return fill(element, ...children);
}

/** Replaces the children. Those that are null, false or "" are left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

export function button(label, onclick, properties = {}) {
  return h("button.button", { type: "button", onclick, ...properties }, label);
}

export function quiet(text) {
  return text && h("p.quiet", {}, text);
}

/** For rows that each have the `count` of all. */
export function unlisted(rows) {
  return quiet(rows[0]?.count > rows.length && `and ${formatCount(rows[0].count - rows.length)} more`);
}

export function pair([label, text], mark) {
  return text && [h("dt", {}, label), h("dd", { title: text }, mark, text)];
}

export function message(text) {
  return h("div.message", {}, text);
}

/** An error that may pass has a `retry` function. That a folder `isClosed` is nobody's fault. */
export function failure({ message: text, retry, isClosed }) {
  if (isClosed) return message(text);
  return h("div.message.error", { role: "alert" }, h("span", {}, text), retry && button("Retry", retry));
}

/** Keys such as Ctrl+S and Shift+Enter, which the notebook or the web browser handles. */
export function isForNotebook(event) {
  return event.ctrlKey || event.metaKey || event.altKey || (event.shiftKey && event.key === "Enter");
}

/** A keydown listener that keeps the keys it handles from the notebook. */
export function keys(actions) {
  return (event) => {
    const action = actions[event.key];
    if (!action || isForNotebook(event)) return;
    event.preventDefault();
    event.stopPropagation();
    action();
  };
}

/** A row of buttons that choose one value of the view. */
export function switcher(view, key, label, options) {
  const buttons = Object.entries(options).map(([value, text]) =>
    button(text, () => view.set({ [key]: value }), { value }),
  );
  view.watch([key], () => {
    for (const each of buttons) each.setAttribute("aria-pressed", each.value === view.get(key));
  });
  return h("div.switcher", { role: "group", "aria-label": label }, buttons);
}
