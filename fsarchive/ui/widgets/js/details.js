// All about the selection, or with none about the folder in view.

import { Loader } from "./client.js";
import { bar, deltaText, incompleteMark, placeLink, sizeText, tag } from "./columns.js";
import { breakdown, COUNTED_BY } from "./counts.js";
import { fileFate, folderFates } from "./departed.js";
import { button, failure, fill, h, pair, quiet, unlisted } from "./dom.js";
import {
  counted,
  distinctTimes,
  exactSize,
  formatCount,
  formatDate,
  formatSize,
  formatTime,
  printable,
} from "./format.js";
import { patchViewer, scanComparisons, versionComparisons } from "./patch.js";
import { placeOf } from "./places.js";
import { stateTag, VersionList } from "./versions.js";

const COUNTED_UNASKED = 2_000_000;

export class Details {
  #context;
  #title = h("h3.name");
  #download = button("Download", () => this.#context.download.file(this.#offered));
  #offered;
  #actions = h("div.actions");
  #state = h("div.state");
  #content = h("div.content.cards", { tabindex: -1 });
  #focused; // the link that had the keyboard when the cards were drawn anew
  #goTo;
  #hasTree;
  #versioned; // if the cards have a list of versions: `show(entry)` for another of them, and the `gone` one
  #turn = 0; // counts the sets of cards
  #choice = 0; // and the versions that they have shown

  /** `reveal(place)` shows a place in the tree, if there is one. */
  constructor(context, reveal) {
    this.#context = context;
    this.#goTo = reveal ?? ((selection) => context.view.set({ selection }));
    this.#hasTree = Boolean(reveal);
    const { view } = context;
    const loader = new Loader(this.#content);
    const show = button("Show in tree", () => reveal(view.get("selection")), { name: "reveal" });
    this.element = h(
      "section.panel.details",
      {},
      h("header", {}, this.#title, this.#state, show, this.#actions),
      this.#content,
    );
    view.watch(["pane", "selection"], () => {
      show.hidden = !reveal || view.get("pane") === "tree" || !view.get("selection");
    });
    view.watch(["selection", "path", "version", "stamp", "panel", ...COUNTED_BY], (changed) => {
      const params = { place: view.get("selection") || view.get("path"), ...view.pick(COUNTED_BY) };
      const version = view.get("version");
      if (changed.size > 1 || !changed.has("version") || !this.#versioned) this.#startAnew();
      this.#choice++;
      this.#offer(null); // at once, or Download would give what was chosen before
      if (!context.isShown("details")) return;
      loader.run(
        () => this.#load({ ...params, version }).catch((error) => ({ error })),
        (entry) => this.#draw(entry, params),
      );
    });
  }

  /** No card that is on show is kept up to date any longer. */
  #startAnew() {
    this.#turn++;
    this.#versioned = null;
  }

  /** What Download gives, if anything. It names a `version`, since a scan may change what a time means. */
  #offer(file) {
    if (!file || !this.#offered) fill(this.#actions, file && this.#download);
    this.#offered = file;
  }

  async #load(params) {
    const { client } = this.#context;
    if (params.place) return client.askLater("attributes", params);
    return { ...(await client.askLater("tree", params)).folder, kind: "archive", dirs: null, files: null };
  }

  /** The title changes with the cards, so that it never stands over those of another entry. */
  #draw(entry, params) {
    fill(this.#title, h("bdi", { dir: "ltr" }, printable(params.place) || "All hosts"));
    fill(this.#state, entry.gone && stateTag(howItWent(entry.gone)));
    this.element.dataset.gone = Boolean(entry.gone);
    const isListed =
      this.#versioned && this.#context.view.get("version") && entry.gone?.version === this.#versioned.gone;
    if (isListed) return this.#versioned.show(entry);
    this.#startAnew();
    if (this.#content.matches(":focus-within")) {
      this.#focused = document.activeElement.dataset.key ?? this.#focused;
      this.#content.focus({ preventScroll: true });
    }
    fill(this.#content, this.#cards(entry, params));
  }

  #cards(entry, params) {
    const load = (title, request, draw) => this.#loadedCard(title, request, params, draw);
    // What is not there at this time may have been at another.
    if (entry.error)
      return params.place ? this.#versionCards(entry, params) : card("Totals", failure(entry.error));
    if (entry.kind === "archive") {
      return [
        card("Totals", attributes(entry)),
        this.#contents(entry, params),
        load("Scans", "scans", (answer) => this.#scans(answer)),
      ];
    }
    if (entry.container) return this.#memberCards(entry, { ...params, at: entry.at ?? params.at });
    if (entry.kind !== "dir" || entry.at != null) return this.#versionCards(entry, params);
    if (entry.closed) return card("Attributes", attributes(entry));
    return [
      card("Attributes", attributes(entry)),
      this.#contents(entry, params),
      load("Size at each scan", "growth", (answer) => this.#growth(answer)),
    ];
  }

  /** A member's versions are those of its container. */
  #memberCards(entry, { place, at }) {
    const asked = { place, at, version: entry.version };
    const load = (title, request, draw) =>
      entry.kind === "file" && this.#loadedCard(title, request, asked, draw);
    const container = place.slice(0, place.length - entry.path.length) + entry.container;
    const where = h("p.copy", {}, h("span.quiet", {}, "In"), placeLink(container, this.#goTo));
    const preview = () => load("Preview", "preview", (answer) => this.#preview(answer, asked));
    const offer = card("Preview", [
      quiet("Its container is large, so this may take a while."),
      button("Unpack, to preview or download", () => offer.replaceWith(preview())),
    ]);
    return [
      card("Attributes", [where, attributes(entry)]),
      entry.may_hold_members && load("Members", "members", (answer) => this.#members(answer, { place, at })),
      entry.has_tables && load("Derived values", "values", derivedValues),
      load("Other copies", "copies", (answer) => this.#copies(answer)),
      entry.kind === "file" && entry.is_slow_to_read ? offer : preview(),
    ];
  }

  /** The list of versions stays while the other cards, and Download, follow the one that is chosen in it. */
  #versionCards(first, params) {
    const [about, members, values, copies, preview, patch] = Array.from({ length: 6 }, () => h("div.slot"));
    const choose = (row) => {
      const wasOffered = Boolean(this.#offered);
      this.#context.view.set({ version: row.version });
      // After the view's change has withdrawn it: Download need not wait for the preview.
      if (wasOffered && row.kind === "file")
        queueMicrotask(() => this.#offer({ place: params.place, at: row.at, version: row.version }));
    };
    const list = new VersionList(choose, (scan, label) => this.#scanLink(scan, label));
    const compare = () => {
      const [ofScans, ofVersion] = [scanComparisons(list, params), versionComparisons(list)];
      const isChosen = this.#context.view.get("version");
      const choices = isChosen ? [...ofVersion, ...ofScans] : [...ofScans, ...ofVersion];
      const loaded = (values, draw) => this.#loaded("patch", { place: params.place, ...values }, draw);
      fill(patch, choices.length > 0 && card("Diff", patchViewer(choices, loaded)));
    };
    const show = (entry) => {
      const choice = this.#choice;
      const asked = { place: params.place, at: entry.at ?? params.at, version: entry.version };
      const load = (title, request, draw) =>
        entry.kind === "file" &&
        this.#loadedCard(title, request, asked, (answer) => choice === this.#choice && draw(answer));
      list.mark(entry);
      this.#state.append(list.tag);
      fill(about, card("Attributes", entry.error ? failure(entry.error) : attributes(entry)));
      fill(
        members,
        entry.may_hold_members && load("Members", "members", (answer) => this.#members(answer, asked)),
      );
      fill(values, entry.has_tables && load("Derived values", "values", derivedValues));
      fill(
        copies,
        load(asked.at ? "Other copies at that time" : "Other copies", "copies", (answer) =>
          this.#copies(answer),
        ),
      );
      fill(
        preview,
        load("Preview", "preview", (answer) => this.#preview(answer, asked)),
      );
      compare();
    };
    show(first);
    this.#versioned = { gone: first.gone?.version, show };
    const versions = this.#loadedCard("Versions", "versions", params, (answer) => {
      const lines = list.draw(answer);
      compare();
      return lines;
    });
    const select = (selection) => this.#context.view.set({ selection });
    const fate =
      first.gone?.ended === "removed" &&
      this.#loadedCard("What became of it", "lost", params, (answer) =>
        first.kind === "dir" ? folderFates(answer, params.place, select) : fileFate(answer, this.#goTo),
      );
    if (first.kind === "dir" && first.gone)
      return [about, fate, h("div.card.stack", {}, versions, copies), patch, preview];
    return [about, values, h("div.card.stack", {}, fate, members, versions, copies), patch, preview];
  }

  #loadedCard(title, request, params, draw) {
    return card(title, this.#loaded(request, params, draw));
  }

  /** Its request is not sent, nor its answer drawn, once the selection has moved on. */
  #loaded(request, params, draw) {
    const [turn, body] = [this.#turn, h("div", {}, quiet("Loading…"))];
    const { client } = this.#context;
    const load = () => client.idle().then(() => turn === this.#turn && client.ask(request, params));
    new Loader(body).run(load, (answer) => {
      if (turn !== this.#turn) return;
      fill(body, draw(answer));
      if (document.activeElement !== this.#content) return;
      [...body.querySelectorAll("[data-key]")].find((link) => link.dataset.key === this.#focused)?.focus();
    });
    return body;
  }

  #contents(entry, params) {
    const title = params.since ? "Files that changed" : `Files by ${params.colour}`;
    const draw = (answer) =>
      answer.rows.length ? breakdown(answer, params, this.#context.palette) : quiet("None.");
    const loaded = () => this.#loadedCard(title, "counts", params, draw);
    if (entry.total_files <= COUNTED_UNASKED) return loaded();
    const offer = card(
      title,
      button(`Count ${counted(entry.total_files, "file")}`, () => offer.replaceWith(loaded())),
    );
    return offer;
  }

  #members({ format, total_files, total_size, complete, note, command }, { place, at }) {
    const { view } = this.#context;
    const open = () => view.set({ path: place, selection: "", pane: "tree", at });
    const unpacked = `${counted(total_files, "file")}, ${formatSize(total_size)} unpacked`;
    return [
      total_files != null &&
        h(
          "p.copy",
          {},
          tag(format),
          h("span", {}, unpacked),
          this.#hasTree && h("button.link", { type: "button", onclick: open }, "open"),
        ),
      note && h(complete === false ? "p.error" : "p.quiet", {}, note),
      command && h("pre.text", {}, command),
    ];
  }

  #scanLink(scan, label) {
    const onclick = () => this.#context.view.set({ at: scan, since: "" });
    const title = "Show everything as it was at this scan";
    return scan
      ? h("button.link", { type: "button", title, "data-key": scan, onclick }, label)
      : h("span", {}, label);
  }

  #growth({ rows }) {
    const label = distinctTimes(rows.map((row) => row.scanned_at));
    const largest = Math.max(1, ...rows.map((row) => row.total_size));
    const line = (row) => [
      this.#scanLink(row.scan, label(row.scanned_at)),
      bar(row.total_size / largest, "var(--fsa-accent)"),
      h("span.number", {}, incompleteMark(row.complete), sizeText(row.total_size)),
      h("span.number", {}, deltaText(row.size_delta)),
    ];
    return [h("div.breakdown.dated", {}, rows.map(line)), unlisted(rows)];
  }

  #scans({ rows }) {
    const label = distinctTimes(rows.map((row) => row.scanned_at));
    const line = (row) => [
      this.#scanLink(row.id, label(row.scanned_at)),
      h("span", {}, incompleteMark(row.status === "ok")),
      h("span.name", {}, printable(placeOf(row))),
    ];
    return rows.length ? h("div.scan-list", {}, rows.map(line)) : quiet("None.");
  }

  #copies({ rows, note }) {
    const line = (row) => {
      const title = `${printable(placeOf(row))}\nLast seen ${formatTime(row.checked_at)}`;
      const same =
        row.same_file &&
        h("span.tag", { title: "Another name for the same file, not a second copy" }, "same file");
      const doubt =
        row.doubt &&
        h("span.tag", { title: `Not a proven copy: ${row.doubt}`, "data-tag": "unknown" }, "in doubt");
      return h(
        "div.copy",
        {},
        placeLink(placeOf(row), this.#goTo, { title }),
        same,
        doubt,
        h("span.quiet.number", { title }, formatDate(row.checked_at)),
      );
    };
    return [rows.map(line), unlisted(rows), quiet(note || (!rows.length && "None."))];
  }

  #preview({ stored, image, text, note }, file) {
    this.#offer(stored && file);
    return [
      quiet(note || (text === "" && "The file is empty.")),
      image && h("img.picture", { src: image, alt: printable(file.place) }),
      text && h("pre.text", {}, text),
    ];
  }
}

/** A scan tells only that a path is gone, and not when since the scan before it, or where to. */
function howItWent({ ended, since }) {
  return ended === "excluded"
    ? `Left out of scans since ${formatTime(since)}`
    : `Deleted or moved by ${formatTime(since)}`;
}

function card(title, body) {
  return h("div.card", { role: "group", "aria-label": title }, h("h4", {}, title), body);
}

function derivedValues({ tables }) {
  const row = (pairs) =>
    h(
      "dl.values",
      {},
      pairs.map((each) => pair(each)),
    );
  return tables.map(({ name, rows, note }) => [h("h5.name", {}, name), rows.map(row), quiet(note)]);
}

function attributes(entry) {
  const size = (bytes) =>
    bytes != null && (bytes < 1024 ? exactSize(bytes) : `${formatSize(bytes)} (${exactSize(bytes)})`);
  const count = (total, direct) =>
    total != null && formatCount(total) + (direct == null ? "" : ` (${formatCount(direct)} directly in it)`);
  const totals = [
    [entry.container ? "Unpacked" : "Size", size(entry.total_size)],
    ["On disk", size(entry.total_allocated)],
    ["Files", count(entry.total_files, entry.files)],
    ["Folders", count(entry.total_dirs, entry.dirs)],
  ];
  return h(
    "dl",
    {},
    pair(["Kind", !["file", "dir", "archive"].includes(entry.kind) && entry.kind]),
    pair(["Note", entry.closed && "This folder is closed to you."]),
    pair(["Note", entry.shares_path && "A folder has the same path."]),
    totals.map((total) => pair(total, incompleteMark(entry.complete))),
    entry.attributes?.map(([label, value]) =>
      pair([label, typeof value === "number" ? formatTime(value, true) : value]),
    ),
  );
}
