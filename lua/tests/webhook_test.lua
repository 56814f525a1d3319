local webhook = require("webhook")

local function listen(t, status)
  local requests = {}
  t.stub("http", function(request)
    table.insert(requests, request)
    return { ok = status == 200, status = status }
  end)
  return requests
end

nac.test("the outcome is posted, with a model's words made inert", function(t)
  local requests = listen(t, 200)
  t.stub("env", function(name) return "https://chat.example/" .. name end)
  webhook.setup { title = "nightly" }
  t.fire("finish", {
    status = "not_accepted",
    reason = "<!channel> gave up",
    criteria = { { name = "builds", verdict = "could_not_run", output = "long", millis = 1 } },
  })
  t.equal(requests[1].url, "https://chat.example/WEBHOOK_URL")
  t.equal(requests[1].json.text, "nightly: not accepted\n&lt;!channel&gt; gave up\ncould not run: builds")
  t.equal(requests[1].json.criteria, { { name = "builds", verdict = "could_not_run" } })
end)

nac.test("only the chosen statuses are posted, and a refusal is an error", function(t)
  local requests = listen(t, 500)
  webhook.setup { url = "https://chat.example", statuses = { "failed" } }
  t.fire("finish", { status = "accepted" })
  t.equal(#requests, 0)
  t.fails(function() t.fire("finish", { status = "failed" }) end, "status 500")
end)

nac.test("a missing address is found at load", function(t)
  t.fails(webhook.setup, "add WEBHOOK_URL to the job's `sandbox.env`")
end)
