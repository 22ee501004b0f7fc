// The pane beside the list, which the viewer, the editors and the overview take turns to fill.

import { byId, element } from "./dom.js";
import { tell } from "./events.js";
import { clock, counted, otherSide } from "./format.js";

let owner = null;

export const paneOwner = () => owner;

export function fillPane(newOwner, head, ...sections) {
  const scrolled = owner === newOwner ? byId("detail").querySelector(".body")?.scrollTop : 0;
  const body = element("div.body", sections);
  owner = newOwner;
  byId("detail").replaceChildren(head, body);
  body.scrollTop = scrolled;
  tell("pane");
}

export function clearPane() {
  owner = null;
  const keys = [element("kbd", "↑"), " ", element("kbd", "↓")];
  const hint = element("p.empty", "Select a message, or step through them with ", keys);
  byId("detail").replaceChildren(hint);
  tell("pane");
}

export function paneHead(name, badges, facts, actions) {
  return element(
    "header",
    element("div.title", element("h2", name), badges),
    element("div.actions", actions),
    element("p.facts", facts.filter(Boolean).map((fact) => element("span", fact))),
  );
}

export const sizeOf = ({ hex }) => counted(hex.length / 2, "byte");

export function factsOf({ from, conn, time, in_batch, exchange, event }) {
  const way = event ? from : `${from} → ${otherSide(from)}`;
  return [
    from && element(`span.way.${from}`, way),
    `connection ${conn}`,
    clock(time),
    in_batch && "part of a batch",
    exchange && element("code", exchange),
  ];
}

export function section(title, ...content) {
  return element("section", element("h3", title), ...content);
}

clearPane();
