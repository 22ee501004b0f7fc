// A hex dump, a page at a time.

import { button, element } from "./dom.js";
import { grouped } from "./format.js";

const PAGE = 1024;
const LINE = 8;

const covers = (extents, offset) => extents.some(([start, end]) => start <= offset && offset < end);

export class Bytes {
  element = element("div.bytes");
  #shown;
  #start = 0;
  #cells = [];
  #dump;

  /** `point(offset, pin)` is called as the pointer moves; the offset is null outside. */
  constructor(point = () => {}) {
    const offsetOf = ({ target }) => (target.dataset.offset ? Number(target.dataset.offset) : null);
    this.element.onmouseover = (event) => offsetOf(event) !== null && point(offsetOf(event), false);
    this.element.onclick = (event) => offsetOf(event) !== null && point(offsetOf(event), true);
    this.element.onmouseleave = () => point(null, false);
  }

  /** `hidden` and `changed` are lists of `[start, end]`. */
  show({ hex, hidden, error }, changed = []) {
    this.#shown = { hex, hidden, changed, stop: error?.offset ?? Infinity };
    this.#turnTo(Math.min(error?.offset ?? changed[0]?.[0] ?? 0, Math.max(0, hex.length / 2 - 1)));
  }

  highlight(span) {
    this.#cells.forEach((pair, index) => {
      const isLit = Boolean(span) && covers([span], this.#start + index);
      for (const cell of pair) cell.classList.toggle("lit", isLit);
    });
  }

  /** Only the dump scrolls, or the field that is pointed at would slide from under the pointer. */
  reveal([start, end]) {
    if (start >= end) return;
    if (start < this.#start || start >= this.#start + PAGE) this.#turnTo(start);
    const line = this.#cells[start - this.#start]?.[0].getBoundingClientRect();
    const frame = this.#dump.getBoundingClientRect();
    if (line && (line.top < frame.top || line.bottom > frame.bottom)) {
      this.#dump.scrollTop += line.top - frame.top - line.height;
    }
  }

  #turnTo(offset) {
    const size = this.#shown.hex.length / 2;
    const start = (this.#start = offset - (offset % PAGE));
    const end = Math.min(start + PAGE, size);
    const onPage = (extents) => extents.filter(([from, to]) => from < end && to > start);
    const [hidden, changed] = [this.#shown.hidden, this.#shown.changed].map(onPage);
    this.#cells = Array.from({ length: end - start }, (_, at) => this.#cellsAt(start + at, hidden, changed));
    const lines = [];
    for (let at = 0; at < this.#cells.length; at += LINE) {
      const pairs = this.#cells.slice(at, at + LINE);
      lines.push(element(
        "div.line",
        element("span.offset", (start + at).toString(16).padStart(4, "0")),
        element("span.hex", pairs.map(([digits]) => digits)),
        element("span.letters", pairs.map(([, letter]) => letter)),
      ));
    }
    this.#dump = element("div.dump", size ? lines : "No bytes.");
    const pager = size > PAGE ? [this.#pager(start, end, size)] : [];
    const key = hidden.length ? [element("p.footnote", "** is a hidden byte, not what was on the wire.")] : [];
    this.element.replaceChildren(...pager, this.#dump, ...key);
  }

  #cellsAt(offset, hidden, changed) {
    const { hex, stop } = this.#shown;
    const digits = hex.slice(2 * offset, 2 * offset + 2);
    const byte = parseInt(digits, 16);
    const isLetter = byte >= 32 && byte < 127;
    const isHidden = covers(hidden, offset);
    const texts = isHidden ? ["**", "*"] : [digits, isLetter ? String.fromCharCode(byte) : "·"];
    return texts.map((text) => {
      const cell = element("span", text);
      cell.dataset.offset = offset;
      if (isHidden) cell.classList.add("secret");
      if (text === "·") cell.classList.add("blank");
      if (covers(changed, offset)) cell.classList.add("changed");
      if (offset >= stop) cell.classList.add(offset === stop ? "stop" : "unread");
      return cell;
    });
  }

  #pager(start, end, size) {
    const turn = (label, to) => {
      const made = button(".link", label, () => this.#turnTo(to));
      return Object.assign(made, { disabled: to < 0 || to >= size });
    };
    const range = `${grouped(start)}–${grouped(end - 1)} of ${grouped(size)}`;
    return element("div.pager", turn("Back", start - PAGE), range, turn("Next", end));
  }
}

/** For editing: eight bytes a line, with `**` for each asterisk that hides one. */
export function spelledBytes({ hex, hidden }) {
  const pairs = hex.match(/../g) ?? [];
  for (const [start, end] of hidden) {
    for (let at = start; at < end; at += 1) if (pairs[at] === "2a") pairs[at] = "**";
  }
  return pairs.map((pair, at) => pair + (at % LINE === LINE - 1 ? "\n" : " ")).join("").trimEnd();
}
