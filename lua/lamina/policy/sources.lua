---Finds the text of policies. A name never reaches outside `policy_path` and the shipped policies.
local core = require("lamina.core")
local errors = require("lamina.base.errors")

local sources = {}

local SHIPPED_PREFIX = "lamina.policies."
local MAX_SOURCE_BYTES = 1024 * 1024

---@class lamina.policy.Source
---@field path string
---@field label string what messages call it, such as "retention/age.lua"
---@field text string
---@field shipped? boolean
---@field stamp? string of the file, before it was read

---@param path string
---@param label string
---@return lamina.policy.Source? source nil if there is no such file
function sources.read(path, label)
  local NO_SUCH_FILE, NOT_A_DIRECTORY = 2, 20
  local file <close>, problem, number = io.open(path, "rb")
  if number == NO_SUCH_FILE or number == NOT_A_DIRECTORY then return nil end
  -- An unreadable file must not let a shipped policy of the same name take its place.
  if not file then
    return errors.raise("policy", "cannot read the policy %s", problem)
  end
  local size = file:seek("end") or 0
  file:seek("set")
  local text, read_problem = file:read(math.min(size, MAX_SOURCE_BYTES) + 1)
  if read_problem then
    errors.raise("policy", "cannot read the policy %s: %s", path, read_problem)
  end
  if size > MAX_SOURCE_BYTES then
    errors.raise("policy", "the policy %s is larger than 1 MiB", path)
  end
  return { path = path, label = label, text = text or "" }
end

---@param module string
---@return string
local function label_of(module)
  return module:gsub("%.", "/") .. ".lua"
end

---@type table<string, lamina.policy.Source>
local shipped = {}

---@param module string
---@return lamina.policy.Source?
local function find_shipped(module)
  if not shipped[module] then
    local path = package.searchpath(SHIPPED_PREFIX .. module, package.path)
    local source = path and sources.read(path, label_of(module))
    if source then source.shipped = true end
    shipped[module] = source
  end
  return shipped[module]
end

---A file is looked at for each question, and reading it every time would slow a small commit down.
---@type table<string, lamina.policy.Source>
local last_read = setmetatable({}, { __mode = "v" })

---@param policy_path string?
---@param module string
---@return lamina.policy.Source?
local function find_own(policy_path, module)
  for directory in (policy_path or ""):gmatch("[^:]+") do
    local label = label_of(module)
    local path = directory .. "/" .. label
    local stamp, known = core.budget.stamp(path), last_read[path]
    if stamp and known and known.stamp == stamp then return known end
    local source = sources.read(path, label)
    if source then
      source.stamp, last_read[path] = stamp, source
      return source
    end
  end
end

---@param name any
---@return boolean
function sources.is_name(name)
  return type(name) == "string" and #name <= 200 and name:find("^[a-z0-9_]+$") ~= nil
end

---Finds a module such as "retention.age" on `policy_path`, or else among the shipped ones. Under the name
---"lamina.policies.retention.age" the shipped one comes first, so that its replacement can build on it.
---@param policy_path string? directories, separated by colons
---@param module string
---@return lamina.policy.Source?
function sources.find(policy_path, module)
  local prefers_shipped = module:sub(1, #SHIPPED_PREFIX) == SHIPPED_PREFIX
  if prefers_shipped then module = module:sub(#SHIPPED_PREFIX + 1) end
  for name in (module .. "."):gmatch("([^.]*)%.") do
    if not sources.is_name(name) then return nil end
  end
  if prefers_shipped then
    return find_shipped(module) or find_own(policy_path, module)
  end
  return find_own(policy_path, module) or find_shipped(module)
end

---@param policy_path string?
---@param kind lamina.policy.Kind
---@param name string
---@return string message for a policy that `find` does not find
function sources.describe_missing(policy_path, kind, name)
  if not sources.is_name(name) then
    return ("'%s' is not the name of a %s policy: names have only a-z, 0-9 and _"):format(name, kind)
  end
  local searched = (policy_path or "") == "" and "no policy_path is set"
    or ("%s/%s.lua is not in %s"):format(kind, name, policy_path)
  return ("there is no %s policy '%s': it is not a shipped one, and %s"):format(kind, name, searched)
end

return sources
