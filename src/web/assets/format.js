// Figures at a glance, written as the command line writes them.

/** @type {(number: number) => string} */
export function count(number) {
  if (number < 1000) return String(Math.round(number));
  return number < 999_950 ? `${+(number / 1e3).toFixed(1)}k` : `${+(number / 1e6).toFixed(1)}M`;
}

/** @type {(amount: number) => string} */
export const dollars = (amount) =>
  `$${amount > 0 && amount < 0.01 ? Math.max(amount, 0.0001).toFixed(4) : amount.toFixed(2)}`;

/** @type {(millis: number) => string} */
export function duration(millis) {
  const seconds = Math.max(0, Math.floor(millis / 1000));
  const two = (/** @type {number} */ number) => String(Math.floor(number) % 60).padStart(2, "0");
  if (seconds < 10) return `${(Math.max(0, millis) / 1000).toFixed(1)}s`;
  if (seconds < 60) return `${seconds}s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m ${two(seconds)}s`;
  return `${Math.floor(seconds / 3600)}h ${two(seconds / 60)}m`;
}

/** @type {(millis: number) => string} */
export function ago(millis) {
  const minutes = Math.floor(millis / 60_000);
  if (minutes < 60) return minutes < 1 ? "just now" : `${minutes}m ago`;
  return minutes < 1440 ? `${Math.floor(minutes / 60)}h ago` : `${Math.floor(minutes / 1440)}d ago`;
}

const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });

/** @type {(moment: number) => string} */
export const clock = (moment) => CLOCK.format(moment);

/** @type {(number: number, one: string, many?: string) => string} */
export const plural = (number, one, many = `${one}s`) => `${number.toLocaleString("en")} ${number === 1 ? one : many}`;

/** @type {(names: string[], most: number) => string} */
export const someOf = (names, most) =>
  names.slice(0, most).join(", ") + (names.length > most ? ` and ${names.length - most} more` : "");

/** @type {(spent: Spent) => number} */
export const tokensOf = ({ usage }) => usage.input + usage.output + usage.cache_read + usage.cache_write;

/**
 * Dollars where the price is known, else tokens; nothing if nothing was spent.
 * @type {(spent: Spent) => string}
 */
export function costOf(spent) {
  if (spent.dollars > 0 && !spent.unpriced) return dollars(spent.dollars);
  return tokensOf(spent) ? `${count(tokensOf(spent))} tokens` : "";
}

/** @type {(...parts: (string | false | null | undefined)[]) => string} */
export const dotted = (...parts) => parts.filter(Boolean).join(" · ");

/**
 * `text` with a capital, unless it starts with a name or a path.
 * @type {(text: string) => string}
 */
export const sentence = (text) => text.replace(/^(?!nac\b)[a-z](?=[a-z]*( |$))/, (letter) => letter.toUpperCase());

const TIME_STEPS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200];

/**
 * At most `most` round times from 0 to `span`, each with its label.
 * @type {(span: number, most: number) => {at: number, label: string}[]}
 */
export function timeTicks(span, most) {
  const day = 86_400;
  const step =
    1000 * (TIME_STEPS.find((step) => step * 1000 * most > span) ?? day * Math.ceil(span / most / day / 1000));
  return Array.from({ length: Math.floor(span / step) + 1 }, (_, index) => ({
    at: index * step,
    label: index ? duration(index * step).replace(/\.0(?=s)| 00[sm]/, "") : "0",
  }));
}

/** @type {(part: number, whole: number) => string} */
export const percent = (part, whole) => `${((100 * part) / (whole || 1)).toFixed(3)}%`;
