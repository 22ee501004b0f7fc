// A message that the user sends: a copy of an earlier one, or a new one. midwire keeps one such draft.

import { button, element } from "./dom.js";
import { Editor } from "./editor.js";
import { on } from "./events.js";
import { otherSide } from "./format.js";
import { ask } from "./link.js";
import { clearPane, paneOwner } from "./pane.js";
import { toast } from "./toast.js";

let connections = [];
let current = null; // { source, editor }

function menu(ariaLabel, values, chosen) {
  const options = values.map((value) => element("option", { selected: value === chosen }, `${value}`));
  return element("select", { ariaLabel }, options);
}

function editorFor(detail, label, leave) {
  const ids = new Set([detail.conn, ...connections.map(({ id }) => id)]);
  const conn = menu("Connection", [...ids].sort((a, b) => a - b), detail.conn);
  const to = menu("Send to", ["client", "server"], otherSide(detail.from));
  async function send() {
    const hasLeft = await ask("send", { conn: Number(conn.value), to: to.value });
    if (hasLeft) toast(`Sent ${detail.name} to the ${to.value}`);
    else toast(`${detail.name} waits behind earlier messages to the ${to.value}; the list will show its fate`);
  }
  function close() {
    current = null;
    leave();
  }
  return new Editor(detail, {
    badge: element("span.mark.injected", label),
    facts: [element("span.route", "To the", to, "of connection", conn)],
    actions: [button("", "Close", close)],
    commit: ["Send", send],
  });
}

/** Asking for the same again leads back to its draft. */
async function compose(request, values, label, leave) {
  const source = JSON.stringify([request, values]);
  if (current?.source !== source) {
    const detail = await ask(request, values);
    current = { source, editor: editorFor(detail, label, leave) };
  }
  current.editor.open();
}

export const editCopy = (number, leave) => compose("open_copy", { number }, "copy", leave);
export const editNew = (values) => compose("open_new", values, "new", clearPane);

on("state", (state) => (connections = state.connections));
on("lost", () => {
  if (current && paneOwner() === current.editor) clearPane();
  current = null;
});
