-- One random history: a real database and its model, the steps that change both, and a log of them.
local compare = require("spec.model.compare")
local oracle = require("spec.model.oracle")
local spread = require("spec.processes.spread")
local state = require("spec.model.state")
local support = require("spec.support")
local values = require("spec.model.values")

local chance, pick, random, show = values.chance, values.pick, math.random, values.show
local expect = compare.expect

local History = {}
History.__index = History

function History:note(format, ...)
  table.insert(self.log, format:format(...))
end

-- Logs a method call and makes it. `self.subject` says on what.
function History:call(object, method, ...)
  local arguments = table.pack(...)
  for index = 1, arguments.n do
    arguments[index] = show(arguments[index])
  end
  self:note("%s:%s(%s)", self.subject, method, table.concat(arguments, ", "))
  return object[method](object, ...)
end

function History:call_db(method, ...)
  self.subject = "db"
  return self:call(self.db, method, ...)
end

function History:next_serial()
  self.serial = self.serial + 1
  return self.serial
end

-- How many rows a statement touches.
function History:size()
  local range = values.weighted(self.profile.sizes)
  return random(range[1], range[2])
end

function History:new_column(type)
  local id = self:next_serial()
  local column = { id = id, name = "c" .. id, type = type, types = { type } }
  if chance(0.5) then
    column.default = values.random(type)
  end
  return column
end

function History:pick_table()
  local model = pick(self.tables)
  self.subject = model.name
  return model, self.db:table(model.name)
end

function History:count(event)
  self.events[event] = (self.events[event] or 0) + 1
end

-- The versions that readers, transactions and tags hold.
function History:held()
  local held = {}
  for _, holders in ipairs { self.readers, self.transactions, self.tags } do
    table.move(support.pluck(holders, "version"), 1, #holders, #held + 1, held)
  end
  return held
end

-- ---- Commits --------------------------------------------------------------------------------------

local COUNTERS = { insert = "inserted", update = "updated", delete = "deleted" }

-- Checks a real commit against the prepared ones, a map from model to commit, and adds those to the model.
function History:record(result, prepared)
  local totals = { inserted = 0, updated = 0, deleted = 0 }
  local any_changed = false
  for model, commit in pairs(prepared) do
    local tip = oracle.latest(model) or { rows = {}, columns = {} }
    commit.changes = state.changes(tip.rows, commit.rows)
    commit.version, commit.time = result.version, result.time
    commit.inserted, commit.updated, commit.deleted = 0, 0, 0
    for _, change in ipairs(commit.changes) do
      local counter = COUNTERS[change.op]
      commit[counter], totals[counter] = commit[counter] + 1, totals[counter] + 1
      change.version, change.time = result.version, result.time
      if change.after then
        change.after.version = result.version
        model.highest_number = math.max(model.highest_number, change.after.cells.number or 0)
      end
    end

    local changed = #commit.changes > 0 or commit.kinds.set or not state.same_columns(commit, tip)
    if not changed and #commit.ddl > 0 then
      -- Another commit has made the same change to a column, and the rules leave open if this one counts.
      changed = result.changed and #self.db:table(model.name):history { from = self.version + 1 } > 0
    end
    if changed then
      any_changed = true
      table.insert(model.commits, commit)
    end
  end

  self:note("  -> version %d", result.version)
  expect(any_changed, result.changed, "whether the commit changed anything")
  self.version = self.version + (result.changed and 1 or 0)
  expect(self.version, result.version, "the commit's version")
  expect(totals, { inserted = result.inserted, updated = result.updated, deleted = result.deleted }, "counts")
  for _, model in ipairs(self.tables) do
    if prepared[model] then
      self:compare_version(model, self.version)
    end
  end
end

-- Runs a commit that the verdict may refuse.
function History:attempt(verdict, prepared, commit)
  local succeeded, result = pcall(commit)
  if succeeded then
    expect(nil, verdict.certain and verdict or nil, "the refusal of the commit")
    self:record(result, prepared)
    if verdict.clash then self:count("merged") end
  elseif type(result) == "table" and verdict[result.code] then
    self:note("  -> %s", result.code)
    self:count(result.code)
    expect(self.version, self.db:version(), "the version after a refused commit")
  else
    error(("the commit failed against the verdict %s: %s"):format(show(verdict), result), 0)
  end
end

function History:create_table(name)
  local function fixed(column_name, type)
    return { id = column_name, name = column_name, type = type, types = { type }, fixed = true }
  end
  local model = {
    name = name,
    key = pick { false, { "id" }, { "id" }, { "tenant", "id" } } or nil,
    partitioned = chance(0.4),
    conflict = pick { "hudi", "relaxed" },
    keep = pick { math.maxinteger, 1, 4, 12 },
    numbered = chance(0.6),
    highest_number = 0,
    given_numbers = {},
    commits = {},
    row_ids = {},
  }
  local columns = { fixed("id", "bigint"), fixed("tenant", "string") }
  columns[3] = model.numbered and fixed("number", "bigint") or nil
  for _, type in ipairs { "int", "string", pick(values.TYPES) } do
    table.insert(columns, self:new_column(type))
  end
  columns[#columns + 1] = model.partitioned and fixed("p", "string") or nil

  local properties = { ["conflict.policy"] = model.conflict }
  if self.profile.policies then
    model.merges, model.audited = chance(0.8), chance(0.5)
    properties["merge.policy"] = model.merges and "mine_stands" or nil
    properties["commit.policy"] = model.audited and "audit" or nil
  end
  if model.keep == 1 then
    properties["retention.policy"] = "unreferenced"
  elseif model.keep < math.maxinteger then
    properties["retention.policy"], properties["retention.keep"] = "last_n", tostring(model.keep)
  end
  local real = self:call_db("create_table", name, {
    columns = support.generate(1, #columns, function(i)
      local column, auto = columns[i], columns[i].id == "number"
      return { name = column.name, type = column.type, default = column.default, auto = auto }
    end),
    key = model.key,
    partition_by = model.partitioned and { "p" } or nil,
    properties = properties,
  })
  table.insert(self.tables, model)
  self:record(real:history()[1],
    { [model] = { columns = columns, indexes = {}, rows = {}, ddl = {}, kinds = {} } })
end

-- ---- Comparing ------------------------------------------------------------------------------------

function History:compare_version(model, version)
  self.doing = ("reading %s at version %d"):format(model.name, version)
  local real, commit = self.db:table(model.name), oracle.at(model, version)
  if not commit or commit.expired then
    support.raises(commit and "expired" or "not_found", function()
      local pinned <close> = real:at { version = version }
      pinned:count()
    end)
  else
    local by_time = commit.version == version and chance(0.3)
    local pinned <close> = real:at(by_time and { time = commit.time } or { version = version })
    compare.state(pinned, model, commit)
    compare.addresses(pinned, model, commit)
  end
  self.doing = nil
end

function History:compare_feeds(model)
  self.doing = "reading the history of " .. model.name
  local real, first = self.db:table(model.name), model.commits[1].version
  local to = chance(0.7) and pick(oracle.retained(model)).version or random(first, self.version)
  compare.changes(real, model, math.max(to - random(0, self.profile.feed_span), 0), to)
  local from = chance(0.7) and math.min(pick(oracle.retained(model)).version, to) or random(0, to)
  compare.diff(real, model, from, to)
  compare.history(real, model)
  self.doing = nil
end

-- `self.views` has an entry for each commit that made, replaced or dropped the view.
function History:compare_view(version)
  self.doing = ("reading the view at version %d"):format(version)
  local view = {}
  for _, made in ipairs(self.views) do
    view = made.version <= version and made or view
  end
  local past = version < self.version and " VERSION AS OF " .. version or ""
  local function query() return self.db:query("SELECT * FROM " .. (view.name or "no_view") .. past) end
  local commit = view.model and oracle.at(view.model, version)
  if not commit or commit.expired then
    support.raises(commit and "expired" or "not_found", query)
  else
    compare.view(query, view, commit)
  end
  self.doing = nil
end

function History:compare_everything()
  for _, view in ipairs(self.views) do
    self:compare_view(view.version)
  end
  for _, model in ipairs(self.tables) do
    for _, commit in ipairs(model.commits) do
      self:compare_version(model, commit.version)
    end
    self:compare_feeds(model)
  end
  expect({}, self.db:check(), "the problems that check finds")
end

-- ---- Running --------------------------------------------------------------------------------------

function History:open()
  local open = self.profile.processes and spread.open or support.open
  self.db = open(self.dir,
    { policy_path = "spec/model/policies", cache_mb = pick { 1, 64 }, threads = random(3) })
end

function History:__close()
  for _, holders in ipairs { self.readers, self.transactions } do
    for _, holder in ipairs(holders) do
      local _ <close> = holder.handle
    end
  end
  self.db:close()
  self.dir:close()
end

-- profile: { steps, sizes, feed_span }. Counts what happened in `events`.
return function(profile, events)
  local history = setmetatable({
    profile = profile,
    events = events,
    dir = support.temp_dir(),
    log = {},
    serial = 0,
    version = 0,
    tables = {},
    readers = {},
    transactions = {},
    tags = {},
    views = {},
  }, History)
  history:open()
  return history
end
