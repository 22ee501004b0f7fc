// One row of the tree: a name, a value or a box to edit it in, and what the grammar says of it.

import { button, element, say } from "./dom.js";
import { ask } from "./link.js";

/** A button that opens the record or list at `path` as JSON, in a box that it hands to `place`. */
export function jsonTool(form, path, label, place) {
  let box = null;
  const fill = async () => box.reset(await ask("spell_field", { path }));
  const opener = button(".link", label, async () => {
    box = form.box("textarea", `${path || "Fields"} as JSON`, (text) => ["set_field", { path, text }]);
    await fill();
    place(box.element);
    opener.hidden = true;
    box.begin();
  });
  function refresh(applies) {
    if (!applies) box?.element.remove();
    if (!applies) box = null;
    opener.hidden = !applies || Boolean(box);
    if (box) fill();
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

  constructor(field, form, onFold) {
    const { path } = field;
    const name = element("span.key", { title: path }, field.name);
    const content = element("div.content", this.#value, this.#type, this.#problem);
    if (field.size) {
      this.#twisty = button(".twisty", "", () => {
        this.open = !this.open;
        onFold();
      });
      this.#twisty.ariaLabel = `Open or fold ${path}`;
      name.prepend(this.#twisty);
    }
    if (form && "text" in field) {
      const tag = field.text.length > 24 && !field.choices ? "textarea.wrapping" : "input";
      this.#box = form.box(tag, path, (text) => ["set_field", { path, text }], field.choices);
      this.#value.replaceWith(this.#box.element);
    } else if (form && "size" in field) {
      this.#json = jsonTool(form, path, "JSON", (box) => content.append(box));
      this.#type.before(this.#json.button);
    }
    this.element = element("div.field", name, content, this.#meaning);
    this.element.style.setProperty("--depth", field.depth - 1);
    if (form && field.removable) {
      const remove = button(".plain.remove", "×", () => form.act("remove_field", { path }));
      this.element.append(Object.assign(remove, { ariaLabel: `Remove ${path}` }));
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
    this.#box?.reset(field.text);
    this.#json?.refresh(true);
  }
}
