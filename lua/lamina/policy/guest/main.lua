---The first code in a policy's own Lua state. It returns the function through which the host makes each
---request. The host sends it, and the modules that it requires, as bytecode without line numbers, so
---every line in an error is a policy's.
local charge, ask, next_change, bytecode = ...

for name, code in pairs(bytecode) do
  package.preload[name] = assert(load(code, name, "b"))
end
package.loaded["lamina.policy.guest.host"] = { charge = charge }

local Handles = require("lamina.policy.handles")
local answers = require("lamina.policy.answers")
local globals = require("lamina.policy.guest.environment")

local STEPS_PER_PRINT = 1000

---@param source lamina.policy.Source
---@return any
local function run_source(source)
  local text = string.gsub(source.text, "^\239\187\191", "") -- Editors add a byte order mark.
  text = string.gsub(text, "^#[^\n]*", "") -- Lua skips such a first line in any file.
  local chunk, problem = load(text, "@" .. source.label, "t", globals)
  if not chunk then error(problem, 0) end
  return chunk()
end

local modules = {}

function globals.require(name)
  if modules[name] == nil then
    local source = type(name) == "string" and ask("source", name)
    if not source then
      error(string.format("cannot require '%s': there is no such policy", name))
    end
    modules[name] = false
    modules[name] = run_source(source) or true
  end
  return modules[name] or error(string.format("cannot require '%s': it has not finished loading", name))
end

function globals.print(...)
  local texts = table.pack(...)
  for index = 1, texts.n do
    texts[index] = tostring(texts[index])
  end
  local line = table.concat(texts, "\t")
  charge(STEPS_PER_PRINT + #line)
  ask("print", line)
end

local policy, kind

---How the kinds that read are called. The others get their facts as they are.
---@type table<lamina.policy.Kind, fun(handles: lamina.policy.Handles, ...: any): ...>
local CALLS = {}

function CALLS.retention(handles, context)
  return policy(handles:versions(), context)
end

function CALLS.commit(handles, facts, context)
  return policy(handles:commit(facts), context)
end

function CALLS.expiry(handles, context)
  local where = policy(context)
  return type(where) == "function" and handles:conditions("after", where) or where
end

local requests = {}

---@param its_kind lamina.policy.Kind
---@param source lamina.policy.Source
---@return integer line where the policy's function starts
function requests.load(its_kind, source)
  policy, kind = run_source(source), its_kind
  if type(policy) ~= "function" then error("a policy must return a function", 0) end
  return debug.getinfo(policy, "S").linedefined
end

function requests.decide(...)
  if not CALLS[kind] then return answers[kind](policy(...)) end
  local handles <close> = Handles.new(ask, next_change)
  return answers[kind](CALLS[kind](handles, ...))
end

return function(request, ...)
  return requests[request](...)
end
