// One box of a form. It shows what was typed and not yet taken, or else the draft's own text.

import { element, say } from "./dom.js";

let lists = 0;

export function labelOf({ kind, path }) {
  if (kind === "hex") return "Bytes in hex";
  return kind === "json" ? `${path || "Fields"} as JSON` : path;
}

export class Box {
  #form;
  #place;
  #text = "";
  #complaint = element("span.problem", { role: "alert", hidden: true });

  constructor(form, place, tag, choices) {
    this.#form = form;
    this.#place = place;
    const input = element(`${tag}.code`, { ariaLabel: labelOf(place), spellcheck: false, autocomplete: "off" });
    this.input = input;
    this.element = element("div.box", input, this.#complaint);
    if (choices) {
      const options = choices.map((value) => element("option", { value }));
      this.element.append(element("datalist", { id: `choices-${++lists}` }, options));
      input.setAttribute("list", `choices-${lists}`);
    }
    input.oninput = () => form.type(place, input.value);
    input.onblur = () => {
      const typed = form.typedAt(place);
      if (typed && !typed.isRefused) form.submit(typed);
    };
    input.onkeydown = (event) => {
      if (event.key !== "Enter" || place.kind !== "value") return;
      event.preventDefault(); // a value is one line, however it wraps
      const typed = form.typedAt(place);
      if (typed && !(typed.isNeeded && (event.ctrlKey || event.metaKey))) form.submit(typed);
    };
  }

  /** `text` is what the draft has here. */
  show(text) {
    this.#text = text;
    this.element.classList.toggle("long", text.length > 8 || !/^(-?[\d.]+|true|false)$/.test(text));
    this.draw();
  }

  draw() {
    const typed = this.#form.typedAt(this.#place);
    const text = typed?.text ?? this.#text;
    if (this.input.value !== text) this.#replace(text);
    this.input.ariaInvalid = Boolean(typed?.complaint);
    say(this.#complaint, typed?.complaint ?? "");
  }

  begin() {
    this.input.setSelectionRange(0, 0);
    this.input.focus();
  }

  /** A box that is all selected stays so, or what is typed next would be added to the new text. */
  #replace(text) {
    const { input } = this;
    const isSelected = input.selectionEnd - input.selectionStart === input.value.length;
    input.value = text;
    if (isSelected && input === document.activeElement) input.select();
  }
}
