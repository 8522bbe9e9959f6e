-- server.lua DIRECTORY OPTIONS: runs SQL on a database for server.py.
--
-- Each request is a line with a JSON array, a method and its arguments. Each reply is a line with
-- { result, seconds }, or with { code, message } after an error.
local json = require("dkjson")
local lamina = require("lamina")
local luv = require("luv")

local db <close> = lamina.open(arg[1], json.decode(arg[2]))
local source = db
local methods = {}

function methods.query(text, ...)
  return source:query(text, ...)
end

function methods.execute(text)
  source:exec(text)
end

function methods.load(name, path, options)
  db:load(name, path, options)
end

function methods.version()
  return db:version()
end

-- Later queries read this version.
function methods.pin(version)
  source = db:at { version = version }
end

-- JSON has neither NaN nor a way to tell 1.0 from 1, so a float travels as { "0x1p+0" }.
local function encode_rows(rows)
  local encoded = {}
  for index, row in ipairs(rows) do
    local cells = {}
    for place, name in ipairs(rows.columns) do
      local value = row[name]
      if math.type(value) == "float" then value = { ("%a"):format(value) } end
      cells[place] = value == nil and json.null or value
    end
    encoded[index] = cells
  end
  return encoded
end

for line in io.lines() do
  local request = json.decode(line)
  local started = luv.hrtime()
  local ok, result = pcall(methods[request[1]], table.unpack(request, 2))
  local reply = { seconds = (luv.hrtime() - started) / 1e9 }
  if ok then
    reply.result = type(result) == "table" and encode_rows(result) or result
  else
    reply.code, reply.message = type(result) == "table" and result.code or "bug", tostring(result)
  end
  io.write(json.encode(reply), "\n")
  io.flush()
end
