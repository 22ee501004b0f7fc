// The WebSocket to midwire: questions with their answers, and the state that it pushes.
//
// midwire pushes every second, so silence means trouble. A silent socket is not closed at once,
// though: that would release what is held, and midwire may only be suspended. It is given up when
// a second socket gets through and the first still says nothing.

import { tell } from "./events.js";

const RETRY_MS = 1000;
const SILENT_SECONDS = 4;
const PROBE_SECONDS = 4;

export const home = new URL("..", import.meta.url);

/** An answer that is meant for the user. */
export class Refusal extends Error {}

export const NO_ANSWER = "midwire does not answer";

const address = new URL("socket", home.href.replace(/^http/, "ws"));
const waiting = new Map();
let socket;
let probe;
let lastId = 0;
let silentSeconds = 0;

const isSilent = () => silentSeconds >= SILENT_SECONDS;

export function ask(name, values = {}) {
  return new Promise((resolve, reject) => {
    if (socket.readyState !== WebSocket.OPEN || isSilent()) throw new Refusal(NO_ANSWER);
    waiting.set(++lastId, { resolve, reject });
    socket.send(JSON.stringify({ id: lastId, ask: name, with: values }));
  });
}

function receive({ data }) {
  silentSeconds = 0;
  const { state, id, result, error } = JSON.parse(data);
  if (state) {
    // Not after a timer or a frame: those stop in a background tab, which would seem frozen.
    socket.send('"seen"');
    tell("state", state);
    return;
  }
  const { resolve, reject } = waiting.get(id);
  waiting.delete(id);
  if (error) reject(new Refusal(error));
  else resolve(result);
}

export function connect() {
  socket = new WebSocket(address);
  socket.onmessage = receive;
  socket.onclose = startOver;
  socket.onopen = async () => {
    silentSeconds = 0;
    tell("hello", await ask("hello"));
  };
}

function startOver() {
  socket.onclose = socket.onmessage = socket.onopen = null;
  socket.close();
  for (const { reject } of waiting.values()) reject(new Refusal(NO_ANSWER));
  waiting.clear();
  tell("lost");
  setTimeout(connect, RETRY_MS);
}

function tryAnotherSocket() {
  const doubted = socket;
  probe?.close();
  probe = new WebSocket(address);
  probe.onopen = () => {
    probe.close();
    setTimeout(() => isSilent() && doubted.onclose && startOver(), RETRY_MS);
  };
}

// It counts its own ticks, so that a frozen tab does not lay its pause on midwire.
setInterval(() => {
  silentSeconds += 1;
  if (silentSeconds === SILENT_SECONDS) tell("silent");
  if (!isSilent() || (silentSeconds - SILENT_SECONDS) % PROBE_SECONDS) return;
  if (socket.readyState === WebSocket.OPEN) tryAnotherSocket();
  else if (socket.readyState === WebSocket.CONNECTING) startOver();
}, 1000);

// A page that is kept for the back button must not go on holding messages.
addEventListener("pagehide", () => socket.onclose && startOver());
