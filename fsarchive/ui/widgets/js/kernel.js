// A widget's requests to its kernel.

import { h } from "./dom.js";
import { TIME_ZONE } from "./format.js";

export class Kernel {
  #model;
  #onStop;
  #waiting = new Map();

  /** `onStop()` is called if the kernel turns out to be gone. */
  constructor(model, onStop) {
    [this.#model, this.#onStop] = [model, onStop];
    model.on("msg:custom", ({ id, answer }, buffers) => {
      this.#waiting.get(id)?.({ ...answer, bytes: buffers?.[0] });
      this.#waiting.delete(id);
    });
  }

  ask(request, params) {
    return new Promise((resolve) => {
      // Every view of the widget gets every answer, so the ids must not collide.
      const id = Math.random().toString(36);
      this.#waiting.set(id, resolve);
      try {
        this.#model.send({ id, request, params, zone: TIME_ZONE });
      } catch {
        this.#onStop();
      }
    });
  }

  /** Fetches a stored file block by block, and has the web browser save it. */
  async saveFile(params) {
    const blocks = [];
    let [offset, first] = [0, null];
    do {
      const block = await this.ask("block", { ...params, offset });
      if (block.error) return block;
      first ??= block;
      if (block.stamp !== first.stamp) return { error: "The archive changed meanwhile." };
      blocks.push(new Blob([block.bytes]));
      offset += blocks.at(-1).size;
    } while (offset < first.size);
    const href = URL.createObjectURL(new Blob(blocks, { type: "application/octet-stream" }));
    h("a", { href, download: first.name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    return {};
  }
}
