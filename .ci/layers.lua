-- Checks that each folder uses only those before it, and that no files use each other in a circle.
--
--   lua5.4 .ci/layers.lua FILE...
--
-- The files are relative to the root of the project. One uses another if it includes it, requires it, or
-- calls one of its C functions. A call through a public header may go to a later folder, but not in a circle.

---A folder, or the files that lie directly in one. `only` narrows what it may use of the other layers.
---@alias Layer { [1]: string, only: string[]? }

local PUBLIC = { "engine/include/" }
local BATCHES = {
  "engine/include/", "engine/base/", "engine/column/",
  "engine/read/batch", "engine/write/batch", "engine/write/loading",
}

---@type Layer[]
local LAYERS = {
  { "engine/include/" },
  { "engine/base/" },
  { "engine/store/" },
  { "engine/column/" },
  { "engine/part/" },
  { "engine/schema/" },
  { "engine/table/" },
  { "engine/catalog/" },
  { "engine/database/" },
  { "engine/txn/" },
  { "engine/read/" },
  { "engine/write/" },
  { "engine/query/" },
  { "engine/staging/" },
  { "engine/commit/" },
  { "engine/maintain/" },
  { "engine/process/" },
  { "engine/formats/text/", only = BATCHES },
  { "engine/formats/arrow/", only = BATCHES },
  { "engine/" },

  { "bindings/lua/", only = PUBLIC },
  { "bindings/sqlite/", only = { "engine/include/", "bindings/lua/" } },
  { "bindings/host/", only = { "engine/include/", "bindings/lua/" } },
  { "bindings/", only = { "engine/include/", "bindings/" } },

  { "lua/lamina/base/" },
  { "lua/lamina/read/" },
  { "policies/" },
  { "lua/lamina/policy/" },
  { "lua/lamina/write/" },
  { "lua/lamina/session/" },
  { "lua/lamina/arrow/" },
  { "lua/lamina/loading/" },
  { "lua/lamina/sql/" },
  { "lua/lamina/" },
  { "lua/lamina/testing/" },
  { "lua/lamina/cli/" },
}

---@param path string
---@return string?
local function read(path)
  local file <close> = io.open(path)
  return file and file:read("a")
end

---@param text string
---@param prefix string
---@return boolean
local function starts_with(text, prefix)
  return text:sub(1, #prefix) == prefix
end

---The layer with the longest path that holds the file.
---@param path string
---@return integer?
local function layer_of(path)
  local found
  for index, layer in ipairs(LAYERS) do
    if starts_with(path, layer[1]) and (not found or #layer[1] > #LAYERS[found][1]) then found = index end
  end
  return found
end

---@param candidates string[]
---@return string?
local function first_existing(candidates)
  for _, path in ipairs(candidates) do
    if read(path) then return path end
  end
end

---The project's files that a file includes or requires.
---@param path string
---@return string[]
local function used_by(path)
  local text, used = assert(read(path)), {}
  for name in text:gmatch('#include "([^"]+)"') do
    local beside = path:match("^.*/") .. name
    used[#used + 1] = first_existing {
      beside, "engine/" .. name, "engine/include/" .. name, "bindings/" .. name, "bindings/lua/" .. name,
    }
  end
  for name in text:gmatch('require%s*%(?"(lamina[%w_.]*)"') do
    local stem = name:gsub("%.", "/"):gsub("^lamina/policies", "policies"):gsub("^lamina", "lua/lamina")
    used[#used + 1] = first_existing { stem .. ".lua", stem .. "/init.lua" }
  end
  return used
end

local problems = {} ---@type string[]

---@param path string
---@param used string
local function check_order(path, used)
  local from, to = layer_of(path), layer_of(used)
  if not from or not to or from == to then return end
  local only = LAYERS[from].only
  local listed = only == nil
  for _, prefix in ipairs(only or {}) do
    listed = listed or starts_with(used, prefix)
  end
  if to > from then
    table.insert(problems, ("%s uses %s, whose folder comes later"):format(path, used))
  elseif not listed then
    local allowed = table.concat(only or {}, " ")
    table.insert(problems, ("%s uses %s, but may use only %s"):format(path, used, allowed))
  end
end

---A new folder directly under one of the roots needs a place in the order.
---@param path string
local function check_listed(path)
  local layer = LAYERS[layer_of(path)][1]
  local is_root = layer == "engine/" or layer == "bindings/" or layer == "lua/lamina/"
  if is_root and path:find("/", #layer + 1, true) then
    table.insert(problems, ("%s is in a folder that .ci/layers.lua does not list"):format(path))
  end
end

---A C source file without its comments, or nothing for any other file.
---@param path string
---@return string
local function code_of(path)
  if not path:find("%.c$") then return "" end
  return (assert(read(path)):gsub("/%*.-%*/", ""))
end

local definers, uses = {}, {} ---@type table<string, string>, table<string, string[]>

for _, path in ipairs(arg) do
  if layer_of(path) then check_listed(path) end
  uses[path] = used_by(path)
  for _, used in ipairs(uses[path]) do
    check_order(path, used)
  end
  for head, name in code_of(path):gmatch("\n([%a_][%w_ ]*[ *]+)(l%l+_[%w_]+)%b() {") do
    -- A thread opens the whole module in a Lua state of its own, which is no circle of files.
    if not starts_with(head, "static") and not starts_with(name, "luaopen_") then definers[name] = path end
  end
end

for _, path in ipairs(arg) do
  local known = { [path] = true }
  for name in code_of(path):gmatch("[%w_]+") do
    local definer = definers[name]
    if definer and not known[definer] then
      known[definer] = true
      table.insert(uses[path], definer)
    end
  end
end

local finished, trail, depth_of = {}, {}, {} ---@type table<string, true>, string[], table<string, integer>

---@param path string
local function look_for_circles(path)
  if finished[path] then return end
  if depth_of[path] then
    table.insert(problems, ("a circle: %s -> %s"):format(table.concat(trail, " -> ", depth_of[path]), path))
    return
  end
  trail[#trail + 1] = path
  depth_of[path] = #trail
  for _, used in ipairs(uses[path] or {}) do
    look_for_circles(used)
  end
  trail[#trail], finished[path] = nil, true
end

for _, path in ipairs(arg) do
  look_for_circles(path)
end
for _, problem in ipairs(problems) do
  print(problem)
end
os.exit(#problems == 0)
