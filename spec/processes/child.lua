-- Another process, in which a spec runs pieces of Lua one after the other. They share their globals, among
-- them `lamina`, the database's `path`, and `rows(first, last)`.
local json = require("dkjson")
local support = require("spec.support")
local uv = require("luv")

local MAIN = [[
  local json = require("dkjson")
  lamina, path = require("lamina"), os.getenv("DATABASE")
  function rows(first, last)
    local id = first - 1
    return function()
      id = id + 1
      return id <= last and { id = id, n = 0 } or nil
    end
  end
  for line in io.lines() do
    local job = json.decode(line)
    local ok, result = pcall(assert(load(job.source)), table.unpack(job.arguments))
    local problem = not ok and { code = result.code, message = tostring(result) } or nil
    io.write(json.encode { result = ok and result or nil, problem = problem }, "\n"):flush()
  end
]]

local Child = {}
Child.__index = Child

-- Has it begin a piece, without waiting.
function Child:start(source, ...)
  assert(uv.fs_write(self.input, json.encode { source = source, arguments = { ... } } .. "\n"))
  return self
end

-- Waits for what the piece returns, and raises what it raises. If the process dies, the code is "died".
function Child:result()
  local line = ""
  while line:sub(-1) ~= "\n" do
    local bytes, _, reason = uv.fs_read(self.output, 65536)
    if not bytes or bytes == "" then
      if reason ~= "EINTR" then error { code = "died", message = "the process has died" } end
    else
      line = line .. bytes
    end
  end
  local reply = json.decode(line)
  if reply.problem then
    error(setmetatable(reply.problem, { __tostring = function(problem) return problem.message end }))
  end
  return reply.result
end

function Child:run(source, ...)
  return self:start(source, ...):result()
end

function Child:signal(name)
  uv.kill(self.pid, name)
end

-- Lets it end as a program does, and returns its exit status.
function Child:finish()
  if self.input then
    uv.fs_close(self.input)
    while not self.status do
      uv.run("once")
    end
    uv.fs_close(self.output)
    self.input = nil
    self.process:close()
    uv.run("nowait")
  end
  return self.status
end

function Child:kill()
  if self.input then self:signal("sigkill") end
  self:finish()
end

Child.__close = Child.kill

-- `environment` is a map of further variables.
return function(path, environment)
  local variables = { "DATABASE=" .. path }
  for _, map in ipairs { environment or {}, uv.os_environ() } do
    for name, value in pairs(map) do
      variables[#variables + 1] = name .. "=" .. value
    end
  end
  local input, output = assert(uv.pipe()), assert(uv.pipe())
  local child = setmetatable({ input = input.write, output = output.read }, Child)
  local options = { args = { "-e", MAIN }, env = variables, stdio = { input.read, output.write, 2 } }
  child.process, child.pid = assert(uv.spawn(support.program("lamina-lua"), options, function(status, signal)
    child.status = signal ~= 0 and 128 + signal or status
  end))
  uv.fs_close(input.read)
  uv.fs_close(output.write)
  return child
end
