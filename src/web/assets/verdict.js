// How the last run ended, and the way on from there: an answer, a higher limit, or simply resuming.

import { clamped, form, messageBox, submit, withCode } from "./controls.js";
import { h, prose } from "./dom.js";
import { sentence } from "./format.js";
import { icon, sign } from "./looks.js";
import { request, sessionPath } from "./server.js";
import { report } from "./store.js";

/** @type {Record<Exclude<Status, "running">, [title: string, tone: string]>} */
const VERDICTS = {
  accepted: ["Every criterion passed", "good"],
  finished: ["Finished, with no criteria to check", "idle"],
  not_accepted: ["The work was not accepted", "bad"],
  limit: ["A limit was reached", "warn"],
  failed: ["The run failed", "bad"],
  waiting: ["The orchestrator has a question", "warn"],
  cancelled: ["The run was cancelled", "idle"],
  interrupted: ["The run was interrupted", "warn"],
};

/** @type {(id: string, order: {message?: string, model?: string, limits?: Record<string, string>}) => Promise<void>} */
export async function resume(id, order) {
  await request(sessionPath(id, "resume"), order);
}

/** @type {(session: Session) => Child} */
export function verdictBanner({ summary, outcome, waiting }) {
  const { status, reason } = summary;
  if (status === "running") {
    return (
      waiting &&
      h(
        "section.verdict.warn",
        { role: "status" },
        sign("waiting"),
        h("div", null, h("h2", null, "The run is waiting"), h("p.reason", null, waiting)),
      )
    );
  }
  const [title, tone] = VERDICTS[status];
  const isAsking = status === "waiting";
  return h(
    "section.verdict",
    { class: tone, "aria-label": "Outcome" },
    isAsking ? h("span.sign", null, icon("ask")) : sign(status),
    h(
      "div",
      null,
      h("h2", null, title),
      !isAsking && reason && h("p.reason", null, withCode(sentence(reason))),
      outcome?.html && !isAsking && h("h3", null, "The orchestrator's answer"),
      outcome?.html && (isAsking ? prose(outcome.html) : clamped("answer", outcome.answer ?? "", prose(outcome.html))),
      outcome?.notes?.map((note) => h("p.reason.hint", null, h("b", null, "Note: "), withCode(note))),
      !report && wayOn(summary),
    ),
  );
}

/** @type {(summary: Summary) => Child} */
function wayOn(summary) {
  const { id, status, limit } = summary;
  /** @type {(act: Parameters<typeof form>[1], label: string, field?: Child) => VNode} */
  const row = (act, label, field) =>
    form(`resume ${status}`, act, (isBusy) => h(".inline", null, field, submit(label, isBusy)));
  if (status === "accepted" || status === "finished") return null;
  if (status === "waiting")
    return row(({ text }) => resume(id, { message: text }), "Answer", messageBox("Your answer", true));
  if (status === "not_accepted") {
    return row(
      ({ text }) => resume(id, { message: text.trim() || undefined }),
      "Try again",
      messageBox("What to do differently", false),
    );
  }
  if (status === "limit" && limit) {
    const field = h(
      "label",
      null,
      `New ${limit} limit`,
      h("input", { name: "value", required: true, value: raisedLimit(summary) }),
    );
    return row(({ value }) => resume(id, { limits: { [limit]: value } }), "Resume", field);
  }
  const model = h(
    "label",
    null,
    "Model",
    h("input.wide", { name: "model", placeholder: summary.settings.models.orchestrator }),
  );
  return row(({ model }) => resume(id, { model: model?.trim() || undefined }), "Resume", status === "failed" && model);
}

/**
 * A value that leaves about as much room again.
 * @type {(summary: Summary) => string}
 */
function raisedLimit({ limit, settings, active }) {
  if (limit === "time") return `${Math.ceil(active / 30_000)}m`;
  return String(Math.ceil(2 * ((limit === "cost" ? settings.cost_limit : settings.token_limit) ?? 0)));
}
