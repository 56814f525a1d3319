// Speaks to `nac serve`. The token is sent only to a server that has shown that it knows it already.

import { redraw, state } from "./store.js";

const RETRY_MILLIS = 500;

/** Moves the token from the address to this origin's storage, which no other port can read. */
export function keepToken() {
  const given = new URLSearchParams(location.search).get("token");
  if (given === null) return;
  history.replaceState(null, "", location.pathname + location.hash);
  candidate = given;
}

/** The token from the address. It takes the place of the stored one only once the server has proved it right. */
let candidate = "";

class Locked extends Error {}

/** @type {(bytes: Uint8Array) => string} */
const hex = (bytes) => Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");

/**
 * The token, if whatever listens on this port can prove that it has it too.
 * @type {() => Promise<string>}
 */
async function provenToken() {
  const challenge = hex(crypto.getRandomValues(new Uint8Array(16)));
  const proof = (await fetch("/api", { headers: { "Nac-Challenge": challenge } })).headers.get("Nac-Proof");
  if (!proof) throw new Error("Something other than nac answers on this port.");
  for (const token of [candidate, localStorage.getItem("token") ?? ""]) {
    const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(challenge + token));
    if (token && hex(new Uint8Array(digest)) === proof) {
      localStorage.setItem("token", token);
      return token;
    }
  }
  throw new Locked("The server does not know this browser. Open the link that `nac serve` printed.");
}

/** The token while a stream is open, for so long the server is the one that was proved. */
let trusted = "";

class Refused extends Error {}

/** @type {(path: string, token: string, options: RequestInit) => Promise<Response>} */
async function send(path, token, options) {
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  const response = await fetch(`/api${path}`, { ...options, headers });
  if (!response.ok) throw new Refused((await response.json()).error);
  return response;
}

/**
 * Gets `path`, or posts `body` to it.
 * @type {(path: string, body?: object) => Promise<any>}
 */
export async function request(path, body) {
  try {
    const options = body ? { method: "POST", body: JSON.stringify(body) } : {};
    return await (await send(path, trusted || (await provenToken()), options)).json();
  } catch (error) {
    throw error instanceof TypeError ? new Error("The server cannot be reached. Is `nac serve` running?") : error;
  }
}

/** @type {(id: string, rest: string) => string} */
export const sessionPath = (id, rest) => `/sessions/${encodeURIComponent(id)}/${rest}`;

/**
 * What `load` last gave for `key`. It is loaded again, one request at a time, whenever `version` differs.
 * @type {<T>(key: string, version: unknown, load: (last?: T) => Promise<T>) => {value?: T, error?: string}}
 */
export function resource(key, version, load) {
  const slot = state.fetched.get(key) ?? { version: undefined, busy: false };
  state.fetched.set(key, slot);
  if (!slot.busy && slot.version !== version) {
    Object.assign(slot, { version, busy: true });
    load(slot.value)
      .then((value) => Object.assign(slot, { value, error: undefined }))
      .catch((error) => (slot.error = error.message))
      .finally(() => ((slot.busy = false), redraw()));
  }
  return slot;
}

/**
 * Gives `each` the updates of the event stream at `path`, and starts over whenever that breaks, until `signal`.
 * @type {(path: string, signal: AbortSignal, each: (update: any, isFirst: boolean) => void) => Promise<void>}
 */
export async function follow(path, signal, each) {
  while (!signal.aborted) {
    let isFirst = true;
    let link = /** @type {typeof state.link} */ ("lost");
    try {
      const token = await provenToken();
      for await (const { name, data } of eventsOf(await send(path, token, { signal }))) {
        if (name === "failure") throw new Refused(data.error);
        if (isFirst) for (const slot of state.fetched.values()) if (slot.error) slot.version = undefined;
        each(data, isFirst);
        [trusted, isFirst, state.link, state.failure] = [token, false, "live", ""];
        redraw();
      }
    } catch (error) {
      if (error instanceof Locked) link = "locked";
      if (error instanceof Refused && !signal.aborted) [link, state.failure] = ["live", error.message];
    }
    trusted = "";
    if (signal.aborted) return;
    state.link = link;
    redraw();
    await new Promise((resolve) => setTimeout(resolve, link === "lost" ? RETRY_MILLIS : 10 * RETRY_MILLIS));
  }
}

/**
 * `EventSource` cannot send a header. The server's events are always a line for the name and one for the data.
 * @type {(response: Response) => AsyncGenerator<{name: string, data: any}>}
 */
async function* eventsOf(response) {
  const reader = /** @type {ReadableStream} */ (response.body).pipeThrough(new TextDecoderStream()).getReader();
  let [name, partial] = ["", ""];
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = chunk.value.split("\n");
    lines[0] = partial + lines[0];
    partial = lines.pop() ?? "";
    for (const line of lines) {
      if (line.startsWith("event: ")) name = line.slice(7);
      if (line.startsWith("data: ")) yield { name, data: JSON.parse(line.slice(6)) };
    }
  }
}
