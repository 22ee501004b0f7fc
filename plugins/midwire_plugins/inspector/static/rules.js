// The dialog of rules and faults.

import { button, byId, element, say, whenChanged } from "./dom.js";
import { on } from "./events.js";
import { grouped } from "./format.js";
import { ask } from "./link.js";
import { letSettle } from "./once.js";

const SUGGESTED = { delay: "200ms", jitter: "50ms", rate: "10KB/s", split: "1" };

const dialog = byId("rules-dialog");
const complaint = dialog.querySelector(".complaint");
const { match, fault, setting, probability } = byId("fault-form").elements;

function ruleItem({ id, match, does, on }) {
  const onchange = ({ target }) => ask("switch_rule", { id, on: target.checked });
  const remove = button(".plain.once", "×", () => ask("remove_rule", { id }).then(letSettle));
  return element(
    "li",
    element("input", { type: "checkbox", role: "switch", checked: on, ariaLabel: match, onchange }),
    element("div.rule", element("b", match), element("span", does.trim())),
    element("span.matched"),
    Object.assign(remove, { ariaLabel: `Remove the rule for ${match}` }),
  );
}

const draw = whenChanged((rules) => {
  byId("rule-list").replaceChildren(...rules.map(ruleItem));
  byId("rules-empty").hidden = rules.length > 0;
  byId("rules-copy").disabled = !rules.length;
  say(byId("rule-count"), rules.length ? `${rules.filter(({ on }) => on).length}` : "");
});

on("state", ({ rules }) => {
  draw(rules.map(({ matched, ...rule }) => rule));
  dialog.querySelectorAll(".matched").forEach((place, index) => {
    place.textContent = `${grouped(rules[index].matched)} matched`;
  });
});

on("hello", ({ actions }) => {
  fault.replaceChildren(...actions.map((name) => element("option", name)));
  fault.value = "delay";
  fault.onchange();
});

fault.onchange = () => (setting.value = SUGGESTED[fault.value] ?? "");

byId("rules").onclick = () => {
  say(complaint, "");
  dialog.showModal();
};

byId("rules-copy").onclick = async ({ target }) => {
  const toml = await ask("rules_toml");
  await navigator.clipboard.writeText(toml);
  target.textContent = "Copied";
  if (toml.includes("<hidden>")) say(complaint, "The copy has <hidden> for each secret. Write those in before you use it.");
  setTimeout(() => (target.textContent = "Copy as TOML"), 1500);
};

byId("fault-form").onsubmit = async (event) => {
  event.preventDefault();
  const values = { match: match.value, setting: setting.value, probability: probability.value };
  try {
    await ask("add_fault", { ...values, action: fault.value });
    say(complaint, "");
  } catch (error) {
    say(complaint, error.message);
  }
};
