-- A database that four processes have open, so that specs written for one run across them. It has been opened
-- and closed before. One process holds it, two take turns to run each `begin`, and the spec's own does the
-- rest.
local new_child = require("spec.processes.child")
local new_peer = require("spec.processes.peer")
local support = require("spec.support")
local uv = require("luv")

local spread = {}

local open_here = support.open

local SERVE = [[
  local write = function(bytes) io.write(bytes):flush() end
  write("\n")
  require("spec.processes.peer")(io.read, write):serve()
  os.exit(0, true)
]]

local function start_process()
  local child = new_child(""):start(SERVE)
  local function read(count)
    local bytes = ""
    while #bytes < count do
      local more, _, reason = uv.fs_read(child.output, count - #bytes)
      if more == "" or (not more and reason ~= "EINTR") then return nil end
      bytes = bytes .. (more or "")
    end
    return bytes
  end
  local function write(bytes)
    while #bytes > 0 do
      bytes = bytes:sub((uv.fs_write(child.input, bytes) or 0) + 1)
    end
  end
  assert(read(1), "the process has not started")
  return { child = child, peer = new_peer(read, write) }
end

-- Starting a process takes longer than most specs, so they serve one database after another.
local processes = {}

local function open_in(index, dir, options)
  processes[index] = processes[index] or start_process()
  return processes[index].peer:ask("run", [[
    local path, options = ...
    local chosen = { sync = false, maintenance_interval = false }
    for name, value in pairs(options or {}) do chosen[name] = value end
    return lamina.open(path, chosen)
  ]], dir:file("db"), options)
end

local Spread = {}

function Spread:__index(name)
  return Spread[name] or function(_, ...) return self.own[name](self.own, ...) end
end

function Spread:begin(options)
  self.turn = self.turn % #self.workers + 1
  return self.workers[self.turn]:begin(options)
end

-- how: "close" or "kill". Whoever writes next takes over. Later calls do nothing.
function Spread:end_holder(how)
  if self.holder and how == "kill" then
    processes.holder.child:kill()
    processes.holder = nil
  elseif self.holder then
    self.holder:close()
  end
  self.holder = false
end

function Spread:close()
  self.own:close()
  for _, worker in ipairs(self.workers) do
    worker:close()
  end
  self:end_holder("close")
end

Spread.__close = Spread.close

-- As `support.open`.
function spread.open(dir, options)
  if not support.exists(dir:file("db")) then open_here(dir):close() end
  local holder = open_in("holder", dir, options)
  local workers = { open_in(1, dir, options), open_in(2, dir, options) }
  local own = open_here(dir, options)
  assert(own:is_attached() and not holder:is_attached())
  return setmetatable({ holder = holder, workers = workers, own = own, turn = 0 }, Spread)
end

-- Runs another file's specs with such databases. `environment` is the calling spec's `_ENV`.
function spread.run(path, environment)
  support.open = spread.open
  assert(loadfile(path, "t", environment))()
end

return spread
