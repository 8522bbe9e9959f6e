---Asks policies of every kind. Whatever goes wrong in one is raised as `policy`, with its file and line.
local Reading = require("lamina.policy.reading")
local Sandbox = require("lamina.policy.sandbox")
local errors = require("lamina.base.errors")
local sources = require("lamina.policy.sources")

local host = {}

---@type table<lamina.policy.Kind, string>
host.DEFAULTS = {
  conflict = "hudi",
  merge = "none",
  retention = "keep_all",
  expiry = "none",
  failed_writes = "lazy",
  compaction = "balanced",
}

local MAX_IDLE_SANDBOXES = 64

---Loading takes longer than a small commit, so a policy stays loaded until its text changes or it fails.
---@type table<string, lamina.policy.Sandbox>
local idle = {}
local loads = 0

---@param time integer microseconds
---@return number seconds an integer if it is whole
function host.seconds(time)
  return time % 1000000 == 0 and time // 1000000 or time / 1000000
end

---@param subject { name: string, properties: table<string, string> } a table
---@param now integer
---@return lamina.policy.Context
function host.context(subject, now)
  return { now = host.seconds(now), table = subject.name, properties = subject.properties }
end

---@class lamina.policy.Call
---@field kind lamina.policy.Kind
---@field policy_path? string
---@field context lamina.policy.Context
---@field source? lamina.policy.Source instead of the policy that the table names
---@field name? string the same, by its name
---@field facts table[] the policy's arguments before the context; an array among them adds to the budget
---@field subject? lamina.policy.Subject what it may read
---@field verify? fun(answer: any): string? says what is wrong with an answer of the right form

---@param call lamina.policy.Call
---@return lamina.policy.Source
local function find_source(call)
  local name = call.name or call.context.properties[call.kind .. ".policy"] or host.DEFAULTS[call.kind]
  local source = sources.is_name(name) and sources.find(call.policy_path, call.kind .. "." .. name)
  if not source then
    local missing = sources.describe_missing(call.policy_path, call.kind, name)
    error(errors.new("policy", "table %s: %s", call.context.table, missing))
  end
  return source
end

---@param call lamina.policy.Call
---@param sandbox lamina.policy.Sandbox
---@param problem string?
local function fail(call, sandbox, problem)
  sandbox:close()
  errors.raise("policy", "the %s policy of table %s failed: %s", call.kind, call.context.table, problem)
end

---A sandbox is out of `idle` while it runs, so a commit made by a finalizer meanwhile gets another.
---@param call lamina.policy.Call
---@param source lamina.policy.Source
---@param key string
---@return lamina.policy.Sandbox
local function take_sandbox(call, source, key)
  local sandbox = idle[key]
  idle[key] = nil
  if sandbox and sandbox:is_current(source) then return sandbox end
  if sandbox then sandbox:close() end

  loads = loads + 1
  if loads % MAX_IDLE_SANDBOXES == 0 then idle = {} end
  sandbox = Sandbox.new(call.policy_path, source)
  local ok, problem = sandbox:load(call.kind)
  if not ok then fail(call, sandbox, problem) end
  return sandbox
end

---@param call lamina.policy.Call
---@return any answer
---@return string? reason of a policy that refuses
function host.ask(call)
  local source = call.source or find_source(call)
  local key = call.kind .. "\0" .. source.path .. "\0" .. (call.policy_path or "")
  local sandbox = take_sandbox(call, source, key)

  local facts = call.facts
  local arguments = table.move(facts, 1, #facts, 1, {})
  arguments[#facts + 1] = call.context
  local reading <close> = call.subject and Reading.new(call.subject)
  local ok, answer, reason = sandbox:request(reading, #(facts[1] or ""), "decide", table.unpack(arguments))
  if not ok then fail(call, sandbox, answer) end
  local fault = call.verify and call.verify(answer)
  if fault then fail(call, sandbox, sandbox:describe(fault)) end

  idle[key] = sandbox
  return answer, reason
end

return host
