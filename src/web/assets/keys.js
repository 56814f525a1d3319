// The keyboard's shortcuts, and the sheet that lists them.

import { h } from "./dom.js";
import { TABS } from "./session.js";
import { linkTo, report, state } from "./store.js";
import { filteredThreads } from "./threads.js";

/** @type {(changes: Record<string, string | undefined>) => void} */
const go = (changes) => void (location.hash = linkTo(changes));

/** @type {(selector: string) => void} */
function focusOn(selector) {
  const all = /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll(selector));
  [...all].findLast((element) => element.offsetWidth)?.focus();
}

/** @type {(by: number) => void} */
function moveBy(by) {
  if (state.session) {
    const names = filteredThreads(state.session).map(({ row }) => row.name);
    const thread = names[names.indexOf(state.place.thread ?? "") + by];
    return thread === undefined ? undefined : go({ thread });
  }
  const rows = /** @type {HTMLElement[]} */ ([...document.querySelectorAll("a.session-row, a.choice")]);
  rows[rows.indexOf(/** @type {HTMLElement} */ (document.activeElement)) + by]?.focus();
}

/** @type {{keys: string[], does: string, act: (key: string) => void, needsServer?: boolean}[]} */
const SHORTCUTS = [
  { keys: ["j", "k"], does: "Next or previous thread or session", act: (key) => moveBy(key === "j" ? 1 : -1) },
  {
    keys: ["1", "2", "3"],
    does: "Overview, threads or changes",
    act: (key) => state.session && go({ tab: Object.keys(TABS)[+key - 1] }),
  },
  { keys: ["/"], does: "Filter the list", act: () => focusOn(".filter") },
  { keys: ["m"], does: "Write a message", act: () => focusOn(".message"), needsServer: true },
  { keys: ["s"], does: "All sessions", act: () => (location.hash = ""), needsServer: true },
  { keys: ["n"], does: "New job", act: () => (location.hash = "start="), needsServer: true },
  {
    keys: ["Escape"],
    does: "Leave a field, or close the thread",
    act: () => state.place.thread === undefined || go({ thread: undefined }),
  },
  { keys: ["?"], does: "This list", act: () => document.getElementById("keys")?.togglePopover() },
];

const USABLE = SHORTCUTS.filter(({ needsServer }) => !(needsServer && report));

/** @type {(event: KeyboardEvent) => void} */
export function onKey(event) {
  const target = /** @type {HTMLElement} */ (event.target);
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector(":popover-open")) return;
  if (target.matches("input, textarea, select")) return event.key === "Escape" ? target.blur() : undefined;
  const shortcut = USABLE.find(({ keys }) => keys.includes(event.key));
  if (!shortcut) return;
  event.preventDefault();
  shortcut.act(event.key);
}

export const KEY_SHEET = h(
  ".dialog",
  { id: "keys", popover: "", role: "dialog", "aria-label": "Keyboard shortcuts" },
  h("h2", null, "Keyboard shortcuts"),
  h(
    "dl",
    null,
    USABLE.map(({ keys, does }) => [
      h("dt", null, does),
      h(
        "dd",
        null,
        keys.map((key) => h("kbd", null, key)),
      ),
    ]),
  ),
);
