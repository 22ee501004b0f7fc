import "./divider.js";
import "./filters.js";
import "./held.js";
import "./inject.js";
import "./intercept.js";
import "./keys.js";
import "./overview.js";
import "./rules.js";
import "./status.js";
import "./viewer.js";
import { byId, element } from "./dom.js";
import { on } from "./events.js";
import { Refusal, connect, home } from "./link.js";
import { toast } from "./toast.js";

history.replaceState(null, "", home); // takes the token out of the address bar

addEventListener("unhandledrejection", (event) => {
  if (!(event.reason instanceof Refusal)) return;
  event.preventDefault();
  toast(event.reason.message, { bad: true });
});

on("hello", ({ protocol, live, types }) => {
  document.title = `${protocol} · midwire`;
  document.body.classList.toggle("recording", !live);
  byId("protocol").textContent = protocol;
  const names = [...new Set(types.map(([name]) => name))].sort();
  byId("names").replaceChildren(...names.map((value) => element("option", { value })));
});

for (const dialog of document.querySelectorAll("dialog")) {
  dialog.querySelector(".close").onclick = () => dialog.close();
  dialog.onmousedown = ({ target }) => {
    if (target === dialog) dialog.close();
  };
}
byId("help").onclick = () => byId("help-dialog").showModal();

connect();
