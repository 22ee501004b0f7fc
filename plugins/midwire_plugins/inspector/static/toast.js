import { byId, say } from "./dom.js";

let timer;

export function toast(text, { bad = false } = {}) {
  const place = byId("toast");
  place.classList.toggle("bad", bad);
  say(place, text);
  clearTimeout(timer);
  timer = setTimeout(() => say(place, ""), bad ? 6000 : 2500);
}
