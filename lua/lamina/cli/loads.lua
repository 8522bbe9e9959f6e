---What the commands that read files share.
local failure = require("lamina.cli.failure")
local words = require("lamina.cli.words")

local loads = {}

local STANDARD_INPUT = "-"
local ENOENT = 2

---Finds a mistyped name before a database is created, or an earlier file is loaded.
---@param files string[]
function loads.check_files(files)
  local reads_input = false
  for _, path in ipairs(files) do
    if path ~= STANDARD_INPUT then
      -- Renaming a file to itself only looks it up. Opening it would disturb the writer of a named pipe.
      local _, reason, number = os.rename(path, path)
      if number == ENOENT then
        failure.raise("not_found", "cannot read %s: %s", path, reason)
      end
    elseif reads_input then
      failure.raise("usage", "standard input can only be loaded once")
    else
      reads_input = true
    end
  end
end

---@param path string
---@param state lamina.Progress
---@return string
local function describe(path, state)
  local name = path == STANDARD_INPUT and "standard input" or path:match("[^/]*$")
  local percent = 100 * state.bytes // math.max(state.total_bytes, 1)
  if state.inferring then
    return ("finding the types of %s: %d%%"):format(name, percent)
  end
  return ("loading %s: %d%%, %s"):format(name, percent, words.count(state.rows, "row"))
end

---@param progress lamina.cli.Progress
---@param path string
---@return fun(state: lamina.Progress) report for the option `progress`
function loads.reporter(progress, path)
  progress:show("reading " .. (path == STANDARD_INPUT and "standard input" or path))
  return function(state)
    progress:update(describe(path, state))
  end
end

return loads
