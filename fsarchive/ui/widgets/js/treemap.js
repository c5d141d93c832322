// The treemap: each tile's area is its bytes or, when two scans are compared, the bytes that changed.

import { Loader } from "./client.js";
import { colourOf, colourSwitcher, swatch, tagKeyPicker } from "./colours.js";
import { incompleteMark } from "./columns.js";
import { failure, fill, h, keys, message } from "./dom.js";
import { counted, formatSize, printable } from "./format.js";
import { nameOf, parentOf, placeOf, trail } from "./places.js";
import { squarify } from "./squarify.js";

const TITLE_HEIGHT = 17;
const TITLED_LEVELS = 3;
const SMALLEST_AREA = 60;

export class Treemap {
  #context;
  #root = null;
  #outside; // while a container is in view, the folder that holds it, which is drawn instead
  #scheme = new Map();
  #drawn = new Map();
  #title = h("h3");
  #legend = h("div.legend");
  #outline = h("div.outline");
  #canvas = h("div.canvas", { tabindex: 0, role: "group", "aria-label": "Treemap" });

  constructor(context) {
    this.#context = context;
    const { view, client } = context;
    const content = h("div.content", {}, this.#canvas, this.#legend);
    const loader = new Loader(content, (error) => {
      fill(this.#title, "Treemap");
      this.#clear(failure(error));
    });
    const keyPicker = tagKeyPicker(view);
    this.element = h(
      "section.panel.treemap",
      {},
      h("header", {}, this.#title, keyPicker.element, colourSwitcher(view)),
      content,
    );
    const asked = ["at", "since", "measure", "colour", "tag_key", "filters"];
    view.watch(["path", "stamp", ...asked], () => {
      const params = { place: view.get("path"), ...view.pick(asked) };
      const load = () => client.askLater("tiles", params);
      loader.run(load, (answer) => {
        keyPicker.show(params.since ? {} : answer);
        this.#show(answer, params);
      });
    });
    view.watch(["selection"], () => this.#mark());
    this.#canvas.addEventListener("keydown", this.#keys());
    new ResizeObserver(() => this.#draw()).observe(this.#canvas);
  }

  #show({ tiles, complete, is_sized, outside }, { place, since, filters }) {
    const title = since ? "Bytes that changed" : "Treemap";
    fill(this.#title, title, outside && ` of ${nameOf(outside)}`, incompleteMark(complete));
    [this.#root, this.#outside] = [nest(tiles, outside ?? place), outside];
    if (!this.#root.weight) return this.#clear(message(whyNoTiles({ complete, is_sized, since, filters })));
    const classes = [...weighClasses(this.#root).keys()];
    this.#scheme = this.#context.palette.scheme(classes.filter(Boolean));
    const others = classes.some((name) => !this.#scheme.has(name)) ? ["other"] : [];
    const entry = (name) => h("span", {}, swatch(colourOf(this.#scheme, name)), printable(name));
    fill(this.#legend, [...this.#scheme.keys(), ...others].map(entry));
    this.#draw();
  }

  #clear(reason) {
    this.#root = null;
    this.#drawn.clear();
    fill(this.#legend);
    fill(this.#canvas, reason);
  }

  #draw() {
    const { clientWidth: width, clientHeight: height } = this.#canvas;
    if (!this.#root || !width || !height) return;
    this.#drawn.clear();
    fill(this.#canvas, this.#inside(this.#root, { x: 0, y: 0, width, height }, 0), this.#outline);
    this.#mark();
  }

  #inside(folder, box, level) {
    const parts = mergeTiny(folder, (SMALLEST_AREA * folder.weight) / (box.width * box.height));
    const boxes = squarify(
      parts.map((part) => part.weight),
      box,
    );
    return parts.map((part, index) => this.#tile(part, boxes[index], level));
  }

  #tile(node, box, level) {
    if (node.tile !== "small") this.#drawn.set(node.place, { node, box });
    if (node.tile !== "folder") return this.#leaf(node, box);
    // A chain of folders with nothing else in them shares one title.
    const chain = [node];
    while (node.parts.length === 1 && node.parts[0].tile === "folder") {
      [node] = node.parts;
      chain.push(node);
      this.#drawn.set(node.place, { node, box });
    }
    if (level >= TITLED_LEVELS || box.width < 64 || box.height < 48) return this.#inside(node, box, level);
    const name = chain.map((link) => nameOf(link.place)).join("/");
    const label = [h("b", {}, name), incompleteMark(node.complete), h("span", {}, formatSize(node.weight))];
    const inner = {
      x: box.x + 2,
      y: box.y + TITLE_HEIGHT,
      width: box.width - 4,
      height: box.height - TITLE_HEIGHT - 2,
    };
    const frame = h("div.tile.frame", this.#properties(node, box, { "--level": level }), label);
    return [frame, this.#inside(node, inner, level + 1)];
  }

  #leaf(node, box) {
    const name = node.tile === "file" ? nameOf(node.place) : smallName(node);
    const label = box.width > 62 &&
      box.height > 17 && [h("b", {}, name), box.height > 32 && formatSize(node.weight)];
    const style = { "background-color": colourOf(this.#scheme, node.class) };
    return h(`div.tile.${node.tile}`, this.#properties(node, box, style), label);
  }

  #properties(node, box, style) {
    const what = [node.tile === "small" && smallName(node), node.class, formatSize(node.weight)].filter(
      Boolean,
    );
    return {
      style: { ...position(box), ...style },
      title: `${printable(node.place)}\n${printable(what.join(" · "))}`,
      onclick: () => this.#select(node),
      ondblclick: () => this.#zoom(node.tile === "file" ? parentOf(node.place) : node.place),
    };
  }

  #select({ place }) {
    const { view } = this.#context;
    view.set({ selection: place, path: this.#outside ?? view.get("path") });
  }

  #zoom(folder) {
    if (folder !== this.#context.view.get("path")) this.#context.view.enter(folder);
  }

  /** The selection's tile, or else that of the nearest folder above it. */
  #nearest() {
    const { selection, path } = this.#context.view.pick(["selection", "path"]);
    return this.#drawn.get(trail(selection || path).findLast((place) => this.#drawn.has(place)));
  }

  #mark() {
    const nearest = this.#nearest();
    this.#outline.hidden = !nearest;
    if (!nearest) return;
    Object.assign(this.#outline.style, position(nearest.box));
    this.#outline.dataset.exact = nearest.node.place === this.#context.view.get("selection");
  }

  #keys() {
    const drawn = (node) =>
      node?.parts?.filter((part) => part.tile !== "small" && this.#drawn.has(part.place)) ?? [];
    const go = (choose) => () => {
      const node = this.#nearest()?.node;
      const next = node ? choose(node) : drawn(this.#root)[0];
      if (next && next !== this.#root) this.#select(next);
    };
    const sibling = (step) => go((node) => drawn(node.parent)[drawn(node.parent).indexOf(node) + step]);
    return keys({
      ArrowDown: sibling(1),
      ArrowUp: sibling(-1),
      ArrowRight: go((node) => drawn(node)[0]),
      ArrowLeft: go((node) => node.parent),
      Enter: () => this.#nearest()?.node.tile === "folder" && this.#zoom(this.#nearest().node.place),
    });
  }
}

function whyNoTiles({ complete, is_sized, since, filters }) {
  if (!is_sized) return "The sizes here are not known.";
  const here = complete ? "here" : "in what was seen here";
  if (since) return `No size changed ${here}.`;
  return filters ? `Nothing that the filters keep takes space ${here}.` : `Nothing ${here} takes space.`;
}

function position({ x, y, width, height }) {
  const [left, top] = [Math.round(x), Math.round(y)];
  const sides = { left, top, width: Math.round(x + width) - left, height: Math.round(y + height) - top };
  return Object.fromEntries(Object.entries(sides).map(([side, pixels]) => [side, `${pixels}px`]));
}

function smallName({ files }) {
  return files ? counted(files, "smaller file") : "smaller items";
}

/** The flat tiles as a tree. What a folder's tiles leave unexplained becomes one more, without a class. */
function nest(tiles, place) {
  const nodes = tiles.map((tile) => ({ ...tile, place: placeOf(tile), parts: [] }));
  const folders = new Map(nodes.filter((node) => node.tile === "folder").map((node) => [node.place, node]));
  const root = folders.get(place) ?? { tile: "folder", place, weight: 0, parts: [] };
  folders.set(place, root);
  for (const node of nodes.filter((other) => other !== root)) {
    node.parent = folders.get(node.tile === "small" ? node.place : parentOf(node.place));
    node.parent?.parts.push(node);
  }
  for (const folder of folders.values()) {
    const rest = folder.weight - folder.parts.reduce((sum, part) => sum + part.weight, 0);
    if (rest > 0) folder.parts.push({ tile: "small", place: folder.place, weight: rest, parts: [] });
    folder.parts.sort((a, b) => b.weight - a.weight || (a.place < b.place ? -1 : 1));
    if (!folder.place) folder.weight -= rest;
  }
  return root;
}

/** The bytes of each class beneath a node, largest first. */
function weighClasses(node) {
  const weights = new Map();
  const add = (part) =>
    part.tile === "folder"
      ? part.parts.forEach(add)
      : weights.set(part.class, (weights.get(part.class) ?? 0) + part.weight);
  add(node);
  return new Map([...weights].sort((a, b) => b[1] - a[1]));
}

/** A folder's parts, with those too small to see merged into one tile of their main class. */
function mergeTiny(folder, least) {
  const tiny = folder.parts.filter((part) => part.weight < least);
  if (tiny.length < 2) return folder.parts;
  const [main] = weighClasses({ tile: "folder", parts: tiny }).keys();
  const merged = {
    tile: "small",
    place: folder.place,
    class: main,
    weight: tiny.reduce((sum, part) => sum + part.weight, 0),
  };
  return [...folder.parts.filter((part) => part.weight >= least), merged].sort((a, b) => b.weight - a.weight);
}
