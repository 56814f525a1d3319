--- Posts how the run ended, as JSON with a `text` that chat services show. The host must be in `sandbox.http`.
local webhook = {}

---@class webhook.Options
---@field url? string By default the variable WEBHOOK_URL, which `sandbox.env` must name.
---@field headers? table<string, string> Such as `{ Authorization = "Bearer " .. nac.env("TOKEN") }`.
---@field title? string What the text calls the job; "nac".
---@field statuses? nac.Status[] Post only for these; by default for all.

local STATUSES = { "accepted", "finished", "not_accepted", "limit", "failed", "waiting", "cancelled", "interrupted" }
--- Chat services read these as mentions and links, and a reason may be a model's words.
local INERT = { ["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;", ["@"] = "@\u{200b}" }

---@param given? webhook.Options
function webhook.setup(given)
  local options = require("options")(given, { url = false, headers = {}, title = "nac", statuses = STATUSES })
  local url = options.url or nac.env("WEBHOOK_URL") or error("set WEBHOOK_URL to the address to post to", 0)
  for _, status in ipairs(options.statuses) do
    if not table.find(STATUSES, status) then
      error(("unknown status `%s`; choose from %s"):format(status, table.concat(STATUSES, ", ")), 0)
    end
  end

  nac.on("finish", function(outcome)
    if not table.find(options.statuses, outcome.status) then return end
    local lines = { options.title .. ": " .. outcome.status:gsub("_", " "), outcome.reason }
    local criteria = nac.list()
    for _, criterion in ipairs(outcome.criteria) do
      table.insert(lines, criterion.verdict:gsub("_", " ") .. ": " .. criterion.name)
      table.insert(criteria, { name = criterion.name, verdict = criterion.verdict })
    end
    local response = nac.http {
      url = url,
      headers = options.headers,
      json = {
        text = table.concat(lines, "\n"):gsub("[&<>@]", INERT),
        status = outcome.status,
        reason = outcome.reason,
        answer = outcome.answer,
        criteria = criteria,
        dollars = not outcome.spent.unpriced and outcome.spent.dollars or nil,
      },
    }
    if not response.ok then error("the webhook answered with status " .. response.status, 0) end
  end)
end

return webhook
