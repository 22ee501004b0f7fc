// The intercept switch, and the strip of held messages.

import { button, byId, element, whenChanged } from "./dom.js";
import { editHeld, editedHeld, closeEditor, isEditing } from "./editor.js";
import { grouped, sender } from "./format.js";
import { ask, on } from "./link.js";
import { toast } from "./toast.js";

const toggle = byId("intercept-on");
const selector = byId("intercept-selector");
let newest = 0;

async function aim() {
  selector.ariaInvalid = false;
  try {
    await ask("intercept", { text: toggle.checked ? selector.value.trim() || "*" : "" });
  } catch (error) {
    selector.ariaInvalid = true;
    toggle.checked = false;
    await ask("intercept", { text: "" });
    throw error;
  }
}

function chip({ id, name, from, conn }, current) {
  const label = [sender(from), element("b", name), element("span.muted", `#${conn}`)];
  return Object.assign(button(".chip", label, () => editHeld(id)), { ariaPressed: id === current });
}

const draw = whenChanged(({ held, current }) => {
  byId("held").hidden = !held.length;
  byId("held").replaceChildren(
    element("strong", `${grouped(held.length)} held`),
    element("div.chips", held.map((message) => chip(message, current))),
    button("", "Release all and stop", () => toggle.click()),
  );
});

function update(held) {
  if (editedHeld() && !held.some(({ id }) => id === editedHeld())) {
    closeEditor();
    newest = 0;
  }
  // Each is put before the user once: to leave it and look at the list is allowed.
  const next = held.find(({ id }) => id > newest);
  if (next && !isEditing()) {
    newest = held.at(-1).id;
    editHeld(next.id);
  }
  draw({ held, current: editedHeld() });
}

toggle.onchange = aim;
selector.onchange = () => toggle.checked && aim();
byId("intercept").onsubmit = (event) => {
  event.preventDefault();
  toggle.checked = true;
  aim();
};

on("state", ({ held }) => update(held));
on("lost", () => {
  if (toggle.checked) toast("The page lost touch: Intercept is off, and nothing is held", { bad: true });
  toggle.checked = false;
  newest = 0;
  update([]);
});
