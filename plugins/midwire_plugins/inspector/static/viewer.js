// One message or event from the history.

import { Anatomy } from "./anatomy.js";
import { Bytes } from "./bytes.js";
import { button, element } from "./dom.js";
import { editCopy } from "./editor.js";
import { marks } from "./format.js";
import { ask } from "./link.js";
import { outcome } from "./outcome.js";
import { factsOf, fillPane, paneHead, section } from "./pane.js";
import { pictures } from "./pictures.js";
import { toast } from "./toast.js";

async function makeRule(number) {
  await ask("rule_from_message", { number });
  toast("Rule added");
}

function actions(detail) {
  const { number, changes } = detail;
  const again = button(".live-only", "Edit and resend", () => editCopy(number, () => showMessage(detail)));
  return [
    changes.length && button(".live-only", "Make rule", () => makeRule(number), "Make this edit to every such message"),
    Object.assign(again, { id: "edit-copy", title: "Send it again, changed or not (e)" }),
  ];
}

function showEvent(detail) {
  const bytes = new Bytes();
  bytes.show(detail);
  fillPane(
    "viewer",
    paneHead(detail.name, element("span.mark", "event"), factsOf(detail), []),
    detail.lines.length && element("pre.lines", detail.lines.join("\n")),
    detail.hex && section("Bytes", bytes.element),
  );
}

export function showMessage(detail) {
  if (detail.event) return showEvent(detail);
  const anatomy = new Anatomy();
  anatomy.show(detail);
  const views = [pictures(detail.pictures), anatomy.element];
  const badges = [...marks(detail.marks), element("span.doc", detail.doc)];
  fillPane(
    "viewer",
    paneHead(detail.name, badges, factsOf(detail), actions(detail)),
    ...outcome(detail),
    ...(detail.error ? views.reverse() : views),
  );
}
