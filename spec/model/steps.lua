-- The steps of a random history. Each does one thing to the database and to the model.
local compare = require("spec.model.compare")
local erase = require("spec.model.erasure")
local oracle = require("spec.model.oracle")
local random_statement = require("spec.model.statements")
local state = require("spec.model.state")
local support = require("spec.support")
local values = require("spec.model.values")

local chance, pick, random = values.chance, values.pick, math.random
local expect = compare.expect

local steps = {}

local function take_any(items)
  return #items > 0 and table.remove(items, random(#items)) or nil
end

-- ---- Writing --------------------------------------------------------------------------------------

local function commit_statement(history, model, ...)
  local draft = oracle.draft(oracle.latest(model))
  local result = random_statement(history, model, draft, history.db, ...)
  if result then
    history:record(result, { [model] = oracle.prepare(model, draft, {}) })
  end
end

function steps.statement(history)
  commit_statement(history, (history:pick_table()))
end

local function begin(history)
  local name = "tx" .. history:next_serial()
  history:note("%s = db:begin()", name)
  return {
    name = name,
    handle = history.db:begin(),
    version = history.version,
    drafts = {},
    view = history.views[#history.views]
  }
end

function steps.transaction_statement(history)
  local open = history.transactions
  if #open == 0 or (#open < 3 and chance(0.4)) then
    table.insert(open, begin(history))
  end
  local transaction, model = pick(open), pick(history.tables)
  local draft = transaction.drafts[model] or oracle.draft(oracle.at(model, transaction.version))
  transaction.drafts[model] = draft
  history.subject = transaction.name .. "." .. model.name
  for _ = 1, chance(0.1) and 10 or 1 do -- A long run makes the transaction merge its own writes.
    random_statement(history, model, draft, transaction.handle)
  end
  compare.state(transaction.handle:table(model.name), model, draft)
  local view = transaction.view
  if view and view.model == model then
    compare.view(function() return transaction.handle:query("SELECT * FROM " .. view.name) end, view, draft)
  end
end

local function finish(history, transaction)
  history.subject = transaction.name
  if chance(0.1) then
    return history:call(transaction.handle, "rollback")
  end
  local verdict, prepared = {}, {}
  for model, draft in pairs(transaction.drafts) do
    prepared[model] = oracle.prepare(model, draft, verdict)
  end
  local before = history.version
  history:attempt(verdict, prepared, function() return history:call(transaction.handle, "commit") end)
  if history.version > before and before > transaction.version then
    history:count("rebased")
  end
end

function steps.end_transaction(history)
  local transaction = take_any(history.transactions)
  if transaction then
    finish(history, transaction)
  end
end

-- Two transactions that each keep the rules, and together may break one, which chance alone seldom brings.
function steps.race(history)
  local model, pair = history:pick_table(), { begin(history), begin(history) }
  local tip = oracle.latest(model)
  local function run(transaction, ...)
    local draft = oracle.draft(tip)
    transaction.drafts[model], history.subject = draft, transaction.name .. "." .. model.name
    random_statement(history, model, draft, transaction.handle, ...)
    return draft
  end
  local column = pick(tip.columns)
  local forbids_null = chance(0.4) and not (column.fixed or column.not_null)
  local first = run(pair[1], forbids_null and "forbid_null" or pick { "insert", "create_index" }, column)
  local ids = state.ids(first.rows)
  local original = #ids > 0 and state.row(first.rows[ids[#ids]], first.columns) or {}
  if forbids_null then
    original[column.name] = nil
  end
  run(pair[2], "insert_twin", original)
  finish(history, take_any(pair))
  finish(history, take_any(pair))
  column = state.find(oracle.latest(model).columns, column.id)
  if forbids_null and column.not_null then -- It would refuse most of the rows to come.
    history.subject = model.name
    commit_statement(history, model, "allow_null", column)
  end
end

-- The transactions that have been at the table end, since they may still read the rows until then.
function steps.erase(history)
  local model = history:pick_table()
  erase(history, model)
  for index = #history.transactions, 1, -1 do
    if history.transactions[index].drafts[model] then
      finish(history, table.remove(history.transactions, index))
    end
  end
  history:compare_version(model, random(history.version))
  history:compare_feeds(model)
end

function steps.restore(history)
  local model, real = history:pick_table()
  local target = pick(model.commits)
  local verdict = target.expired and { expired = true, certain = true } or {}
  history:attempt(verdict, { [model] = oracle.restore(model, target) }, function()
    return history:call(real, "restore", { version = target.version })
  end)
end

function steps.revert(history)
  local model, real = history:pick_table()
  local index = math.max(#model.commits - random(0, 4), 1)
  local target = model.commits[index]
  -- What a value becomes on its way back across a change of columns has specs of its own.
  if index == 1 or model.commits[index - 1].columns ~= oracle.latest(model).columns then
    return
  end
  local expired = target.expired or model.commits[index - 1].expired
  local verdict = { expired = expired, certain = target.expired or (expired and #target.changes > 0) }
  local skips = chance(0.5)
  local prepared, is_partial = oracle.revert(model, target, verdict, skips)
  history:attempt(verdict, { [model] = prepared }, function()
    local commit = history:call(real, "revert", target.version, { changed = skips and "skip" or "fail" })
    expect(is_partial, (commit.skipped or 0) > 0, "whether a revert skips rows")
    return commit
  end)
end

-- There is one view at a time. It is replaced, or dropped so that the next has another name.
function steps.view(history)
  local last, model = history.views[#history.views] or {}, pick(history.tables)
  local view = { name = last.model and last.name or "v" .. history:next_serial() }
  local text = "DROP VIEW " .. view.name
  if not last.model or chance(0.8) then
    local columns = oracle.latest(model).columns
    view.model, view.column, view.divisor = model, columns[random(2, #columns)].name, #history.views % 7 + 1
    text = ("CREATE OR REPLACE VIEW %s AS SELECT id, %s FROM %s WHERE id %% %d = 0"):format(view.name,
      view.column, model.name, view.divisor)
  end
  history.version = history.version + 1
  view.version = history:call_db("exec", text).version
  expect(history.version, view.version, "the version of a view")
  table.insert(history.views, view)
end

-- ---- Readers and tags -----------------------------------------------------------------------------

-- A pinned view of any version, or a scan of the latest that has given its first row.
function steps.open_reader(history)
  if #history.readers >= 4 then
    return
  end
  local model, real = history:pick_table()
  local reader = { model = model, version = history.version }
  if chance(0.6) or not next(oracle.latest(model).rows) then
    reader.version = pick(oracle.retained(model)).version
    reader.handle = history:call_db("at", { version = reader.version })
  else
    local step, scan, _, closing = history:call(real, "scan")
    reader.handle, reader.first = closing, step(scan)
    reader.rows = oracle.latest(model).rows -- An erasure does not reach it.
    reader.rest = function() return support.collect(step, scan) end
  end
  table.insert(history.readers, reader)
end

function steps.close_reader(history)
  local reader = take_any(history.readers)
  if not reader then
    return
  end
  history:note("finish the reader of %s at version %d", reader.model.name, reader.version)
  local handle <close> = reader.handle
  local commit = oracle.at(reader.model, reader.version)
  if reader.rest then
    local rows = reader.rest()
    table.insert(rows, reader.first)
    compare.rows(reader.rows, commit.columns, rows, {})
  else
    compare.state(handle:table(reader.model.name), reader.model, commit)
  end
end

function steps.tag(history)
  local version = random(#history.tables, history.version)
  for _, model in ipairs(history.tables) do
    if oracle.at(model, version).expired then
      version = history.version
    end
  end
  local name = "tag" .. history:next_serial()
  history:call_db("tag", name, version)
  table.insert(history.tags, { name = name, version = version })
end

function steps.untag(history)
  local tag = take_any(history.tags)
  if tag then
    do
      local model = pick(history.tables)
      local view <close> = history:call_db("at", { tag = tag.name })
      compare.state(view:table(model.name), model, oracle.at(model, tag.version))
    end
    history:call_db("untag", tag.name)
  end
end

function steps.read(history)
  local model = pick(history.tables)
  history:compare_version(model, random(history.version))
  history:compare_feeds(model)
  history:compare_view(chance(0.5) and history.version or random(history.version))
end

-- ---- Maintenance ----------------------------------------------------------------------------------

local function expect_dropped(history, model, wanted, actual)
  local dropped = oracle.droppable(model, wanted, history:held())
  expect(support.pluck(dropped, "version"), actual, "the versions dropped from %s", model.name)
  for _, commit in ipairs(dropped) do
    commit.expired = true
    history:count("dropped")
  end
end

function steps.expire(history)
  local model, real = history:pick_table()
  local share, wanted = pick { 0.1, 0.3, 1 }, {}
  for _, commit in ipairs(model.commits) do
    wanted[#wanted + 1] = chance(share) and commit or nil
  end
  expect_dropped(history, model, wanted, history:call(real, "expire", support.pluck(wanted, "version")))
end

function steps.clean(history)
  local report = history:call_db("clean")
  for _, model in ipairs(history.tables) do
    local retained = oracle.retained(model)
    local wanted = table.move(retained, 1, #retained - model.keep, 1, {})
    expect_dropped(history, model, wanted, report.dropped[model.name] or {})
  end
  expect({}, history.db:check(), "the problems that check finds")
end

function steps.compact(history)
  history:call_db("compact", { table = pick(history.tables).name })
  expect({}, history.db:check(), "the problems that check finds")
end

function steps.reopen(history)
  while #history.transactions > 0 do
    steps.end_transaction(history)
  end
  while #history.readers > 0 do
    steps.close_reader(history)
  end
  history:call_db("close")
  if chance(0.5) then -- A loss of power may take this file, and only committed numbers have to outlast it.
    os.remove(history.dir:file("db/NUMBERS"))
    for _, model in ipairs(history.tables) do
      model.given_numbers = {}
    end
  end
  history:open()
  expect(history.version, history.db:version(), "the version after reopening")
end

-- Transactions and readers stay open through it.
function steps.hand_over(history)
  if history.profile.processes then
    history:call_db("end_holder", pick { "close", "kill" })
  end
end

local WEIGHTS = {
  { steps.statement, 60 },
  { steps.transaction_statement, 45 },
  { steps.end_transaction, 22 },
  { steps.race, 8 },
  { steps.restore, 4 },
  { steps.revert, 6 },
  { steps.erase, 4 },
  { steps.view, 4 },
  { steps.open_reader, 6 },
  { steps.close_reader, 5 },
  { steps.tag, 2 },
  { steps.untag, 2 },
  { steps.read, 16 },
  { steps.expire, 4 },
  { steps.clean, 3 },
  { steps.compact, 5 },
  { steps.reopen, 2 },
  { steps.hand_over, 2 },
}

-- Plays a whole history, and compares every version before and after a last reopening and merge.
return function(history)
  history:create_table("first")
  history:create_table("second")
  for _ = 1, history.profile.steps do
    values.weighted(WEIGHTS)(history)
  end
  history:compare_everything()
  steps.reopen(history)
  steps.compact(history)
  steps.clean(history)
  history:compare_everything()
end
