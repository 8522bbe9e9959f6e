local lamina = require("lamina")
local lfs = require("lfs")
local new_child = require("spec.processes.child")
local new_scratch = require("spec.support.scratch")
local support = require("spec.support")
local uv = require("luv")

local HEADER = "<c1I4I8"

-- A connection to the socket of a spec's own database. What it receives gathers in `received`.
local function dial(scratch)
  local line = { pipe = uv.new_pipe(), received = "" }
  line.pipe:connect(scratch.path .. "/SOCKET", function(problem)
    assert(not problem, problem)
    line.pipe:read_start(function(_, bytes)
      line.received, line.ended = line.received .. (bytes or ""), not bytes
    end)
  end)
  while line.received == "" do
    uv.run("once")
  end
  line.greeting, line.received = line.received, ""
  return line
end

local function hang_up(line)
  line.pipe:close()
  uv.run("nowait")
end

-- What the holder says before it hangs up. `bytes` is given its greeting, which is also that of a caller.
local function reply_to(scratch, bytes)
  local line = dial(scratch)
  line.pipe:try_write(bytes(line.greeting))
  while not line.ended do
    uv.run("once")
  end
  hang_up(line)
  return line.received
end

local function insert_from_another_process(path, id)
  local caller <close> = new_child(path)
  return caller:run("return lamina.open(path):table('t'):insert({ id = ... }).inserted", id)
end

describe("the holder's socket #threads", function()
  it("is for those who may write to the directory, and goes with the holder", function()
    local scratch <close> = new_scratch()
    for mode, rights in pairs { ["755"] = "rw-------", ["775"] = "rw-rw----", ["777"] = "rw-rw-rw-" } do
      assert(uv.fs_chmod(scratch.path, tonumber(mode, 8)))
      scratch:reopen()
      assert.are.equal(rights, lfs.attributes(scratch.path .. "/SOCKET", "permissions"))
    end
    scratch:reopen { read_only = true }
    assert.is_false(support.exists(scratch.path .. "/SOCKET"))
  end)

  it("works under a long path, and for as long as any handle holds the database", function()
    local dir <close> = support.temp_dir()
    local path = dir:file(("long"):rep(60))
    local first = lamina.open(path, { maintenance_interval = false })
    first:exec("CREATE TABLE t (id int)")
    local reader <close> = lamina.open(path, { read_only = true })
    first:close()
    assert.are.equal(1, insert_from_another_process(path, 1))
    assert.is_false(reader:is_attached())
  end)

  it("greets with a sized text, by which a caller of any release knows it at once", function()
    local scratch <close> = new_scratch()
    local line = dial(scratch)
    hang_up(line)
    local text, after = string.unpack("<s4", line.greeting)
    support.contains(text, "lamina " .. lamina.version)
    assert.are.equal(#line.greeting + 1, after)
  end)

  it("answers what is damaged, oversized or of another release with an error, and goes on", function()
    local scratch <close> = new_scratch()
    scratch:counters("t", 1)
    for _, case in ipairs {
      { "another release", function() return string.pack("<s4", "a request of the last release") end },
      { "another release", function(greeting) return greeting:sub(1, -2) .. "?" end },
      { "damaged", function(greeting) return greeting .. "return 1" end },
      { "damaged", function(greeting) return greeting .. string.pack(HEADER, "C", 3, 1) .. "abc" end },
      { "damaged", function(greeting) return greeting .. string.pack(HEADER, "C", 0, 0) end },
      { "damaged", function(greeting) return greeting .. string.pack(HEADER, "U", 0, 0) end },
      { "may have", function(greeting) return greeting .. string.pack(HEADER, "C", 0xffffffff, 0) end },
      { "may have", function(greeting) return greeting .. string.pack(HEADER, "U", 0xffffffff, 0) end },
    } do
      support.contains(reply_to(scratch, case[2]), case[1])
    end
    assert.are.equal(2, scratch.db:version())
    assert.are.equal(1, insert_from_another_process(scratch.path, 2))
  end)

  it("is not held up by callers that stall, nor is its closing", function()
    local scratch <close> = new_scratch()
    scratch:counters("t", 1)
    local stalled = support.generate(1, 100, function(number)
      local line = dial(scratch)
      if number % 2 == 0 then line.pipe:try_write(line.greeting .. string.pack(HEADER, "C", 100, 0)) end
      return line
    end)
    assert.are.equal(1, insert_from_another_process(scratch.path, 2))
    assert.are.equal(2, scratch:reopen():table("t"):count())
    for _, line in ipairs(stalled) do
      hang_up(line)
    end
  end)
end)

it("a caller tells a holder of another release from one that does not answer", function()
  local scratch <close> = new_scratch()
  scratch:counters("t", 1)
  assert(os.remove(scratch.path .. "/SOCKET"))
  local other = uv.new_pipe()
  assert(other:bind(scratch.path .. "/SOCKET"))
  local line
  assert(other:listen(1, function()
    line = uv.new_pipe()
    other:accept(line)
    line:try_write(string.pack("<s4", "lamina requests 1"))
  end))
  local caller <close> = new_child(scratch.path)
  caller:start("lamina.open(path):table('t'):insert { id = 2 }")
  while not line do
    uv.run("once")
  end
  support.raises("locked", function() caller:result() end, "another release")
  line:close()
  other:close()
  uv.run("nowait")
end)
