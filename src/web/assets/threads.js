// Every thread of a session as a list that can be searched.

import { chips, emptyState, filterBox, matchesFilter, paged, withCode } from "./controls.js";
import { h, memo } from "./dom.js";
import { plural } from "./format.js";
import { tookOf } from "./graph.js";
import { isTroubled, sign, tally, toneOf, whyOf, wordFor } from "./looks.js";
import { linkTo, state } from "./store.js";

/** @typedef {{row: Row, batch: Batch, dispatches: number}} Thread */

/**
 * Each thread with its latest dispatch, in the order in which they first appeared.
 * @type {(session: Session) => Thread[]}
 */
export function threadsOf({ batches }) {
  /** @type {Map<string, Thread>} */
  const threads = new Map();
  for (const batch of batches) {
    for (const [name, row] of batch.rows)
      threads.set(name, { row, batch, dispatches: (threads.get(name)?.dispatches ?? 0) + 1 });
  }
  return [...threads.values()];
}

/**
 * Those that the list's filters leave.
 * @type {(session: Session) => Thread[]}
 */
export function filteredThreads(session) {
  const progress = state.choices.get("progress");
  return memo(threadsOf, session).filter(
    ({ row }) => (!progress || row.progress === progress) && matchesFilter("threads", row.name, row.action),
  );
}

/** @type {(session: Session) => VNode} */
export function threadList(session) {
  const all = memo(threadsOf, session);
  if (!all.length)
    return h(
      "section.card",
      null,
      emptyState("graph", "No threads", "They appear here as the orchestrator dispatches them."),
    );
  const [threads, more] = paged("thread rows", filteredThreads(session), 200);
  const counts = tally(all.map(({ row }) => row));
  const line = (/** @type {Thread} */ { row, batch, dispatches }) =>
    memo(
      threadLine,
      row,
      whyOf(row, batch, session.summary.status === "running"),
      dispatches,
      state.place.thread === row.name,
    );
  return h(
    "section.listing",
    { "aria-label": "Threads" },
    h(
      ".tools",
      null,
      filterBox("threads", "Filter threads"),
      chips("progress", [
        ["", "All", all.length],
        ...counts.map(
          ([progress, number]) => /** @type {[string, Child, number]} */ ([progress, wordFor(progress), number]),
        ),
      ]),
    ),
    h(".card.rows", null, threads.map(line), !threads.length && emptyState("graph", "No thread matches")),
    more,
  );
}

/** @type {(row: Row, why: string, dispatches: number, isChosen: boolean) => VNode} */
const threadLine = (row, why, dispatches, isChosen) =>
  h(
    "a.thread-row",
    { key: row.name, href: linkTo({ thread: row.name }), "data-name": row.name, "aria-current": isChosen },
    sign(row.progress),
    h(
      "span.name",
      null,
      h("b", null, row.name),
      dispatches > 1 && h("span.hint", null, plural(dispatches, "dispatch", "dispatches")),
    ),
    h("span.figure", null, tookOf(row)),
    h(
      "span.note",
      { class: isTroubled(row) ? toneOf(row.progress) : "" },
      isTroubled(row) ? [`${wordFor(row.progress)}: `, withCode(why)] : why || row.action,
    ),
  );
