// The three filter boxes, and saving what passes them.

import { byId, element, say, whenChanged } from "./dom.js";
import { on } from "./events.js";
import { NO_ANSWER, Refusal, ask, home } from "./link.js";
import { filter, hasList } from "./list.js";
import { recall, remember } from "./memory.js";

const PATIENCE_MS = 700; // a half-typed selector is no mistake yet
const SAVE_PATIENCE_MS = 120_000;
const BOXES = { selector: byId("filter-selector"), text: byId("filter-text"), conn: byId("filter-conn") };

let complaining;

const texts = () => Object.fromEntries(Object.entries(BOXES).map(([name, box]) => [name, box.value]));

function typedQuery() {
  const { selector, text, conn } = texts();
  const digits = conn.trim().replace(/^#/, "");
  if (!/^\d*$/.test(digits)) throw new Refusal("a connection is a number, as in the Conn column");
  return { selector, text, conn: digits ? Number(digits) : null };
}

function complain(text) {
  say(byId("filter-error"), text);
  byId("list").classList.toggle("outdated", Boolean(text));
}

async function apply() {
  clearTimeout(complaining);
  remember("filter", texts());
  try {
    await filter(typedQuery());
    clearTimeout(complaining);
    complain("");
  } catch ({ message }) {
    clearTimeout(complaining);
    complaining = setTimeout(() => complain(message), PATIENCE_MS);
  }
}

/** Put text in the boxes that `values` names, and empty the others. */
export function filterBy(values) {
  fill(values);
  return apply();
}

function fill(values) {
  for (const [name, box] of Object.entries(BOXES)) box.value = values[name] ?? "";
}

async function save() {
  const url = new URL("capture.jsonl", home);
  url.search = new URLSearchParams(Object.entries(typedQuery()).filter(([, value]) => value !== null));
  let response, body;
  try {
    await ask("hello"); // which fails at once if midwire is silent
    response = await fetch(url, { signal: AbortSignal.timeout(SAVE_PATIENCE_MS) });
    body = await response.blob();
  } catch {
    throw new Refusal(`Not saved: ${NO_ANSWER}`);
  }
  if (!response.ok) throw new Refusal(`Not saved: ${await body.text()}`);
  const href = URL.createObjectURL(body);
  element("a", { href, download: `${byId("protocol").textContent}.jsonl` }).click();
  URL.revokeObjectURL(href);
}

const offerConnections = whenChanged((connections) => {
  const options = connections.map(({ id, client }) => element("option", { value: id }, client));
  byId("connections").replaceChildren(...options);
});

fill(recall("filter") ?? {});
byId("save").onclick = save;
byId("filters").oninput = apply;
byId("filters").onsubmit = (event) => event.preventDefault();
byId("filters").onkeydown = ({ key, target }) => {
  if (key === "Enter" && target.matches("input")) byId("list").focus();
};

// midwire has no list for a new socket, so there must be one even if the boxes hold a mistake.
on("hello", async () => {
  await apply();
  if (!hasList()) await filter({ selector: "", text: "", conn: null });
});
on("state", ({ connections }) => offerConnections(connections));
