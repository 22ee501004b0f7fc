// The fields beside the bytes, each highlighting the other.

import { Bytes } from "./bytes.js";
import { button, element } from "./dom.js";
import { Fields } from "./fields.js";
import { section } from "./pane.js";

export class Anatomy {
  #fields;
  #bytes;
  #byteTools = element("span.tools");
  #form;
  #pinned = null;

  /** With a `form`, the fields and the bytes can be edited. */
  constructor(form = null) {
    this.#form = form;
    this.#fields = new Fields(form, (field, pin) => this.#point(field, pin));
    this.#bytes = new Bytes((offset, pin) => this.#point(this.#fields.at(offset), pin, true));
    const fields = section(["Fields", this.#fields.tools], this.#fields.element);
    const bytes = section(["Bytes", this.#byteTools], this.#bytes.element);
    this.element = element("div.anatomy", fields, bytes);
    if (form) this.#byteTools.append(button(".link", "Edit hex", () => this.#editBytes()));
  }

  show(detail) {
    this.hex = detail.hex;
    this.#fields.show(detail);
    this.#bytes.show(detail);
    if (this.#form) this.hexBox?.reset(spaced(detail.hex));
    else if (detail.original !== null) this.#offerOriginal(detail);
  }

  #point(field, pin, fromBytes = false) {
    if (pin) this.#pinned = field;
    field ??= this.#pinned;
    this.#fields.highlight(field, pin && fromBytes);
    this.#bytes.highlight(field?.span, pin && !fromBytes);
  }

  #offerOriginal(detail) {
    const choices = { Arrived: { hex: detail.original }, Sent: detail };
    const tabs = Object.entries(choices).map(([label, shown]) => {
      const tab = button(".link", label, () => {
        for (const other of tabs) other.ariaPressed = other === tab;
        this.#bytes.show(shown);
      });
      return Object.assign(tab, { ariaPressed: shown === detail });
    });
    this.#byteTools.replaceChildren(...tabs);
  }

  #editBytes() {
    this.hexBox = this.#form.box("textarea", "Bytes in hex", (hex) => ["set_bytes", { hex }]);
    this.hexBox.reset(spaced(this.hex));
    this.#bytes.element.before(this.hexBox.element);
    this.#byteTools.replaceChildren();
    this.hexBox.begin();
  }
}

const spaced = (hex) => hex.replace(/..(?!$)/g, (pair, at) => pair + (at % 16 === 14 ? "\n" : " "));
