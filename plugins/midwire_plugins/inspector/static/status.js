// The bar at the foot of the page.

import { byId, say } from "./dom.js";
import { on } from "./events.js";
import { counted, grouped, mebibytes } from "./format.js";

let run;

function showLink(text, style) {
  byId("status-link").textContent = text;
  byId("status-link").className = style;
  byId("lost").hidden = style !== "lost";
}

on("hello", (hello) => (run = hello));
on("lost", () => showLink("Disconnected", "lost"));
on("silent", () => showLink("No answer", "lost"));

on("state", ({ open, left, count, total, evicted, size, unsearched }) => {
  if (!run) return;
  const leaving = left ? `, ${grouped(left)} whose client has left` : "";
  if (run.live) showLink(`${counted(open, "connection")} open${leaving}`, open ? "busy" : "idle");
  else showLink("Recording", "idle");
  const kept = total - evicted;
  const listed = count === kept ? counted(kept, "row") : `${grouped(count)} of ${counted(kept, "row")}`;
  say(byId("status-count"), listed + (unsearched ? `, ${grouped(unsearched)} to search…` : ""));
  say(byId("status-evicted"), evicted ? `History is full: ${grouped(evicted)} oldest evicted` : "");
  say(byId("status-history"), `History ${mebibytes(size)} of ${mebibytes(run.limit)} MiB`);
});
