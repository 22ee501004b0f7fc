// The panel under the list, with one field over time. A point leads to its message.

import { Chart, colourOf } from "./chart.js";
import { button, byId, element } from "./dom.js";
import { on } from "./events.js";
import { clock, counted, grouped } from "./format.js";
import { ask } from "./link.js";
import { reveal } from "./list.js";

const REFRESH_MS = 1000;
const SHORTEST_DRAG = 6; // pixels; less is a click

const area = byId("plot-area");
let view = null; // { conn, span }: null for all of either
let plot = null;
let chart = null;
let pointed = null;
let pressedAt = null;
let timer;

export async function plotField(number, path) {
  await ask("open_plot", { number, path });
  await show({ conn: null, span: null });
}

async function show(wanted) {
  clearTimeout(timer);
  view = wanted;
  const next = await ask("plot", wanted);
  if (view !== wanted) return;
  const whole = { ...next, ...wanted };
  if (pressedAt === null && JSON.stringify(whole) !== JSON.stringify(plot)) {
    plot = whole;
    draw();
  }
  refreshSoon(next.unread ? 0 : REFRESH_MS);
}

function refreshSoon(milliseconds) {
  clearTimeout(timer);
  timer = setTimeout(() => view && show(view).catch(() => refreshSoon(REFRESH_MS)), milliseconds);
}

function close() {
  view = plot = chart = null;
  byId("plot").hidden = true;
}

function draw() {
  byId("plot").hidden = false;
  byId("plot-title").textContent = plot.title;
  byId("plot-all").hidden = plot.conn === null && plot.span === null;
  byId("plot-legend").replaceChildren(...plot.series.map(legendItem));
  if (plot.left_out) byId("plot-legend").append(`${grouped(plot.left_out)} earlier series not shown`);
  area.ariaBusy = plot.unread > 0;
  chart = plot.series.length ? new Chart(plot.series, area.clientWidth, area.clientHeight) : null;
  area.replaceChildren(chart?.element ?? element("p.empty", plot.unread ? "Reading…" : "No values here."));
  point(chart?.points.find(({ number }) => number === pointed?.number));
}

function legendItem(series) {
  const { conn, from, count } = series;
  const title = `${counted(count, "value")}. Click to show only this connection`;
  return button(`.link.${colourOf(series)}`, `#${conn} ${from}`, () => show({ ...view, conn }), title);
}

function point(at) {
  pointed = at;
  chart?.mark(at);
  const total = plot.series.reduce((sum, { count }) => sum + count, 0);
  const whole = counted(total, "value") + (plot.unread ? `, ${grouped(plot.unread)} rows to read…` : "");
  const isRounded = Math.abs(at?.value) > Number.MAX_SAFE_INTEGER;
  const one = at && `${isRounded ? "about " : ""}${at.value} at ${clock(at.time)}, #${at.series.conn}`;
  byId("plot-readout").textContent = one ?? whole;
}

function placeOf({ clientX, clientY }) {
  const { left, top } = area.getBoundingClientRect();
  return [clientX - left, clientY - top];
}

area.onpointerdown = (event) => {
  if (!chart || event.button) return;
  area.setPointerCapture(event.pointerId);
  [pressedAt] = placeOf(event);
};

area.onpointermove = (event) => {
  if (!chart) return;
  const [x, y] = placeOf(event);
  if (pressedAt === null) point(chart.nearest(x, y));
  else chart.shade(pressedAt, x);
};

area.onpointerup = (event) => {
  const [from, [x, y]] = [pressedAt, placeOf(event)];
  pressedAt = null;
  if (from === null || !chart) return;
  chart.shade(0, 0);
  if (Math.abs(x - from) < SHORTEST_DRAG) return reveal(chart.nearest(x, y).number);
  return show({ ...view, span: [Math.min(from, x), Math.max(from, x)].map((pixel) => chart.timeAt(pixel)) });
};

area.onpointercancel = () => (pressedAt = null);
area.onpointerleave = () => plot && point(null);

area.onkeydown = ({ key }) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (step && chart) point(chart.points[chart.points.indexOf(pointed) + step] ?? pointed ?? chart.points.at(-1));
  if (key === "Enter" && pointed) reveal(pointed.number);
};

byId("plot-all").onclick = () => show({ conn: null, span: null });
byId("plot-close").onclick = close;
new ResizeObserver(() => plot && draw()).observe(area);
on("lost", close);
