// A hex dump, a page at a time.

import { button, element } from "./dom.js";
import { grouped } from "./format.js";

const PAGE = 1024;
const LINE = 8;

export class Bytes {
  element = element("div.bytes");
  #detail;
  #start = 0;
  #cells = [];

  /** `point(offset, pin)` is called as the pointer moves; the offset is null outside. */
  constructor(point = () => {}) {
    const offsetOf = ({ target }) => (target.dataset.offset ? Number(target.dataset.offset) : null);
    this.element.onmouseover = (event) => offsetOf(event) !== null && point(offsetOf(event), false);
    this.element.onclick = (event) => offsetOf(event) !== null && point(offsetOf(event), true);
    this.element.onmouseleave = () => point(null, false);
  }

  show(detail) {
    this.#detail = detail;
    this.#turnTo(Math.min(detail.error?.offset ?? 0, Math.max(0, detail.hex.length / 2 - 1)));
  }

  highlight(span, reveal) {
    const [start, end] = (this.#detail.fields && span) || [0, 0];
    if (reveal && end > start) this.#turnTo(start);
    this.#cells.forEach((pair, index) => {
      const offset = this.#start + index;
      for (const cell of pair) cell.classList.toggle("lit", start <= offset && offset < end);
    });
    if (reveal) this.#cells[start - this.#start]?.[0].scrollIntoView({ block: "nearest" });
  }

  #turnTo(offset) {
    const size = this.#detail.hex.length / 2;
    const start = (this.#start = offset - (offset % PAGE));
    const end = Math.min(start + PAGE, size);
    const changed = (this.#detail.fields ?? []).filter((field) => field.changed && field.span);
    this.#cells = Array.from({ length: end - start }, (_, at) => this.#cellsAt(start + at, changed));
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
    const pager = size > PAGE ? [this.#pager(start, end, size)] : [];
    this.element.replaceChildren(...pager, element("div.dump", size ? lines : "No bytes."));
  }

  #cellsAt(offset, changed) {
    const digits = this.#detail.hex.substr(2 * offset, 2);
    const byte = parseInt(digits, 16);
    const visible = byte >= 32 && byte < 127;
    const stop = this.#detail.error?.offset ?? Infinity;
    const isChanged = changed.some(({ span }) => span[0] <= offset && offset < span[1]);
    return [digits, visible ? String.fromCharCode(byte) : "·"].map((text) => {
      const cell = element("span", text);
      cell.dataset.offset = offset;
      if (!visible && text !== digits) cell.classList.add("blank");
      if (isChanged) cell.classList.add("changed");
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
