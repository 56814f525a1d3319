// Spending over the session's active time, against its limit.

import { card, chips } from "./controls.js";
import { h } from "./dom.js";
import { count, dollars, duration, percent, timeTicks, tokensOf } from "./format.js";
import { activeTime, choose, state } from "./store.js";

/** The limit is drawn to scale once spending has reached this share of it. Before, it would flatten the line. */
const NEAR_LIMIT = 0.2;

/** @type {(session: Session) => VNode} */
export function spendingCard(session) {
  const { summary, spending } = session;
  if (!spending.length) {
    const text = summary.status === "running" ? "Nothing has been spent yet." : "Nothing was spent.";
    return card("Spending", null, h(".plot.unused", null, h("p.hint", null, text)));
  }
  const isPriced = summary.spent.dollars > 0 && !summary.spent.unpriced;
  const inDollars = isPriced && (state.choices.get("unit") ?? "") === "";
  const [write, limit] = inDollars ? [dollars, summary.settings.cost_limit] : [count, summary.settings.token_limit];
  const valueOf = (/** @type {Sample} */ sample) => (inDollars ? sample.dollars : sample.tokens);
  const total = valueOf(spending[spending.length - 1]);
  const isToScale = limit !== null && total >= NEAR_LIMIT * limit;
  // Where the limit is out of scale, it is drawn above a break in the axis.
  const top = isToScale ? Math.max(limit, total) : roundUp(total);
  const span = Math.max(1, activeTime(session));
  const points = spending.map(
    (sample) => `L${((1000 * sample.active) / span).toFixed(1)} ${(100 - (100 * valueOf(sample)) / top).toFixed(2)}`,
  );
  const line = `M0 100${points.join("")}H1000`;
  const rule = (/** @type {number} */ value) =>
    h("span.level", { style: `bottom:${percent(value, top)}` }, h("span", null, write(value).replace(/\.00$/, "")));

  const pointed = state.choices.get("sample") ?? span;
  const sample = spending.findLast(({ active }) => active <= pointed);
  const reading = sample ? valueOf(sample) : 0;
  const onpointermove = (/** @type {any} */ event) => {
    const { left, width } = event.currentTarget.getBoundingClientRect();
    choose("sample", span * Math.min(1, Math.max(0, (event.clientX - left) / width)));
  };
  const units = /** @type {[string, string][]} */ ([
    ["", "Cost"],
    ["tokens", "Tokens"],
  ]);
  return card(
    "Spending",
    isPriced
      ? chips("unit", units)
      : h("span.hint", null, summary.spent.unpriced ? "Tokens; prices are unknown" : "Tokens"),
    h(
      ".plot",
      {
        role: "img",
        "aria-label": `${write(total)} after ${duration(span)}${limit === null ? "" : `, of at most ${write(limit)}`}`,
        class: limit !== null && !isToScale ? "broken" : "",
        onpointermove,
        onpointerleave: () => choose("sample", undefined),
      },
      [0, top / 2, top].map(rule),
      limit !== null &&
        h(
          "span.ceiling",
          { style: isToScale ? `bottom:${percent(limit, top)}` : null },
          h("span", null, `Limit ${write(limit)}`),
        ),
      h(
        "svg",
        { viewBox: "0 0 1000 100", preserveAspectRatio: "none" },
        h("path.area", { d: `${line}V100z` }),
        h("path.line", { d: line }),
      ),
      h(
        "span.point",
        {
          class: pointed < span / 2 ? "early" : "",
          style: `left:${percent(pointed, span)};bottom:${percent(reading, top)}`,
        },
        pointed < span && h("span", null, `${write(reading)} at ${duration(pointed)}`),
      ),
      h(
        ".rules",
        null,
        timeTicks(span, 4).map(({ at, label }) => h("span", { style: `left:${percent(at, span)}` }, label)),
      ),
    ),
    h("p.hint.usage", null, usageOf(summary)),
  );
}

/** @type {(number: number) => number} */
function roundUp(number) {
  const unit = 10 ** Math.floor(Math.log10(number));
  return unit * ([1, 1.2, 1.6, 2, 3, 4, 5, 6, 8].find((factor) => factor * unit >= number) ?? 10);
}

/** @type {(summary: Summary) => string} */
function usageOf({ spent, unsettled }) {
  const input = tokensOf(spent) - spent.usage.output;
  const cached = spent.usage.cache_read ? ` (${Math.round((100 * spent.usage.cache_read) / input)}% cached)` : "";
  const held = unsettled.dollars > 0 ? ` · up to ${dollars(unsettled.dollars)} unsettled` : "";
  return `${count(input)} tokens in${cached} · ${count(spent.usage.output)} out${held}`;
}
