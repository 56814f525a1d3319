// The dashboard and the HTML report as a person uses them. Run them with .ci/heavy/browser.sh.

import assert from "node:assert/strict";
import { once } from "node:events";
import http from "node:http";
import { GATED, scenario, shell, thread } from "./support.mjs";

const WORK = {
  orchestrator: [
    {
      text: "Three threads will do.",
      calls: [
        { plan: { text: "First **this**." } },
        thread("quick"),
        thread("impl/slow"),
        thread("last", "quick", "impl/slow"),
      ],
    },
    "All done.",
  ],
  threads: { quick: ["Quick."], "impl/slow": [GATED, "## Made\n\nA file."], last: ["Summed up."] },
  auditors: { objective: [{ calls: [{ verdict: { pass: true, evidence: "The file is there." } }] }] },
};

scenario("follows a live run from the list to its diff", WORK, async ({ project, page, sees }) => {
  await page.goto(project.link.href);
  await sees(".empty", "No sessions yet");
  await project.start({ name: "demo", objective: "Make a file.", acceptance: [{ name: "made", run: "cat made.txt" }] });
  await page.locator("a.session-row", { hasText: "demo" }).click();
  await sees(".objective", "Make a file.");
  await sees(".plan strong", "this");
  await sees(".criteria", "Failed before the work");
  await sees(".node.is-finished", "quick");
  await sees(".node.is-pending", "waits for impl/slow");
  assert.equal((await page.locator(".all.edges path").getAttribute("d")).match(/M/g).length, 2);
  await page.locator(".node.is-running").click();
  await sees(".thread .output", "halfway there");

  project.write("../go", "");
  await sees(".thread .prose h5", "Made");
  await sees(".thread .facts", "made.txt");
  await sees(".thread .exit", "exit 0");
  await sees(".verdict", "Every criterion passed");
  await sees(".legend", "impl/slow → last");
  await sees(".plot .point");
  await page.locator(".criteria .fold-head", { hasText: "made" }).click();
  await sees(".criteria .output", "fresh");
  await page.locator(".criteria .chip", { hasText: "Before" }).click();
  await sees(".criteria .output", "No such file");
  await page.getByRole("link", { name: "Changes" }).click();
  await sees(".patch .added", "fresh");
});

scenario("steers, cancels and resumes", WORK, async ({ project, page, sees, press }) => {
  await page.goto(await project.start());
  await sees(".node.is-running", "until");
  await page.getByLabel("Steer the orchestrator").fill("Mind the docs.");
  await page.keyboard.press("Enter");
  await sees(".said.user", "Mind the docs.");
  await page.locator(".node", { hasText: "last" }).click();
  await page.getByLabel("Steer last").fill("Be brief.");
  await press("Send");
  await sees(".thread .said.user", "Be brief.");

  await press("Cancel");
  await press("Stop the run");
  await sees(".verdict", "cancelled");
  await sees(".node.is-interrupted", "impl/slow");
  await sees(".node.is-pending", "starts on resume");
  project.write("../go", "");
  await press("Resume");
  await sees(".verdict", "All done.");
});

const ASKING = {
  orchestrator: [{ calls: [{ ask_user: { question: "Tabs or **spaces**?" } }] }, "Noted.", "More done."],
};

scenario("answers a question, and gives a finished job more to do", ASKING, async ({ project, page, sees, press }) => {
  await page.goto(await project.start());
  await sees(".heading", "Needs your answer");
  await sees(".verdict strong", "spaces");
  await page.getByLabel("Your answer").fill("Tabs.");
  await press("Answer");
  await sees(".said.user", "Tabs.");
  await sees(".verdict", "Noted.");
  await page.getByLabel("Give it more to do").fill("Once more.");
  await press("Send and resume");
  await sees(".verdict", "More done.");
});

scenario("resumes with a higher limit", { orchestrator: ["Affordable."] }, async ({ project, page, sees, press }) => {
  await page.goto(await project.start({ objective: "Work.", limits: { tokens: 10 } }));
  await sees(".verdict", "A limit was reached");
  await page.getByLabel("New tokens limit").fill("plenty");
  await press("Resume");
  await sees(".verdict .error", "plenty");
  await page.getByLabel("New tokens limit").fill("1000000");
  await press("Resume");
  await sees(".verdict", "Affordable.");
});

scenario(
  "starts a job from a template's form",
  { orchestrator: ["Greeted."] },
  async ({ project, page, sees, press }) => {
    project.write(".nac/jobs/greet.yaml", {
      params: { who: { type: "list" }, tone: { default: "warm", choices: ["warm", "curt"] }, times: { default: 2 } },
      objective: "Greet {{ who | join(' and ') }}, {{ tone }}, {{ times }} times.",
    });
    await page.goto(project.link.href);
    await page.getByRole("link", { name: "New job" }).click();
    await page.getByRole("link", { name: "greet" }).click();
    await page.getByLabel("who").fill("cats\ndogs");
    await page.getByLabel("tone").selectOption("curt");
    await page.getByLabel("Time limit").fill("soon");
    await press("Start job");
    await sees(".error", "soon");
    await page.getByLabel("Time limit").fill("1h");
    await press("Start job");
    await sees(".objective", "Greet cats and dogs, curt, 2 times.");
    await sees(".verdict", "Greeted.");
  },
);

scenario("reconnects after a restart, and gives an impostor nothing", WORK, async ({ project, page, sees }) => {
  await page.goto(await project.start());
  await sees(".node.is-running");
  await page.getByLabel("Steer the orchestrator").fill("A draft");
  const { port, searchParams } = project.link;
  const token = searchParams.get("token");
  assert.ok(!page.url().includes(token));
  assert.deepEqual(await page.context().cookies(), []);

  await project.stopServer();
  await sees(".top", "Reconnecting");
  const heard = [];
  const impostor = http.createServer((request, response) => {
    heard.push(request.url, ...request.rawHeaders);
    response.writeHead(401, { "Nac-Proof": "0".repeat(64), Connection: "close" }).end();
  });
  await once(impostor.listen(port, "127.0.0.1").unref(), "request");
  await sees(".top", "Token not accepted");
  await page.keyboard.press("Enter");
  await sees(".chat .error");
  await once(impostor.close(), "close");
  assert.ok(!heard.join().includes(token));

  project.write("../go", "");
  await project.serve(port);
  await sees(".verdict", "All done.");
  assert.equal(await page.locator(".said", { hasText: "Three threads" }).count(), 1);
  assert.equal(await page.locator(".chat textarea").inputValue(), "A draft");
  await page.reload();
  await sees(".verdict", "All done.");
});

scenario("says why it shows nothing", {}, async ({ project, page, sees }) => {
  await page.goto(`${project.link.origin}/?token=wrong`);
  await sees(".empty", "needs its token");
  await page.goto(`${project.link}#session=gone`);
  await sees(".empty", "no session's id starts with gone");
});

const HOSTILE = `<script>window.ran = 1</script><img src="/leak" onerror="window.ran = 1"><style>body{display:none}</style>

</script><iframe src="/leak"></iframe><svg onload="window.ran = 1"></svg><meta http-equiv="refresh" content="0;/leak">

![cat](/leak.png) [click](javascript:window.ran=1) [site](/leak) <a href="/leak">raw</a> <form><input name="x"></form>`;

const ATTACK = {
  orchestrator: [
    { text: HOSTILE, calls: [{ plan: { text: HOSTILE } }, { thread: { name: "a", action: HOSTILE } }] },
    HOSTILE,
  ],
  threads: {
    a: [
      { calls: [{ write: { path: "<img src=x>.html", content: HOSTILE } }] },
      shell("cat *.html # <img src=x>"),
      HOSTILE,
    ],
  },
};

scenario("shows HTML and script as text, live and in a report", ATTACK, async ({ project, page, sees }) => {
  const job = {
    name: "<img src=x>",
    objective: HOSTILE,
    constraints: [HOSTILE],
    acceptance: [{ run: "cat *.html; false" }],
  };
  const check = async (address) => {
    await page.goto(address);
    await sees(".verdict", "not accepted");
    await sees(".criteria .output", "<script>");
    await page.locator(".node").click();
    await sees(".thread .prose", "<script>window.ran = 1</script>");
    await sees(".thread .prose", "cat (/leak.png)");
    const planted =
      "#app :is(script, img, style, iframe, meta, [onload], [onerror], a:not([href^='#'])), .prose :is(a, form)";
    assert.equal(await page.locator(planted).count(), 0);
    await page.keyboard.press("3");
    await sees(".patch .added", "<iframe");
    assert.equal(await page.locator(planted).count(), 0);
    assert.equal(await page.evaluate("window.ran"), undefined);
  };
  await check(await project.start(job));
  await project.nac("report", "-o", "../report.html");
  await project.stopServer();
  await check(`file://${project.root}/report.html`);
  assert.equal(await page.locator("form").count(), 0);
});

const names = Array.from({ length: 998 }, (_, number) => `fix/${number}`);
const LARGE = {
  orchestrator: [
    { calls: [...names.map((name) => thread(name)), thread("broken"), thread("sum", "broken", "fix/7")] },
    "Done.",
  ],
  threads: Object.fromEntries(names.map((name) => [name, [`Did ${name}.`]])),
};

scenario(
  "finds what went wrong among 1,000 threads, by keyboard and on a phone",
  LARGE,
  async ({ project, page, sees }) => {
    await page.goto(await project.start());
    await sees(".verdict", "Done.");
    assert.equal(await page.locator(".dot").count(), 1000);
    await sees(".trouble", "has no reply");
    await sees(".trouble", "its source broken did not finish");

    await page.keyboard.press("2");
    await sees(".filter");
    await page.keyboard.press("/");
    await page.keyboard.type("fix/997");
    await page.keyboard.press("Escape");
    await page.keyboard.press("j");
    await sees(".thread .prose", "Did fix/997.");
    await page.keyboard.press("Escape");
    await sees(".thread-row:focus", "fix/997");

    await page.setViewportSize({ width: 375, height: 700 });
    for (const [tab, part] of [
      ["Overview", ".dot"],
      ["Chat", ".composer"],
      ["Threads", ".thread-row"],
    ]) {
      await page.locator(".tabs a", { hasText: tab }).click();
      await sees(part);
      await page.waitForFunction(() => document.documentElement.scrollWidth <= innerWidth);
    }
  },
);
