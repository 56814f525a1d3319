// The orchestrator's plan, what it and the user have said, and the box in which to say more.

import { clamped, fold, followsEnd, form, messageBox, paged, submit } from "./controls.js";
import { h, memo, prose } from "./dom.js";
import { clock, plural, sentence } from "./format.js";
import { icon } from "./looks.js";
import { request, sessionPath } from "./server.js";
import { linkTo, report } from "./store.js";
import { resume } from "./verdict.js";

const VOICES = { user: "You", orchestrator: "Orchestrator", runtime: "nac" };

/** @type {(session: Session) => VNode} */
export function chatPanel(session) {
  const { chat, batches, plan_html, step, summary } = session;
  const moments = [
    ...chat.map((said, index) => ({ at: said.at, draw: () => chatMessage(said, index) })),
    ...batches.map((batch) => ({ at: batch.started, draw: () => memo(batchMark, batch) })),
  ].sort((a, b) => a.at - b.at);
  const [latest, earlier] = paged("chat", moments.reverse(), 60, "earlier");
  const doing = step.startsWith("batch")
    ? `waiting for ${plural(summary.workers.length, "worker")}`
    : step || "starting";
  return h(
    "aside.panel.chat",
    { key: "chat", "aria-label": "Conversation" },
    h("header", null, h("h2", null, "Conversation")),
    plan_html &&
      h(
        ".plan",
        null,
        fold("plan", true, h("h3", null, "Plan"), () => prose(plan_html)),
      ),
    h(
      ".scroll",
      { ...followsEnd, role: "log", "aria-label": "Messages" },
      earlier,
      latest.reverse().map(({ draw }) => draw()),
      summary.status === "running" && h("p.doing", null, icon("spin"), sentence(doing)),
      !latest.length && summary.status !== "running" && h("p.hint", null, "Nothing was said."),
    ),
    composer(summary, undefined),
  );
}

/** @type {(batch: Batch) => VNode} */
const batchMark = ({ number, rows }) =>
  h("p.mark", { key: `batch ${number}` }, `Batch ${number} · ${plural(rows.size, "thread")}`);

/** @type {(said: Chat, index: number) => VNode} */
export function chatMessage({ at, voice, thread, text, html }, index) {
  const target = thread && [voice === "user" ? " to " : " on ", h("a", { href: linkTo({ thread }) }, thread)];
  return h(
    "article.said",
    { key: index, class: voice },
    h(
      "header",
      null,
      h("span", null, h("b", null, report && voice === "user" ? "User" : VOICES[voice]), target),
      h("time", null, clock(at)),
    ),
    clamped(`said ${index}`, text, html === null ? h("p.plain", null, text) : prose(html)),
  );
}

/**
 * Steers a live session, or one of its threads. A message to a stopped session's orchestrator resumes it.
 * @type {(summary: Summary, thread: string | undefined) => Child}
 */
export function composer({ id, status }, thread) {
  const steers = status === "running" || thread !== undefined;
  const act = async (/** @type {Record<string, string>} */ { text }) => {
    if (!steers) return resume(id, { message: text });
    const { running } = await request(sessionPath(id, "steer"), { text, thread });
    return running ? undefined : "Stored. It is delivered when the session resumes.";
  };
  const [label, verb] = steers
    ? [`Steer ${thread ?? "the orchestrator"}`, "Send"]
    : status === "waiting"
      ? ["Answer the question", "Send"]
      : ["Give it more to do", "Send and resume"];
  const hint = steers && status === "running" ? "Joins the next model call" : "";
  const body = (/** @type {boolean} */ isBusy) =>
    h(".composer", null, messageBox(label, true), h("footer", null, h("span.hint", null, hint), submit(verb, isBusy)));
  return !report && form(`say ${thread ?? ""}`, act, body);
}
