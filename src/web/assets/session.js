// The page of one session.

import { batchList } from "./batches.js";
import { changeList } from "./changes.js";
import { chatPanel } from "./chat.js";
import { form, meter, shares } from "./controls.js";
import { criteriaCard, objective } from "./criteria.js";
import { h, memo } from "./dom.js";
import { count, dollars, duration, tokensOf } from "./format.js";
import { icon, statusBadge, tally } from "./looks.js";
import { request, sessionPath } from "./server.js";
import { spendingCard } from "./spending.js";
import { activeTime, linkTo, redraw, report, state } from "./store.js";
import { threadPanel } from "./thread.js";
import { threadList, threadsOf } from "./threads.js";
import { verdictBanner } from "./verdict.js";

/** The last is a tab only where there is no room for it at the side. */
export const TABS = { overview: "Overview", threads: "Threads", changes: "Changes", chat: "Chat" };

/** A card's border and padding, both sides together. */
const CARD_INSET = 34;

const measure = new ResizeObserver(([{ contentRect }]) => {
  if (!contentRect.width) return;
  state.width = Math.floor(contentRect.width) - CARD_INSET;
  redraw();
});

/** @type {(session: Session) => VNode} */
export function sessionPage(session) {
  const { tab = "overview", thread } = state.place;
  const overview = () => [
    objective(session),
    verdictBanner(session),
    figures(session),
    h(".pair", null, criteriaCard(session), spendingCard(session)),
    batchList(session),
  ];
  const tabLink = (/** @type {string[]} */ [name, label]) =>
    h(
      "a",
      {
        class: `tab-${name}`,
        href: linkTo({ tab: name === "overview" ? undefined : name }),
        "aria-current": name === tab && "page",
      },
      label,
      name === "threads" && h("span.count", null, memo(threadsOf, session).length.toLocaleString("en")),
    );
  return h(
    ".session",
    {
      key: session.summary.id,
      class: `at-${tab in TABS ? tab : "overview"} ${thread === undefined ? "" : "has-thread"}`,
    },
    h(
      "main",
      null,
      heading(session.summary),
      h("nav.tabs", { "aria-label": "Views" }, Object.entries(TABS).map(tabLink)),
      h(
        ".view",
        { drawn: watchWidth },
        tab === "threads" ? threadList(session) : tab === "changes" ? changeList(session) : overview(),
      ),
    ),
    chatPanel(session),
    thread !== undefined && threadPanel(session, thread),
  );
}

/** @type {Element | undefined} */
let measured;

/** @type {(element: Element) => void} */
function watchWidth(element) {
  if (measured === element) return;
  measure.disconnect();
  measure.observe((measured = element));
}

/** @type {(summary: Summary) => VNode} */
function heading({ id, title, status, directory, settings }) {
  const models = [...new Set(Object.values(settings.models))].join(", ");
  const folder = h("span", { title: directory }, `in ${directory.split("/").at(-1)}/`);
  const facts = [h("code", null, id), folder, settings.branch && `branch ${settings.branch}`, models];
  return h(
    "header.heading",
    null,
    h(
      ".title",
      null,
      h("h1", null, title),
      h("span", { role: "status" }, statusBadge(status)),
      !report && status === "running" && cancelButton(id),
    ),
    h(
      "p.about",
      null,
      facts.filter(Boolean).map((fact) => h("span", null, fact)),
      !settings.sandbox && h("span.warn", null, "no sandbox"),
    ),
  );
}

/** @type {(id: string) => Child} */
function cancelButton(id) {
  const cancel = async () => void (await request(sessionPath(id, "cancel"), {}));
  const body = (/** @type {boolean} */ isBusy) => [
    h("h2", null, "Cancel this run?"),
    h("p", null, "Active workers and kept processes are stopped. Finished work stays, and you can resume later."),
    h(
      "footer",
      null,
      h("button.button", { type: "button", popovertarget: "cancel", autofocus: true }, "Keep running"),
      h("button.button.danger", { "aria-disabled": isBusy }, isBusy && icon("spin"), "Stop the run"),
    ),
  ];
  return [
    h("button.button.cancel", { popovertarget: "cancel" }, "Cancel"),
    h(
      ".dialog",
      { id: "cancel", popover: "", role: "dialog", "aria-label": "Cancel this run?" },
      form("cancel", cancel, body),
    ),
  ];
}

/** @type {(session: Session) => VNode} */
function figures(session) {
  const { criteria, spent, settings } = session.summary;
  const counts = tally(session.batches.flatMap((batch) => [...batch.rows.values()]));
  const [dispatches, finished] = [
    counts.reduce((sum, [, number]) => sum + number, 0),
    new Map(counts).get("finished") ?? 0,
  ];
  const passed = criteria.filter(([, verdict]) => verdict === "passed").length;
  /** @type {(label: string, value: Child, of: Child, bar: Child) => VNode} */
  const figure = (label, value, of, bar) =>
    h("div", null, h("dt", null, label), h("dd", null, h("b", null, value), h("span", null, of), bar));
  /** @type {(label: string, used: number, limit: number | null, write: (amount: number) => string) => VNode} */
  const limited = (label, used, limit, write) =>
    figure(
      label,
      write(used),
      limit === null ? "no limit" : `of ${write(limit)}`,
      meter(limit === null ? 0 : used, limit ?? 1),
    );
  const inTokens = spent.unpriced || (settings.cost_limit === null && settings.token_limit !== null);
  return h(
    "dl.figures",
    null,
    figure(
      "Criteria",
      criteria.length ? passed : "None",
      criteria.length > 0 && `of ${criteria.length} pass`,
      shares(criteria.map(([, verdict]) => [verdict, 1])),
    ),
    figure(
      "Dispatches",
      finished.toLocaleString("en"),
      `of ${dispatches.toLocaleString("en")} finished`,
      shares(counts.toReversed()),
    ),
    limited("Time", activeTime(session), session.job.time_limit, duration),
    inTokens
      ? limited("Tokens", tokensOf(spent), settings.token_limit, count)
      : limited("Cost", spent.dollars, settings.cost_limit, dollars),
  );
}
