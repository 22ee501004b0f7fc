// One row of the tree: a name, a value or a box to edit it in, and what the grammar says of it.

import { button, element, say } from "./dom.js";

/** A button that opens the record or list at `path` as JSON, in a box that it hands to `put`. */
export function jsonTool(form, path, label, put) {
  const place = { kind: "json", path };
  let box = null;
  function open(text) {
    box = form.box(place, "textarea");
    box.show(text);
    put(box.element);
    opener.hidden = true;
  }
  const opener = button(".link", label, async () => {
    const text = await form.spell(path);
    if (!box) open(text);
    box.begin();
  });
  async function refresh(applies) {
    if (!applies) {
      box?.element.remove();
      box = null;
    } else if (!box && form.typedAt(place)) {
      open("");
    }
    opener.hidden = !applies || Boolean(box);
    const refreshed = box;
    refreshed?.show(await form.spell(path));
  }
  return { button: opener, refresh };
}

export class FieldRow {
  #value = element("span.value");
  #type = element("span.type");
  #meaning = element("span.meaning");
  #problem = element("span.problem");
  #twisty = null;
  #box = null;
  #json = null;

  /** A `form` makes it editable, and `plot(path)` plottable. */
  constructor(field, { form, plot }, onFold) {
    const { path } = field;
    const name = element("span.key", { title: path }, field.name);
    const content = element("div.content", this.#value, this.#type, this.#problem);
    if (field.size) {
      this.#twisty = button(".twisty", "", () => {
        this.open = !this.open;
        onFold();
      });
      Object.assign(this.#twisty, { ariaLabel: `Open or fold ${path}`, tabIndex: form ? 0 : -1 });
      name.prepend(this.#twisty);
    }
    if (form && "text" in field) {
      const tag = field.text.length > 24 && !field.choices ? "textarea.wrapping" : "input";
      this.#box = form.box({ kind: "value", path }, tag, field.choices);
      this.#value.replaceWith(this.#box.element);
    } else if (form && "removable" in field) {
      this.#json = jsonTool(form, path, "JSON", (box) => content.append(box));
      this.#type.before(this.#json.button);
    }
    this.element = element("div.field", name, content, this.#meaning);
    this.element.style.setProperty("--depth", field.depth - 1);
    if (!form) this.element.tabIndex = 0;
    if (form && field.removable) {
      const remove = button(".plain.remove.once", "×", () => form.remove(path));
      this.element.append(Object.assign(remove, { ariaLabel: `Remove ${path}` }));
    } else if (plot && field.plottable) {
      const tool = button(".link.plot", "Plot", () => plot(path), "Plot this field over time (p)");
      this.element.append(Object.assign(tool, { ariaLabel: `Plot ${path}`, tabIndex: -1 }));
    }
    this.update(field);
  }

  get open() {
    return this.#twisty?.ariaExpanded === "true";
  }

  set open(open) {
    if (this.#twisty) this.#twisty.ariaExpanded = open;
  }

  update(field) {
    this.field = field;
    this.element.classList.toggle("changed", Boolean(field.changed));
    this.#value.className = `value ${"size" in field ? "glimpse" : (field.style ?? "")}`;
    this.#value.replaceChildren(...field.value.split(/(?<=,)/).flatMap((piece) => [piece, element("wbr")]));
    this.#type.textContent = this.#type.title = field.type;
    say(this.#meaning, field.doc);
    say(this.#problem, field.problem ?? "");
    this.#box?.show(field.text);
    this.#json?.refresh(true);
  }
}
