-- serve.lua ENGINE DIRECTORY: a session on Lamina or SQLite for remote.lua, as peers.py is for the others.
local json = require("dkjson")
local Session = require("spec.bench.session")

local definition = json.decode(io.read("l"))
local session <close> = Session.open(arg[1], arg[2], definition[4])
io.stdout:setvbuf("line")
print("null")

for line in io.lines() do
  local request = json.decode(line)
  print(json.encode((session[request[1]](session, table.unpack(request, 2)))))
end
