// A batch as a graph: cards for a few dispatches, dots for many.

import { withCode } from "./controls.js";
import { h, memo } from "./dom.js";
import { costOf, dotted, duration, plural } from "./format.js";
import { layOut } from "./layout.js";
import { sign, toneOf, whyOf, wordFor } from "./looks.js";
import { choose, linkTo, state } from "./store.js";

/** @typedef {import("./layout.js").Layout} Layout */
/** @typedef {import("./layout.js").Box} Box */

/**
 * A batch's shape never changes, so it is laid out once for each width.
 * @type {(batch: Batch) => Layout}
 */
function layoutOf(batch) {
  const key = `layout ${batch.number}`;
  if (state.choices.get(key)?.room !== state.width) {
    state.choices.set(key, { room: state.width, ...layOut([...batch.rows.values()], state.width) });
  }
  return state.choices.get(key);
}

/** @type {(batch: Batch, isRunning: boolean) => VNode} */
export function graph(batch, isRunning) {
  const layout = layoutOf(batch);
  const { boxes, edges, blocks, width, height, isDense } = layout;
  const pointedKey = `pointed ${batch.number}`;
  const focus = state.choices.get(pointedKey) ?? state.place.thread;
  const before = new Map(batch.critical.map((name, index) => [name, batch.critical[index - 1]]));
  /** @type {(kind: string, chosen: import("./layout.js").Edge[]) => Child} */
  const lines = (kind, chosen) => h("path", { class: kind, d: chosen.map((edge) => edge.path).join("") });
  const critical = edges.filter(({ from, to }) => before.get(to) === from);
  const near = edges.filter(({ from, to }) => from === focus || to === focus);
  const nodes = [...batch.rows.values()].map((row) => {
    const box = /** @type {Box} */ (boxes.get(row.name));
    const marks = marksFor(row, edges.length > 0 && before.has(row.name));
    return memo(isDense ? dotNode : cardNode, row, box, whyOf(row, batch, isRunning), marks);
  });
  const point = (/** @type {any} */ event) => choose(pointedKey, event.target.closest("a")?.dataset.name);
  const pointing = { onpointerover: point, onpointerleave: point };
  return h(
    ".graph",
    { class: isDense ? "dense" : "", role: "group", "aria-label": `Graph of batch ${batch.number}` },
    h(
      ".canvas",
      { style: `width:${width}px;height:${height}px`, ...pointing },
      memo(allEdges, layout),
      blocks.map(({ x, width, count }) =>
        h("span.block", { style: `left:${x}px;width:${width}px` }, width > 90 ? plural(count, "thread") : count),
      ),
      nodes,
      h("svg.marked.edges", { width, height, "aria-hidden": true }, lines("near", near), lines("critical", critical)),
    ),
  );
}

/** @type {(layout: Layout) => VNode} */
const allEdges = ({ edges, width, height }) =>
  h("svg.all.edges", { width, height, "aria-hidden": true }, h("path", { d: edges.map((edge) => edge.path).join("") }));

/**
 * What a dispatch says when it is pointed at.
 * @type {(row: Row, why: string) => string}
 */
export const tipFor = (row, why) =>
  [
    `${row.name}: ${dotted(wordFor(row.progress), why, tookOf(row))}`,
    row.after.length && `After ${row.after.slice(0, 20).join(", ")}`,
    row.action,
  ]
    .filter(Boolean)
    .join("\n");

/**
 * The classes that set a dispatch apart.
 * @type {(row: Row, isCritical: boolean) => string}
 */
export const marksFor = (row, isCritical) =>
  `${toneOf(row.progress)} ${isCritical ? "critical" : ""} ${state.place.thread === row.name ? "chosen" : ""}`;

/** @type {(row: Row) => string} */
export const tookOf = ({ started, ended, spent }) =>
  dotted(started !== null && ended !== null && duration(ended - started), costOf(spent));

/** @type {(row: Row, box: Box, why: string, marks: string) => Record<string, unknown>} */
const nodeProps = (row, { x, y, width, height }, why, marks) => ({
  key: row.name,
  class: marks,
  href: linkTo({ tab: undefined, thread: row.name }),
  title: tipFor(row, why),
  "data-name": row.name,
  style: `left:${x}px;top:${y}px;width:${width}px;height:${height}px`,
});

/** @type {(row: Row, box: Box, why: string, marks: string) => VNode} */
function cardNode(row, box, why, marks) {
  const isPlain = ["running", "pending", "finished"].includes(row.progress);
  const note = isPlain ? why || tookOf(row) : [`${wordFor(row.progress)}: `, withCode(why)];
  return h(
    "a.node",
    nodeProps(row, box, why, marks),
    sign(row.progress),
    h("b", null, row.name),
    h("small", null, note),
  );
}

/**
 * The keyboard reaches these through the list of threads, not by a thousand presses of Tab.
 * @type {(row: Row, box: Box, why: string, marks: string) => VNode}
 */
const dotNode = (row, box, why, marks) => h("a.dot", { ...nodeProps(row, box, why, marks), tabindex: -1 });
