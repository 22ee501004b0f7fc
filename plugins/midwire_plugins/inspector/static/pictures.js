// The kinds of picture that a protocol can supply: a grid, bars and a timeline.

import { element } from "./dom.js";
import { grouped } from "./format.js";

const CELL = 10; // pixels
const LETTER = 6.4; // pixels, in a label
const NARROWEST_TRACK = 240;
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

/** `from` and `to` are shares of the track. A label hangs towards the middle, where it has room. */
function moment([track, start, end, label], unit, from, to) {
  const when = `${unit} ${end > start ? `${grouped(start)}–${grouped(end)}` : grouped(start)}`.trim();
  const text = label && `${label}, ${when}`;
  const made = element(label ? "span.moment.labelled" : "span.moment", { title: `${track} ${text || when}` }, text);
  const width = Math.max(to - from, (text.length * LETTER + 12) / NARROWEST_TRACK);
  const hangsLeft = Boolean(label) && from > 0.5;
  made.classList.toggle("hangs-left", hangsLeft);
  made.style[hangsLeft ? "right" : "left"] = percent(hangsLeft ? 1 - to : from);
  made.style.width = percent(to - from);
  return { made, label, from: hangsLeft ? to - width : from, to: hangsLeft ? to : from + width };
}

/** Each labelled mark goes in the first lane where it covers no other. */
function lanesOf(moments) {
  const lanes = [[]];
  for (const moment of moments) {
    const isClear = (lane) => lane.every(({ from, to }) => to <= moment.from || moment.to <= from);
    const lane = moment.label ? lanes.find(isClear) : lanes[0];
    if (lane) lane.push(moment);
    else lanes.push([moment]);
  }
  return lanes.map((lane) => element("span.track", lane.map(({ made }) => made)));
}

function timeline({ marks, unit }) {
  marks = marks.slice(-MOST_MARKS).filter(([, start, end]) => Number.isFinite(start + end));
  if (!marks.length) return element("p.footnote", "Nothing yet.");
  const first = Math.floor(Math.min(...marks.map(([, start]) => start)));
  const half = Math.max(1, Math.ceil((Math.max(...marks.map(([, , end]) => end)) - first) / 2));
  const share = (time) => (time - first) / (2 * half);
  const tracks = [...Map.groupBy(marks, ([track]) => track)].flatMap(([name, own]) => {
    const moments = own.map((mark) => moment(mark, unit, share(mark[1]), share(Math.max(mark[1], mark[2]))));
    return [element("span.label", name), element("span.lanes", lanesOf(moments))];
  });
  const ticks = [first, first + half, first + 2 * half].map((tick) => element("span", grouped(tick)));
  return element("div.chart", tracks, element("span.label.muted", unit), element("span.axis", ticks));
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
