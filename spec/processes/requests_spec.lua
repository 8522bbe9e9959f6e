local fixture = require("spec.processes.fixture")
local lamina = require("lamina")
local lfs = require("lfs")
local new_child = require("spec.processes.child")
local new_scratch = require("spec.support.scratch")
local support = require("spec.support")
local uv = require("luv")
local wire = require("lamina.requests.wire")

local raises = support.raises

-- A connection to the socket of a spec's own database, which sends bytes as they are.
local function dial(scratch, bytes)
  local pipe, connected = uv.new_pipe(), false
  pipe:connect(scratch.path .. "/SOCKET", function(problem) connected = problem or true end)
  while not connected do
    uv.run("once")
  end
  assert(connected == true, connected)
  if bytes then pipe:try_write(bytes) end
  return pipe
end

local function hang_up(pipe)
  pipe:close()
  uv.run("nowait")
end

-- The reply to these bytes, or nil if the holder hangs up.
local function reply_to(scratch, bytes)
  local pipe, received, ended = dial(scratch, bytes), "", false
  pipe:read_start(function(_, chunk) received, ended = received .. (chunk or ""), not chunk end)
  while not ended do
    uv.run("once")
  end
  hang_up(pipe)
  local after_greeting = select(2, string.unpack("<s4", received))
  return after_greeting <= #received and wire.decode((string.unpack("<s4", received, after_greeting))) or nil
end

describe("the holder's socket #threads", function()
  it("is for those who may write to the directory", function()
    local scratch <close> = new_scratch()
    for mode, rights in pairs { ["755"] = "rw-------", ["775"] = "rw-rw----", ["777"] = "rw-rw-rw-" } do
      assert(uv.fs_chmod(scratch.path, tonumber(mode, 8)))
      scratch:reopen()
      assert.are.equal(rights, lfs.attributes(scratch.path .. "/SOCKET", "permissions"))
    end
  end)

  it("works under a long path, and for as long as any handle holds the database", function()
    local dir <close> = support.temp_dir()
    local path = dir:file(("long"):rep(60))
    local first = lamina.open(path, { maintenance_interval = false })
    local _ <close> = lamina.open(path, { read_only = true })
    first:close()
    collectgarbage()
    local caller <close> = new_child(path)
    assert.are.equal(0, caller:run("return lamina.attach(path):tag('empty')"))
  end)

  it("refuses what is not a request, and goes on", function()
    local scratch <close> = new_scratch()
    scratch:counters("t", 1)
    local tag = wire.encode { operation = "tag", arguments = { name = "sound", version = 1 } }
    for _, bytes in ipairs {
      "", "return 1", tag:sub(1, -2), tag .. "T", ("{\1\0\0\0"):rep(1000), "{\255\255\255\255",
      wire.encode { operation = "unheard_of" },
      wire.encode { operation = "tag", arguments = {} },
      wire.encode { operation = "publish", arguments = {} },
      wire.encode { operation = "clean", arguments = { policy_file = "policy.lua" } },
      wire.encode { operation = "load", arguments = { table = "t", items = {}, options = {} } },
    } do
      assert.are.equal("invalid", reply_to(scratch, string.pack("<s4", bytes)).code)
    end
    assert.is_nil(reply_to(scratch, string.pack("<I4", 16 * 1024 * 1024 + 1)))
    assert.are.same({}, reply_to(scratch, string.pack("<s4", tag)))
    assert.are.same({ sound = 1 }, scratch.db:tags())
  end)

  it("is not held up by callers that stall, nor is its closing", function()
    local scratch <close> = new_scratch()
    local stalled = support.generate(1, 100, function(number)
      return dial(scratch, number % 2 == 0 and string.pack("<I4", 100) .. "{" or nil)
    end)
    local attached <close> = lamina.attach(scratch.path, { busy_timeout = 20 })
    attached:tag("through")
    assert.are.same({ through = 0 }, scratch:reopen():tags())
    for _, pipe in ipairs(stalled) do
      hang_up(pipe)
    end
  end)
end)

describe("a request", function()
  local HOLD = "db = lamina.open(path, { maintenance_interval = false })"

  it("that is too large is refused before it is sent", function()
    local scratch <close> = new_scratch()
    local attached <close> = lamina.attach(scratch.path)
    raises("limit", function() attached:untag(("x"):rep(17 * 1024 * 1024)) end, "16 MiB")
  end)

  it("to a holder that is stopped fails, and is not carried out later", function()
    local scratch <close> = new_scratch()
    scratch.db:close()
    local holder <close> = new_child(scratch.path)
    holder:run(HOLD)
    holder:signal("sigstop")
    fixture.await(function() return support.read_file(("/proc/%d/stat"):format(holder.pid)):find("%) T") end)
    local attached <close> = lamina.attach(scratch.path, { busy_timeout = 0 })
    raises("locked", function() attached:tag("late") end, "process " .. holder.pid)
    holder:signal("sigcont")
    holder:finish()
    assert.are.same({}, scratch:reopen():tags())
  end)

  it("happens exactly once while holders close, exit and are killed", function()
    local scratch <close> = new_scratch()
    scratch:create("t", { "id bigint", "n int" })
    local file = fixture.csv(scratch, 1, 10)
    scratch.db:close()
    local caller <close> = new_child(scratch.path)
    caller:start([[
      local db, loads = lamina.attach(path, { busy_timeout = 120 }), 0
      repeat
        loads = loads + 1
        assert(db:load("t", ..., { evolve = loads % 2 == 0 }).inserted == 10)
        db:tag("passing")
        db:untag("passing")
      until db:tags().enough
      return loads
    ]], file)

    support.seed()
    for round = 1, 6 do
      local holder <close> = new_child(scratch.path)
      holder:run([[
        db = lamina.open(path, { maintenance_interval = false, busy_timeout = 120 })
        local core, version = require("lamina.core"), db:version()
        while db:version() == version do core.sleep(100) end
        core.sleep(...)
      ]], round > 3 and math.random(30000) or 0)
      if round % 3 > 0 then
        raises("died", function() holder:run(round % 3 == 1 and "db:close() os.exit(0)" or "os.exit(0)") end)
        assert.are.equal(0, holder:finish())
      end
    end
    scratch:reopen { busy_timeout = 120 }:tag("enough")
    local loads = caller:result()
    local t = scratch.db:table("t")
    assert.are.same({ loads * 10, loads + 1 }, { t:count(), t:version() })
  end)
end)
