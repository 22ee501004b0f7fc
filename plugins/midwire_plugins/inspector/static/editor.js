// A draft: a held message, a copy of an earlier one, or a new one.

import { Anatomy } from "./anatomy.js";
import { button, element } from "./dom.js";
import { Form } from "./form.js";
import { otherSide } from "./format.js";
import { ask, on } from "./link.js";
import { outcome } from "./outcome.js";
import { clearPane, factsOf, fillPane, paneHead, paneOwner, showSize } from "./pane.js";
import { pictures } from "./pictures.js";
import { toast } from "./toast.js";

let latestRequest;
let connections = [];
on("state", (state) => (connections = state.connections));

export const isEditing = () => Boolean(paneOwner()?.form);
export const editedHeld = () => paneOwner()?.held;
export const closeEditor = clearPane;

/** `head(whenSound)` gives the badge, the facts and the buttons. */
function open(detail, owner, head) {
  const below = element("div.consequences");
  const show = (draft) => {
    anatomy.show(draft);
    showSize(draft);
    below.replaceChildren(...outcome(draft), pictures(draft.pictures) || "");
  };
  const form = new Form(show);
  const anatomy = new Anatomy(form);
  const whenSound = (act) => async () => (await form.isSound()) && act();
  const { badge, facts, actions } = head(whenSound);
  const makeRule = whenSound(() => ask("rule_from_draft").then(() => toast("Rule added")));
  const rule = button("", "Make rule", makeRule, "Make this edit to every such message");
  actions.at(-1).id = "commit";
  show(detail);
  const top = paneHead(detail.name, badge, facts, [forceSwitch(form), rule, ...actions]);
  fillPane({ ...owner, form }, top, anatomy.element, below);
}

function forceSwitch(form) {
  const onchange = ({ target }) => {
    form.force = target.checked;
    form.retry();
  };
  const title = "Allow values that the grammar forbids";
  return element("label.check", { title }, element("input", { type: "checkbox", onchange }), "Force");
}

/** midwire keeps one draft for a page, so only the last that was asked for may be shown. */
async function fetchDraft(name, values) {
  const mine = (latestRequest = ask(name, values));
  const detail = await mine;
  return mine === latestRequest ? detail : null;
}

export async function editHeld(id) {
  fillPane({ held: id, form: true }, element("header"));
  const detail = await fetchDraft("open_held", { id });
  if (!detail || editedHeld() !== id) return;
  open(detail, { held: id }, (whenSound) => ({
    badge: element("span.mark.held", "held"),
    facts: factsOf(detail),
    actions: [
      button(".danger", "Drop", () => ask("drop")),
      button(".primary", "Forward", whenSound(() => ask("forward")), "Ctrl+Enter"),
    ],
  }));
}

function menu(ariaLabel, values, chosen) {
  const options = values.map((value) => element("option", { selected: value === chosen }, `${value}`));
  return element("select", { ariaLabel }, options);
}

function compose(detail, label, leave) {
  if (!detail) return;
  const ids = new Set([detail.conn, ...connections.map(({ id }) => id)]);
  const conn = menu("Connection", [...ids].sort((a, b) => a - b), detail.conn);
  const to = menu("Send to", ["client", "server"], otherSide(detail.from));
  async function send() {
    await ask("send", { conn: Number(conn.value), to: to.value });
    toast(`Sent ${detail.name} to the ${to.value}`);
  }
  open(detail, {}, (whenSound) => ({
    badge: element("span.mark.injected", label),
    facts: [element("span.route", "To the", to, "of connection", conn)],
    actions: [button("", "Close", leave), button(".primary", "Send", whenSound(send), "Ctrl+Enter")],
  }));
}

export async function editCopy(number, leave) {
  compose(await fetchDraft("open_copy", { number }), "copy", leave);
}

export async function editNew(values) {
  compose(await fetchDraft("open_new", values), "new", clearPane);
}
