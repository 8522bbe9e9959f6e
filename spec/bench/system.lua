-- What the benchmark needs from the operating system.
local luv = require("luv")
local support = require("spec.support")

local system = {}

-- The directory of the benchmark's own files.
system.directory = debug.getinfo(1, "S").source:match("^@(.*)/")

function system.now()
  return luv.hrtime() / 1e9
end

-- Returns the seconds that a call took, and its result.
function system.time(action, ...)
  local started = system.now()
  local result = action(...)
  return system.now() - started, result
end

-- Joins words into a command for the shell.
function system.command(words)
  return table.concat(support.generate(1, #words, function(i) return support.quote(words[i]) end), " ")
end

-- A new directory in `parent`, `.path`, which closing removes.
function system.scratch(parent)
  local path = assert(luv.fs_realpath(assert(luv.fs_mkdtemp(parent .. "/lamina-bench.XXXXXX"))))
  return setmetatable({ path = path }, {
    __close = function() assert(os.execute(system.command { "rm", "-rf", path })) end,
  })
end

return system
