import { element } from "./dom.js";

const numbers = new Intl.NumberFormat("en");
const padded = (number, width = 2) => String(number).padStart(width, "0");

export const grouped = (number) => numbers.format(number);
export const counted = (number, noun) => `${grouped(number)} ${noun}${number === 1 ? "" : "s"}`;
export const mebibytes = (bytes) => numbers.format(Math.round(bytes / 2 ** 20 * 10) / 10);
export const rounded = (number) => numbers.format(number >= 100 ? Math.round(number) : number.toPrecision(2));
export const otherSide = (side) => (side === "client" ? "server" : "client");

export function clock(seconds) {
  const time = new Date(seconds * 1000);
  const parts = [time.getHours(), time.getMinutes(), time.getSeconds()];
  return `${parts.map((part) => padded(part)).join(":")}.${padded(time.getMilliseconds(), 3)}`;
}

export function byteSize(bytes) {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  const amount = bytes / 1024 ** power;
  return `${numbers.format(amount.toFixed(amount < 100 ? 1 : 0))} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

export function duration(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 120) return `${seconds.toFixed(1)} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

export function sender(side) {
  return side ? element(`span.side.${side}`, element("span", side)) : element("span");
}

export function marks(words) {
  const shown = words.split(" ").filter((word) => word && word !== "trouble");
  return shown.map((word) => element(`span.mark.${word}`, word));
}
