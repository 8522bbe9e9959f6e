-- The model of a database: every commit of every table is kept whole, and nothing is ever merged.
--
--   table   { name, key, partitioned, conflict, merges, audited, keep, commits }, and if it is
--           `numbered`, the `highest_number` that it has held and the set of `given_numbers`
--   commit  { version, columns, indexes, rows, changes, ddl, kinds, expired }, which is also a state
--   draft   a transaction's own state of one table, with `base`, the commit that it began from
local state = require("spec.model.state")
local values = require("spec.model.values")

local oracle = {}

-- The commit that a table shows at a version of the database.
function oracle.at(model, version)
  for index = #model.commits, 1, -1 do
    if model.commits[index].version <= version then
      return model.commits[index], index
    end
  end
end

function oracle.latest(model)
  return model.commits[#model.commits]
end

function oracle.draft(base)
  return {
    base = base,
    columns = base.columns,
    indexes = base.indexes,
    rows = state.copy(base.rows),
    ddl = {}, -- Each { kind, column }, the column as the statement left it.
    kinds = {}, -- The kinds of statement that touched a row, even if a later one undid it.
    replaced = {}, -- A `where` for each overwrite.
    created = {}, -- The ids that it inserted at some point.
    highest_number = 0,
  }
end

-- ---- Columns --------------------------------------------------------------------------------------

-- The columns after one operation, or nil if it cannot apply to them.
function oracle.alter(columns, operation)
  local kind, wanted = operation.kind, operation.column
  if kind == "set" or operation.index then
    return columns
  end
  local altered = state.copy(columns)
  if kind == "add" then
    table.insert(altered, altered[#altered].name == "p" and #altered or #altered + 1, wanted)
    return altered
  end

  local current, index = state.find(columns, wanted.id)
  if not current then
    return nil
  end
  local column = state.copy(current)
  altered[index] = column
  if kind == "drop" then
    table.remove(altered, index)
  elseif kind == "rename" then
    column.name = wanted.name
  elseif kind == "change_rules" then
    column.later, column.not_null, column.checked = wanted.later, wanted.not_null, wanted.checked
  elseif kind == "change_comment" then
    column.comment = wanted.comment
  elseif values.widens(current.type, wanted.type) then
    column.types = state.copy(current.types)
    for _, step in ipairs(wanted.types) do
      if values.widens(column.type, step) then
        column.type = step
        table.insert(column.types, step)
      end
    end
  elseif current.type == wanted.type or values.widens(wanted.type, current.type) then
    return columns
  else
    return nil
  end
  return altered
end

-- The indexes after one operation.
function oracle.reindex(indexes, operation)
  local altered = {}
  for _, index in ipairs(indexes) do
    altered[#altered + 1] = index ~= operation.index and index or nil
  end
  altered[#altered + 1] = operation.kind == "create_index" and operation.index or nil
  return altered
end

local function changes_rules(commit)
  for _, operation in ipairs(commit.ddl) do
    if operation.kind == "change_rules" then
      return true
    end
  end
  return false
end

local function has_unique_index(current)
  for _, index in ipairs(current.indexes) do
    if index.unique then
      return true
    end
  end
  return false
end

-- ---- Predicting a commit --------------------------------------------------------------------------

-- A verdict lists the error codes that a commit may raise. If it is `certain`, it must raise one.
local function refuse(verdict, code, certain)
  verdict[code] = true
  verdict.certain = verdict.certain or certain
end

local function check_rows(verdict, model, draft, mine, theirs)
  local touched, inserted = {}, {}
  for _, change in ipairs(mine) do
    touched[change.identity] = change.op
    inserted[change.id] = inserted[change.id] or change.op == "insert"
  end
  for _, change in ipairs(theirs.changes) do
    if model.merges and touched[change.identity] == "update" and change.op == "update" then
      verdict.clash = true
    elseif touched[change.identity] then
      refuse(verdict, "conflict", true)
    elseif model.key and change.op == "insert" and draft.created[change.id] then
      refuse(verdict, "conflict", inserted[change.id] and oracle.latest(model).rows[change.id] ~= nil)
    end
    for _, where in ipairs(draft.replaced) do
      if state.matches(change.before or change.after, theirs.columns, where) then
        refuse(verdict, "conflict", #mine > 0)
      end
    end
  end
end

local BREAKING = { rename = true, change_type = true, drop = true }

-- Under `hudi`, renames, type changes and drops do not commit beside inserts, updates or properties.
local function check_hudi(verdict, ddl, other, other_changes)
  for _, operation in ipairs(ddl) do
    if BREAKING[operation.kind] then
      if other.kinds.insert or other.kinds.update or other.kinds.set then
        refuse(verdict, "schema_conflict", other.kinds.set)
      end
      for _, change in ipairs(other_changes) do
        if change.op ~= "delete" then
          refuse(verdict, "schema_conflict", true)
        end
      end
    end
  end
end

-- The draft's record as it is stored on top of `tip`, or nil if a value would be lost there.
local function rebase_record(change, tip, columns)
  local record, replaced = change.after, change.before and tip.rows[change.id]
  local rebased = { identity = record.identity }
  rebased.cells, rebased.types = state.copy(record.cells), state.copy(record.types)
  for _, column in ipairs(columns) do
    local type = record.types[column.id]
    if type == nil and replaced and state.cell(replaced, column) ~= state.default(column) then
      return nil -- A restore has brought the column back.
    elseif state.cell(record, column) == values.ANY then
      if not values.widens(type, column.type) then
        return nil -- A restore has taken the type back.
      end
      rebased.cells[column.id] = values.convert(record.cells[column.id], column.type)
      rebased.types[column.id] = column.type
    end
  end
  return rebased
end

-- Adds to `verdict` what may refuse the draft, and returns the commit that it makes otherwise.
function oracle.prepare(model, draft, verdict)
  local tip = oracle.latest(model)
  local mine = state.changes(draft.base.rows, draft.rows)
  local _, base_index = oracle.at(model, draft.base.version)
  for index = base_index + 1, #model.commits do
    local theirs = model.commits[index]
    check_rows(verdict, model, draft, mine, theirs)
    if theirs.kinds.erase and (draft.is_doomed or #draft.replaced > 0) then
      refuse(verdict, "conflict", draft.is_doomed)
    end
    verdict.altered = verdict.altered or #theirs.ddl > 0 or theirs.kinds.restore
    if model.audited or (verdict.clash and verdict.altered) then
      refuse(verdict, "conflict", false)
    end
    if #draft.ddl > 0 and verdict.altered and (has_unique_index(draft) or has_unique_index(tip)) then
      refuse(verdict, "conflict", false)
    end
    -- A new rule also refuses a concurrent row that has been mended since.
    if changes_rules(draft) or changes_rules(theirs) and #draft.ddl > 0 then
      refuse(verdict, "conflict", false)
    end
    if model.conflict == "hudi" then
      check_hudi(verdict, draft.ddl, theirs, theirs.changes)
      check_hudi(verdict, theirs.ddl, draft, mine)
    end
    if theirs.kinds.restore and (#draft.ddl > 0 or theirs.columns ~= model.commits[index - 1].columns) then
      refuse(verdict, "schema_conflict", false)
      refuse(verdict, "conflict", false)
    end
  end

  local columns, indexes = tip.columns, tip.indexes
  for _, operation in ipairs(draft.ddl) do
    indexes = oracle.reindex(indexes, operation)
    local altered = oracle.alter(columns, operation)
    if not altered then
      refuse(verdict, "schema_conflict", operation.kind ~= "drop" or model.conflict == "hudi")
    end
    columns = altered or columns
  end

  local rows = state.copy(tip.rows)
  for _, change in ipairs(mine) do -- Deletes come before inserts.
    rows[change.id] = change.after and rebase_record(change, tip, columns)
    if change.after and not rows[change.id] then
      refuse(verdict, "schema_conflict", true)
    end
  end
  local commit = { columns = columns, indexes = indexes, rows = rows, ddl = draft.ddl, kinds = draft.kinds }
  for _, index in ipairs(indexes) do
    for _, id in ipairs(index.columns) do
      if not state.find(columns, id) then
        refuse(verdict, "schema_conflict", true)
        return commit
      end
    end
  end
  if state.violation(commit) then
    refuse(verdict, "conflict", true)
  end
  return commit
end

-- ---- Restoring and reverting ----------------------------------------------------------------------

local function written_again(record, columns)
  local cells = {}
  for _, column in ipairs(columns) do
    cells[column.id] = state.cell(record, column)
  end
  return { identity = record.identity, cells = cells, types = state.types(columns) }
end

function oracle.restore(model, target)
  local tip, rows = oracle.latest(model), {}
  for id, record in pairs(target.rows) do
    local current = tip.rows[id]
    local same = current and current.identity == record.identity
    same = same and state.equal(current, record, target.columns)
    rows[id] = same and current or written_again(record, target.columns)
  end
  local kinds = { restore = true }
  return { columns = target.columns, indexes = target.indexes, rows = rows, ddl = {}, kinds = kinds }
end

-- The changes of a commit whose rows have changed since, or cannot have their key back. A row that has
-- changed and changed back counts as unchanged.
local function blocked_changes(tip, target)
  local blocked, leaves = {}, {}
  for _, change in ipairs(target.changes) do
    if change.after then
      local current = tip.rows[change.id]
      local same_row = current and current.identity == change.identity
      leaves[change.id] = same_row and state.equal(current, change.after, tip.columns)
      blocked[change] = not leaves[change.id] or nil
    end
  end
  for _, change in ipairs(target.changes) do
    if not change.after and tip.rows[change.id] and not leaves[change.id] then
      blocked[change] = true
    end
  end
  return blocked
end

function oracle.revert(model, target, verdict, skips)
  local tip = oracle.latest(model)
  local rows, blocked = state.copy(tip.rows), blocked_changes(tip, target)
  if next(blocked) and not skips then
    refuse(verdict, "conflict", true)
  end
  for _, change in ipairs(target.changes) do
    if change.after and not blocked[change] then
      rows[change.id] = nil
    end
  end
  for _, change in ipairs(target.changes) do
    if change.before and not blocked[change] then
      local unchanged = change.after and state.equal(change.before, change.after, tip.columns)
      rows[change.id] = unchanged and tip.rows[change.id] or written_again(change.before, tip.columns)
    end
  end
  local kinds = { insert = true, update = true }
  local commit = { columns = tip.columns, indexes = tip.indexes, rows = rows, ddl = {}, kinds = kinds }
  if state.violation(commit) then
    refuse(verdict, "constraint", true)
  end
  return commit, next(blocked) ~= nil
end

-- ---- Retention ------------------------------------------------------------------------------------

-- Those of the commits that can be dropped while the versions in `held` are read or tagged.
function oracle.droppable(model, commits, held)
  local kept = { [oracle.latest(model)] = true }
  for _, version in ipairs(held) do
    kept[oracle.at(model, version) or false] = true
  end
  local droppable = {}
  for _, commit in ipairs(commits) do
    if not commit.expired and not kept[commit] then
      droppable[#droppable + 1] = commit
    end
  end
  return droppable
end

function oracle.retained(model)
  local retained = {}
  for _, commit in ipairs(model.commits) do
    if not commit.expired then
      retained[#retained + 1] = commit
    end
  end
  return retained
end

return oracle
