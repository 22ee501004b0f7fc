// The list of traffic. Only the rows near the screen exist; midwire is asked for those by position.

import { byId, element, say } from "./dom.js";
import { on, tell } from "./events.js";
import { clock, marks, sender } from "./format.js";
import { ask } from "./link.js";
import { recall, remember } from "./memory.js";

const ROW = 26; // pixels, as in list.css
const SPARE = 60; // rows kept ready above and below the screen

const scroller = byId("list");
let state = { base: 0, count: 0, rows: [] };
let query = { selector: "", text: "", conn: null };
let generation = 0; // of the list that midwire keeps for this socket; 0 for none
let isHeard = true;
let live = true;
let following = true;
let seeking = false;
let selected = null; // { number, position }; either may be unknown for a moment
let placedAt = 0;
const drawn = new Map();

export const hasList = () => generation > 0;
export const rowsOnScreen = () => Math.floor(scroller.clientHeight / ROW);

let lookedAt = "";

function requestRows() {
  const first = state.base + Math.floor(scroller.scrollTop / ROW / 8) * 8;
  const [top, spare] = following ? [null, 2] : [first - SPARE, 2 * SPARE];
  const view = { top, height: rowsOnScreen() + spare };
  if (!generation || !isHeard || lookedAt === JSON.stringify(view)) return;
  lookedAt = JSON.stringify(view);
  ask("look", view);
}

function showFollowing() {
  byId("follow").ariaPressed = following && isHeard;
  byId("follow").textContent = isHeard ? (following ? "Following" : "Paused") : "Stopped";
}

function scrollTo(pixels) {
  scroller.scrollTop = pixels;
  placedAt = scroller.scrollTop;
}

function scrolledAway() {
  const atEnd = scroller.scrollTop + scroller.clientHeight >= scroller.scrollHeight - 2;
  return following && !atEnd && scroller.scrollTop < placedAt - 2;
}

export function follow(wanted = !following) {
  following = wanted;
  seeking = false;
  showFollowing();
  if (following) scrollTo(state.count * ROW);
  requestRows();
}

/** Start a new list. The selected message stays in view, and a recording opens at its start. */
export async function filter(wanted) {
  const isPlaced = seeking || !following || !live;
  const seek = isPlaced ? (selected?.number ?? (live ? null : 0)) : null;
  generation = await ask("filter", { ...wanted, seek });
  query = wanted;
  lookedAt = "";
  if (selected) selected.position = null;
  follow(true);
  seeking = seek !== null;
}

export async function select(position) {
  if (!state.count) return;
  position = Math.min(Math.max(position, state.base), state.base + state.count - 1);
  const mine = (selected = { position, number: state.rows[position - state.top]?.number });
  const top = (position - state.base) * ROW;
  scrollTo(Math.min(Math.max(scroller.scrollTop, top + ROW - scroller.clientHeight), top));
  follow(false);
  draw();
  await show(mine, ask("select", { position }));
}

/** Select an entry by its number, and scroll to where it is or, under a filter, would be. */
export async function reveal(number) {
  const mine = (selected = { number, position: null });
  seeking = true;
  await Promise.all([filter(query), show(mine, ask("detail", { number }))]);
}

async function show(selection, request) {
  const detail = await request;
  if (selected !== selection) return;
  selected.number = detail.number;
  remember("selected", detail.number);
  tell("selected", detail);
}

export function step(rows) {
  const onScreen = state.base + Math.ceil(scroller.scrollTop / ROW);
  const start = following ? state.base + state.count - 1 : onScreen;
  const known = Number.isInteger(selected?.position);
  return select(known ? selected.position + rows : Number.isFinite(rows) ? start : rows);
}

function makeRow(row) {
  const made = element(
    row.event ? "div.row.event" : "div.row",
    { role: "option", id: `row-${row.number}` },
    element("span.time", clock(row.time)),
    element("span.conn", `${row.conn}`),
    sender(row.from),
    element("span.name", row.name),
    element("span.said", marks(row.marks), element("span.summary", row.summary)),
  );
  made.classList.add(...row.marks.split(" ").filter(Boolean));
  return made;
}

/** Rows that stay are not touched, so that scrolling lays out only the new ones. */
function draw() {
  const wanted = new Set(state.rows.map((row) => row?.number));
  for (const [number, made] of drawn) {
    if (wanted.has(number)) continue;
    made.remove();
    drawn.delete(number);
  }
  let next = byId("list-space").firstChild;
  state.rows.forEach((row, index) => {
    if (!row) return;
    if (!drawn.has(row.number)) drawn.set(row.number, makeRow(row));
    const made = drawn.get(row.number);
    if (made === next) next = next.nextSibling;
    else byId("list-space").insertBefore(made, next);
    made.position = state.top + index;
    made.style.top = `${(made.position - state.base) * ROW}px`;
    const isSelected = row.number === selected?.number;
    if (made.ariaSelected !== `${isSelected}`) made.ariaSelected = isSelected;
    if (isSelected) {
      selected.position = made.position;
      scroller.setAttribute("aria-activedescendant", made.id);
    }
  });
}

function emptiness({ count, total, unsearched }) {
  if (count) return "";
  if (total) return unsearched ? "Searching…" : "Nothing matches this filter.";
  return live ? "Waiting for traffic. Point a client at midwire." : "This recording is empty.";
}

function hear(heard) {
  if (isHeard === heard) return;
  isHeard = heard;
  showFollowing();
  requestRows();
}

on("hello", (hello) => {
  live = hello.live;
  const number = recall("selected");
  if (selected || number === null) return;
  selected = { number, position: null };
  seeking = true;
  show(selected, ask("detail", { number }));
});

on("silent", () => hear(false));
on("lost", () => {
  generation = 0;
  hear(false);
});

on("state", (next) => {
  hear(true);
  if (!generation || next.generation !== generation) return;
  if (scrolledAway()) follow(false); // the scroll event may be yet to come
  const shift = (state.base - next.base) * ROW;
  state = next;
  byId("list-space").style.height = `${state.count * ROW}px`;
  if (seeking && state.sought !== null) {
    scrollTo((state.sought - state.base) * ROW - scroller.clientHeight / 3);
    follow(false);
  } else if (following) {
    scrollTo(state.count * ROW);
  } else if (shift) {
    scrollTo(scroller.scrollTop + shift);
  }
  draw();
  say(byId("list-empty"), emptiness(state));
  scroller.ariaBusy = state.unsearched > 0;
});

scroller.onscroll = () => (scrolledAway() ? follow(false) : requestRows());

// On the press, as a row of a running list is elsewhere by the time of the release.
scroller.onmousedown = ({ target }) => {
  const row = target.closest(".row");
  if (row) select(row.position);
};

byId("follow").onclick = () => follow();
new ResizeObserver(requestRows).observe(scroller);
