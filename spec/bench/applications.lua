-- An issue tracker's everyday reads, beside SQLite with the same indexes, and what two indexes cost a writer.
local check = require("spec.bench.check")
local indexing = require("spec.bench.indexing")
local lamina = require("lamina")
local Sqlite = require("spec.bench.engines.sqlite")
local system = require("spec.bench.system")

local applications = {}

local OWNERS, PAGE, READS, ROUNDS, INSERTS, LOADS = 1000, 20, 2000, 5, 1000, 3

local COLUMNS = {
  { name = "id", type = "bigint" },
  { name = "email", type = "string" },
  { name = "owner", type = "bigint" },
  { name = "status", type = "string" },
  { name = "title", type = "string" },
}
local INDEXES = { { columns = "email", unique = true }, { columns = { "owner", "id" } } }

-- A multiplier that shares no factor with the prime scatters the addresses.
local function email_of(id)
  return ("user%d@example.org"):format(id * 48271 % 2147483647)
end

local function issue(id)
  return { id = id, email = email_of(id), owner = id % OWNERS, status = "open", title = "Issue " .. id }
end

local function write_csv(path, count)
  local file <close> = assert(io.open(path, "w"))
  file:write("id,email,owner,status,title\n")
  for id = 1, count do
    file:write(id, ",", email_of(id), ",", id % OWNERS, ",open,Issue ", id, "\n")
  end
end

local function create(db, name, indexes)
  return db:create_table(name, { columns = COLUMNS, key = "id", indexes = indexes })
end

-- A fiftieth of the rows are updated, a hundred in each commit.
local function update_some(count, update)
  local commits = count // 5000
  for commit = 1, commits do
    local ids = {}
    for index = 1, 100 do
      ids[index] = 50 * (commit + (index - 1) * commits)
    end
    update(ids)
  end
end

local function fill_sqlite(sqlite, count)
  sqlite:execute(
    "CREATE TABLE issues (id INTEGER PRIMARY KEY, email TEXT, owner INTEGER, status TEXT, title TEXT)")
  sqlite:execute([[
    WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n WHERE id < ?)
    INSERT INTO issues
    SELECT id, 'user' || (id * 48271 % 2147483647) || '@example.org', id % ?, 'open', 'Issue ' || id FROM n
  ]], count, OWNERS)
  sqlite:execute("CREATE UNIQUE INDEX by_email ON issues (email)")
  sqlite:execute("CREATE INDEX by_owner ON issues (owner, id)")
  update_some(count, function(ids)
    sqlite:execute(("UPDATE issues SET status = 'closed' WHERE id IN (%s)"):format(table.concat(ids, ",")))
  end)
end

local LATEST = { { "id", "desc" } }

-- `given` makes a read's argument from a row's id, and `last` foretells the id of its last row.
local STEPS = {
  {
    name = "latest",
    sql = "SELECT * FROM issues ORDER BY id DESC LIMIT 20",
    options = function() return { order_by = LATEST, limit = PAGE } end,
    last = function(_, count) return count - PAGE + 1 end,
  },
  {
    name = "next_page",
    sql = "SELECT * FROM issues WHERE id > ? ORDER BY id LIMIT 20",
    given = function(id) return id end,
    options = function(id) return { after = { id = id }, limit = PAGE } end,
    last = function(id) return id + PAGE end,
  },
  {
    name = "by_email",
    sql = "SELECT * FROM issues WHERE email = ?",
    given = email_of,
    options = function(email) return { where = { email = email } } end,
    last = function(id) return id end,
  },
  {
    name = "by_owner",
    sql = "SELECT * FROM issues WHERE owner = ? ORDER BY id DESC LIMIT 20",
    given = function(id) return id % OWNERS end,
    options = function(owner) return { where = { owner = owner }, order_by = LATEST, limit = PAGE } end,
    last = function(id, count) return count - (count - id) % OWNERS - (PAGE - 1) * OWNERS end,
  },
}

local function last_of(...)
  local last
  for row in ... do
    last = row
  end
  return last
end

local READERS = { "", "_sql", "_sqlite" }

local function readers(db, sqlite, step)
  local issues, statement = db:table("issues"), db:prepare(step.sql)
  return {
    [""] = function(argument) return last_of(issues:scan(step.options(argument))) end,
    _sql = function(...)
      local rows = statement:query(...)
      return rows[#rows]
    end,
    _sqlite = function(...) return last_of(sqlite:execute(step.sql, ...):rows(true)) end,
  }
end

-- Each turn has other rows, or one of Lamina's two readers would warm the caches for the other.
local function time_step(step, read, count, turn)
  local ids, arguments, answers = {}, {}, {}
  for index = 1, READS do
    ids[index] = (turn * READS + index) * 7919 % (count - PAGE) + 1
    arguments[index] = step.given and step.given(ids[index])
  end
  local started = system.now()
  for index = 1, READS do
    answers[index] = step.given and read(arguments[index]) or read()
  end
  local seconds = (system.now() - started) / READS
  for index, row in ipairs(answers) do
    check.equal(step.name, row.id, step.last(ids[index], count))
    check.equal("the status", row.status, row.id % 50 == 0 and "closed" or "open")
  end
  return seconds
end

local function time_reads(directory, path, count, figures)
  local db <close> = lamina.open(directory .. "/lamina")
  local sqlite = Sqlite.open(directory)
  local issues = create(db, "issues", INDEXES)
  db:load("issues", path)
  update_some(count, function(ids)
    issues:update { set = { status = "closed" }, where = { id = { any_of = ids } } }
  end)
  fill_sqlite(sqlite, count)
  for _, step in ipairs(STEPS) do
    local all = readers(db, sqlite, step)
    for turn = 1, ROUNDS * #READERS do
      local suffix = READERS[turn % #READERS + 1]
      local name = step.name .. suffix
      figures[name] = math.min(time_step(step, all[suffix], count, turn), figures[name] or math.huge)
    end
  end
  sqlite:close()
end

-- The two tables take turns, so that both meet the same state of the disk.
local function time_writes(parent, path, count, figures)
  for round = 1, LOADS do
    local directory <close> = system.scratch(parent)
    local db <close> = lamina.open(directory.path .. "/db")
    local tables = { indexed = create(db, "indexed", INDEXES), unindexed = create(db, "unindexed") }
    local seconds = { indexed = {}, unindexed = {} }
    for name in pairs(tables) do
      local figure = name .. "_load"
      figures[figure] = math.min(system.time(db.load, db, name, path), figures[figure] or math.huge)
    end
    for index = 1, round == 1 and INSERTS or 0 do
      for _, name in ipairs(index % 2 == 0 and { "indexed", "unindexed" } or { "unindexed", "indexed" }) do
        seconds[name][index] = system.time(tables[name].insert, tables[name], issue(count + index))
      end
    end
    for name, each in pairs(round == 1 and seconds or {}) do
      table.sort(each)
      figures[name .. "_insert"] = each[#each // 2]
      check.equal("the number of rows", tables[name]:count(), count + INSERTS)
    end
    if round == LOADS then
      db:close()
      indexing.run(directory.path .. "/db", INDEXES, figures)
    end
  end
end

-- `count` is rounded to whole commits of updates, and is enough for each owner to have a page.
function applications.run(parent, count, figures)
  count = math.max(count // 5000 * 5000, OWNERS * PAGE)
  local directory <close> = system.scratch(parent)
  local path = directory.path .. "/issues.csv"
  write_csv(path, count)
  time_reads(directory.path, path, count, figures)
  time_writes(parent, path, count, figures)
  return figures
end

return applications
