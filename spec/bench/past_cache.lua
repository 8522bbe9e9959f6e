-- Look-ups and upserts in tables that take four times the cache on disk. SQLite gets as much cache.
local check = require("spec.bench.check")
local lamina = require("lamina")
local Sqlite = require("spec.bench.engines.sqlite")
local support = require("spec.support")
local system = require("spec.bench.system")

local past_cache = {}

local READS, ROUNDS, UPSERTED = 2000, 5, 2000
local TEXT_BYTES, ROWS_PER_DOCUMENT = 2048, 100
local PRIME = 2147483647

-- Multipliers that share no factor with the prime scatter the keys.
local function key_of(n)
  return ("%08x%08x"):format(n * 950706376 % PRIME, n * 742938285 % PRIME)
end

-- Different numbers from 1 to `count` in each round, in no order.
local function scattered(round, how_many, count)
  return support.generate(1, math.min(how_many, count), function(index)
    return (round * how_many + index) * 1000003 % count + 1
  end)
end

local function load_accounts(db, directory, count)
  local path = directory .. "/accounts.csv"
  local file = assert(io.open(path, "w"))
  file:write("id,n,owner,title\n")
  for n = 1, count do
    file:write(key_of(n), ",", n, ",", n % 1000, ",Account ", n, "\n")
  end
  assert(file:close())
  db:exec("CREATE TABLE accounts (id string PRIMARY KEY, n bigint, owner bigint, title string)")
  db:load("accounts", path)
  assert(os.remove(path))
end

-- Makes a database, and returns its path and the megabytes of a quarter of it.
local function build(directory, name, fill, ...)
  local path = directory .. "/" .. name
  local db = lamina.open(path)
  fill(db, ...)
  db:close()
  return path, math.max(1, support.size(path) // 4 >> 20)
end

local function open_sqlite(directory, cache_mb, fill)
  local sqlite = Sqlite.open(directory)
  fill(sqlite)
  sqlite:query("PRAGMA wal_checkpoint(TRUNCATE)")
  sqlite:query("PRAGMA cache_size = " .. -1024 * cache_mb)
  return sqlite
end

-- Each reader takes a key and gives its row. Keeps the time of its best round under its name.
local function time_reads(readers, count, key, verify, figures)
  for round = 1, ROUNDS do
    for name, read in pairs(readers) do
      local numbers, keys, rows = scattered(round + #name * ROUNDS, READS, count), {}, {}
      for index, n in ipairs(numbers) do
        keys[index] = key(n)
      end
      local started = system.now()
      for index = 1, #keys do
        rows[index] = read(keys[index])
      end
      figures[name] = math.min((system.now() - started) / #keys, figures[name] or math.huge)
      for index, n in ipairs(numbers) do
        verify(name, rows[index], n)
      end
    end
  end
end

local function time_text_keys(directory, path, cache_mb, count, figures)
  local db <close> = lamina.open(path, { cache_mb = cache_mb })
  local accounts = db:table("accounts")
  local sqlite = open_sqlite(directory, cache_mb, function(sqlite)
    sqlite:execute("CREATE TABLE accounts (id TEXT PRIMARY KEY, n INTEGER, owner INTEGER, title TEXT)")
    sqlite:execute([[
      WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < ?2)
      INSERT INTO accounts
      SELECT printf('%08x%08x', n * 950706376 % ?1, n * 742938285 % ?1), n, n % 1000, 'Account ' || n
      FROM numbers
    ]], PRIME, count)
  end)
  time_reads({
    text_key_get = function(id) return accounts:get(id) end,
    text_key_get_sqlite = function(id)
      return sqlite:execute("SELECT * FROM accounts WHERE id = ?", id):fetch(true)
    end,
  }, count, key_of, function(name, row, n)
    check.equal(name, ("%s %d %d %s"):format(row.id, row.n, row.owner, row.title),
      ("%s %d %d Account %d"):format(key_of(n), n, n % 1000, n))
  end, figures)
  sqlite:close()
end

-- Words from a list of 5,000, the first ones more often, which compress about as prose does.
local function document_of(n)
  local words, size, state = {}, 0, n * 742938285 % PRIME
  while size <= TEXT_BYTES do
    state = state * 950706376 % PRIME
    local word = math.floor(5000 ^ (state / PRIME))
    words[#words + 1] = key_of(word):sub(1, 3 + word % 7)
    size = size + #words[#words] + 1
  end
  return table.concat(words, " "):sub(1, TEXT_BYTES)
end

local function time_documents(directory, count, figures)
  local documents = support.generate(1, count, function(n)
    return { id = n, n = -n, body = document_of(n) }
  end)
  local path, cache_mb = build(directory, "documents", function(db)
    db:exec("CREATE TABLE documents (id bigint PRIMARY KEY, n bigint, body string)")
    db:table("documents"):insert(documents)
  end)
  local db <close> = lamina.open(path, { cache_mb = cache_mb })
  local stored, number = db:table("documents"), db:prepare("SELECT n FROM documents WHERE id = ?")
  local sqlite = open_sqlite(directory, cache_mb, function(sqlite)
    sqlite:execute("CREATE TABLE documents (id INTEGER PRIMARY KEY, n INTEGER, body TEXT)")
    sqlite:execute("BEGIN")
    for _, row in ipairs(documents) do
      sqlite:execute("INSERT INTO documents VALUES (?, ?, ?)", row.id, row.n, row.body)
    end
    sqlite:execute("COMMIT")
  end)
  local function from_sqlite(sql)
    return function(id) return sqlite:execute(sql, id):fetch(true) end
  end
  time_reads({
    long_get = function(id) return stored:get(id) end,
    long_get_sqlite = from_sqlite("SELECT * FROM documents WHERE id = ?"),
    narrow_get = function(id) return number:query(id)[1] end,
    narrow_get_sqlite = from_sqlite("SELECT n FROM documents WHERE id = ?"),
  }, count, function(n) return n end, function(name, row, n)
    check.equal(name, row.n, -n)
    check.equal("the text being right", row.body == (name:find("^long") and documents[n].body or nil), true)
  end, figures)
  sqlite:close()
end

-- The median, since each commit leaves one more part to look in and waits for the disk.
local function time_upserts(path, cache_mb, count)
  local db <close> = lamina.open(path, { cache_mb = cache_mb })
  local accounts, seconds = db:table("accounts"), {}
  for round = 1, ROUNDS do
    local rows = scattered(round, UPSERTED, count)
    for index, n in ipairs(rows) do
      rows[index] = { id = key_of(n), n = n, owner = -round, title = "Closed" }
    end
    seconds[round] = system.time(accounts.upsert, accounts, rows)
    check.equal("the number of rows", accounts:count(), count)
    check.equal("the number of rows replaced", accounts:count { where = { owner = -round } }, #rows)
  end
  table.sort(seconds)
  return seconds[(ROUNDS + 1) // 2]
end

-- `count` is the rows of the large table with text keys.
function past_cache.run(parent, count, figures)
  local directory <close> = system.scratch(parent)
  local tenth = math.max(1, count // 10)
  local large, cache_mb = build(directory.path, "large", load_accounts, directory.path, count)
  local small = build(directory.path, "small", load_accounts, directory.path, tenth)
  time_text_keys(directory.path, large, cache_mb, count, figures)
  figures.large_upsert = time_upserts(large, cache_mb, count)
  figures.small_upsert = time_upserts(small, cache_mb, tenth)
  time_documents(directory.path, math.max(1, count // ROWS_PER_DOCUMENT), figures)
  return figures
end

return past_cache
