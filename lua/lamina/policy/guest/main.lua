---The first code in a policy's own Lua state. It returns the function through which the host makes each
---request. The host sends it, and the modules that it requires, as bytecode without line numbers, so
---every line in an error is a policy's.
local charge, ask, bytecode = ...

for name, code in pairs(bytecode) do
  package.preload[name] = assert(load(code, name, "b"))
end
package.loaded["lamina.policy.guest.host"] = { charge = charge }

local answers = require("lamina.policy.answers")
local globals = require("lamina.policy.guest.environment")
local lazy_list = require("lamina.policy.lazy_list")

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

local policy, check_answer
local requests = {}

---@param kind lamina.policy.Kind
---@param source lamina.policy.Source
---@return integer line where the policy's function starts
function requests.load(kind, source)
  policy, check_answer = run_source(source), answers[kind]
  if type(policy) ~= "function" then error("a policy must return a function", 0) end
  return debug.getinfo(policy, "S").linedefined
end

function requests.decide(...)
  return check_answer(policy(...))
end

local function read_element(index)
  return ask("element", index)
end

local function count_elements()
  return ask("count")
end

---@param context lamina.policy.Context
function requests.decide_on_list(context)
  return check_answer(policy(lazy_list(read_element, count_elements), context))
end

return function(request, ...)
  return requests[request](...)
end
