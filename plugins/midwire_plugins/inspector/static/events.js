// What one part of the page tells the others, so that none need import its listeners.

const listeners = {
  hello: [], // midwire was reached, at first or again; with what it runs
  state: [], // what it pushes
  silent: [], // it has said nothing for a while, but may yet
  lost: [], // the socket is gone, and with it all that midwire kept for this page
  selected: [], // a row was chosen; with its detail
  pane: [], // the pane beside the list shows something else
};

export function on(event, listener) {
  listeners[event].push(listener);
}

export function tell(event, value) {
  for (const listener of listeners[event]) listener(value);
}
