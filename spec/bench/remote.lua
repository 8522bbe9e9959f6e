-- A session, as in session.lua, on an engine in peers.py. That process does the timing, so the pipes
-- between the two cost the peer nothing.
local flights = require("spec.bench.flights")
local json = require("dkjson")
local luv = require("luv")
local support = require("spec.support")
local system = require("spec.bench.system")

local Remote = {}
Remote.__index = Remote

local PEERS = system.directory .. "/peers.py"

function Remote.open(name, directory)
  local python = assert(os.getenv("LAMINA_PEERS_PYTHON"), "LAMINA_PEERS_PYTHON is not set; use ./dev bench")
  local fifo = directory .. "/replies"
  assert(os.execute(system.command { "mkfifo", fifo }))
  -- deltalake 0.18 logs an error about a change feed, which is not in use, on every update.
  local command = system.command { "env", "RUST_LOG=off", python, PEERS, name, directory }
  local requests = assert(io.popen(command .. " >" .. support.quote(fifo), "w"))
  local remote = setmetatable({ directory = directory, requests = requests }, Remote)
  remote.replies = assert(io.open(fifo))
  assert(luv.fs_unlink(fifo))
  remote:ask("define", flights.COLUMNS, flights.TEXT)
  return remote
end

function Remote:ask(method, ...)
  assert(self.requests:write(json.encode { method, ... }, "\n"))
  assert(self.requests:flush())
  return (json.decode(self.replies:read("l") or error("peers.py has ended", 0)))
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
