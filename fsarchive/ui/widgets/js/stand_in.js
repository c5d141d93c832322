// Keeps a widget's stand-in, which widgets/stand_in.py describes, at what the widget shows.
// It goes straight into JupyterLab's notebook: a kernel can update an output only until the page is reloaded, and
// does not know which cell a container has taken the widget to. Other front ends keep the one that the cell began with.

import { Loader } from "./client.js";
import { h } from "./dom.js";

const WIDGET_OUTPUT = "application/vnd.jupyter.widget-view+json";
const WHOLE_OUTPUT = ".jp-OutputArea-output:not(.jupyter-widgets *) > *";
const DECIDING = [
  ...["path", "pane", "at", "since", "search", "inside", "filters"],
  ...["sort", "measure", "colour", "tag_key", "older_than"],
];
const EMPTY = '<div class="fsa-stand-in"></div>';

/** Returns the function to call when the element is removed. */
export function keepStandIn({ el, model, view, client }) {
  const manager = model.widget_manager;
  if (!manager?.context?.model?.cells) return () => {};
  const deciding = model.get("_face").panes.length ? DECIDING : [...DECIDING, "selection"];
  let isRemoved = false;
  let isSeen = false; // a widget in a tab that was never opened saves no rows
  const loader = new Loader(h("div"), () => {});
  const load = async () => {
    await client.idle();
    isSeen ||= el.checkVisibility() || el.matches(WHOLE_OUTPUT);
    const { path, ...asked } = view.pick(deciding);
    return client.ask("stand_in", { ...asked, place: path, is_seen: isSeen });
  };
  const save = ({ html }) => {
    if (isRemoved) return;
    el.standIn = html;
    saveStandIns(el, manager);
  };
  const sight = new ResizeObserver(() => isSeen || loader.run(load, save));
  sight.observe(el);
  view.watch([...deciding, "stamp"], () => loader.run(load, save));
  return () => {
    sight.disconnect();
    isRemoved = true;
    el.standIn = "";
    if (!el.matches(".fsa-stopped")) withdraw(model.get("_id"), manager);
  };
}

/** Those of all widgets in the same output as this one, as the next output. */
async function saveStandIns(el, manager) {
  for (const { outputs, output, id } of widgetOutputs(manager)) {
    const root = (await elementsOf(id, manager)).find((each) => each.contains(el));
    if (root) putAfter(outputs, output, standInsIn(root));
  }
}

/** A widget that has left an output, or was closed, takes its stand-in with it. */
async function withdraw(widgetId, manager) {
  for (const { outputs, output, id, following } of widgetOutputs(manager)) {
    if (!following?.includes(`fsa-table-${widgetId}`)) continue;
    const [root] = await elementsOf(id, manager);
    // An output that is open but not drawn has lost nothing: its notebook was closed, or its cell moved.
    if (root) putAfter(outputs, output, standInsIn(root));
    else if (!manager.has_model(id)) putAfter(outputs, output, EMPTY);
  }
}

function standInsIn(root) {
  return [root, ...root.querySelectorAll(".fsa-widget")].map((each) => each.standIn ?? "").join("") || EMPTY;
}

/** The notebook's outputs that show a widget, each with its model's id and the HTML that follows it. */
function widgetOutputs(manager) {
  return [...(manager.context?.model?.cells ?? [])].flatMap(({ outputs }) =>
    (outputs ? listOf(outputs) : []).flatMap((output, index, all) => {
      const id = output.data[WIDGET_OUTPUT]?.model_id;
      return id ? [{ outputs, output, id, following: all[index + 1]?.data["text/html"] }] : [];
    }),
  );
}

function listOf(outputs) {
  return Array.from({ length: outputs.length }, (_, index) => outputs.get(index));
}

async function elementsOf(id, manager) {
  if (!manager.has_model(id)) return [];
  const { views } = await manager.get_model(id);
  return (await Promise.all(Object.values(views))).map((each) => each.el);
}

function putAfter(outputs, output, html) {
  const all = listOf(outputs);
  const next = all.indexOf(output) + 1;
  const old = all[next]?.data["text/html"];
  if (!next || old === html) return;
  const standIn = { output_type: "display_data", data: { "text/html": html }, metadata: {} };
  if (old?.includes('class="fsa-stand-in')) return outputs.set(next, standIn);
  // Outputs can only be added at the end, so the later ones move down.
  const moved = [standIn, ...all.slice(next).map((each) => each.toJSON())];
  outputs.add(standIn);
  for (const [offset, each] of moved.entries()) outputs.set(next + offset, each);
}
