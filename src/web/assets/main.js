// Starts the page: follows the address, listens to the server for what is shown, and draws.

import { emptyState, withCode } from "./controls.js";
import { h, patch } from "./dom.js";
import { KEY_SHEET, onKey } from "./keys.js";
import { icon } from "./looks.js";
import { follow, keepToken, sessionPath } from "./server.js";
import { sessionPage } from "./session.js";
import { sessionsPage } from "./sessions.js";
import { startPage } from "./start.js";
import { absorb, blank, redraw, report, state } from "./store.js";

/** What the browser's tab says of a session, before its title. */
const TAB_SIGNS = /** @type {Record<string, string>} */ ({
  running: "▸",
  accepted: "✓",
  finished: "✓",
  waiting: "?",
  not_accepted: "✗",
  failed: "✗",
});

/** @returns {Child} */
function content() {
  const back = !report && h("a.button", { href: "#" }, "All sessions");
  if (state.link === "locked" && !state.session) {
    return h(
      "main.page",
      null,
      emptyState(
        "lock",
        "This page needs its token",
        withCode("Open the link that `nac serve` printed. This browser then remembers it."),
      ),
    );
  }
  if (state.failure)
    return h("main.page", null, emptyState("alert", "This cannot be shown", withCode(state.failure), back));
  if (state.session) return sessionPage(state.session);
  if (state.sessions) return state.place.start === undefined ? sessionsPage(state.sessions) : startPage();
  return h("main.page.loading", { "aria-busy": true }, emptyState("spin", "Loading"));
}

/** @returns {VNode} */
function topBar() {
  const isLocked = state.link === "locked";
  const made =
    report && new Date(report.update.now).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
  return h(
    "header.top",
    null,
    h("a.brand", { href: "#" }, icon("graph"), "nac"),
    made ? h("span.hint", null, `Report of ${made}`) : !isLocked && h("a.crumb", { href: "#" }, "Sessions"),
    h(
      "span.link",
      { role: "status" },
      state.link === "lost" && h("span.badge.warn", null, icon("spin"), "Reconnecting"),
      isLocked &&
        state.session &&
        h("span.badge.bad", { title: "Open the link that nac serve printed" }, icon("lock"), "Token not accepted"),
    ),
    h(
      "button.button.quiet.keys",
      { popovertarget: "keys", "aria-label": "Keyboard shortcuts", title: "Keyboard shortcuts (?)" },
      icon("keys"),
    ),
    h(
      "button.button.quiet",
      { onclick: switchTheme, "aria-label": "Switch between light and dark", title: "Light or dark" },
      icon("half"),
    ),
    !report && !isLocked && h("a.button", { href: "#start=" }, icon("plus"), "New job"),
  );
}

/** Going back to the system's theme forgets the choice, so that the page follows the system again. */
function switchTheme() {
  const { dataset } = document.documentElement;
  dataset.theme = dataset.theme ? "" : matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
  if (!report) localStorage.setItem("theme", dataset.theme);
}

/** The thread that was open at the last drawing. */
let openThread = /** @type {string | undefined} */ (undefined);

state.draw = () => {
  const summary = state.session?.summary;
  document.title = summary ? `${TAB_SIGNS[summary.status] ?? "■"} ${summary.title} · nac` : "nac";
  const app = /** @type {Element} */ (document.getElementById("app"));
  app.className = state.link;
  patch(app, h("div", null, topBar(), content(), KEY_SHEET).children);
  if (!summary || openThread === state.place.thread) return;
  // The focus goes to a thread that opens, and back to its link when it closes.
  const links = /** @type {HTMLElement[]} */ ([...document.querySelectorAll("[data-name]")]);
  const panel = /** @type {HTMLElement | null} */ (document.querySelector(".panel.thread"));
  (panel ?? links.find((link) => link.dataset.name === openThread))?.focus({ preventScroll: true });
  openThread = state.place.thread;
};

let listening = new AbortController();

/** A browser opens only six connections to a server, so a tab that is out of sight gives up its stream. */
function listen() {
  listening.abort();
  listening = new AbortController();
  const { session } = state.place;
  if (document.hidden) return;
  if (session) follow(sessionPath(session, "events"), listening.signal, absorb);
  else follow("/events", listening.signal, (sessions) => (state.sessions = sessions));
}

/** @type {(isFirst: boolean) => void} */
function arrive(isFirst) {
  const before = state.place;
  state.place = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  if (!report && (isFirst || before.session !== state.place.session)) {
    Object.assign(state, blank());
    listen();
  }
  redraw();
}

if (report) {
  absorb(report.update, true);
} else {
  keepToken();
  document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
  document.addEventListener("visibilitychange", listen);
  // Clocks and bars go on between events.
  setInterval(() => (state.session?.summary.status ?? "running") === "running" && redraw(), 1000);
}
addEventListener("hashchange", () => arrive(false));
addEventListener("keydown", onKey);
arrive(true);
