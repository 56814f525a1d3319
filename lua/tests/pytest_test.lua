local pytest = require("pytest")

--- Stands in for pytest with a program that prints `output`.
local function printing(output, code)
  nac.fs.write("output.txt", output)
  pytest.setup { command = { "sh", "-c", 'echo "$@" > args.txt; cat output.txt; exit ' .. code, "pytest" } }
end

nac.test("failures and errors are shown, and the rest is not", function(t)
  printing([[
.FE                                                                      [100%]
==================================== ERRORS ====================================
_________________________ ERROR at setup of test_three _________________________
E       fixture 'db' not found
=================================== FAILURES ===================================
___________________________________ test_two ___________________________________
test_a.py:5: in test_two
    assert add(1, 1) == 3
E   assert 2 == 3
=========================== short test summary info ============================
FAILED test_a.py::test_two - assert 2 == 3
1 failed, 1 passed, 1 error in 61.02s (0:01:01)
]], 1)
  t.equal(t.tool("pytest", { args = { "-k", "test" } }), [[
pytest: failed (exit 1); 1 failed, 1 passed, 1 error

ERROR at setup of test_three
E       fixture 'db' not found

FAILED test_two
test_a.py:5: in test_two
    assert add(1, 1) == 3
E   assert 2 == 3]])
  t.contains(nac.fs.read("args.txt"), "-k test")
end)

nac.test("a pass is one line", function(t)
  printing("...      [100%]\n3 passed in 0.01s\n", 0)
  t.equal(t.tool("pytest"), "pytest: ok; 3 passed")
end)

nac.test("what is no report is shown as it came", function(t)
  printing("python3: No module named pytest\n", 1)
  t.equal(t.tool("pytest"), "pytest: failed (exit 1)\n\npython3: No module named pytest")
end)
