// The fields beside the bytes, each highlighting the other.

import { Bytes, spelledBytes } from "./bytes.js";
import { button, element } from "./dom.js";
import { Fields } from "./fields.js";
import { section } from "./pane.js";

export class Anatomy {
  #fields;
  #bytes;
  #byteTools = element("span.tools");
  #form;
  #shown;
  #hexBox = null;
  #pinned = null; // a path

  /** With a `form`, the fields and the bytes can be edited. `plot(path)` plots a number. */
  constructor({ form, plot }) {
    this.#form = form;
    this.#fields = new Fields({ form, plot }, (field, pin) => this.#pointAtField(field, pin));
    this.#bytes = new Bytes((offset, pin) => this.#pointAtByte(offset, pin));
    const fields = section(["Fields", this.#fields.tools], this.#fields.element);
    const bytes = section(["Bytes", this.#byteTools], this.#bytes.element);
    this.element = element("div.anatomy", fields, bytes);
    if (form) this.#byteTools.append(button(".link", "Edit hex", () => this.#editBytes()));
  }

  show(detail) {
    this.#showVersion(detail);
    if (detail.arrived) this.#offerVersions({ Arrived: detail.arrived, Sent: detail });
  }

  reveal(path) {
    this.#fields.reveal(path);
  }

  #showVersion(version) {
    this.#shown = version;
    const changed = version.fields.filter((field) => field.changed && field.span);
    this.#bytes.show(version, changed.map(({ span }) => span));
    this.#fields.show(version);
    this.#hexBox?.show(spelledBytes(version));
    this.#pointAtField(this.#fields.named(this.#pinned), false);
  }

  #pointAtField(field, pin) {
    if (field?.span) this.#bytes.reveal(field.span);
    this.#light(field, pin);
  }

  #pointAtByte(offset, pin) {
    const field = this.#fields.at(offset);
    if (pin && field) this.#fields.reveal(field.path);
    this.#light(field, pin);
  }

  #light(field, pin) {
    if (pin) this.#pinned = field?.path;
    field ??= this.#fields.named(this.#pinned);
    this.#fields.highlight(field);
    this.#bytes.highlight(field?.span);
  }

  #offerVersions(versions) {
    const tabs = Object.entries(versions).map(([label, version]) => {
      const tab = button(".link", label, () => {
        for (const other of tabs) other.ariaPressed = other === tab;
        this.#showVersion(version);
      });
      return Object.assign(tab, { ariaPressed: version === this.#shown });
    });
    this.#byteTools.replaceChildren(...tabs);
  }

  #editBytes() {
    this.#hexBox = this.#form.box({ kind: "hex", path: "" }, "textarea");
    this.#hexBox.show(spelledBytes(this.#shown));
    this.#bytes.element.before(this.#hexBox.element);
    this.#byteTools.replaceChildren();
    this.#hexBox.begin();
  }
}
