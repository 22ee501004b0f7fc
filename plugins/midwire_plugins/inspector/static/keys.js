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
  c: press("compare"),
  m: press("mark"),
  o: press("overview"),
  d: () => byId("detail").querySelector(".field[tabindex], .field .code, tr[tabindex]")?.focus(),
  n: press("inject"),
  r: press("rules"),
  "?": press("help"),
};

addEventListener("keydown", (event) => {
  const { key, target, ctrlKey, metaKey, altKey } = event;
  if (document.querySelector("dialog[open]")) return;
  const typing = target.matches("textarea, select, input:not([type=checkbox])");
  if (key === "Enter" && (ctrlKey || metaKey)) {
    event.preventDefault();
    if (!event.repeat) press("commit")();
  } else if (key === "Escape") {
    event.preventDefault(); // or a search box would empty itself, and tell nobody
    byId("list").focus();
  } else if (KEYS[key] && !(typing || ctrlKey || metaKey || altKey)) {
    event.preventDefault();
    KEYS[key]();
  }
});
