-- A short life of a database, in steps of at most one commit each, which takes every path that writes.
local workload = {}

-- Too long for LZ4 to find its repeats, so nine copies of it make a part that is a file.
local NOISE
do
  local words, state = {}, 1
  for index = 1, 16 * 1024 do
    state = state * 6364136223846793005 + 1442695040888963407
    words[index] = string.pack("i8", state ~ state >> 29)
  end
  NOISE = table.concat(words)
end

local function blob(id)
  return id < 100 and NOISE:sub(id) or NOISE:sub(id, id + 20)
end

local function rows(first, last, make)
  local made = {}
  for id = first, last do
    made[#made + 1] = make(id)
  end
  return made
end

local function account(id)
  return { id = id, balance = 100 }
end

local function document(id)
  return { id = id, body = blob(id) }
end

local KEEP_ONE = { ["retention.policy"] = "last_n", ["retention.keep"] = "1" }

local function create(db, name, column, type)
  local columns = { { name = "id", type = "bigint" }, { name = column, type = type } }
  db:create_table(name, { columns = columns, key = { "id" }, properties = KEEP_ONE })
end

local function transfer(db)
  db:transaction(function(tx)
    local accounts, documents = tx:table("accounts"), tx:table("documents")
    accounts:update { set = { balance = accounts:get(1).balance - 7 }, where = { id = 1 } }
    accounts:update { set = { balance = accounts:get(2).balance + 7 }, where = { id = 2 } }
    documents:insert(document(5000 + db:version()))
  end)
end

local function publish(db, path)
  local receipts = {}
  for index, first in ipairs { 2001, 2101 } do
    local stage <close> = require("lamina").stage(path, "accounts")
    stage:insert(rows(first, first + 4, account))
    receipts[index] = stage:finish()
  end
  db:table("accounts"):publish(receipts)
end

local function create_tickets(db)
  db:transaction(function(tx)
    tx:exec [[
      CREATE TABLE tickets (id bigint PRIMARY KEY AUTOINCREMENT, votes int CHECK (votes >= 0), details json);
      CREATE VIEW popular AS SELECT votes, details ->> 'label' AS label FROM tickets WHERE votes > 1]]
    tx:table("tickets"):insert { { votes = 1 }, { votes = 2, details = { label = "a" } }, { id = 1000 } }
  end)
end

-- After this no row shows that the table has held the number 1000.
local function tighten_tickets(db)
  db:transaction(function(tx)
    tx:exec [[
      DELETE FROM tickets WHERE id = 1000;
      ALTER TABLE tickets ADD CONSTRAINT few CHECK (votes < 100);
      CREATE OR REPLACE VIEW popular AS SELECT votes, details ->> 'label' AS label FROM tickets]]
  end)
end

local function add_ticket(db)
  local tickets = db:table("tickets")
  local admitted, problem = pcall(tickets.insert, tickets, { votes = 100 })
  assert(not admitted, "a check has been lost")
  assert(problem.code == "constraint", problem)
  tickets:insert { votes = 3, details = { label = "b", size = math.maxinteger } }
end

-- Two days later, so that the staged files of a dead process count as abandoned.
function workload.clean(db)
  db:clean { now = os.time() + 2 * 86400 }
end

-- A step that was cut short before its commit, or that makes none, can be run again.
workload.steps = {
  function(db) create(db, "accounts", "balance", "int") end,
  function(db) create(db, "documents", "body", "binary") end,
  function(db) db:table("accounts"):insert(rows(1, 8, account)) end,
  transfer,
  function(db) db:tag("early") end,
  function(db) db:table("documents"):insert(rows(1, 11, document)) end,
  publish,
  -- This raises the format.
  function(db) db:table("accounts"):add_column { name = "note", type = "decimal(38,2)", default = 1 } end,
  function(db) db:table("documents"):create_index { name = "by_body", columns = "body", unique = true } end,
  create_tickets,
  tighten_tickets,
  function(db) db:table("documents"):delete { where = { id = { le = 2 } } } end,
  function(db) db:compact() end,
  transfer,
  function(db, path) db:backup(("%s-backup-%d"):format(path, math.random(1 << 40))) end,
  function(db) db:table("documents"):erase { where = { id = { any_of = { 1, 5, 5004 } } } } end,
  function(db) db:table("documents"):overwrite(rows(101, 103, document)) end,
  function(db) db:table("documents"):overwrite(rows(102, 104, document)) end,
  function(db) db:table("accounts"):erase { where = { id = 8 } } end,
  workload.clean,
  add_ticket,
  transfer,
  function(db) db:compact() end,
  function(db) db:table("documents"):drop_index("by_body") end,
}

workload.BACKUP_STEP = 15

-- A step that runs again leaves a gap in the ids, so only their order and their thousands count.
local function describe_tickets(source)
  local found = {}
  for row in source:table("tickets"):scan { order_by = "id" } do
    found[#found + 1] = ("%d %s %s"):format(row.id // 1000, row.votes, row.details and row.details.size)
  end
  for _, check in ipairs(source:table("tickets"):definition().checks) do
    found[#found + 1] = check.expression
  end
  for _, row in ipairs(source:query("SELECT * FROM popular ORDER BY votes")) do
    found[#found + 1] = ("%s %s"):format(row.votes, row.label)
  end
  return "tickets: " .. table.concat(found, ",")
end

local function describe_table(source, name)
  local found = {}
  for row in source:table(name):scan() do
    found[#found + 1] = ("%d %s %s %s"):format(row.id, row.balance, row.note, row.body == blob(row.id))
  end
  table.sort(found)
  for _, index in ipairs(source:table(name):indexes()) do
    for row in source:table(name):scan { order_by = index.columns, columns = { "id" } } do
      found[#found + 1] = row.id
    end
  end
  return name .. ": " .. table.concat(found, ",")
end

local function describe(source, lines)
  for _, name in ipairs(source:tables()) do
    lines[#lines + 1] = name == "tickets" and describe_tickets(source) or describe_table(source, name)
  end
end

-- All that the latest version and the tagged one hold, as text.
function workload.state(db)
  local lines = { "version " .. db:version() }
  describe(db, lines)
  if db:tags().early then
    local early <close> = db:at { tag = "early" }
    describe(early, lines)
  end
  return table.concat(lines, "\n")
end

return workload
