// The pane's form for one draft. It is kept while the pane shows other things, with all its edits.

import { Anatomy } from "./anatomy.js";
import { button, element } from "./dom.js";
import { Form } from "./form.js";
import { ask } from "./link.js";
import { letSettle } from "./once.js";
import { outcome } from "./outcome.js";
import { fillPane, paneHead, paneOwner, sizeOf } from "./pane.js";
import { pictures } from "./pictures.js";
import { toast } from "./toast.js";

export const isEditing = () => paneOwner() instanceof Editor;

export class Editor {
  #form;
  #anatomy;
  #head;
  #size = element("span");
  #notice = element("div.consequences");
  #outcome = element("div.consequences");
  #pictures = element("div.consequences");
  #isCommitting = false;

  /** `commit` is the label and the action of the main button; `actions` are the other buttons. */
  constructor(detail, { badge, facts, actions, commit: [label, act] }) {
    this.draft = detail.draft;
    this.#form = new Form(detail.draft, (edited) => this.#show(edited));
    this.#anatomy = new Anatomy({ form: this.#form });
    const makeRule = () => this.#commit(() => addRule("rule_from_draft", { draft: this.draft }));
    const commit = button(".primary.once", label, () => this.#commit(act), "Ctrl+Enter");
    const rule = button(".once", "Make rule", makeRule, "Make this edit to every such message");
    const tools = [this.#forceSwitch(), rule, ...actions, Object.assign(commit, { id: "commit" })];
    this.#head = paneHead(detail.name, badge, [...facts, this.#size], tools);
    this.#show(detail);
  }

  open() {
    fillPane(this, this.#head, this.#notice, this.#outcome, this.#anatomy.element, this.#pictures);
    letSettle();
  }

  /** Say something above the fields, or with no text nothing. */
  notify(text, style = "") {
    if (this.#notice.textContent === text) return;
    this.#notice.replaceChildren(text && element(`p.callout${style}`, { role: "alert" }, text));
  }

  /** Its message can no longer be sent. All stays where it is, so that no click meets another. */
  retire(badge, text) {
    for (const part of [this.#head, this.#anatomy.element]) {
      for (const control of part.querySelectorAll("input, textarea, button:not(.twisty)")) control.disabled = true;
    }
    this.#head.querySelector(".mark").replaceWith(badge);
    this.notify(text, ".bad");
  }

  #show(detail) {
    this.#anatomy.show(detail);
    this.#size.textContent = sizeOf(detail);
    // The user's own edits are marked in their boxes, and a list of them would push those about.
    const changes = detail.changes.filter(({ by }) => by !== "inspector");
    this.#outcome.replaceChildren(...outcome({ ...detail, changes }));
    const own = detail.changes.filter(({ by }) => by === "inspector");
    const below = [...outcome({ notes: [], changes: own }), pictures(detail.pictures)];
    this.#pictures.replaceChildren(...below.filter(Boolean));
  }

  /** Run `act` if all that was typed has been taken. If not, the first refusal gets the focus. */
  async #commit(act) {
    if (this.#isCommitting) return;
    this.#isCommitting = true;
    try {
      const refused = await this.#form.settle();
      if (!refused) return await act();
      this.#anatomy.reveal(refused.path);
      this.#form.boxAt(refused).input.focus();
    } finally {
      this.#isCommitting = false;
    }
  }

  #forceSwitch() {
    const onchange = ({ target }) => {
      this.#form.force = target.checked;
      this.#form.settle();
    };
    const title = "Allow values that the grammar forbids";
    return element("label.check", { title }, element("input", { type: "checkbox", onchange }), "Force");
  }
}

export async function addRule(request, values) {
  toast(`Rule added: ${await ask(request, values)}`);
}
