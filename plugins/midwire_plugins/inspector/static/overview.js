// The run at a glance: its connections, and totals by message name. A click filters the list.

import { byId, element, whenChanged } from "./dom.js";
import { filterBy } from "./filters.js";
import { byteSize, clock, counted, duration, grouped, rounded, sender } from "./format.js";
import { ask } from "./link.js";
import { fillPane, paneHead, paneOwner, section } from "./pane.js";

const REFRESH_MS = 1000;

let timer;

/** `headings` that start with `#` are of numbers. */
function table(headings, rows) {
  const cells = headings.map((text) => element(text[0] === "#" ? "th.number" : "th", text.replace(/^#/, "")));
  return element("table.totals", element("thead", element("tr", cells)), element("tbody", rows));
}

function filterRow(filter, ...cells) {
  if (!filter) return element("tr", cells);
  const onclick = () => filterBy(filter);
  const onkeydown = ({ key }) => {
    if (key === "Enter") onclick();
  };
  const row = element("tr.filters", { tabIndex: 0, title: "Show only these in the list", onclick, onkeydown }, cells);
  row.dataset.filter = JSON.stringify(filter);
  return row;
}

const time = (seconds) => clock(seconds).slice(0, 8);

function noteOf(note) {
  return element(note.bad ? "small.bad" : "small", `${time(note.time)} `, element("b", note.kind), ` ${note.text}`);
}

function connectionRows({ id, route, layers, origin, began, seconds, sent, notes, open, fate }) {
  const traffic = (side) => element("td.number", grouped(sent[side][0]), element("small", byteSize(sent[side][1])));
  const hops = route.flatMap((address, at) => [at && " → ", element("span.hop", { title: address }, address)]);
  const badges = element("div.layers", layers.map((layer) => element("span.mark", layer)), element("small", origin));
  const when = element("small", seconds === null ? `since ${time(began)}` : `${time(began)}, for ${duration(seconds)}`);
  const row = filterRow(
    { conn: id },
    element("td.number", `${id}`),
    element("td.way", hops, badges),
    traffic("client"),
    traffic("server"),
    element(open ? "td.fate.open" : "td.fate", fate, when),
  );
  return [row, notes.length && element("tr.notes", element("td"), element("td", { colSpan: 4 }, notes.map(noteOf)))];
}

function nameRow({ name, label, from, messages, bytes }, seconds, most) {
  const spelled = /^[\w$@-]+$/.test(name) ? name : JSON.stringify(name);
  const hasRates = seconds >= 1; // two messages a millisecond apart are not 2,000 a second
  const bar = element("span.bar");
  bar.style.width = `${(100 * messages) / most}%`;
  return filterRow(
    name !== null && { selector: `${from}:${spelled}` },
    element("td.name", label, bar),
    element("td", sender(from)),
    element("td.number", grouped(messages)),
    element("td.number", byteSize(bytes)),
    element("td.number", hasRates ? rounded(messages / seconds) : "–"),
    element("td.number", hasRates ? byteSize(bytes / seconds) : "–"),
  );
}

function draw({ connections, forgotten, names, seconds }) {
  const total = (key) => names.reduce((sum, row) => sum + row[key], 0);
  const facts = [
    counted(connections.length + forgotten, "connection"),
    counted(total("messages"), "message"),
    byteSize(total("bytes")),
    seconds && `over ${duration(seconds)}`,
  ];
  const most = Math.max(1, ...names.map(({ messages }) => messages));
  const focused = document.activeElement.dataset.filter;
  fillPane(
    "overview",
    paneHead("Overview", null, facts, []),
    section(
      "Connections",
      table(["#Conn", "Route", "#Client", "#Server", "Fate"], connections.flatMap(connectionRows)),
      forgotten && element("p.footnote", `${counted(forgotten, "earlier connection")} not shown.`),
    ),
    section(
      "Messages",
      table(["Name", "From", "#Count", "#Bytes", "#Count/s", "#Bytes/s"], names.map((row) => nameRow(row, seconds, most))),
      element("p.footnote", "Rates are averages, from the first message of the run to its latest."),
    ),
  );
  const rows = [...byId("detail").querySelectorAll("tr.filters")];
  rows.find((row) => row.dataset.filter === focused)?.focus({ preventScroll: true });
}

async function refresh(drawIfChanged) {
  if (paneOwner() !== "overview") return clearInterval(timer);
  const overview = await ask("overview").catch(() => null); // the page says so already
  // A row that is replaced between a press and its release gets no click.
  const isPressed = byId("detail").matches(":active");
  if (overview && paneOwner() === "overview" && !isPressed) drawIfChanged(overview);
}

byId("overview").onclick = async () => {
  const drawIfChanged = whenChanged(draw);
  drawIfChanged(await ask("overview"));
  clearInterval(timer);
  timer = setInterval(refresh, REFRESH_MS, drawIfChanged);
};
