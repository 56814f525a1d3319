---@meta
--- The Lua API of nac, for lua-language-server. Scripts run on Luau, which is closest to Lua 5.1.

---@class nac
---@field params table<string, any> The values of the job's parameters.
---@field null lightuserdata JSON's null, where `nil` would leave a gap.
nac = {}

---@class nac.Tool
---@field name string Up to 64 letters, digits, `_` and `-`.
---@field description string What it does and when to use it, for the model.
---@field params? table<string, string> Each as `"TYPE: description"`; `TYPE?` is optional and `TYPE[]` a list.
---@field schema? table A JSON Schema, in place of `params`.
---@field read_only? boolean Whether it changes nothing, so that calls may run together and auditors may make them.
---@field run fun(args: table<string, any>): any, any Returns text or data; fails by `error()` or `return nil, why`.

--- Gives workers a tool. Its arguments are checked before `run`.
---@param tool nac.Tool
function nac.tool(tool) end

--- Gives whether it holds; what to do if not; and what it saw if so.
---@alias nac.CheckFunction fun(answer: string): boolean, string?, string?

---@class nac.Check
---@field name string
---@field description? string What it tests, which the models are told.
---@field run nac.CheckFunction

--- Registers a check, which a criterion names with `lua: NAME`. Files that it writes are thrown away, unless the job
--- has `tree: shared`; `nac.state` lasts.
---@param check nac.Check
---@overload fun(name: string, run: nac.CheckFunction)
function nac.check(check) end

---@class nac.FileDiff
---@field path string
---@field change "added"|"modified"|"deleted"
---@field ignored boolean Whether git ignores it. Its lines are then neither counted nor shown.
---@field added integer How many lines it gained.
---@field removed integer How many it lost.
---@field patch string Its part of `nac diff`.

--- What the job has landed so far, in the order of the paths.
---@param thread? string Gives this thread's changes instead, landed or not.
---@return nac.FileDiff[]
function nac.diff(thread) end

---@class nac.Prompt
---@field role "orchestrator"|"worker"|"auditor"
---@field thread? string
---@field text string

---@class nac.Dispatch
---@field name string The thread.
---@field action string
---@field threads string[] The source threads.
---@field skills string[]
---@field timeout? integer In seconds.
---@field read_only boolean
---@field light boolean
---@field check? string A command that must pass on the merged result before the work lands.
---@field hold boolean Whether the work is held, to be landed or dropped later.
---@field on? string The target.

---@class nac.DispatchChange
---@field deny? string|boolean
---@field name? string
---@field action? string
---@field threads? string[]
---@field skills? string[]
---@field timeout? integer
---@field read_only? boolean
---@field light? boolean
---@field check? string
---@field hold? boolean
---@field on? string

---@class nac.ToolCall
---@field tool string
---@field args table<string, any>
---@field thread? string

---@class nac.ToolResult
---@field tool string
---@field args table<string, any>
---@field thread? string
---@field text string

---@class nac.Spent
---@field usage { input: integer, output: integer, cache_read: integer, cache_write: integer }
---@field dollars number Over the calls whose price is known.
---@field unpriced? boolean Whether any call had no known price.

---@class nac.FileChange
---@field path string
---@field change "added"|"modified"|"deleted"
---@field ignored_files? integer For a folder, how many ignored files changed in it.

---@class nac.Evidence
---@field files nac.FileChange[]
---@field held? boolean Whether those changes were held, and did not land with the dispatch.
---@field notes? string[] What else did not land.
---@field commands { command: string, code: integer? }[]
---@field millis integer
---@field spent nac.Spent

---@class nac.Episode
---@field thread string
---@field action string
---@field text string
---@field evidence nac.Evidence

---@alias nac.Status "accepted"|"finished"|"not_accepted"|"limit"|"failed"|"waiting"|"cancelled"|"interrupted"
---@alias nac.Verdict "passed"|"failed"|"could_not_run"|"not_checked"

---@class nac.Outcome
---@field status nac.Status
---@field answer? string
---@field reason? string Why it did not succeed, or the question that waits.
---@field limit? string The key of the limit that was reached.
---@field criteria { name: string, verdict: nac.Verdict, output: string, millis: integer, passed_before: boolean? }[]
---@field notes string[]
---@field spent nac.Spent

---@alias nac.Hook "prompt"|"dispatch"|"tool_call"|"tool_result"|"episode"|"finish"

--- Registers a hook. It returns nothing, or a table of what to change. One that crashes denies.
---@param hook "finish"
---@param handler fun(outcome: nac.Outcome)
---@overload fun(hook: "prompt", handler: fun(prompt: nac.Prompt): { text: string? }?)
---@overload fun(hook: "dispatch", handler: fun(dispatch: nac.Dispatch): nac.DispatchChange?)
---@overload fun(hook: "tool_call", handler: fun(call: nac.ToolCall): { deny: (string|boolean)?, args: table? }?)
---@overload fun(hook: "tool_result", handler: fun(result: nac.ToolResult): { text: string? }?)
---@overload fun(hook: "episode", handler: fun(episode: nac.Episode): { text: string?, retry: string? }?)
function nac.on(hook, handler) end

---@class nac.ExecOptions
---@field timeout? number In seconds; 600.
---@field stdin? string
---@field env? table<string, string>
---@field dir? string Where it starts; by default the workspace.
---@field merge? boolean Whether standard error goes into `stdout`.

---@class nac.ExecResult
---@field ok boolean Whether it exited with status 0.
---@field code? integer Its exit status; `nil` if it timed out.
---@field stdout string
---@field stderr string
---@field timed_out boolean
---@field cut boolean Whether the middle of a stream of over 16 MB was left out.

--- Runs a command in the worker's sandbox. No shell sees a list of words; a string is a shell line.
---@param command (string|number)[]|string
---@param options? nac.ExecOptions
---@return nac.ExecResult
function nac.exec(command, options) end

--- Files, in the worker's sandbox. Paths may be relative to the workspace.
nac.fs = {}

--- The bytes of a file.
---@param path string
---@return string
function nac.fs.read(path) end

--- Creates or replaces a file, with any folders that it needs.
---@param path string
---@param content string
function nac.fs.write(path, content) end

--- Whether there is a file or a folder at `path`.
---@param path string
---@return boolean
function nac.fs.exists(path) end

--- The files that match, in order, without ignored ones.
---@param pattern string Such as `*.rs` or `src/**/mod.rs`.
---@param under? string
---@return string[]
function nac.fs.glob(pattern, under) end

--- The lines that match, in order, in files that are not ignored.
---@param pattern string A regular expression, not a Lua pattern.
---@param under? string
---@return { path: string, line: integer, text: string }[]
function nac.fs.grep(pattern, under) end

---@class nac.Request
---@field url string
---@field method? string By default GET, or POST if there is a body.
---@field headers? table<string, string>
---@field body? string
---@field json? any A body to send as JSON.
---@field timeout? number In seconds; 30.

---@class nac.Response
---@field ok boolean Whether the status is 2xx.
---@field status integer
---@field headers table<string, string> By lower-case name.
---@field body string

--- Makes one request, to a host in the job's `sandbox.http`. A redirect is returned, not followed.
---@param request nac.Request|string
---@return nac.Response
function nac.http(request) end

--- A variable that the job's `sandbox.env` names; `nil` if it is not set.
---@param name string
---@return string?
function nac.env(name) end

nac.json = {}

---@param value any
---@param options? { pretty: boolean? }
---@return string
function nac.json.encode(value, options) end

---@param text string
---@return any
function nac.json.decode(text) end

nac.yaml = {}

---@param value any
---@return string
function nac.yaml.encode(value) end

---@param text string
---@return any
function nac.yaml.decode(text) end

--- Marks a table as a list, so that it becomes `[]` and not `{}` when it is empty.
---@param items? any[]
---@return any[]
function nac.list(items) end

--- Fills in a minijinja template.
---@param template string
---@param values? table<string, any>
---@return string
function nac.render(template, values) end

--- Makes one model call without tools, within the budget, and gives its text.
---@param prompt string
---@param options? { light: boolean? }
---@return string
function nac.ask(prompt, options) end

--- Durable values that all workers and runs of the session share. Store relative paths: a tree may lie anywhere.
nac.state = {}

---@param key string
---@return any
function nac.state.get(key) end

---@param key string
---@param value any `nil` removes it.
function nac.state.set(key, value) end

--- Changes a value atomically and gives the new one. `change` runs again if another worker got in first.
---@param key string
---@param change fun(old: any): any
---@return any
function nac.state.update(key, change) end

--- Adds a line to the session's log. `print` does the same.
---@param ... any
function nac.log(...) end

--- Registers a test for `nac test`. Each runs in a new VM and an empty workspace.
---@param name string
---@param test fun(t: nac.T)
function nac.test(name, test) end

--- What a test is given.
---@class nac.T
local t = {}

--- Fails unless the two are equal, tables by their content.
---@param actual any
---@param expected any
function t.equal(actual, expected) end

--- Fails unless `text` holds `part`, taken literally.
---@param text string?
---@param part string
function t.contains(text, part) end

--- Fails unless `action` raises an error that holds `part`. Gives the error.
---@param action function
---@param part? string
---@return string
function t.fails(action, part) end

--- Calls a tool as a worker would, with its arguments checked, and gives its text. A tool error is raised.
---@param name string
---@param args? table
---@return string
function t.tool(name, args) end

--- Runs a check.
---@param name string
---@param answer? string
---@return boolean, string
function t.check(name, answer) end

--- Fires a hook, and gives the event as the handlers left it, with any `deny` or `retry`.
---@param hook nac.Hook
---@param event? table The fields that matter; the others get defaults.
---@return table<string, any>
function t.fire(hook, event) end

--- Replaces a part of `nac`, such as `"http"`, `"fs.read"` or `"params"`, for the rest of this test.
---@param name string
---@param replacement any
function t.stub(name, replacement) end

---@class nac.JobTest
---@field job string|table A file beside the test, a template's name, or the job itself.
---@field replies string|table A replay file beside the test, or its content.
---@field params? table<string, string|number|boolean>

---@class nac.JobResult: nac.Outcome
---@field episodes table<string, string[]> The episodes of each thread.

--- Runs a whole job in the test's workspace, on replayed models. Stubs do not reach it.
---@param test nac.JobTest
---@return nac.JobResult
function t.job(test) end

-- What Luau adds to the standard library of Lua 5.1, as far as scripts tend to need it.

---@param text string
---@param separator? string
---@return string[]
function string.split(text, separator) end

---@generic T: table
---@param original T
---@return T
function table.clone(original) end

---@generic T: table
---@param subject T
---@return T
function table.freeze(subject) end

---@param subject table
---@return boolean
function table.isfrozen(subject) end

---@param list any[]
---@param item any
---@return integer?
function table.find(list, item) end
