-- The kinds of work in the soak. Each role is `step(db, number, round, path)`, and raises if an answer is
-- wrong. It names its own tables by its `number`, and shares `accounts`, whose balances add up to nothing.
local roles = {}

local ACCOUNTS, LARGE = 50, 1500
local KEEP = "TBLPROPERTIES ('retention.policy' = 'last_n', 'retention.keep' = '%d'%s)"

local function keeping(versions, more)
  return KEEP:format(versions, more or "")
end

local function expect(what, actual, expected)
  if actual ~= expected then error(("%s is %s, and not %s"):format(what, actual, expected), 2) end
end

local function value(source, text, ...)
  return source:query(text, ...)[1].x
end

local function rows(count, n)
  local id = 0
  return function()
    id = id + 1
    return id <= count and { id = id, n = n } or nil
  end
end

function roles.prepare(db)
  db:exec("CREATE TABLE accounts (id int PRIMARY KEY, n bigint) "
    .. keeping(20, ", 'commit.policy' = 'bounded_loss', 'merge.policy' = 'counters', 'merge.counters' = 'n'"))
  db:table("accounts"):insert(rows(ACCOUNTS, 0))
end

function roles.transfer(db)
  local from, amount = math.random(ACCOUNTS), math.random(100)
  local to = (from + math.random(0, ACCOUNTS - 2)) % ACCOUNTS + 1
  db:transaction(function(tx)
    tx:exec("UPDATE accounts SET n = n - ? WHERE id = ?", amount, from)
    tx:exec("UPDATE accounts SET n = n + ? WHERE id = ?", amount, to)
  end)
end

-- It also reads the tables of others, which may be going at that moment.
function roles.audit(db, number, round)
  local view <close> = db:at {}
  expect("the total", value(view, "SELECT sum(n) AS x FROM accounts"), 0)
  expect("the number of accounts", view:table("accounts"):count(), ACCOUNTS)
  for _, name in ipairs(view:tables()) do
    local t = view:table(name)
    expect("the count of " .. name, t:aggregate { select = { x = "count(id)" } }[1].x, t:count())
  end
  db:history { limit = 3, newest_first = true }
  local ok, past = pcall(db.at, db, math.random(2, view:version()))
  if ok then
    local _ <close> = past
    for _, name in ipairs(past:tables()) do
      local found, t = pcall(past.table, past, name)
      assert(found and t:count() or t.code == "expired", t)
    end
  else
    expect("the error at a past version", past.code, "expired")
  end
  if round % 10 == 0 then
    local tag = "audit_" .. number
    db:tag(tag, view:version())
    view:close()
    expect("the tagged total", value(db, "SELECT sum(n) AS x FROM accounts VERSION AS OF ?", tag), 0)
    db:untag(tag)
  end
end

function roles.come_and_go(db, number, round)
  local name, count = ("brief_%d_%d"):format(number, round), round % 10 == 0 and LARGE or 3
  db:exec(("CREATE TABLE %s (id int PRIMARY KEY AUTOINCREMENT, n int) %s"):format(name, keeping(1)))
  db:table(name):insert(rows(count, round))
  db:table(name):insert { n = round }
  expect("a new table's sum", value(db, "SELECT sum(n) AS x FROM " .. name), (count + 1) * round)
  db:drop_table(name)
end

local function own_table(db, name, round, properties)
  if round == 1 then
    db:exec(("CREATE TABLE %s (id int PRIMARY KEY, n bigint) %s"):format(name, keeping(3, properties)))
  end
  return db:table(name)
end

function roles.alter_and_restore(db, number, round)
  local name, count = "altered_" .. number, round % 5 == 0 and LARGE or 10
  local t = own_table(db, name, round)
  t:overwrite(rows(count, round))
  local before <close> = db:at {}
  db:exec(("ALTER TABLE %s ADD COLUMN extra int; UPDATE %s SET extra = id, n = -1"):format(name, name))
  t:create_index { name = "by_extra_" .. number, columns = { "extra" } }
  expect("a row by its index", value(db, ("SELECT id AS x FROM %s WHERE extra = 7"):format(name)), 7)
  t:restore(before:version())
  expect("the restored sum", value(db, "SELECT sum(n) AS x FROM " .. name), count * round)
  expect("the restored columns", #t:schema(), 2)
  if round % 10 == 0 then
    local whole <close> = db:at {}
    db:rename_table(name, name .. "_aside")
    db:drop_table(name .. "_aside")
    db:restore_table(name, whole:version())
    expect("the rows that came back", db:table(name):count(), count)
  end
end

function roles.expire_and_revert(db, number, round)
  local t = own_table(db, "recent_" .. number, round,
    ", 'expiry.policy' = 'ttl', 'expiry.column' = 'n', 'expiry.after' = '1 second'")
  t:insert { id = round, n = os.time() }
  local mistake = t:insert { id = -round, n = os.time() + 3600 }
  local ok, problem = pcall(t.revert, t, mistake.version)
  if not ok then
    -- Deletions by expiry are versions too, so the mistake's may have gone by now.
    assert(problem.code == "expired" or problem.code == "not_found", problem)
    t:delete { where = { id = -round } }
  end
  expect("a reverted row", t:get(-round), nil)
end

function roles.stage(db, number, round, path)
  local name = "staged_" .. number
  local t = own_table(db, name, round)
  if round % 20 ~= 1 then return end -- Its syncs would take most of the time.
  local stage <close> = require("lamina").stage(path, name)
  stage:insert(rows(20, round))
  local receipt = stage:finish()
  t:set { round = tostring(round) }
  t:publish { receipt }
  expect("the published sum", value(db, "SELECT sum(n) AS x FROM " .. name), 20 * round)
  t:delete { all = true }
end

-- An erasure rewrites the whole store, so it is rare.
function roles.erase(db, number, round)
  local t = own_table(db, "people_" .. number, round)
  if round % 40 ~= 1 then return end
  t:overwrite(rows(10, round))
  local tag = "before_erasing_" .. number
  db:tag(tag)
  t:update { set = { n = 0 }, all = true }
  assert(t:erase { where = { id = 7 } }.erased >= 1, "nothing was erased")
  local before <close> = t:at { tag = tag }
  expect("an erased row", before:get(7), nil)
  expect("the rows before an erasure", before:count(), 9)
  db:untag(tag)
end

function roles.clean(db, _, round)
  if round % 50 == 0 then db:clean() end
  if round % 200 == 0 then expect("what check finds", table.concat(db:check(), "; "), "") end
end

return roles
