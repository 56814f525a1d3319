// What is wanted, and how each criterion has turned out so far.

import { card, clamped, fold, followsEnd, withCode } from "./controls.js";
import { h } from "./dom.js";
import { clock, dotted, duration, plural } from "./format.js";
import { sign, toneOf, wordFor } from "./looks.js";
import { choose, state } from "./store.js";

/** How many results show as marks beside a criterion's name. */
const MOST_MARKS = 8;

/** @type {(session: Session) => VNode} */
export function objective({ job }) {
  const constraints = () =>
    h(
      "ul",
      null,
      job.constraints.map((text) => h("li", null, withCode(text))),
    );
  return h(
    "section.objective",
    { "aria-label": "Objective" },
    clamped("objective", job.objective, h("p.plain", null, withCode(job.objective.trim()))),
    job.constraints.length > 0 && fold("constraints", false, plural(job.constraints.length, "constraint"), constraints),
  );
}

/** @type {(session: Session) => VNode} */
export function criteriaCard(session) {
  const { job, checks, outcome } = session;
  /** @type {Map<string, Criterion["test"]>} */
  const tests = new Map(job.acceptance.map(({ name, test }) => [name, test]));
  // The runtime has results of its own, such as that for protected paths.
  for (const { name } of outcome?.criteria ?? []) if (!tests.has(name)) tests.set(name, {});
  const rows = [...tests].map(([name, test]) =>
    criterion(
      name,
      test,
      checks.filter(({ result }) => result.name === name),
      session,
    ),
  );
  const none = h("p.hint.none", null, "This job has no criteria, so its answer is not checked.");
  return card("Criteria", null, rows.length ? h(".criteria", null, rows) : none);
}

/** @type {(name: string, test: Criterion["test"], history: Checked[], session: Session) => VNode} */
function criterion(name, test, history, { step, summary }) {
  const latest = history.at(-1);
  const verdict = latest?.result.verdict ?? "not_checked";
  const isChecking = step === `checking ${name}`;
  const remark = latest?.baseline
    ? " before the work"
    : latest?.result.passed_before && verdict === "passed"
      ? ", as before the work"
      : "";
  const heading = [
    sign(isChecking ? "running" : verdict),
    h("b", null, name),
    history.length > 1 &&
      h(
        "span.marks",
        { "aria-hidden": true },
        history.slice(-MOST_MARKS).map(({ result }) => h("i", { class: toneOf(result.verdict) })),
      ),
    h(
      "span.outcome",
      { class: latest?.baseline || isChecking ? "idle" : toneOf(verdict) },
      isChecking ? "Checking" : wordFor(verdict) + (latest?.result.flaky ? ", flaky" : "") + remark,
    ),
  ];
  const isAtFault =
    summary.status === "not_accepted" && !latest?.baseline && ["failed", "could_not_run"].includes(verdict);
  return fold(`criterion ${name}`, isAtFault, heading, () => [testOf(test), results(name, history)]);
}

/** @type {(test: Criterion["test"]) => Child} */
function testOf({ command, check, prose }) {
  if (command)
    return h(
      "p.test",
      null,
      "Runs ",
      h("code", null, command.run),
      command.expect && [" and expects ", h("code", null, command.expect)],
    );
  if (check) return h("p.test", null, "Runs the check ", h("code", null, check));
  return prose && h("p.test", null, `An auditor judges: ${prose}`);
}

/** @type {(name: string, history: Checked[]) => Child} */
function results(name, history) {
  const key = `result ${name}`;
  const shown = history[state.choices.get(key)] ?? history.at(-1);
  if (!shown) return null;
  const first = history[0].baseline ? 0 : 1;
  const button = (/** @type {Checked} */ checked, /** @type {number} */ index) =>
    h(
      "button.chip",
      { type: "button", "aria-pressed": checked === shown, onclick: () => choose(key, index) },
      sign(checked.result.verdict),
      checked.baseline ? "Before" : `Check ${index + first}`,
    );
  return [
    h(
      ".chips",
      null,
      history.map(button),
      h("span.hint", null, dotted(clock(shown.at), duration(shown.result.millis))),
    ),
    h("pre.output", followsEnd, shown.result.output.trim() || "No output."),
  ];
}
