// The strip of held messages, and an editor for each.

import { button, byId, element, whenChanged } from "./dom.js";
import { Editor, isEditing } from "./editor.js";
import { on } from "./events.js";
import { grouped, sender } from "./format.js";
import { ask } from "./link.js";
import { letSettle } from "./once.js";
import { clearPane, factsOf, fillPane, paneHead, paneOwner } from "./pane.js";

const NOTHING = { intercept: "", held: [], held_count: 0, undelivered: [] };

const editors = new Map(); // by the id of their message
let state = NOTHING;
let newest = 0;
let opening = null; // the id of the message that was last asked for, until it is shown

const undeliveredBadge = () => element("span.mark.undelivered", "undelivered");
const shownId = () => (isEditing() ? paneOwner().draft : null);

async function openHeld(id) {
  opening = id;
  try {
    if (!editors.has(id)) editors.set(id, editorFor(await ask("open_held", { id })));
    if (opening === id) editors.get(id).open();
  } finally {
    if (opening === id) opening = null;
  }
}

function editorFor(detail) {
  const { draft } = detail;
  function startAgain() {
    editors.delete(draft);
    return openHeld(draft);
  }
  return new Editor(detail, {
    badge: element("span.mark.held", "held"),
    facts: factsOf(detail),
    actions: [
      button(".once", "Revert", startAgain, "Undo all your edits"),
      button(".danger.once", "Drop", () => ask("drop", { draft })),
    ],
    commit: ["Forward", () => ask("forward", { draft })],
  });
}

function openUndelivered({ id, name, conn, reason }) {
  if (editors.has(id)) return editors.get(id).open();
  const head = paneHead(name, undeliveredBadge(), [`connection ${conn}`], []);
  fillPane("undelivered", head, element("p.callout.bad", `Undelivered: ${reason}. It is in the list.`));
}

function chip({ id, name, from, conn }, current, onclick, ...more) {
  const label = [sender(from), element("b", name), element("span.muted", `#${conn}`), ...more];
  return Object.assign(button(".chip", label, onclick), { ariaPressed: id === current });
}

function heldChip(message, current) {
  const left = message.left.map((side) => element("span.mark.undelivered", `${side} left`));
  return chip(message, current, () => openHeld(message.id), ...left);
}

function undeliveredChip(message, current) {
  const dismiss = button(".plain.once", "×", () => ask("dismiss", { id: message.id }).then(letSettle));
  dismiss.ariaLabel = `Dismiss ${message.name}`;
  return element("span.lost", chip(message, current, () => openUndelivered(message), undeliveredBadge()), dismiss);
}

// The strip stays for as long as Intercept is on, so that the page does not jump with each message.
const drawStrip = whenChanged(({ intercept, held, count, undelivered, current }) => {
  byId("held").hidden = !intercept && !undelivered.length;
  const inOrder = [...held, ...undelivered].sort((a, b) => a.id - b.id);
  const chips = inOrder.map((message) => (held.includes(message) ? heldChip : undeliveredChip)(message, current));
  byId("held").replaceChildren(
    element("strong", `${grouped(count)} held`),
    element("div.chips", chips.length ? chips : element("span.muted", `Waiting for ${intercept}`)),
    intercept && button(".once", "Release all and stop", () => ask("intercept", { text: "" })),
  );
});

function draw() {
  const { intercept, held, held_count, undelivered } = state;
  drawStrip({ intercept, held, count: held_count, undelivered, current: shownId() });
}

function updateEditors() {
  for (const [id, editor] of editors) {
    const held = state.held.find((message) => message.id === id);
    const lost = state.undelivered.find((message) => message.id === id);
    if (held) {
      editor.notify(held.left.map((side) => `The ${side} has closed its side.`).join(" "));
    } else if (lost) {
      editor.retire(undeliveredBadge(), `Undelivered: ${lost.reason}`);
    } else {
      editors.delete(id);
      if (paneOwner() !== editor) continue;
      clearPane();
      newest = 0;
    }
  }
}

function update(next) {
  state = next;
  updateEditors();
  // Each is put before the user once: to leave it and look at the list is allowed.
  const unseen = state.held.find(({ id }) => id > newest);
  if (unseen && !isEditing() && opening === null) {
    newest = state.held.at(-1).id;
    openHeld(unseen.id);
  }
  draw();
}

on("state", update);
on("pane", draw);
on("lost", () => {
  update(NOTHING);
  newest = 0;
});
