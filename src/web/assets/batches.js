// The batches of a session, latest first, each with its graph, what went wrong in it, and its timeline.

import { emptyState, fold, paged, shares, withCode } from "./controls.js";
import { h, memo } from "./dom.js";
import { duration, plural } from "./format.js";
import { graph } from "./graph.js";
import { PROGRESSES, badge, isTroubled, tally, toneOf, whyOf, wordFor } from "./looks.js";
import { linkTo, presentOf } from "./store.js";
import { timeline } from "./timeline.js";

/** How many of the latest batches are open at first. */
const OPEN_BATCHES = 2;

/** @type {(session: Session) => Child} */
export function batchList(session) {
  const isRunning = session.summary.status === "running";
  if (!session.batches.length) {
    const text = isRunning
      ? "The orchestrator is working out its first batch."
      : "The orchestrator dispatched no threads.";
    return h("section.card", null, emptyState("graph", isRunning ? "No work yet" : "No work was done", text));
  }
  const [batches, more] = paged("batches", session.batches.toReversed(), 20, "earlier");
  return [batches.map((batch, age) => batchCard(batch, age, presentOf(session), isRunning)), more];
}

/** @type {(batch: Batch) => [Progress, number][]} */
const countsOf = (batch) => tally(batch.rows.values());

/** @type {(batch: Batch, age: number, present: number, isRunning: boolean) => VNode} */
function batchCard(batch, age, present, isRunning) {
  const [counts, rows] = [memo(countsOf, batch), [...batch.rows.values()]];
  const end = rows.reduce((latest, row) => Math.max(latest, row.ended ?? (row.started ? present : 0)), batch.started);
  const heading = [
    h("h2", null, `Batch ${batch.number}`),
    h("span.hint", null, `${plural(rows.length, "thread")} · ${duration(end - batch.started)}`),
    h(
      "span.tally",
      null,
      counts.map(([progress, number]) =>
        h("span", { class: toneOf(progress) }, `${number.toLocaleString("en")} ${wordFor(progress).toLowerCase()}`),
      ),
    ),
    shares(counts.toReversed()),
  ];
  const body = () => [graph(batch, isRunning), troubles(batch, isRunning), timeline(batch, present, isRunning)];
  const props = { key: `batch ${batch.number}`, "aria-label": `Batch ${batch.number}` };
  return h("section.card.batch", props, fold(`batch ${batch.number}`, age < OPEN_BATCHES, heading, body));
}

/** @type {(batch: Batch, isRunning: boolean) => Child} */
function troubles(batch, isRunning) {
  const all = [...batch.rows.values()].filter(isTroubled);
  all.sort((a, b) => PROGRESSES.indexOf(a.progress) - PROGRESSES.indexOf(b.progress));
  const [rows, more] = paged(`troubles ${batch.number}`, all, 5);
  const line = (/** @type {Row} */ row) =>
    h(
      "a.trouble",
      { key: row.name, href: linkTo({ thread: row.name }) },
      badge(row.progress),
      h("b", null, row.name),
      h("span", null, withCode(whyOf(row, batch, isRunning))),
    );
  return rows.length > 0 && h(".troubles", null, rows.map(line), more);
}
