// The job's diff, file by file.

import { emptyState, errorNote, fold, paged } from "./controls.js";
import { h, memo } from "./dom.js";
import { plural } from "./format.js";
import { request, resource, sessionPath } from "./server.js";
import { report } from "./store.js";
import { changeMark } from "./thread.js";

/**
 * @typedef {{kind: "added" | "removed" | "same" | "hunk", text: string, old?: number, now?: number}} Line
 * @typedef {{name: string, change: Change, added: number, removed: number, lines: Line[]}} Patch
 */

/** Files are open at first until they come to so many lines. */
const OPEN_LINES = 1500;

/** @type {(diff: Diff) => Patch[]} */
function patchesOf({ text }) {
  return `\n${text}`
    .split("\ndiff --git ")
    .slice(1)
    .map((part) => {
      const [title, ...rest] = part.replace(/\n$/, "").split("\n");
      // The title holds the name twice: `a/NAME b/NAME`.
      const name = title.slice((title.length + 1) / 2).replace(/^"?b\/|"$/g, "");
      /** @type {Patch} */
      const file = { name, change: "modified", added: 0, removed: 0, lines: [] };
      let [old, now, isInHunk] = [0, 0, false];
      for (const line of rest) {
        const [hunk, text] = [line.match(/^@@ -(\d+)\S* \+(\d+)/), line.slice(1).replace(/\r$/, "")];
        if (hunk) [old, now, isInHunk] = [+hunk[1], +hunk[2], true];
        if (isInHunk && line[0] === "+") (file.added++, file.lines.push({ kind: "added", text, now: now++ }));
        else if (isInHunk && line[0] === "-") (file.removed++, file.lines.push({ kind: "removed", text, old: old++ }));
        else if (isInHunk && line[0] === " ") file.lines.push({ kind: "same", text, old: old++, now: now++ });
        else if (line.startsWith("new file")) file.change = "added";
        else if (line.startsWith("deleted file")) file.change = "deleted";
        else if (!/^(---|\+\+\+) /.test(line)) file.lines.push({ kind: "hunk", text: line });
      }
      return file;
    });
}

/** @type {(session: Session) => Child} */
export function changeList({ summary }) {
  const load = async () => /** @type {Diff} */ (report?.diff ?? (await request(sessionPath(summary.id, "diff"))));
  const { value: diff, error } = resource("diff", `${summary.dispatches} ${summary.status}`, load);
  if (!diff) return errorNote(error) || h("p.hint.none", null, "Loading the diff…");
  const all = memo(patchesOf, diff);
  if (!all.length) {
    return h(
      "section.card",
      null,
      emptyState("file", "No changes", "What workers change in the workspace appears here."),
    );
  }
  const [files, more] = paged("patches", all, 100);
  const total = (/** @type {"added" | "removed"} */ kind) => all.reduce((sum, file) => sum + file[kind], 0);
  let lines = 0;
  return h(
    "section.listing",
    { "aria-label": "Changes" },
    errorNote(error),
    h(
      "p.tools",
      null,
      h("b", null, `${plural(all.length, "file")} changed`),
      lineCounts(total("added"), total("removed")),
    ),
    diff.cut &&
      h(
        "p.cause.warn",
        null,
        "The diff is too long to show in full. ",
        h("code", null, `nac diff -s ${summary.id}`),
        " prints all of it.",
      ),
    files.map((file) => patchCard(file, (lines += file.lines.length) <= OPEN_LINES)),
    more,
  );
}

/** @type {(added: number, removed: number) => VNode} */
const lineCounts = (added, removed) =>
  h("span.line-counts", null, h("span.good", null, `+${added}`), h("span.bad", null, `−${removed}`));

/** @type {(file: Patch, isOpenAtFirst: boolean) => VNode} */
function patchCard(file, isOpenAtFirst) {
  const heading = [changeMark(file.change), h("code", null, file.name), lineCounts(file.added, file.removed)];
  const body = () => {
    const [lines, more] = paged(`lines ${file.name}`, file.lines, OPEN_LINES);
    return [memo(patchLines, file, lines.length), more];
  };
  return h(
    ".card.patch",
    { key: `${file.change} ${file.name}` },
    fold(`patch ${file.name}`, isOpenAtFirst, heading, body),
  );
}

/** @type {(file: Patch, most: number) => VNode} */
const patchLines = (file, most) =>
  h(
    ".lines",
    { tabindex: 0 },
    file.lines
      .slice(0, most)
      .map(({ kind, text, old, now }) =>
        h("div", { class: kind, "data-old": old, "data-now": now }, h("span", null, text)),
      ),
  );
