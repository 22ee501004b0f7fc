import { byId } from "./dom.js";
import { follow, rowsOnScreen, step } from "./list.js";

const press = (id) => () => byId(id)?.checkVisibility() && byId(id).click();
const focus = (id) => () => byId(id).select();

const KEYS = {
  ArrowUp: () => step(-1),
  ArrowDown: () => step(1),
  k: () => step(-1),
  j: () => step(1),
  PageUp: () => step(-rowsOnScreen()),
  PageDown: () => step(rowsOnScreen()),
  Home: () => step(-Infinity),
  End: () => step(Infinity),
  f: () => follow(),
  s: focus("filter-selector"),
  "/": focus("filter-text"),
  i: focus("intercept-selector"),
  e: press("edit-copy"),
  n: press("inject"),
  r: press("rules"),
  "?": press("help"),
};

addEventListener("keydown", (event) => {
  const { key, target, ctrlKey, metaKey, altKey } = event;
  if (document.querySelector("dialog[open]")) return;
  const typing = target.matches("textarea, select, input:not([type=checkbox])");
  if (key === "Enter" && (ctrlKey || metaKey)) {
    target.blur(); // which hands in what was typed
    press("commit")();
  } else if (key === "Escape") {
    byId("list").focus();
  } else if (KEYS[key] && !(typing || ctrlKey || metaKey || altKey)) {
    event.preventDefault();
    KEYS[key]();
  }
});
