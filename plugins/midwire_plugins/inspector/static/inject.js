// The dialog that starts a new message.

import { editNew } from "./compose.js";
import { byId, element, say } from "./dom.js";
import { on } from "./events.js";
import { otherSide } from "./format.js";
import { toast } from "./toast.js";

const dialog = byId("inject-dialog");
const complaint = dialog.querySelector(".complaint");
const { conn, to, message } = byId("inject-form").elements;
let types = [];
let connections = [];

function offerNames() {
  const fitting = types.filter(([, senders]) => senders.includes(otherSide(to.value)));
  const names = [...new Set(fitting.map(([name]) => name))].sort();
  byId("inject-names").replaceChildren(...names.map((value) => element("option", { value })));
  message.value ||= names.length === 1 ? names[0] : "";
}

byId("inject").onclick = () => {
  if (!connections.length) return toast("No connection is open to inject into", { bad: true });
  const options = connections.map(({ id, client }) => element("option", { value: id }, `#${id} ${client}`));
  conn.replaceChildren(...options);
  offerNames();
  say(complaint, "");
  dialog.showModal();
};

to.onchange = offerNames;

byId("inject-form").onsubmit = async (event) => {
  event.preventDefault();
  try {
    await editNew({ name: message.value.trim(), conn: Number(conn.value), to: to.value });
    dialog.close();
  } catch (error) {
    say(complaint, error.message);
  }
};

on("hello", (hello) => (types = hello.types));
on("state", (state) => (connections = state.connections));
