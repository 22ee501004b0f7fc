// The intercept's switch and selector. The switch shows what midwire does, not what was asked.

import { byId, say } from "./dom.js";
import { on } from "./events.js";
import { ask } from "./link.js";
import { toast } from "./toast.js";

const toggle = byId("intercept-on");
const selector = byId("intercept-selector");
let inForce = "";
let unanswered = 0;

function complain(text) {
  selector.ariaInvalid = Boolean(text);
  say(byId("intercept-error"), text && inForce ? `${text} Still intercepting: ${inForce}` : text);
}

async function aim(text) {
  unanswered += 1;
  try {
    await ask("intercept", { text });
    inForce = text;
    complain("");
  } catch ({ message }) {
    complain(/[.?]$/.test(message) ? message : `${message}.`);
  }
  unanswered -= 1;
  toggle.checked = Boolean(inForce);
}

const typed = () => selector.value.trim() || "*";

toggle.onchange = () => aim(toggle.checked ? typed() : "");
selector.onchange = () => (inForce ? aim(typed()) : complain(""));
byId("intercept").onsubmit = (event) => {
  event.preventDefault();
  aim(typed());
};

on("state", ({ intercept }) => {
  if (unanswered) return;
  if (inForce && !intercept) complain("");
  inForce = intercept;
  toggle.checked = Boolean(inForce);
});

on("lost", () => {
  if (inForce) toast("The page lost touch: Intercept is off, and held messages go on unedited", { bad: true });
  inForce = "";
  toggle.checked = false;
});
