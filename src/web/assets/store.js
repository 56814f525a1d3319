// All that the page knows. Whoever changes it calls `redraw`.

/** What `nac report` put into the page in the place of a server. */
export const report = /** @type {{update: Update, details: Detail[], diff: Diff} | null} */ (
  JSON.parse(document.getElementById("report")?.textContent ?? "null")
);

/** What is forgotten on leaving a page. */
export const blank = () => ({
  sessions: /** @type {Summary[] | null} */ (null),
  session: /** @type {Session | null} */ (null),
  /** Why the page cannot be shown. */
  failure: "",
  /** What the user has opened, chosen or typed into a filter. */
  choices: /** @type {Map<string, any>} */ (new Map()),
  /** Answers from the server, by what was asked. */
  fetched: /** @type {Map<string, {version: unknown, busy: boolean, value?: any, error?: string}>} */ (new Map()),
  /** Forms that are being sent, or were refused. */
  forms: /** @type {Map<string, {busy?: boolean, error?: string, done?: string}>} */ (new Map()),
});

export const state = {
  ...blank(),
  /** Where the user is: `session`, `tab`, `thread`, or `start`. It is kept in the address's fragment. */
  place: /** @type {Record<string, string | undefined>} */ ({}),
  link: /** @type {"connecting" | "live" | "lost" | "locked"} */ ("connecting"),
  /** The server's clock less ours. */
  skew: 0,
  /** The pixels that a chart may take. */
  width: 800,
  draw: () => {},
};

let frame = 0;

export function redraw() {
  frame ||= requestAnimationFrame(() => {
    frame = 0;
    state.draw();
  });
}

/** @type {(key: string, value: unknown) => void} */
export function choose(key, value) {
  state.choices.set(key, value);
  redraw();
}

/**
 * The address of this place with `changes`.
 * @type {(changes: Record<string, string | undefined>) => string}
 */
export function linkTo(changes) {
  const parts = Object.entries({ ...state.place, ...changes }).filter(([, value]) => value !== undefined);
  return `#${new URLSearchParams(/** @type {string[][]} */ (parts))}`;
}

/**
 * The moment up to which a session is drawn: the present while it runs, else its last event.
 * @type {(session: Session) => number}
 */
export function presentOf({ summary, now }) {
  if (summary.status !== "running") return summary.updated;
  return Math.max(summary.updated, state.link === "live" ? Date.now() + state.skew : now);
}

/** @type {(session: Session) => number} */
export const activeTime = (session) => session.summary.active + presentOf(session) - session.summary.updated;

/**
 * Takes in an update. What changes is replaced and not edited, so that `memo` can tell.
 * @type {(update: Update, isFirst: boolean) => void}
 */
export function absorb(update, isFirst) {
  const known = isFirst ? null : state.session;
  const batches = [...(known?.batches ?? [])];
  for (const { number, started, critical_path, work } of update.batches) {
    const before = batches.at(-1)?.number === number ? batches.pop() : undefined;
    const rows = new Map(before?.rows);
    for (const row of work) rows.set(row.name, row);
    batches.push({ number, started, critical: critical_path, rows });
  }
  /** @type {<T>(old: T[] | undefined, more: T[]) => T[]} */
  const joined = (old, more) => (old && !more.length ? old : (old ?? []).concat(more));
  state.skew = update.now - Date.now();
  state.session = /** @type {Session} */ ({
    ...known,
    ...update,
    batches,
    chat: joined(known?.chat, update.chat),
    checks: joined(known?.checks, update.checks),
    spending: joined(known?.spending, update.spending),
  });
}
