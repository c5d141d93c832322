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

/** Returns a function that stops it. */
export function keepStandIn({ el, manager, view, client }) {
  if (!manager?.context?.model?.cells) return () => {};
  let isSeen = false; // a widget in a tab that was never opened saves no rows
  const loader = new Loader(h("div"), () => {});
  const load = async () => {
    await client.idle();
    isSeen ||= el.checkVisibility() || el.matches(WHOLE_OUTPUT);
    const { path, ...asked } = view.pick(DECIDING);
    return client.ask("stand_in", { ...asked, place: path, is_seen: isSeen });
  };
  const save = ({ html }) => {
    el.standIn = html;
    saveStandIns(el, manager);
  };
  const sight = new ResizeObserver(() => isSeen || loader.run(load, save));
  sight.observe(el);
  view.watch([...DECIDING, "stamp"], () => loader.run(load, save));
  return () => sight.disconnect();
}

/** Those of all widgets in the same output as this one, as the next output. */
async function saveStandIns(el, manager) {
  for (const { outputs } of [...manager.context.model.cells]) {
    for (const output of outputs ? listOf(outputs) : []) {
      const root = (await elementsOf(output, manager)).find((each) => each.contains(el));
      if (!root) continue;
      const html = [root, ...root.querySelectorAll(".fsa-widget")].map((each) => each.standIn ?? "").join("");
      putAfter(outputs, output, html);
    }
  }
}

function listOf(outputs) {
  return Array.from({ length: outputs.length }, (_, index) => outputs.get(index));
}

async function elementsOf(output, manager) {
  const id = output.data[WIDGET_OUTPUT]?.model_id;
  if (!id || !manager.has_model(id)) return [];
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
