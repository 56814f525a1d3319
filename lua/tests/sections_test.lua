local sections = require("sections")

nac.test("only workers are told", function(t)
  sections.setup()
  t.contains(t.fire("prompt", { role = "worker", text = "Work." }).text, "Changed, Verified, Open")
  t.equal(t.fire("prompt", { role = "orchestrator", text = "Plan." }).text, "Plan.")
end)

nac.test("any usual form of heading counts", function(t)
  sections.setup()
  t.equal(t.fire("episode", { text = "## Changed\r\na.rs\r\n\r\n**verified:** cargo test\r\n- Open: none" }).retry, nil)
end)

nac.test("a missing or empty section sends the worker back", function(t)
  sections.setup { required = { "Risks", "Verified", "Open" } }
  local retry = t.fire("episode", { text = "Verified nothing.\n# Risks\n\n# Open\nnone" }).retry
  t.contains(retry, ": Risks, Verified.")
end)
