// The boxes of a draft. Each hands its text to midwire when it is left, and the grammar judges it.

import { element, say } from "./dom.js";
import { ask } from "./link.js";

let lists = 0;

export class Form {
  force = false;
  #boxes = [];
  #pending = Promise.resolve();
  #show;

  /** `show(detail)` is called with the draft after each edit that was taken. */
  constructor(show) {
    this.#show = show;
  }

  act(name, values) {
    const forced = name === "set_bytes" ? values : { ...values, force: this.force };
    const done = ask(name, forced).then(this.#show);
    this.#pending = done.catch(() => {});
    return done;
  }

  /** `request(text)` gives the name and the values of the edit. */
  box(tag, label, request, choices = null) {
    const input = element(`${tag}.code`, { ariaLabel: label, spellcheck: false, autocomplete: "off" });
    const complaint = element("span.problem", { role: "alert", hidden: true });
    const wrapper = element("div.box", input, complaint);
    if (choices) {
      const options = choices.map((value) => element("option", { value }));
      wrapper.append(element("datalist", { id: `choices-${++lists}` }, options));
      input.setAttribute("list", `choices-${lists}`);
    }
    let settled = "";
    const box = {
      input,
      element: wrapper,
      begin() {
        input.setSelectionRange(0, 0);
        input.focus();
      },
      isRefused: () => input.isConnected && input.ariaInvalid === "true",
      reset(text) {
        if (input.value === settled) input.value = settled = text;
        wrapper.classList.toggle("long", text.length > 8 || !/^(-?[\d.]+|true|false)$/.test(text));
      },
      submit: async () => {
        const [before, typed] = [settled, input.value];
        settled = typed;
        try {
          input.ariaInvalid = false;
          await this.act(...request(typed));
          say(complaint, "");
        } catch ({ message }) {
          settled = before;
          input.ariaInvalid = true;
          say(complaint, message);
        }
      },
    };
    input.onchange = box.submit;
    input.onkeydown = (event) => {
      if (event.key !== "Enter" || !input.matches(".wrapping")) return;
      event.preventDefault(); // it is one line, however it wraps
      box.submit();
    };
    this.#boxes.push(box);
    return box;
  }

  retry() {
    for (const box of this.#boxes) if (box.isRefused()) box.submit();
  }

  /** Whether all that was typed has been taken. If not, the first refusal gets the focus. */
  async isSound() {
    await this.#pending;
    const refused = this.#boxes.find((box) => box.isRefused());
    refused?.input.focus();
    return !refused;
  }
}
