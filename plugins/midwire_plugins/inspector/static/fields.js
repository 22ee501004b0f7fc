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
  #lit = null;
  #rootTool = null;
  #form;
  #point;

  /** `point(field, pin)` is called as the pointer moves; the field is null outside. */
  constructor(form, point) {
    this.#form = form;
    this.#point = point;
    this.element.onmouseleave = () => point(null, false);
    if (form) {
      this.#rootTool = jsonTool(form, "", "Edit as JSON", (box) => this.element.before(box));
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

  highlight(field, reveal) {
    this.#lit?.element.classList.remove("lit");
    let row = this.#rows.find((each) => each.field.path === field?.path);
    if (row && reveal) {
      for (let parent = row.parent; parent; parent = parent.parent) parent.open = true;
      this.#fold();
      row.element.scrollIntoView({ block: "nearest" });
    }
    while (row && !row.element.isConnected) row = row.parent;
    (this.#lit = row)?.element.classList.add("lit");
  }

  #build(fields, error, cutShort) {
    const wasOpen = new Map(this.#rows.map((row) => [row.field.path, row.open]));
    const depth = openDepth(fields);
    const ancestors = [];
    this.#rows = fields.map((field) => {
      const row = new FieldRow(field, this.#form, () => this.#fold());
      row.parent = ancestors[field.depth - 1];
      row.open = wasOpen.get(field.path) ?? field.depth < depth;
      ancestors[field.depth] = row;
      const wanted = field.changed || field.problem || error;
      for (let up = row.parent; up && wanted; up = up.parent) up.open = true;
      row.element.onmouseenter = () => this.#point(row.field, false);
      row.element.onclick = () => this.#point(row.field, true);
      return row;
    });
    const none = error ? "No field could be read." : "This message has no fields.";
    const shown = fields.filter((field) => field.depth).length;
    this.footnote = cutShort ? `Only the first ${grouped(shown)} fields are shown.` : "";
    if (!fields.length) this.footnote = none;
    this.#fold();
  }

  #fold() {
    const visible = new Set();
    for (const row of this.#rows) {
      if (!row.parent || (row.parent.open && visible.has(row.parent))) visible.add(row);
    }
    const focused = document.activeElement;
    this.element.replaceChildren(...[...visible].map((row) => row.element));
    if (this.footnote) this.element.append(element("p.footnote", this.footnote));
    if (this.element.contains(focused)) focused.focus();
  }
}

function openDepth(fields) {
  const within = (depth) => fields.filter((field) => field.depth <= depth).length;
  let depth = 1;
  while (within(depth) < fields.length && within(depth + 1) <= ROOM) depth += 1;
  return Math.max(depth, within(1) <= 4 ? 2 : 1);
}
