// What is typed into a draft. Text goes to midwire when its box is left, and the grammar judges it.
//
// Until midwire takes it, text is kept here and not in its box: boxes are rebuilt as fields come
// and go, and a refusal that went with its box would let the old value be sent.

import { Box, labelOf } from "./box.js";
import { ask } from "./link.js";
import { letSettle } from "./once.js";

const NEEDED = "your edit needs this field: give it a value";

export class Form {
  force = false;
  #draft;
  #show;
  #unsettled = new Map(); // label → { kind, path, text, complaint, isNeeded, sending }
  #boxes = new Map(); // label → the latest Box
  #removal = Promise.resolve();

  /** `show(detail)` is called with the draft after each edit that was taken. */
  constructor(draft, show) {
    this.#draft = draft;
    this.#show = show;
  }

  /** `place` is a `kind`, which is "value", "json" or "hex", and a `path`. */
  box(place, tag, choices) {
    const box = new Box(this, place, tag, choices);
    this.#boxes.set(labelOf(place), box);
    return box;
  }

  boxAt(place) {
    return this.#boxes.get(labelOf(place));
  }

  typedAt(place) {
    return this.#unsettled.get(labelOf(place));
  }

  type(place, text) {
    this.#unsettled.set(labelOf(place), { ...place, text, complaint: this.typedAt(place)?.complaint });
  }

  spell(path) {
    return ask("spell_field", { draft: this.#draft, path });
  }

  submit(typed) {
    typed.sending ??= this.#send(typed).finally(() => (typed.sending = null));
    return typed.sending;
  }

  remove(path) {
    const removal = ask("remove_field", { draft: this.#draft, path, force: this.force });
    const shown = removal.then((detail) => {
      letSettle();
      this.#followRemoval(path);
      this.#take(detail);
    });
    this.#removal = shown.catch(() => {});
    return shown;
  }

  /** Hand in all that was typed. Gives the first place that is still refused, if any. */
  async settle() {
    const typed = [...this.#unsettled.values()].filter(({ isNeeded }) => !isNeeded);
    await Promise.all([this.#removal, ...typed.map((each) => this.submit(each))]);
    return this.#unsettled.values().next().value;
  }

  async #send(typed) {
    const { kind, path, text } = typed;
    const draft = this.#draft;
    let detail;
    try {
      if (kind === "hex") detail = await ask("set_bytes", { draft, hex: text });
      else detail = await ask("set_field", { draft, path, text, force: this.force });
    } catch ({ message }) {
      Object.assign(typed, { complaint: message, isRefused: true });
      this.boxAt(typed).draw();
      return;
    }
    if (this.typedAt(typed) === typed) this.#unsettled.delete(labelOf(typed));
    this.boxAt(typed).show(text);
    this.#take(detail);
  }

  #take(detail) {
    const paths = new Set(detail.fields.map(({ path }) => path));
    for (const [label, { kind, path }] of this.#unsettled) {
      if (kind !== "hex" && (detail.error || !paths.has(path))) this.#unsettled.delete(label);
    }
    for (const { path } of detail.fields.filter((field) => "text" in field)) {
      if (!detail.needed.some((needed) => isWithin(path, needed))) continue;
      const typed = { kind: "value", path, text: "", complaint: NEEDED, isNeeded: true, isRefused: true };
      this.#unsettled.set(labelOf(typed), typed);
    }
    this.#show(detail);
  }

  /** Text stays with its element, whose index is one less if an earlier element has gone. */
  #followRemoval(removed) {
    const [, list, index] = removed.match(/^(.*\[)(\d+)\]$/) ?? [];
    const kept = [...this.#unsettled.values()].filter(({ path }) => !isWithin(path, removed));
    for (const typed of list ? kept.filter(({ path }) => path.startsWith(list)) : []) {
      const moveUp = (own) => (Number(own) > Number(index) ? own - 1 : own);
      typed.path = list + typed.path.slice(list.length).replace(/^\d+/, moveUp);
    }
    this.#unsettled = new Map(kept.map((typed) => [labelOf(typed), typed]));
  }
}

function isWithin(path, outer) {
  return path === outer || path.startsWith(`${outer}.`) || path.startsWith(`${outer}[`);
}
