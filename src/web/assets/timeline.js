// When each worker of a batch was active, how many were at once, and which chain decided how long it all took.

import { h } from "./dom.js";
import { duration, percent, plural, someOf, timeTicks } from "./format.js";
import { marksFor, tipFor } from "./graph.js";
import { sign, whyOf } from "./looks.js";
import { linkTo, state } from "./store.js";

/** With more dispatches than this, they share lanes and go unnamed. */
const MOST_NAMED = 24;

/**
 * A worker's stretch, counted from the batch's start. From `ready` to `start` it waited for a slot.
 * @typedef {{row: Row, ready: number, start: number, end: number}} Stretch
 */

/** @type {(batch: Batch, present: number) => Stretch[]} */
function stretchesOf({ rows, started }, present) {
  const stretches = [...rows.values()].flatMap((row) => {
    if (row.started === null) return [];
    const ready = row.after.reduce((latest, name) => Math.max(latest, rows.get(name)?.ended ?? 0), started);
    return { row, ready: ready - started, start: row.started - started, end: (row.ended ?? present) - started };
  });
  return stretches.sort((a, b) => a.start - b.start);
}

/** @type {(batch: Batch, present: number, isRunning: boolean) => Child} */
export function timeline(batch, present, isRunning) {
  const stretches = stretchesOf(batch, present);
  if (!stretches.length) return null;
  const span = stretches.reduce((longest, { end }) => Math.max(longest, end), 1);
  const critical = new Set(batch.critical);
  const isNamed = batch.rows.size <= MOST_NAMED;
  const ticks = timeTicks(span, Math.max(3, Math.floor(state.width / 130)));
  const place = (/** @type {number} */ from, /** @type {number} */ to) =>
    `left:${percent(from, span)};width:${percent(to - from, span)}`;
  const bar = (/** @type {Stretch} */ { row, ready, start, end }) => [
    (isNamed || critical.has(row.name)) &&
      start - ready > span / 100 &&
      h("span.queued", { style: place(ready, start), title: `${row.name} waited ${duration(start - ready)} to start` }),
    h("a.bar", {
      key: row.name,
      class: marksFor(row, critical.has(row.name)),
      style: place(start, end),
      href: linkTo({ thread: row.name }),
      title: tipFor(row, whyOf(row, batch, isRunning)),
      tabindex: -1,
    }),
  ];
  const namedLane = (/** @type {Stretch} */ stretch) =>
    h(
      ".lane",
      { key: stretch.row.name, class: critical.has(stretch.row.name) ? "critical" : "" },
      h(
        "a.label",
        { href: linkTo({ thread: stretch.row.name }), tabindex: -1 },
        sign(stretch.row.progress),
        h("span", null, stretch.row.name),
      ),
      h(".track", null, bar(stretch)),
      h("span.figure", null, duration(stretch.end - stretch.start)),
    );
  const sharedLane = (/** @type {Stretch[]} */ lane) => h(".lane.shared", null, h(".track", null, lane.map(bar)));
  const { path, peak, average } = parallelism(stretches, span);
  return h(
    ".timeline",
    { class: isNamed ? "named" : "", role: "group", "aria-label": `Timeline of batch ${batch.number}` },
    h(
      ".lanes",
      null,
      h(
        ".rules",
        { "aria-hidden": true },
        ticks.map(({ at, label }) => h("span", { style: `left:${percent(at, span)}` }, label)),
      ),
      isNamed ? stretches.map(namedLane) : packed(stretches).map(sharedLane),
      stretches.length > 1 &&
        h(
          ".lane.load",
          null,
          isNamed && h("span.label", null, "Workers at once"),
          h(
            "svg.track",
            { viewBox: `0 0 1000 ${peak}`, preserveAspectRatio: "none", "aria-hidden": true },
            h("path", { d: path }),
          ),
        ),
    ),
    stretches.length > 1 &&
      h(
        "p.legend",
        null,
        h("span.path", null, h("i.swatch"), h("b", null, "Critical path"), chainOf(batch.critical)),
        h("span", null, `Up to ${plural(peak, "worker")} at once, ${average.toFixed(1)} on average`),
      ),
  );
}

/** @type {(names: string[]) => string} */
const chainOf = (names) => (names.length > 6 ? someOf(names, 4) : names.join(" → "));

/**
 * As few lanes as hold the stretches without overlap.
 * @type {(stretches: Stretch[]) => Stretch[][]}
 */
function packed(stretches) {
  /** @type {Stretch[][]} */
  const lanes = [];
  for (const stretch of stretches) {
    lanes.find((lane) => lane[lane.length - 1].end <= stretch.start)?.push(stretch) ?? lanes.push([stretch]);
  }
  return lanes;
}

/**
 * How many workers were active over time, as an area 1000 wide and `peak` high.
 * @type {(stretches: Stretch[], span: number) => {path: string, peak: number, average: number}}
 */
function parallelism(stretches, span) {
  const steps = stretches.flatMap(({ start, end }) => [
    { at: start, by: 1 },
    { at: end, by: -1 },
  ]);
  steps.sort((a, b) => a.at - b.at || a.by - b.by);
  let active = 0;
  const levels = steps.map(({ by }) => (active += by));
  const peak = levels.reduce((most, level) => Math.max(most, level), 1);
  const path = steps.map(({ at }, index) => `H${((1000 * at) / span).toFixed(1)}V${peak - levels[index]}`).join("");
  return {
    path: `M0 ${peak}${path}z`,
    peak,
    average: stretches.reduce((sum, { start, end }) => sum + end - start, 0) / span,
  };
}
