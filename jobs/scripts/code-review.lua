--- Keeps the reviews apart until the synthesis, and checks the form of the result.

---@type string[]
local reviews = {}
for number = 1, nac.params.reviewers do reviews[number] = "review/" .. number end
if not reviews[1] then error("`reviewers` must be at least 1", 0) end

nac.on("dispatch", function(dispatch)
  if table.find(reviews, dispatch.name) and dispatch.threads[1] then
    return { deny = "each review must be independent; dispatch it without `threads`" }
  elseif dispatch.name == "synthesis" then
    -- As its sources, they must all have finished before it can start.
    local sources = table.clone(reviews)
    for _, other in ipairs(dispatch.threads) do
      if not table.find(sources, other) then table.insert(sources, other) end
    end
    return { threads = sources }
  end
end)

nac.on("episode", function(episode)
  if episode.thread == "synthesis" or table.find(reviews, episode.thread) then
    nac.state.set("review.synthesised", episode.thread == "synthesis")
  end
end)

nac.check {
  name = "synthesised",
  description = "The thread named synthesis ended last, after all the reviews.",
  run = function()
    local advice = "dispatch a thread named synthesis after " .. table.concat(reviews, ", ")
    return nac.state.get("review.synthesised") == true, advice
  end,
}

--- What is wrong with the place that `finding` names, if anything.
---@param finding string
---@return string?
local function misplaced(finding)
  local path, line = finding:match("`([^`:]+):(%d+)[^`]*`")
  if not path then return "this finding names no `path:line`: " .. finding end
  local there = nac.exec({ "sed", "-n", line .. "=", "--", path }).stdout ~= ""
  return not there and ("there is no line %s in %s"):format(line, path) or nil
end

nac.check {
  name = "well_formed",
  description = "Each finding names a line that exists, and the verdict follows from the severities.",
  run = function(answer)
    local faults, verdict = {}, "approve"
    for line in answer:gmatch("[^\n]+") do
      local severity = line:lower():match("^[%s%d#.*-]*%*%*(%a+):?%*%*")
      if severity == "blocker" or severity == "major" then verdict = "request changes" end
      if table.find({ "blocker", "major", "minor" }, severity or "") then faults[#faults + 1] = misplaced(line) end
    end
    if not answer:lower():find("verdict:[%s*]*" .. verdict .. "[%s*.]*$") then
      table.insert(faults, ('with these findings, the last line must be "Verdict: %s"'):format(verdict))
    end
    return #faults == 0, table.concat(faults, "\n")
  end,
}
