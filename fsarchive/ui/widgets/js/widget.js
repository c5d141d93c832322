// The notebook's way in: the view is a set of traits, and requests are messages to the kernel.

import { mount } from "./app.js";
import { fill, h, isForNotebook } from "./dom.js";
import { Kernel } from "./kernel.js";
import { keepStandIn } from "./stand_in.js";
import { DEFAULTS, View } from "./view.js";

function render({ model, el }) {
  el.classList.add("fsa-root", "fsa-widget");
  const stop = () => {
    el.classList.add("fsa-stopped");
    const text = "The kernel behind this widget has stopped. Run this cell again to use it.";
    fill(el, h("div.app", {}, h("div.banner", { role: "alert" }, text)));
  };
  // Jupyter sets this class on a widget from a notebook's saved state, and sends this event on a restart.
  if (el.classList.contains("jupyter-widgets-disconnected")) return stop();
  model.on("comm_live_update", stop);

  const kernel = new Kernel(model, stop);
  const view = keepInTraits(model);
  const client = mount(el, {
    view,
    send: (request, params) => kernel.ask(request, params),
    saveFile: (params) => kernel.saveFile(params),
    ...model.get("_face"),
  });
  model.on("msg:custom", ({ stamp }) => stamp && client.archiveIsAt(stamp));
  const stopKeeping = keepStandIn({ el, model, view, client });

  // JupyterLab looks for this attribute on the focused element. Without it, typing "dd" deletes the cell.
  const shareKeys = (event) =>
    el.contains(event.target) &&
    event.target.toggleAttribute("data-lm-suppress-shortcuts", !isForNotebook(event));
  addEventListener("keydown", shareKeys, true);
  return () => {
    stopKeeping();
    removeEventListener("keydown", shareKeys, true);
  };
}

function keepInTraits(model) {
  const traits = [...Object.keys(DEFAULTS), "checked"];
  const view = new View(Object.fromEntries(traits.map((key) => [key, model.get(key)])));
  for (const key of traits) model.on(`change:${key}`, () => view.set({ [key]: model.get(key) }));
  view.watch(traits, () => {
    const changed = traits.filter((key) => view.get(key) !== model.get(key));
    for (const key of changed) model.set(key, view.get(key));
    if (changed.length) model.save_changes();
  });
  return view;
}

export default { render };
