// What outlives a reload: the filter and the selection. It is this tab's, and this run's.

import { home } from "./link.js";

export function remember(name, value) {
  sessionStorage.setItem(home.pathname + name, JSON.stringify(value));
}

export function recall(name) {
  return JSON.parse(sessionStorage.getItem(home.pathname + name));
}
