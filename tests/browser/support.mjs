// A user's project in a temporary folder, with `nac serve` in it and a browser beside it.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import { test } from "node:test";

const { chromium } = createRequire(import.meta.url)("playwright-core");
const { NAC, NAC_TEST_FOLDER, CHROMIUM, PATH } = process.env;

/** Far longer than anything should take. */
const PATIENCE = 120_000;

export const thread = (name, ...threads) => ({ thread: { name, action: `Work on ${name}.`, threads } });
export const shell = (command) => ({ calls: [{ shell: { command } }] });

/** A command that goes on until the test writes the file `go` beside the workspace. */
export const GATED = shell("echo halfway there; until [ -e $GO ]; do sleep 0.05; done; echo fresh > made.txt");

class Project {
  constructor(replies) {
    this.root = fs.mkdtempSync(path.join(NAC_TEST_FOLDER, "browser-"));
    this.cwd = path.join(this.root, "work");
    // A repository of its own keeps the checkout's ignore rules and instructions out.
    for (const folder of [".git/objects", ".git/refs"]) fs.mkdirSync(path.join(this.cwd, folder), { recursive: true });
    this.write(".git/HEAD", "ref: refs/heads/main\n");
    this.write("../replies.yaml", replies);
    const [HOME, NAC_HOME] = ["user", "nac"].map((name) => path.join(this.root, name));
    fs.mkdirSync(HOME);
    this.env = { PATH, HOME, NAC_HOME, GO: `${this.root}/go`, NAC_MODEL: `replay/${this.root}/replies.yaml` };
  }

  write(name, content) {
    const file = path.join(this.cwd, name);
    fs.mkdirSync(path.dirname(file), { recursive: true });
    fs.writeFileSync(file, typeof content === "string" ? content : JSON.stringify(content));
  }

  /** What `nac` prints, whatever its exit status. */
  nac(...words) {
    const { cwd, env } = this;
    return new Promise((resolve) => execFile(NAC, words, { cwd, env }, (_, stdout) => resolve(stdout.trim())));
  }

  async serve(port = "0") {
    const { cwd, env } = this;
    this.server = spawn(NAC, ["serve", "--port", port], { cwd, env, stdio: ["ignore", "pipe", "ignore"] });
    this.link = new URL(String(await once(this.server.stdout, "data")));
  }

  async stopServer() {
    if (this.server.kill()) await once(this.server, "exit");
  }

  /** Starts `job` from the command line, and returns the link to its page. */
  async start(job = { objective: "Work." }) {
    this.write("job.yaml", job);
    return `${this.link}#session=${await this.nac("job", "job.yaml", "--detach")}`;
  }

  async close() {
    await this.stopServer();
    for (const { id } of JSON.parse(await this.nac("ls", "--json"))) await this.nac("cancel", "-s", id);
    fs.rmSync(this.root, { recursive: true, maxRetries: 5 });
  }
}

/** A test that also fails if the page throws, breaks its content policy, or asks for anything but the API. */
export function scenario(name, replies, body) {
  test(name, async (context) => {
    const project = new Project(replies);
    await project.serve();
    const args = ["--disable-gpu", "--disable-quic"];
    const browser = await chromium.launch({ executablePath: CHROMIUM, args, timeout: PATIENCE });
    context.after(() => Promise.all([browser.close(), project.close()]));
    const page = await browser.newPage({ viewport: { width: 1400, height: 900 } });
    page.setDefaultTimeout(PATIENCE);
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.stack));
    page.on("console", (message) => /Content Security Policy/i.test(message.text()) && faults.push(message.text()));
    await page.route(
      ({ origin, pathname, protocol }) =>
        protocol !== "file:" && !(origin === project.link.origin && /^\/($|api)/.test(pathname)),
      (route) => (faults.push(route.request().url()), route.abort()),
    );
    const sees = (selector, hasText) => page.locator(selector, { hasText }).first().waitFor();
    const press = (name) => page.getByRole("button", { name, exact: true }).click();
    try {
      await body({ project, page, sees, press });
    } finally {
      assert.deepEqual(faults, []);
    }
  });
}
