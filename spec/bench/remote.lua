-- A session, as in session.lua, on an engine in a process of its own. That process does the timing, so the
-- pipes between the two cost the engine nothing, and neither does the model's memory.
local flights = require("spec.bench.flights")
local json = require("dkjson")
local luv = require("luv")
local support = require("spec.support")
local system = require("spec.bench.system")

local Remote = {}
Remote.__index = Remote

local function server(name, directory)
  if name == "lamina" or name == "sqlite" then
    return { support.program("lamina-lua"), system.directory .. "/serve.lua", name, directory }
  end
  local python = assert(os.getenv("LAMINA_PEERS_PYTHON"), "LAMINA_PEERS_PYTHON is not set; use ./dev bench")
  -- deltalake 0.18 logs an error about a change feed, which is not in use, on every update.
  return { "env", "RUST_LOG=off", python, system.directory .. "/peers.py", name, directory }
end

-- `settings` may have `text_key = true`, `sync = false` and, for Lamina, `cache_mb`.
function Remote.open(name, directory, settings)
  local fifo = directory .. "/replies"
  assert(os.execute(system.command { "mkfifo", fifo }))
  local command = system.command(server(name, directory))
  local requests = assert(io.popen(command .. " >" .. support.quote(fifo), "w"))
  local remote = setmetatable({ name = name, directory = directory, requests = requests }, Remote)
  remote.replies = assert(io.open(fifo))
  assert(luv.fs_unlink(fifo))
  remote:ask("define", flights.COLUMNS, flights.TEXT, setmetatable(settings or {}, { __jsontype = "object" }))
  return remote
end

function Remote:send(method, ...)
  assert(self.requests:write(json.encode { method, ... }, "\n"))
  assert(self.requests:flush())
end

function Remote:receive()
  return (json.decode(self.replies:read("l") or error(self.name .. "'s process has ended", 0)))
end

function Remote:ask(method, ...)
  self:send(method, ...)
  return self:receive()
end

function Remote:call(operation, arguments, budget)
  return self:ask("call", operation, arguments, budget)
end

function Remote:contend(updates_by_writer, budget)
  return self:ask("contend", updates_by_writer, budget)
end

function Remote:__close()
  self.replies:close()
  self.requests:close()
end

return Remote
