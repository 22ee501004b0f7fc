// What became of a message: why it does not decode, who dropped it, and what was changed.

import { element } from "./dom.js";

function changeRow({ path, old, new: fresh, by }) {
  return element(
    "div.change",
    element("code.path", path),
    element("span.values", element("del", old), element("span.muted", "→"), element("ins", fresh)),
    element("span.by", `by ${by}`),
  );
}

export function outcome({ error, notes, changes }) {
  return [
    error && element("p.callout.bad", element("strong", "Decoding stopped. "), error.text),
    ...notes.map((note) => element("p.callout", note)),
    changes.length && element("div.changes", changes.map(changeRow)),
  ].filter(Boolean);
}
