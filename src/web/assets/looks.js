// How each state looks: a word, a sign that needs no colour, and a tone.

import { h } from "./dom.js";
import { someOf } from "./format.js";

const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 0 0 0-12.5z";

/** Strokes on a grid of 16. */
const ICONS = {
  check: `${RING}M5.3 8.2l1.9 1.9l3.5-3.9`,
  cross: `${RING}M5.9 5.9l4.2 4.2M10.1 5.9l-4.2 4.2`,
  spin: "M8 1.75a6.25 6.25 0 1 1-6.25 6.25",
  ring: RING,
  clock: `${RING}M8 4.8V8l2.1 1.4`,
  half: `${RING}M8 2v12M10 2.6v10.8M12 3.8v8.4`,
  skip: `${RING}M3.7 12.3l8.6-8.6`,
  stop: `${RING}M6.5 6v4M9.5 6v4`,
  ask: `${RING}M6.3 6.4a1.75 1.75 0 1 1 2.4 1.6c-.5.25-.7.5-.7 1M8 11.2v.01`,
  alert: "M8 2.2l6.3 11H1.7zM8 6.7v2.7M8 11.3v.01",
  chevron: "M6 4l4 4l-4 4",
  close: "M4 4l8 8M12 4l-8 8",
  plus: "M8 3v10M3 8h10",
  keys: "M2 4.5h12v7.5H2zM5.5 9.7h5M4.5 7h.01M6.8 7h.01M9.2 7h.01M11.5 7h.01",
  lock: "M3.5 7.2h9v6.3h-9zM5.5 7V5a2.5 2.5 0 0 1 5 0v2",
  graph: "M2.5 8H4c4 0 3-4 7.5-4h2M4 8c4 0 3 4 7.5 4h2",
  file: "M4 2h5l3 3v9H4zM9 2v3h3",
};

/** @typedef {keyof typeof ICONS} Icon */

/** @type {Record<Status | Progress | Verdict, [word: string, icon: Icon, tone: string]>} */
const LOOKS = {
  pending: ["Pending", "ring", "idle"],
  running: ["Running", "spin", "busy"],
  waiting: ["Waiting", "clock", "warn"],
  finished: ["Finished", "check", "good"],
  unfinished: ["Unfinished", "half", "warn"],
  failed: ["Failed", "cross", "bad"],
  skipped: ["Skipped", "skip", "warn"],
  interrupted: ["Interrupted", "stop", "warn"],
  accepted: ["Accepted", "check", "good"],
  not_accepted: ["Not accepted", "cross", "bad"],
  limit: ["Stopped at a limit", "stop", "warn"],
  cancelled: ["Cancelled", "stop", "idle"],
  passed: ["Passed", "check", "good"],
  could_not_run: ["Could not run", "alert", "warn"],
  not_checked: ["Not checked", "ring", "idle"],
};

/** @typedef {keyof typeof LOOKS} Condition */

/** The order in which dispatches are counted and listed: what needs a look comes first. */
export const PROGRESSES = /** @type {Progress[]} */ (
  "failed unfinished interrupted skipped waiting running pending finished".split(" ")
);

/** @type {(condition: Condition) => string} */
export const wordFor = (condition) => LOOKS[condition][0];

/**
 * The classes that colour an element.
 * @type {(condition: Condition) => string}
 */
export const toneOf = (condition) => `${LOOKS[condition][2]} is-${condition}`;

/** @type {(name: Icon) => VNode} */
export const icon = (name) =>
  h("svg.icon", { class: `icon-${name}`, viewBox: "0 0 16 16", "aria-hidden": true }, h("path", { d: ICONS[name] }));

/** @type {(condition: Condition) => VNode} */
export const sign = (condition) =>
  h(
    "span.sign",
    { class: toneOf(condition), role: "img", "aria-label": wordFor(condition) },
    icon(LOOKS[condition][1]),
  );

/** @type {(condition: Condition) => VNode} */
export const badge = (condition) =>
  h("span.badge", { class: toneOf(condition) }, icon(LOOKS[condition][1]), wordFor(condition));

/**
 * Two words mean more of a session than of a dispatch.
 * @type {(status: Status) => VNode}
 */
export function statusBadge(status) {
  if (status === "waiting") return h("span.badge.warn", null, icon("ask"), "Needs your answer");
  return status === "finished" ? h("span.badge.idle", null, icon("check"), "Finished, not checked") : badge(status);
}

/** @type {(row: Row) => boolean} */
export const isTroubled = ({ progress }) => !["pending", "running", "finished"].includes(progress);

/**
 * What a dispatch is doing, or why it is not.
 * @type {(row: Row, batch: Batch, isRunning: boolean) => string}
 */
export function whyOf(row, batch, isRunning) {
  if (row.progress === "interrupted") return row.note || "the run stopped under it";
  if (row.progress !== "pending") return row.note || (row.progress === "running" ? "starting" : "");
  if (!isRunning) return "starts on resume";
  const awaited = row.after.filter((name) => batch.rows.get(name)?.ended == null);
  return awaited.length ? `waits for ${someOf(awaited, 2)}` : "waits for a slot";
}

/** @type {(rows: Iterable<Row>) => [Progress, number][]} */
export function tally(rows) {
  const counts = new Map(PROGRESSES.map((progress) => [progress, 0]));
  for (const { progress } of rows) counts.set(progress, (counts.get(progress) ?? 0) + 1);
  return [...counts].filter(([, number]) => number);
}
