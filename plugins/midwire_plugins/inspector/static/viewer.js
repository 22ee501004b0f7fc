// One message or event from the history.

import { Anatomy } from "./anatomy.js";
import { Bytes } from "./bytes.js";
import { comparison } from "./compare.js";
import { editCopy } from "./compose.js";
import { button, element } from "./dom.js";
import { addRule } from "./editor.js";
import { on } from "./events.js";
import { marks } from "./format.js";
import { ask } from "./link.js";
import { outcome } from "./outcome.js";
import { factsOf, fillPane, paneHead, paneOwner, section, sizeOf } from "./pane.js";
import { pictures } from "./pictures.js";
import { plotField } from "./plot.js";

/** The pane's owner while each row that is selected is compared with `marked`. */
class Marking {
  constructor(marked) {
    this.marked = marked;
  }
}

function tool(spec, id, label, title, onclick) {
  return Object.assign(button(spec, label, onclick, title), { id });
}

function actions(detail) {
  const { number, changes } = detail;
  const makeRule = () => addRule("rule_from_message", { number });
  return [
    tool("", "compare", "Compare", "With the last message of this name (c)", () => compare(detail, null)),
    tool("", "mark", "Compare with…", "With the message that you select next (m)", () => mark(detail)),
    changes.length && tool(".live-only.once", "make-rule", "Make rule", "Make this edit to every such message", makeRule),
    tool(".live-only.once", "edit-copy", "Edit and resend", "Send it again, changed or not (e)", () =>
      editCopy(number, () => showMessage(detail)),
    ),
  ];
}

function mark(detail) {
  const head = paneHead(detail.name, null, factsOf(detail), [button("", "Cancel", () => showMessage(detail))]);
  fillPane(new Marking(detail), head, element("p.empty", "Select the message to compare it with."));
}

async function compare(detail, marking) {
  const compared = await ask("compare", { number: detail.number, other: marking?.marked.number ?? null });
  const close = button("", "Close", () => showMessage(detail));
  fillPane(marking ?? "comparison", ...comparison(compared, close));
}

function showEvent(detail) {
  const bytes = new Bytes();
  bytes.show(detail);
  const facts = [...factsOf(detail), detail.hex && sizeOf(detail)];
  fillPane(
    "viewer",
    paneHead(detail.name, [element("span.mark", "event"), ...marks(detail.marks)], facts, []),
    detail.lines.length && element("pre.lines", detail.lines.join("\n")),
    detail.hex && section("Bytes", bytes.element),
  );
}

function showMessage(detail) {
  const anatomy = new Anatomy({ plot: (path) => plotField(detail.number, path) });
  anatomy.show(detail);
  const views = [pictures(detail.pictures), anatomy.element];
  const badges = [...marks(detail.marks), element("span.doc", detail.doc)];
  fillPane(
    "viewer",
    paneHead(detail.name, badges, [...factsOf(detail), sizeOf(detail)], actions(detail)),
    ...outcome(detail),
    ...(detail.error ? views.reverse() : views),
  );
}

on("selected", (detail) => {
  if (paneOwner() instanceof Marking) return compare(detail, paneOwner());
  return detail.event ? showEvent(detail) : showMessage(detail);
});
