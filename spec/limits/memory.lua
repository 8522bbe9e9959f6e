-- A cap on the memory of the running spec, beyond which allocations fail.
local support = require("spec.support")

local memory = {}

memory.MIB = 1024 * 1024

local function set_limit(limit)
  assert(os.execute(("prlimit --pid $PPID --data=%s:"):format(limit)))
end

-- Until the result is closed, this process may take `mebibytes` more than it has now.
function memory.cap(mebibytes)
  collectgarbage()
  local taken = 1024 * tonumber(support.read_file("/proc/self/status"):match("VmData:%s*(%d+)"))
  set_limit(taken + mebibytes * memory.MIB)
  return setmetatable({}, { __close = function() set_limit("unlimited") end })
end

return memory
