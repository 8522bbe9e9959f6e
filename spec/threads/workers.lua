-- Runs functions on OS threads, each with its own Lua state and its own handle on one database.
local uv = require("luv")

local workers = {}

-- Runs in the new state, so it can use no upvalue. What the work returns or raises is left in a file.
local function main(path, cpath, code, directory, number)
  package.path, package.cpath = path, cpath
  local succeeded, result = xpcall(function()
    local db <close> = require("lamina").open(directory .. "/db", { busy_timeout = 120 })
    return load(code)(db, math.tointeger(number))
  end, function(raised) return debug.traceback(tostring(raised)) end)
  local file <close> = assert(io.open(("%s/worker-%d"):format(directory, number), "w"))
  file:write(succeeded and "returned " or "raised ", tostring(result))
end

local Group = {}
Group.__index = Group

-- Starts `work(db, number)`, which must have no upvalues. Workers are numbered from 1.
function Group:start(work)
  local first, second = debug.getupvalue(work, 1), (debug.getupvalue(work, 2))
  assert((first or "_ENV") == "_ENV" and not second, "a worker cannot use the locals around it")
  local number = #self.threads + 1
  local code = string.dump(work)
  self.threads[number] = assert(uv.new_thread(main, package.path, package.cpath, code, self.dir.path, number))
end

function Group:wait()
  for number, thread in ipairs(self.threads) do
    if not self.joined[number] then
      self.joined[number] = assert(thread:join())
    end
  end
end

Group.__close = Group.wait

-- Waits for all workers, and gives the numbers that they returned. Raises if one of them did.
function Group:results()
  self:wait()
  local results = {}
  for number in ipairs(self.threads) do
    local file <close> = assert(io.open(self.dir:file("worker-" .. number)))
    local outcome, result = file:read("a"):match("^(%a+) (.*)$")
    assert(outcome == "returned", result)
    results[number] = tonumber(result)
  end
  return results
end

-- A group of workers on the database of a scratch directory. Closing it waits for them.
function workers.on(dir)
  return setmetatable({ dir = dir, threads = {}, joined = {} }, Group)
end

return workers
