// The three filter boxes, and saving what passes them.

import { byId, element, say, whenChanged } from "./dom.js";
import { home, on } from "./link.js";
import { filter } from "./list.js";

const PATIENCE_MS = 700; // a half-typed selector is no mistake yet

let applied = {};
let complaining;

async function apply() {
  clearTimeout(complaining);
  const conn = byId("filter-conn").value.trim().replace(/^#/, "");
  const query = {
    selector: byId("filter-selector").value,
    text: byId("filter-text").value,
    conn: conn ? Number(conn) : null,
  };
  try {
    if (!/^\d*$/.test(conn)) throw new Error("a connection is a number, as in the Conn column");
    await filter(query);
    applied = query;
    clearTimeout(complaining);
    say(byId("filter-error"), "");
  } catch ({ message }) {
    clearTimeout(complaining);
    complaining = setTimeout(() => say(byId("filter-error"), message), PATIENCE_MS);
  }
}

const offerConnections = whenChanged((connections) => {
  const options = connections.map(({ id, client }) => element("option", { value: id }, client));
  byId("connections").replaceChildren(...options);
});

byId("filters").oninput = apply;
byId("filters").onsubmit = (event) => event.preventDefault();
byId("filters").onkeydown = ({ key, target }) => {
  if (key === "Enter" && target.matches("input")) byId("list").focus();
};

byId("save").onclick = () => {
  const href = new URL("capture.jsonl", home);
  href.search = new URLSearchParams(Object.entries(applied).filter(([, value]) => value !== null));
  element("a", { href, download: "" }).click();
};

on("hello", apply);
on("state", ({ connections }) => offerConnections(connections));
