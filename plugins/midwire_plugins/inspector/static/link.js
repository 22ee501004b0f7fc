// The WebSocket to midwire: questions with their answers, and the state that it pushes.

const RETRY_MS = 1000;

export const home = new URL("..", import.meta.url);

/** An answer that is meant for the user. */
export class Refusal extends Error {}

const listeners = { hello: [], state: [], lost: [] };
const waiting = new Map();
let socket;
let lastId = 0;

export function on(event, listener) {
  listeners[event].push(listener);
}

function tell(event, value) {
  for (const listener of listeners[event]) listener(value);
}

export function ask(name, values = {}) {
  return new Promise((resolve, reject) => {
    if (socket.readyState !== WebSocket.OPEN) throw new Refusal("midwire does not answer");
    waiting.set(++lastId, { resolve, reject });
    socket.send(JSON.stringify({ id: lastId, ask: name, with: values }));
  });
}

function receive({ data }) {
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
  socket = new WebSocket(new URL("socket", home.href.replace(/^http/, "ws")));
  socket.onmessage = receive;
  socket.onopen = async () => tell("hello", await ask("hello"));
  socket.onclose = () => {
    for (const { reject } of waiting.values()) reject(new Refusal("midwire does not answer"));
    waiting.clear();
    tell("lost");
    setTimeout(connect, RETRY_MS);
  };
}

// A page that is kept for the back button must not go on holding messages.
addEventListener("pagehide", () => socket.close());
