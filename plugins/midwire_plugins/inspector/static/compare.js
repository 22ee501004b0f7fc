// Two messages side by side, by field and by byte. The earlier one is on the left.

import { Bytes } from "./bytes.js";
import { element } from "./dom.js";
import { clock, counted, grouped, sender } from "./format.js";
import { paneHead, section, sizeOf } from "./pane.js";

function caption(side) {
  const { name, from, conn, time } = side;
  return element("span.caption", element("b", name), sender(from), `#${conn} ${clock(time)}`);
}

function fieldRow({ path, values, verdict }) {
  const title = verdict === "unknown" ? "Hidden values are not compared" : "";
  const steps = path.split(/(?=\.)/).flatMap((step) => [step, element("wbr")]);
  return element(`tr.${verdict}`, { title }, element("th", steps), values.map((value) => element("td", value)));
}

function fieldTable({ sides, fields, cut_short }) {
  const head = element("tr", element("th"), sides.map((side) => element("th", caption(side))));
  const table = element("table.compared", element("thead", head), element("tbody", fields.map(fieldRow)));
  const onchange = ({ target }) => table.classList.toggle("only-differences", target.checked);
  const only = element("label.check.tools", element("input", { type: "checkbox", onchange }), "Only differences");
  const cut = cut_short && element("p.footnote", "Only the first fields are compared.");
  return section(["Fields", only], element("div.scrolling", table), cut);
}

function dump(side) {
  const bytes = new Bytes();
  bytes.show(side, side.differing);
  return element("div", element("p.footnote", `${clock(side.time)}, ${sizeOf(side)}`), bytes.element);
}

/** The head of the pane, and its sections. */
export function comparison(compared, close) {
  const { sides, fields } = compared;
  const count = (verdict) => fields.filter((field) => field.verdict === verdict).length;
  const facts = [
    `${grouped(count("differs"))} of ${counted(fields.length, "field")} changed`,
    count("unknown") && `${grouped(count("unknown"))} hidden, and not compared`,
    sides[0].hex === sides[1].hex && (sides[0].hidden.length ? "the same visible bytes" : "the same bytes"),
    `${(sides[1].time - sides[0].time).toFixed(3)} s apart`,
  ];
  const names = [...new Set(sides.map(({ name }) => name))].join(" → ");
  return [
    paneHead(names, element("span.mark", "compared"), facts, [close]),
    fieldTable(compared),
    section("Bytes", element("div.dumps", sides.map(dump))),
  ];
}
