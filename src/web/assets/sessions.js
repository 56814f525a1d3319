// The list of all sessions.

import { chips, emptyState, filterBox, matchesFilter, paged, shares, withCode } from "./controls.js";
import { h } from "./dom.js";
import { ago, costOf, duration, plural } from "./format.js";
import { statusBadge } from "./looks.js";
import { state } from "./store.js";

/** @type {[key: string, label: string, statuses: Status[]][]} */
const GROUPS = [
  ["running", "Running", ["running"]],
  ["stopped", "Needs you", ["waiting", "limit", "not_accepted", "failed", "interrupted"]],
  ["done", "Done", ["accepted", "finished", "cancelled"]],
];

/** @type {(sessions: Summary[]) => VNode} */
export function sessionsPage(sessions) {
  if (!sessions.length) {
    const start = h("a.button.primary", { href: "#start=" }, "Start a job");
    const text = [
      "Jobs show up here however they are started, for example with ",
      h("code", null, "nac job job.yaml"),
      ".",
    ];
    return h("main.page", null, emptyState("graph", "No sessions yet", text, start));
  }
  const within = (/** @type {Status[] | undefined} */ statuses) =>
    sessions.filter(({ status }) => statuses?.includes(status) ?? true);
  const group = GROUPS.find(([key]) => key === state.choices.get("group"));
  const matching = within(group?.[2]).filter(({ id, title, directory }) =>
    matchesFilter("sessions", id, title, directory),
  );
  const [shown, more] = paged("session rows", matching, 100);
  const groups = GROUPS.map(
    ([key, label, statuses]) => /** @type {[string, string, number]} */ ([key, label, within(statuses).length]),
  );
  const columns = ["Job", "Status", "Criteria", "Time", "Spent", "Updated"].map((label) => h("span", null, label));
  return h(
    "main.page.listing",
    null,
    h("h1", null, "Sessions"),
    h(
      ".tools",
      null,
      filterBox("sessions", "Filter sessions"),
      chips("group", [["", "All", sessions.length], ...groups]),
    ),
    h(
      ".card.rows",
      null,
      h(".session-row.columns", { "aria-hidden": true }, columns),
      shown.map(sessionLine),
      !shown.length && emptyState("graph", "No session matches"),
    ),
    more,
  );
}

/** @type {(summary: Summary) => VNode} */
function sessionLine({ id, title, directory, status, reason, criteria, workers, active, spent, updated }) {
  const passed = criteria.filter(([, verdict]) => verdict === "passed").length;
  const note = status === "running" ? workers.length > 0 && `${plural(workers.length, "worker")} active` : reason;
  return h(
    "a.session-row",
    { key: id, href: `#${new URLSearchParams({ session: id })}` },
    h("span.job", null, h("b", null, title), h("small", null, h("code", null, id), ` · ${directory}`)),
    h("span.status", null, statusBadge(status), note && h("small", { title: note }, withCode(note))),
    h(
      "span.passing",
      null,
      criteria.length ? [shares(criteria.map(([, verdict]) => [verdict, 1])), `${passed}/${criteria.length}`] : "–",
    ),
    h("span.figure", null, duration(active)),
    h("span.figure", null, costOf(spent) || "–"),
    h("span.figure", null, ago(Date.now() - updated)),
  );
}
