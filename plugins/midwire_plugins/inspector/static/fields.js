// The tree of a message's fields.

import { element } from "./dom.js";
import { FieldRow, jsonTool } from "./field_row.js";
import { grouped } from "./format.js";

const ROOM = 40; // rows; a larger tree opens only as deep as fits

export class Fields {
  element = element("div.fields");
  tools = element("span.tools");
  #rows = [];
  #layout = null;
  #footnote = "";
  #lit = null;
  #rootTool = null;
  #abilities;
  #point;

  /** `point(field, pin)` is called as the pointer or the focus moves; the field is null outside. */
  constructor(abilities, point) {
    this.#abilities = abilities;
    this.#point = point;
    this.element.onmouseleave = () => point(null, false);
    if (abilities.form) {
      this.#rootTool = jsonTool(abilities.form, "", "Edit as JSON", (box) => this.element.before(box));
      this.tools.append(this.#rootTool.button);
    }
  }

  show({ fields, error, cut_short }) {
    fields = fields.filter((field) => field.depth);
    const layout = JSON.stringify(fields.map((field) => [field.path, "size" in field, "text" in field]));
    // Rows stay in place if they can, since the user may already be typing in the next one.
    if (layout === this.#layout) this.#rows.forEach((row, index) => row.update(fields[index]));
    else this.#build(fields, error, cut_short);
    this.#layout = layout;
    this.#rootTool?.refresh(!error);
  }

  /** The innermost field that holds the byte at `offset`. */
  at(offset) {
    const holds = ({ field: { span } }) => span && span[0] <= offset && offset < span[1];
    return offset === null ? null : this.#rows.findLast(holds)?.field;
  }

  named(path) {
    return this.#rowAt(path)?.field;
  }

  /** Unfold all that is around the field at `path`, and scroll to it. */
  reveal(path) {
    const row = this.#rowAt(path);
    if (!row) return;
    for (let parent = row.parent; parent; parent = parent.parent) parent.open = true;
    if (!row.element.isConnected) this.#fold();
    row.element.scrollIntoView({ block: "nearest" });
  }

  highlight(field) {
    this.#lit?.element.classList.remove("lit");
    let row = this.#rowAt(field?.path);
    while (row && !row.element.isConnected) row = row.parent;
    (this.#lit = row)?.element.classList.add("lit");
  }

  #rowAt(path) {
    return this.#rows.find((row) => row.field.path === path);
  }

  #build(fields, error, cutShort) {
    const wasOpen = new Map(this.#rows.map((row) => [row.field.path, row.open]));
    const depth = openDepth(fields);
    const ancestors = [];
    this.#rows = fields.map((field) => {
      const row = new FieldRow(field, this.#abilities, () => this.#fold());
      row.parent = ancestors[field.depth - 1];
      row.open = wasOpen.get(field.path) ?? field.depth < depth;
      ancestors[field.depth] = row;
      const isTyped = this.#abilities.form?.typedAt({ kind: "value", path: field.path });
      const isWanted = field.changed || field.problem || error || isTyped;
      for (let up = row.parent; up && isWanted; up = up.parent) up.open = true;
      row.element.onmouseenter = () => this.#point(row.field, false);
      row.element.onclick = () => this.#point(row.field, true);
      row.element.addEventListener("focusin", () => this.#point(row.field, true));
      row.element.onkeydown = (event) => this.#press(row, event);
      return row;
    });
    this.#footnote = cutShort ? `Only the first ${grouped(fields.length)} fields are shown.` : "";
    if (!fields.length) this.#footnote = error ? "No field could be read." : "This message has no fields.";
    this.#fold();
  }

  #press(row, event) {
    const unfold = (open) => {
      row.open = open;
      this.#fold();
    };
    const act = {
      ArrowUp: () => row.element.previousElementSibling?.focus(),
      ArrowDown: () => row.element.nextElementSibling?.focus(),
      ArrowRight: () => unfold(true),
      ArrowLeft: () => (row.open ? unfold(false) : row.parent?.element.focus()),
      p: () => row.element.querySelector(".plot")?.click(),
    }[event.key];
    if (!act || event.target !== row.element || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    event.stopPropagation();
    act();
  }

  #fold() {
    const visible = new Set();
    for (const row of this.#rows) {
      if (!row.parent || (row.parent.open && visible.has(row.parent))) visible.add(row);
    }
    const focused = this.element.contains(document.activeElement) ? document.activeElement : null;
    this.element.replaceChildren(...[...visible].map((row) => row.element));
    if (this.#footnote) this.element.append(element("p.footnote", this.#footnote));
    if (focused) this.#refocus(focused);
  }

  /** A box that was rebuilt is found by its label. */
  #refocus(old) {
    if (old.isConnected) return old.focus();
    const boxes = [...this.element.querySelectorAll(".code")];
    const heir = boxes.find((box) => box.ariaLabel === old.ariaLabel);
    heir?.focus();
    heir?.setSelectionRange(old.selectionStart, old.selectionEnd);
  }
}

function openDepth(fields) {
  const within = (depth) => fields.filter((field) => field.depth <= depth).length;
  let depth = 1;
  while (within(depth) < fields.length && within(depth + 1) <= ROOM) depth += 1;
  return Math.max(depth, within(1) <= 4 ? 2 : 1);
}
