local guard = require("guard")

local function denial(t, command, tool)
  return t.fire("tool_call", { tool = tool or "shell", args = { command = command } }).deny
end

nac.test("a denied command is found wherever it stands", function(t)
  guard.setup()
  for _, command in ipairs({
    "git push",
    "make && git push origin main",
    "git -C sub push",
    "A=1 timeout 60 /usr/bin/git push",
    "git \\\n  push",
    'echo "$(git push)"',
    "bash -lc 'cd x; git push'",
    "if true; then git push; fi",
    "cat <<EOF\ntext\nEOF\ngit push",
  }) do
    t.contains(denial(t, command) or command, "`git push` is not allowed")
  end
  t.contains(denial(t, "git clean -xfd"), "git clean -f")
  t.contains(denial(t, "git checkout -- ."), "git checkout .")
  t.contains(denial(t, "sudo make install", "process"), "sudo")
  t.contains(denial(t, "publish", "cargo"), "cargo publish")
end)

nac.test("words that only mention one are allowed", function(t)
  guard.setup()
  for _, command in ipairs({
    "git commit -m 'do not git push'",
    "git commit -m push",
    "git stash push",
    "git reset --soft HEAD~",
    "grep -r sudo .",
    "ls # ; git push",
    "cat > notes <<'EOF'\ngit push\nEOF",
    "echo 'unclosed",
    "",
  }) do
    t.equal({ command, denial(t, command) }, { command })
  end
end)

nac.test("rules can be added and lifted", function(t)
  guard.setup { deny = { "terraform apply" }, allow = { "git push" } }
  t.equal(denial(t, "git push"), nil)
  t.contains(denial(t, "terraform apply -auto-approve"), "terraform apply")
  t.fails(function() guard.setup { allow = { "git shove" } } end, "no default rule")
end)

nac.test("a worker's denied command does not run", function(t)
  nac.fs.write("policy.lua", 'require("guard").setup { deny = { "touch" } }')
  local result = t.job {
    job = { objective = "Touch a file.", scripts = { "policy.lua" }, acceptance = { { run = "test ! -e made" } } },
    replies = {
      orchestrator = { { calls = { { thread = { name = "a", action = "Touch it." } } } }, "Done." },
      threads = { a = { { calls = { { shell = { command = "touch made" } } } }, "It was denied." } },
    },
  }
  t.equal(result.status, "accepted")
  t.equal(result.episodes, { a = { "It was denied." } })
end)
