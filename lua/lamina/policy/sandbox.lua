---One policy, loaded in a Lua state of its own. The other half is in `guest/`.
local budget = require("lamina.policy.budget")
local core = require("lamina.core")
local errors = require("lamina.base.errors")
local sources = require("lamina.policy.sources")

local GUEST_MAIN = "lamina.policy.guest.main"
local GUEST_MODULES = {
  "lamina.policy.answers",
  "lamina.policy.guest.backtracking",
  "lamina.policy.guest.environment",
  "lamina.policy.handles",
  "lamina.policy.lazy_list",
  "lamina.policy.plain",
}

---@param module string
---@return string bytecode without line numbers
local function compile(module)
  local path = assert(package.searchpath(module, package.path))
  return string.dump(assert(loadfile(path)), true)
end

local main_bytecode, module_bytecode

---@return lamina.core.Sandbox
local function new_state()
  if not main_bytecode then
    module_bytecode = {}
    for _, module in ipairs(GUEST_MODULES) do
      module_bytecode[module] = compile(module)
    end
    main_bytecode = compile(GUEST_MAIN)
  end
  local ok, state = pcall(core.budget.sandbox, main_bytecode, module_bytecode, budget.BASE, budget.PER_ITEM)
  if ok then return state end
  if tostring(state):find("not enough memory", 1, true) then errors.raise("limit", "out of memory") end
  error(state, 0)
end

---@class lamina.policy.Sandbox
---@field source lamina.policy.Source
---@field private policy_path string?
---@field private state lamina.core.Sandbox
---@field private required table<string, lamina.policy.Source>
---@field private line integer where the policy's function starts
local Sandbox = {}
Sandbox.__index = Sandbox

---@param policy_path string?
---@param source lamina.policy.Source
---@return lamina.policy.Sandbox
function Sandbox.new(policy_path, source)
  local fields = { source = source, policy_path = policy_path, state = new_state(), required = {}, line = 1 }
  return setmetatable(fields, Sandbox)
end

function Sandbox:close()
  self.state:close()
end

---Tells whether it has loaded this text, and whether the modules that it required are unchanged.
---@param source lamina.policy.Source
---@return boolean
function Sandbox:is_current(source)
  for module, loaded in pairs(self.required) do
    local found = sources.find(self.policy_path, module)
    if not found or found.text ~= loaded.text then return false end
    self.required[module] = found
  end
  if source.text ~= self.source.text then return false end
  self.source = source -- Only a source that is held is remembered.
  return true
end

---Says what is wrong with the policy, and where.
---@param reason string
---@param place? string by default the line where its function starts
---@return string
function Sandbox:describe(reason, place)
  if reason == "not enough memory" then reason = "over its memory budget" end
  reason = reason:sub(1, 2000):gsub("^%?:%-?[%d?]+: ", "") -- The place of a fault in code without lines.
  if reason:find("^[^\n]-%.lua:%d+: ") then return reason end
  return ("%s: %s"):format(place or ("%s:%d"):format(self.source.label, self.line), reason)
end

---@private
---@param reading lamina.policy.Reading?
---@param question string
---@param ... any
---@return any ... as `Reading:answer`
function Sandbox:serve(reading, question, ...)
  if question == "source" then
    self.required[...] = sources.find(self.policy_path, ...)
    return self.required[...]
  elseif question == "print" then
    io.stderr:write(... .. "\n")
    return nil
  end
  return assert(reading):answer(question, ...)
end

---Makes one request of `guest/main.lua`. A failure to read is not the policy's, and is raised.
---@param reading lamina.policy.Reading?
---@param items integer
---@param ... any
---@return boolean ok
---@return any answer or what went wrong
---@return any detail
function Sandbox:request(reading, items, ...)
  local serve_problem
  local function serve(...)
    local served, answer, problem, feed, rows = pcall(self.serve, self, reading, ...)
    if served then return reading and reading:items() or 0, answer, problem, feed, rows end
    serve_problem = answer
    error(answer, 0)
  end

  local ok, answer, detail = self.state:call(serve, items, ...)
  if ok then return true, answer, detail end
  if type(serve_problem) == "table" then error(serve_problem, 0) end
  return false, self:describe(answer, detail)
end

---@param kind lamina.policy.Kind
---@return boolean ok
---@return string? problem
function Sandbox:load(kind)
  local ok, answer = self:request(nil, 0, "load", kind, self.source)
  if not ok then return false, answer end
  self.line = math.max(answer, 1)
  return true
end

return Sandbox
