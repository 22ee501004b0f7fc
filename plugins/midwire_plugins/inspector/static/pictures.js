// The kinds of picture that a protocol can supply: a grid, bars and a timeline.

import { element } from "./dom.js";
import { grouped } from "./format.js";

const CELL = 10; // pixels
const MOST_MARKS = 2000;

const percent = (share) => `${share * 100}%`;

function grid({ title, rows, colours, labelled }) {
  const columns = Math.max(0, ...rows.map((row) => row.length));
  const scale = 2 * Math.ceil(devicePixelRatio);
  const size = CELL * scale;
  const canvas = element("canvas", { width: columns * size, height: rows.length * size });
  Object.assign(canvas, { role: "img", ariaLabel: title });
  canvas.style.width = `${columns * CELL}px`;
  const pen = canvas.getContext("2d");
  Object.assign(pen, { font: `bold ${size * 0.85}px sans-serif`, textAlign: "center" });
  rows.forEach((row, y) => [...row].forEach((cell, x) => {
    pen.fillStyle = cell === " " ? "#1a2030" : (colours[cell] ?? "#94a3b8");
    pen.fillRect(x * size + scale / 2, y * size + scale / 2, size - scale, size - scale);
    pen.fillStyle = "#0b0e14";
    if (labelled.includes(cell)) pen.fillText(cell, (x + 0.5) * size, (y + 0.76) * size);
  }));
  return canvas;
}

function bars({ values, unit }) {
  const tallest = Math.max(0, ...Object.values(values)) || 1;
  return element("div.chart", Object.entries(values).flatMap(([name, value]) => {
    const bar = element("span.bar");
    bar.style.width = percent(value / tallest);
    return [element("span.label", name), element("span.track", bar), element("span.amount", `${value}${unit}`)];
  }));
}

function timeline({ marks, unit }) {
  marks = marks.slice(-MOST_MARKS).filter(([, start, end]) => Number.isFinite(start + end));
  if (!marks.length) return element("p.footnote", "Nothing yet.");
  const first = Math.floor(Math.min(...marks.map(([, start]) => start)));
  const half = Math.max(1, Math.ceil((Math.max(...marks.map(([, , end]) => end)) - first) / 2));
  const last = first + 2 * half;
  const tracks = new Map();
  for (const [track, start, end, label] of marks) {
    const when = end > start ? `${grouped(start)}–${grouped(end)}` : grouped(start);
    const mark = element(label ? "span.moment.labelled" : "span.moment", label);
    mark.title = `${track} ${label}, ${unit} ${when}`;
    const place = (start - first) / (last - first);
    const hangsLeft = Boolean(label) && place > 0.75; // or its label would run off the end
    mark.classList.toggle("hangs-left", hangsLeft);
    if (hangsLeft) mark.style.right = percent((last - end) / (last - first));
    else mark.style.left = percent(place);
    mark.style.width = percent(Math.max(0, end - start) / (last - first));
    if (!tracks.has(track)) tracks.set(track, element("span.track"));
    tracks.get(track).append(mark);
  }
  const ticks = [first, first + half, last].map((tick) => element("span", grouped(tick)));
  return element(
    "div.chart",
    [...tracks].flatMap(([name, track]) => [element("span.label", name), track]),
    element("span.label.muted", unit),
    element("span.axis", ticks),
  );
}

const KINDS = { grid, bars, timeline };

function figure(picture) {
  const { kind, title, changed } = picture;
  const made = element(`figure.${kind}`, element("figcaption", { title }, title), KINDS[kind](picture));
  made.classList.toggle("drawn", Boolean(changed));
  return made;
}

export function pictures(list) {
  return list.length && element("div.pictures", list.map(figure));
}
