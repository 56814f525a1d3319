// The small parts that several views share.

import { h } from "./dom.js";
import { percent } from "./format.js";
import { icon, toneOf } from "./looks.js";
import { choose, redraw, state } from "./store.js";

/** @type {(title: string, aside: Child, ...body: Child[]) => VNode} */
export const card = (title, aside, ...body) =>
  h("section.card", { key: title, "aria-label": title }, h("header", null, h("h2", null, title), aside), body);

/** @type {(name: import("./looks.js").Icon, title: string, ...text: Child[]) => VNode} */
export const emptyState = (name, title, ...text) =>
  h(
    ".empty",
    null,
    icon(name),
    h("h2", null, title),
    text.map((part) => h("p", null, part)),
  );

/**
 * One of nac's own messages, in which backticks mark code.
 * @type {(text: string) => Child}
 */
export const withCode = (text) =>
  text.split(/`([^`\n]+)`/).map((part, index) => (index % 2 ? h("code", null, part) : part));

/** @type {(message: string | undefined) => Child} */
export const errorNote = (message) => message && h("pre.error", { role: "alert" }, message);

/**
 * A heading that opens and closes. Its body is made only while it is open.
 * @type {(key: string, isOpenAtFirst: boolean, heading: Child, body: () => Child) => VNode}
 */
export function fold(key, isOpenAtFirst, heading, body) {
  const isOpen = state.choices.get(key) ?? isOpenAtFirst;
  const props = { type: "button", "aria-expanded": isOpen, onclick: () => choose(key, !isOpen) };
  return h(
    ".fold",
    { key },
    h("button.fold-head", props, heading, icon("chevron")),
    isOpen && h(".fold-body", null, body()),
  );
}

/**
 * `content`, cut to a few lines if `text` is long, with a button for the rest.
 * @type {(key: string, text: string, content: VNode) => VNode}
 */
export function clamped(key, text, content) {
  if (text.length < 520 && text.split("\n").length < 10) return content;
  const isOpen = state.choices.get(key) ?? false;
  const props = { type: "button", "aria-expanded": isOpen, onclick: () => choose(key, !isOpen) };
  return h(
    ".clamp",
    null,
    h("div", { class: isOpen ? "" : "cut" }, content),
    h("button.more", props, isOpen ? "Show less" : "Show all"),
  );
}

/**
 * The first of `items`, and a button that shows `step` more.
 * @type {<T>(key: string, items: T[], step: number, noun?: string) => [T[], Child]}
 */
export function paged(key, items, step, noun = "more") {
  const most = state.choices.get(key) ?? step;
  const left = items.length - most;
  const label = `Show ${Math.min(step, left)} ${noun}${left > step ? ` (${left.toLocaleString("en")} left)` : ""}`;
  const props = { type: "button", onclick: () => choose(key, most + step) };
  return [items.slice(0, most), left > 0 && h("button.more", props, label)];
}

/**
 * A bar with a share for each state.
 * @type {(counts: [import("./looks.js").Condition, number][]) => VNode}
 */
export const shares = (counts) =>
  h(
    "span.shares",
    { "aria-hidden": true },
    counts.map(([condition, number]) => h("i", { class: toneOf(condition), style: `flex:${number}` })),
  );

/**
 * A bar for how much of a limit is used.
 * @type {(used: number, limit: number) => VNode}
 */
export const meter = (used, limit) =>
  h(
    "span.meter",
    { class: used > 0.8 * limit ? "warn" : "", "aria-hidden": true },
    h("i", { style: `width:${percent(Math.min(used, limit), limit)}` }),
  );

/** @type {(key: string, label: string) => VNode} */
export const filterBox = (key, label) =>
  h("input.filter", {
    type: "search",
    placeholder: label,
    "aria-label": label,
    oninput: (/** @type {any} */ event) => choose(key, event.target.value),
    drawn: (/** @type {HTMLInputElement} */ input) =>
      input !== document.activeElement && (input.value = state.choices.get(key) ?? ""),
  });

/**
 * Whether any of `texts` holds what was typed into the filter box.
 * @type {(key: string, ...texts: string[]) => boolean}
 */
export function matchesFilter(key, ...texts) {
  const wanted = (state.choices.get(key) ?? "").trim().toLowerCase();
  return !wanted || texts.some((text) => text.toLowerCase().includes(wanted));
}

/**
 * Buttons of which one is pressed; the empty value stands for all.
 * @type {(key: string, options: [value: string, label: Child, count?: number][]) => VNode}
 */
export const chips = (key, options) =>
  h(
    ".chips",
    null,
    options.map(([value, label, number]) => {
      const props = {
        key: value,
        type: "button",
        "aria-pressed": (state.choices.get(key) ?? "") === value,
        onclick: () => choose(key, value),
      };
      return h("button.chip", props, label, number !== undefined && h("span.count", null, number.toLocaleString("en")));
    }),
  );

/**
 * A form that calls `act` with its fields, once at a time. It is cleared on success, and shows what `act` returns; on
 * failure it keeps what was typed, and shows why.
 * @typedef {(fields: Record<string, string>) => Promise<string | void>} Act
 * @type {(key: string, act: Act, body: (isBusy: boolean) => Child) => VNode}
 */
export function form(key, act, body) {
  const { busy = false, error, done } = state.forms.get(key) ?? {};
  const onsubmit = async (/** @type {any} */ event) => {
    event.preventDefault();
    const { forms } = state;
    if (forms.get(key)?.busy) return;
    forms.set(key, { busy: true });
    redraw();
    try {
      const done = await act(/** @type {any} */ (Object.fromEntries(new FormData(event.target))));
      forms.set(key, { done: done ?? undefined });
      event.target.reset();
    } catch (error) {
      forms.set(key, { error: /** @type {Error} */ (error).message });
    }
    redraw();
  };
  return h(
    "form",
    { key, onsubmit, "aria-busy": busy },
    body(busy),
    errorNote(error),
    done && h("p.hint", { role: "status" }, done),
  );
}

/**
 * A box for a message, in which Enter sends and Shift+Enter breaks the line.
 * @type {(label: string, isRequired: boolean) => VNode}
 */
export const messageBox = (label, isRequired) =>
  h("textarea.message", {
    name: "text",
    rows: 2,
    required: isRequired,
    placeholder: label,
    "aria-label": label,
    onkeydown: (/** @type {any} */ event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      if (event.target.value.trim()) event.target.form.requestSubmit();
    },
  });

/** @type {(label: string, isBusy: boolean) => VNode} */
export const submit = (label, isBusy) =>
  h("button.button.primary", { "aria-disabled": isBusy }, isBusy && icon("spin"), label);

/** @type {WeakSet<Element>} */
const scrolledBack = new WeakSet();

/** Props that keep an element scrolled to its end, unless the user has scrolled back. */
export const followsEnd = {
  tabindex: 0,
  onscroll: (/** @type {any} */ { target }) =>
    target.scrollHeight - target.scrollTop - target.clientHeight > 40
      ? scrolledBack.add(target)
      : scrolledBack.delete(target),
  drawn: (/** @type {Element} */ element) =>
    queueMicrotask(() => scrolledBack.has(element) || (element.scrollTop = element.scrollHeight)),
};
