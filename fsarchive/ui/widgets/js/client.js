// Asking the archive, through a kernel or a server.

import { failure, fill } from "./dom.js";

const PAINTING_MS = 30; // left to the rows that have just come

export class Client {
  #send;
  #view;
  #stamp;
  #urgent = new Set();
  #reloads = 0;
  #hasFailed = false;

  /** `send(request, params)` promises the answer. */
  constructor(send, view) {
    this.#send = send;
    this.#view = view;
  }

  async ask(request, params) {
    const answer = await this.#send(request, params);
    if (answer.error) {
      this.#hasFailed ||= answer.canRetry;
      throw Object.assign(new Error(answer.error), { retry: answer.canRetry && (() => this.reload()) });
    }
    this.#stamp ??= answer.stamp;
    this.archiveIsAt(answer.stamp);
    if (answer.is_closed) throw Object.assign(new Error("This folder is closed to you."), { isClosed: true });
    return answer;
  }

  /** When the archive has changed, every panel loads again. */
  archiveIsAt(stamp) {
    if (stamp !== this.#stamp) this.reload();
    this.#stamp = stamp;
  }

  reload() {
    this.#hasFailed = false;
    this.#view.set({ stamp: ++this.#reloads });
  }

  /** Finds out whether the archive has changed, or the server has gone or come back. */
  async recheck() {
    const hadFailed = this.#hasFailed;
    try {
      await this.ask("start", {});
      if (hadFailed) this.reload();
    } catch {
      if (!hadFailed) this.reload();
    }
  }

  /** For rows, which the user is waiting for. Panels let these pass. */
  askFirst(request, params) {
    const answer = this.ask(request, params);
    const done = answer.catch(() => {}).then(() => this.#urgent.delete(done));
    this.#urgent.add(done);
    return answer;
  }

  async askLater(request, params) {
    await this.idle();
    return this.ask(request, params);
  }

  async idle() {
    do {
      const pause = this.#urgent.size ? PAINTING_MS : 0;
      await Promise.all(this.#urgent);
      await new Promise((resolve) => setTimeout(resolve, pause));
    } while (this.#urgent.size);
  }
}

/** Keeps an element up to date: one load at a time, and only the newest is drawn. */
export class Loader {
  #element;
  #onFailure;
  #next = null;
  #running = false;

  constructor(element, onFailure = (error) => fill(element, failure(error))) {
    this.#element = element;
    this.#onFailure = onFailure;
  }

  run(load, draw) {
    this.#next = { load, draw };
    this.#element.setAttribute("aria-busy", true);
    if (!this.#running) this.#drain();
  }

  async #drain() {
    this.#running = true;
    while (this.#next) {
      const { load, draw } = this.#next;
      this.#next = null;
      try {
        const answer = await load();
        if (!this.#next) draw(answer);
      } catch (error) {
        if (!this.#next) this.#onFailure(error);
      }
    }
    this.#running = false;
    this.#element.setAttribute("aria-busy", false);
  }
}
