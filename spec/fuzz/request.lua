-- Requests from other processes, and the receipts in them: any bytes get a reply, a failure is one of
-- Lamina's errors, only a genuine receipt is published, and the database stays sound.
local lamina = require("lamina")
local serve = require("lamina.requests.serve")
local wire = require("lamina.requests.wire")

local INPUTS_PER_DATABASE = 2000

-- A receipt is random, so inputs hold this in its place, and it is followed by edits: pairs of a
-- position and a byte.
local RECEIPT = "receipt:"

local file = assert(io.tmpfile())
assert(file:write("id,name,p\n7,seven,1\n")):flush()

local db, receipt, inputs

local function renew()
  if db then
    assert(#db:check() == 0, "the database is damaged")
    db:close()
  end
  assert(os.execute("rm -rf db"))
  db, inputs = lamina.open("db", { sync = false, maintenance_interval = false, threads = 1 }), 0
  db:exec([[
    CREATE TABLE t (id int, name string) PARTITIONED BY (p int);
    INSERT INTO t VALUES (1, 'one', 1), (2, NULL, 2);
    UPDATE t SET name = 'two' WHERE id = 2
  ]])
  local stage = lamina.stage("db", "t")
  stage:insert { id = 3, p = 1 }
  receipt = stage:finish()
end

local function edited(edits)
  local text = receipt
  for position, byte in edits:gmatch("(.)(.)") do
    local at = position:byte() % (#text + 1)
    text = text:sub(1, at) .. (byte == "\255" and "" or byte) .. text:sub(at + 2)
  end
  return text
end

-- Puts receipts in their places, and keeps a backup within the working directory.
-- Returns true if the request holds a receipt that is not genuine.
local function complete(arguments)
  local forged = false
  local receipts = type(arguments.receipts) == "table" and arguments.receipts or {}
  for index, text in ipairs(receipts) do
    if type(text) == "string" and text:sub(1, #RECEIPT) == RECEIPT then
      receipts[index] = edited(text:sub(#RECEIPT + 1))
    end
    forged = forged or receipts[index] ~= receipt
  end
  if type(arguments.path) == "string" then
    arguments.path = "db/backup"
  end
  return forged
end

local function never()
  return false
end

local function run(bytes)
  if not db or inputs == INPUTS_PER_DATABASE then
    renew()
  end
  inputs = inputs + 1
  local request, forged = wire.decode(bytes), false
  if request then
    forged = type(request.arguments) == "table" and complete(request.arguments)
    bytes = wire.encode(request)
    assert(#wire.encode(assert(wire.decode(bytes))) == #bytes, "the message changed on its way")
  end
  local version, connection = db:version(), db.connection
  local reply = assert(wire.decode(serve(connection.db, connection.path, "", never, bytes, file)))
  assert(not forged or db:version() == version, "a forged receipt was published")
  if reply.code then
    assert(db:version() == version, "a request that failed made a version")
    assert(reply.code ~= "corrupt" and not reply.message:find("^%S+%.lua:%d+:"), reply.message)
  end
end

local seeds = {}
for _, request in ipairs {
  { "publish", { table = 1, receipts = { RECEIPT }, commit = { message = "m", job = "j" } } },
  { "publish", { table = 1, receipts = { RECEIPT .. "\9f" }, mode = "overwrite", partition = { p = 1 } } },
  { "publish", { table = 1, receipts = { "lamina-1-4000000000000001-00000000-00000000" }, as_load = true } },
  { "find_job", { job = "j" } },
  { "load", { table = "t", name = "f.csv", options = { mode = "overwrite", null = { "NA" }, skip = 0 } } },
  { "load", { table = "u", name = "f", options = { key = "id", types = { p = "float" }, time = 1.5 } } },
  { "load", { table = "t", name = "f", options = { partition = { p = lamina.null }, evolve = true } } },
  { "tag", { name = "a", version = 2 } },
  { "untag", { name = "a" }, true },
  { "expire", { table = 1, versions = { 1, 2 } } },
  { "readers", { table = "t" } },
  { "clean", { table = "t", dry_run = true, explain = true, now = "2030-01-01", drops = { { 2 } } } },
  { "compact", { table = "t" } },
  { "backup", { path = "b" }, false },
} do
  seeds[#seeds + 1] = wire.encode { operation = request[1], arguments = request[2], again = request[3] }
end

return { seeds = seeds, run = run }
