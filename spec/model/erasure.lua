-- An erasure, in the database and in the model. It rewrites the model's commits, and leaves in each
--
--   lost     for each delete that the feed may list without values: { identity, since }, where `since` is the
--            first version that a consumer can start from and be shown it
--   blurred  if its counts depend on whether a row of a dropped version had been reclaimed
local compare = require("spec.model.compare")
local lamina = require("lamina")
local oracle = require("spec.model.oracle")
local state = require("spec.model.state")
local values = require("spec.model.values")

local expect = compare.expect

local COUNTERS = { insert = "inserted", update = "updated", delete = "deleted" }

-- Rows of dropped versions may or may not be stored still, and those of a type that a restore has taken back
-- have no value in the model. What no update changes selects the same rows either way.
local function random_where(history, model)
  local latest = oracle.latest(model)
  local where = state.random_where(values.pick(model.commits), math.min(history:size(), 300))
  local is_plain = #oracle.retained(model) == #model.commits
  for _, commit in ipairs(model.commits) do
    is_plain = is_plain and not commit.kinds.restore
  end
  if is_plain and where.id then
    local other = state.random_where(latest, 1)
    other.id = where.id
    return other
  end
  return { id = where.id or { eq = 1 } }
end

-- Returns the identities that match in any version, and how many do in a retained one.
local function choose(model, where)
  local chosen, certain, columns = {}, {}, oracle.latest(model).columns
  for _, commit in ipairs(model.commits) do
    for _, record in pairs(state.select({ rows = commit.rows, columns = columns }, where)) do
      chosen[record.identity] = true
      certain[record.identity.row_id] = certain[record.identity.row_id] or not commit.expired or nil
    end
  end
  return chosen, #state.ids(certain)
end

local function without(rows, chosen)
  local left = {}
  for id, record in pairs(rows) do
    left[id] = not chosen[record.identity] and record or nil
  end
  return left
end

local function rewrite(model, chosen)
  local inserted_at = {}
  for index, commit in ipairs(model.commits) do
    local changes = {}
    commit.lost = commit.lost or {}
    for _, change in ipairs(commit.changes) do
      if chosen[change.identity] then
        commit[COUNTERS[change.op]] = commit[COUNTERS[change.op]] - 1
        commit.blurred = commit.blurred or model.commits[index - 1].expired
        if change.op == "insert" then
          inserted_at[change.identity] = commit.version
        elseif change.op == "delete" then
          table.insert(commit.lost, { identity = change.identity, since = inserted_at[change.identity] })
        end
      else
        changes[#changes + 1] = change
      end
    end
    commit.rows, commit.changes = without(commit.rows, chosen), changes
  end
end

-- A transaction that has changed one of the rows is doomed, and the others go on without them.
local function rewrite_drafts(history, model, chosen)
  for _, transaction in ipairs(history.transactions) do
    local draft = transaction.drafts[model]
    for _, change in ipairs(draft and state.changes(draft.base.rows, draft.rows) or {}) do
      draft.is_doomed = draft.is_doomed or chosen[change.identity]
    end
    if draft then draft.rows = without(draft.rows, chosen) end
  end
end

-- Through a handle of its own, which does not wait for the history's readers.
local function erase(history, model, where)
  local options = { busy_timeout = 0, policy_path = "spec/model/policies" }
  local db <close> = lamina.attach(history.dir:file("db"), options)
  return history:call(db:table(model.name), "erase", { where = where })
end

return function(history, model)
  local where, tip = random_where(history, model), oracle.latest(model)
  local chosen, least = choose(model, where)
  local result = erase(history, model, where)
  history:note("  -> %d rows, version %d", result.erased, result.version)
  local lost, most = {}, 0
  for _ in pairs(chosen) do
    most = most + 1
  end
  for _, record in pairs(tip.rows) do
    lost[#lost + 1] = chosen[record.identity] and { identity = record.identity, since = 0 } or nil
  end
  expect(true, least <= result.erased and result.erased <= most, "from %s to %s erased rows", least, most)
  expect({ #lost, result.erased > 0 }, { result.deleted, result.changed }, "the live rows of an erasure")
  if #history.readers + #history.transactions > 0 then
    expect(true, result.pending, "whether an erasure is pending")
  end

  rewrite_drafts(history, model, chosen)
  rewrite(model, chosen)
  if not result.changed then return end
  history:count("erased")
  history.version = history.version + 1
  expect(history.version, result.version, "the version of an erasure")
  table.insert(model.commits, {
    version = result.version, time = result.time, columns = tip.columns, indexes = tip.indexes,
    rows = tip.rows, changes = {}, lost = lost, ddl = {}, kinds = { erase = true },
    inserted = 0, updated = 0, deleted = #lost,
  })
end
