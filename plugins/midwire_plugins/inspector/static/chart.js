// Series of points over time, drawn as SVG.

import { clock } from "./format.js";

const MARGIN = { top: 10, right: 16, bottom: 22 };
const MOST_DOTS = 150; // of a series; past that, its line says all
const COLOURS = 8; // as in plot.css

/** By the connection and the sender, so that a line keeps its colour while others come and go. */
export function colourOf({ conn, from }) {
  return `series-${(2 * (conn + COLOURS - 1) + (from === "server" ? 1 : 0)) % COLOURS}`;
}

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/** A straight map from the extent of `values` to pixels, and back. */
function scale(values, from, to) {
  let [low, high] = [Math.min(...values), Math.max(...values)];
  if (low === high) {
    const room = Math.max(1, Math.abs(low) * 1e-12);
    [low, high] = [low - room, high + room];
  }
  const place = (value) => from + ((value - low) / (high - low)) * (to - from);
  const value = (pixel) => low + ((pixel - from) / (to - from)) * (high - low);
  return { low, high, place, value };
}

/** At most about `count` round values, which are `finest` apart or more. */
function ticks({ low, high }, count, finest) {
  const rough = Math.max((high - low) / count, finest);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.ceil(low / step);
  const length = Math.min(count + 1, Math.floor(high / step) - first + 1);
  return { step, values: Array.from({ length }, (_, at) => (first + at) * step) };
}

function valueLabel(value, step) {
  const decimals = Math.min(20, Math.max(0, -Math.floor(Math.log10(step))));
  const exact = value.toLocaleString("en", { maximumFractionDigits: decimals });
  return exact.length <= 14 ? exact : value.toExponential(3);
}

export class Chart {
  /** Each as `{ time, value, number, x, y, series }`, in the order of time. */
  points;
  #time;
  #cursor = shape("circle", { class: "cursor", r: 5, visibility: "hidden" });
  #band = shape("rect", { class: "band", y: MARGIN.top, width: 0 });

  constructor(series, width, height) {
    const all = series.flatMap((each) => each.points);
    const bottom = height - MARGIN.bottom;
    const y = scale(all.map(([, value]) => value), bottom - 6, MARGIN.top + 4);
    const areWhole = all.every(([, value]) => Number.isInteger(value));
    const levels = ticks(y, Math.max(2, Math.floor(height / 40)), areWhole ? 1 : 0);
    const labels = levels.values.map((value) => valueLabel(value, levels.step));
    const left = 20 + 7 * Math.max(2, ...labels.map((label) => label.length));
    const x = (this.#time = scale(all.map(([time]) => time), left + 6, width - MARGIN.right));
    const placed = ([time, value, number]) => ({ time, value, number, x: x.place(time), y: y.place(value) });
    const lines = series.map((each) => each.points.map((point) => ({ ...placed(point), series: each })));
    this.points = lines.flat().sort((a, b) => a.number - b.number);
    this.#band.setAttribute("height", bottom - MARGIN.top);
    const grid = levels.values.flatMap((value, at) => [
      shape("line", { class: "grid", x1: left, x2: width - MARGIN.right, y1: y.place(value), y2: y.place(value) }),
      shape("text", { class: "level", x: left - 8, y: y.place(value) + 4 }, labels[at]),
    ]);
    const drawn = lines.map((points, index) => drawLine(points, colourOf(series[index])));
    const axes = [...grid, ...timeLabels(x, width, height)];
    this.element = shape("svg", { width, height }, ...axes, this.#band, ...drawn, this.#cursor);
  }

  timeAt(x) {
    return this.#time.value(x);
  }

  nearest(x, y) {
    const distance = (point) => Math.hypot(point.x - x, point.y - y);
    return this.points.reduce((best, point) => (distance(point) < distance(best) ? point : best));
  }

  mark(point) {
    this.#cursor.setAttribute("visibility", point ? "visible" : "hidden");
    this.#cursor.setAttribute("cx", point?.x ?? 0);
    this.#cursor.setAttribute("cy", point?.y ?? 0);
  }

  shade(from, to) {
    this.#band.setAttribute("x", Math.min(from, to));
    this.#band.setAttribute("width", Math.abs(to - from));
  }
}

function drawLine(points, colour) {
  const line = shape("polyline", { points: points.map(({ x, y }) => `${x.toFixed(1)},${y.toFixed(1)}`).join(" ") });
  const dotted = points.length <= MOST_DOTS ? points : [];
  const dots = dotted.map(({ x, y }) => shape("circle", { class: "point", cx: x, cy: y, r: 2.5 }));
  return shape("g", { class: `series ${colour}` }, line, ...dots);
}

function timeLabels(x, width, height) {
  const { step, values } = ticks(x, Math.max(2, Math.floor(width / 130)), 0.001);
  return values.filter((time) => x.place(time) < width - 40).map((time) => {
    const label = clock(time + 0.0005); // against rounding down
    return shape("text", { class: "time", x: x.place(time), y: height - 6 }, step < 1 ? label : label.slice(0, 8));
  });
}
