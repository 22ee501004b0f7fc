import { element } from "./dom.js";

const numbers = new Intl.NumberFormat("en");
const padded = (number, width = 2) => String(number).padStart(width, "0");

export const grouped = (number) => numbers.format(number);
export const counted = (number, noun) => `${grouped(number)} ${noun}${number === 1 ? "" : "s"}`;
export const mebibytes = (bytes) => numbers.format(Math.round(bytes / 2 ** 20 * 10) / 10);
export const otherSide = (side) => (side === "client" ? "server" : "client");

export function clock(seconds) {
  const time = new Date(seconds * 1000);
  const parts = [time.getHours(), time.getMinutes(), time.getSeconds()];
  return `${parts.map((part) => padded(part)).join(":")}.${padded(time.getMilliseconds(), 3)}`;
}

export function sender(side) {
  return side ? element(`span.side.${side}`, element("span", side)) : element("span");
}

export function marks(words) {
  const shown = words.split(" ").filter((word) => word && word !== "trouble");
  return shown.map((word) => element(`span.mark.${word}`, word));
}
