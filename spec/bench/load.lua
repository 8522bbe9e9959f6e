-- load.lua DIRECTORY FILE: loads the flights in a process that does nothing else, and prints the seconds
-- that it took and the process's peak memory in bytes.
local Lamina = require("spec.bench.engines.lamina")
local support = require("spec.support")
local system = require("spec.bench.system")

local engine = Lamina.open(arg[1])
local seconds = system.time(engine.load, engine, arg[2])
engine:close()

-- getrusage() would include the memory of the process that started this one.
local peak_kib = support.read_file("/proc/self/status"):match("VmHWM:%s*(%d+) kB")
print(seconds, tonumber(peak_kib) * 1024)
