// One thread: each of its dispatches, with the episode and its evidence, or what its worker is doing now.

import { chatMessage, composer } from "./chat.js";
import { clamped, emptyState, errorNote, followsEnd, paged, withCode } from "./controls.js";
import { h, prose } from "./dom.js";
import { costOf, dotted, duration, someOf } from "./format.js";
import { badge, icon, sign, toneOf, whyOf, wordFor } from "./looks.js";
import { request, resource, sessionPath } from "./server.js";
import { linkTo, presentOf, report } from "./store.js";

/**
 * The thread's dispatches in full, by batch. Only those that changed are asked for again.
 * @typedef {{revision: number, details: Map<number, Detail>}} Details
 * @type {(id: string, name: string, revision: number) => {value?: Details, error?: string}}
 */
const detailsOf = (id, name, revision) =>
  resource(`thread ${name}`, revision, async (last) => {
    const query = new URLSearchParams({ name, since: String(last && last.revision < revision ? last.revision : 0) });
    /** @type {Detail[]} */
    const news =
      report?.details.filter(({ dispatch }) => dispatch.name === name) ??
      (await request(sessionPath(id, `thread?${query}`)));
    const details = new Map(last?.details);
    for (const detail of news) details.set(detail.batch, detail);
    return { revision, details };
  });

/** @type {(session: Session, name: string) => VNode} */
export function threadPanel(session, name) {
  const batches = session.batches.filter((batch) => batch.rows.has(name));
  const latest = batches.at(-1)?.rows.get(name);
  const { value, error } = latest ? detailsOf(session.summary.id, name, latest.revision) : {};
  const [shown, earlier] = paged(`dispatches ${name}`, batches.toReversed(), 10, "earlier");
  const said = session.chat.flatMap((said, index) => (said.thread === name ? chatMessage(said, index) : []));
  return h(
    "aside.panel.thread",
    { key: `thread ${name}`, "aria-label": `Thread ${name}`, tabindex: -1 },
    h(
      "header",
      null,
      h("h2", null, name),
      latest && badge(latest.progress),
      h(
        "a.button.quiet",
        { href: linkTo({ thread: undefined }), "aria-label": "Close the thread", title: "Close (Esc)" },
        icon("close"),
      ),
    ),
    h(
      ".scroll",
      { tabindex: 0 },
      errorNote(error),
      !latest && emptyState("graph", "No such thread", "Nothing has been dispatched under this name."),
      shown.map((batch) => dispatchView(session, batch, value?.details.get(batch.number))),
      earlier,
      said.length > 0 && h("section.dispatch", { key: "said" }, h("h3", null, "Messages"), said.slice(-50)),
    ),
    latest && composer(session.summary, name),
  );
}

/** @type {(session: Session, batch: Batch, detail: Detail | undefined) => Child} */
function dispatchView(session, batch, detail) {
  const row = detail && batch.rows.get(detail.dispatch.name);
  if (!detail || !row) return null;
  const { action, threads = [], skills = [], read_only, light, check, hold, on } = detail.dispatch;
  const took = row.started !== null && duration((row.ended ?? presentOf(session)) - row.started);
  const traits = dotted(
    read_only && "read-only",
    light && "light model",
    hold && "hold",
    check && `check: ${check}`,
    on && `on ${on}`,
    skills.length > 0 && `skills: ${skills.join(", ")}`,
  );
  const [sources, moreSources] = paged(`sources ${batch.number} ${row.name}`, threads, 12);
  const isTold = row.progress === "running" || row.progress === detail.entries.at(-1)?.ending;
  return h(
    "section.dispatch",
    { key: batch.number },
    h(
      "header",
      null,
      sign(row.progress),
      h("b", null, `Batch ${batch.number}`),
      h("span.hint", null, dotted(took, costOf(row.spent), traits)),
    ),
    h("blockquote", null, clamped(`action ${batch.number} ${row.name}`, action, h("p.plain", null, withCode(action)))),
    threads.length > 0 &&
      h(
        "p.sources",
        null,
        "Reads",
        sources.map((thread) => h("a", { href: linkTo({ thread }) }, thread)),
        moreSources,
      ),
    !isTold && cause(row.progress, whyOf(row, batch, session.summary.status === "running")),
    row.ended === null && row.started !== null && activity(row, detail),
    detail.entries.toReversed().map((entry, index) => entryView(entry, `${batch.number} ${row.name} ${index}`)),
  );
}

/** @type {(progress: Progress, why: string) => VNode} */
const cause = (progress, why) =>
  h("p.cause", { class: toneOf(progress) }, h("b", null, `${wordFor(progress)}: `), withCode(why));

/** @type {(row: Row, detail: Detail) => Child} */
function activity(row, { calls, output }) {
  const line = (/** @type {Detail["calls"][0]} */ { tool, args, failed }) =>
    h(
      "li",
      null,
      sign(failed === null ? "running" : failed ? "failed" : "finished"),
      h("b", null, tool),
      h("code", { title: args }, args),
    );
  const isThinking = row.progress === "running" && calls.every(({ failed }) => failed !== null);
  return [
    h("h3", null, "Activity"),
    h(
      "ul.facts",
      null,
      calls.map(line),
      isThinking && h("li", null, sign("running"), h("span.hint", null, "Thinking")),
    ),
    output && h("pre.output.live", { ...followsEnd, "aria-label": "Command output" }, output),
  ];
}

/** @type {(entry: Entry, key: string) => Child} */
function entryView({ ending, reason, html, evidence }, key) {
  const [files, moreFiles] = paged(`files ${key}`, evidence.files, 20);
  const [commands, moreCommands] = paged(`commands ${key}`, evidence.commands.toReversed(), 12, "earlier");
  const file = (/** @type {Entry["evidence"]["files"][0]} */ { path, change, ignored_files, or_by }) =>
    h(
      "li",
      null,
      changeMark(change),
      h("code.whole", null, path),
      ignored_files !== undefined &&
        h("span.hint", null, `${ignored_files} ignored ${ignored_files === 1 ? "file" : "files"}`),
      or_by && h("span.hint", null, `or by ${someOf(or_by, 2)}`),
    );
  const command = (/** @type {Entry["evidence"]["commands"][0]} */ { command, code }) =>
    h(
      "li",
      null,
      h("code.whole", null, command),
      h("span.exit", { class: code === 0 ? "good" : "bad" }, code === null ? "did not end" : `exit ${code}`),
    );
  return [
    reason && cause(ending, reason),
    html !== null && [h("h3", null, "Episode", h("span", null, "model-written")), prose(html)],
    ending !== "skipped" && [
      h("h3", null, "Evidence", h("span", null, "seen by nac")),
      !files.length &&
        h("p.hint", null, commands.length ? "No files changed." : "No files changed, and no commands ran."),
      evidence.held && h("p.cause.warn", null, "These changes were held, not landed."),
      files.length > 0 && [h("ul.facts", null, files.map(file)), moreFiles],
      evidence.notes?.map((note) => h("p.hint", null, withCode(note))),
      commands.length > 0 && [moreCommands, h("ul.facts.commands", null, commands.reverse().map(command))],
    ],
  ];
}

/** @type {(change: Change) => VNode} */
export const changeMark = (change) =>
  h(
    "span.change",
    {
      class: { added: "good", modified: "warn", deleted: "bad" }[change],
      title: change,
      role: "img",
      "aria-label": change,
    },
    change[0].toUpperCase(),
  );
