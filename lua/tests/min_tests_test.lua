local min_tests = require("min_tests")

nac.test("passes are added up across runners", function(t)
  min_tests.setup { minimum = 20, command = "cat output.txt" }
  nac.fs.write("output.txt", table.concat({
    "test result: ok. 3 passed; 0 failed; 9 ignored; 0 measured; 0 filtered out; finished in 0.00s",
    "==== 4 passed, 2 skipped in 0.12s ====",
    "Test Suites: 7 passed, 7 total",
    "Tests:       1 skipped, 10 passed, 11 total",
    "--- PASS: TestAdd (0.00s)",
  }, "\n"))
  t.equal({ t.check("min_tests") }, { false, "18 tests passed, and at least 20 must" })
end)

nac.test("the minimum may be a parameter, and the pattern one's own", function(t)
  t.stub("params", { min_tests = 2 })
  min_tests.setup { command = "echo ok 1; echo ok 2", pattern = "^ok " }
  t.equal(t.check("min_tests"), true)
end)

nac.test("failing tests do not count", function(t)
  min_tests.setup { minimum = 1, command = "echo 5 passed, 1 failed in 1s; exit 1" }
  t.equal({ t.check("min_tests") }, { false, "the tests failed (exit 1):\n5 passed, 1 failed in 1s" })
end)

nac.test("a minimum is needed", function(t)
  t.fails(min_tests.setup, "give the job a parameter `min_tests`")
end)
