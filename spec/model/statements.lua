-- Random statements. Each runs on a real table and on the draft of its model, and returns the real result.
local lamina = require("lamina")
local oracle = require("spec.model.oracle")
local state = require("spec.model.state")
local support = require("spec.support")
local values = require("spec.model.values")

local chance, pick, random = values.chance, values.pick, math.random
local PARTITIONS = { "a", "b", "c" }

local function random_cell(column)
  if chance(0.15) then
    return lamina.null
  end
  return values.random(column.type)
end

-- A row that leaves some columns out.
local function random_row(draft, id, partition, noisy)
  local row = { id = id, tenant = "t" .. id % 3 }
  for _, column in ipairs(draft.columns) do
    if column.name == "p" then
      row.p = partition or pick(PARTITIONS)
    elseif column.name == "number" then
      -- Numbers that rows bring are so far apart that the automatic ones in between never reach the next.
      row.number = chance(0.05) and random(1 << 30) << 20 or nil
    elseif noisy and column.type == "string" and not column.fixed then
      row[column.name] = values.noise()
    elseif not column.fixed and chance(0.85) then
      row[column.name] = random_cell(column)
    end
  end
  return row
end

-- Writes `row` to the draft, on top of the record `old` if there is one.
local function put(draft, types, id, row, old)
  local cells = {}
  for _, column in ipairs(draft.columns) do
    local value = row[column.name]
    if value == nil and old then
      value = state.cell(old, column)
    elseif value == nil then
      value = state.present_default(column)
    end
    if value ~= lamina.null then
      cells[column.id] = value
    end
  end
  draft.rows[id] = { identity = old and old.identity or {}, cells = cells, types = types }
  draft.kinds[old and "update" or "insert"] = true
  draft.created[id] = draft.created[id] or not old
end

local function put_all(draft, rows)
  local types = state.types(draft.columns)
  for _, row in ipairs(rows) do
    put(draft, types, row.id, row, draft.rows[row.id])
  end
end

-- Rows that the draft lacks. With a key, some take an id that is gone or that another writer has used.
local function new_rows(history, model, draft, count, partition)
  local rows, taken = {}, {}
  local noisy = count > 1024 and chance(0.15)
  for index = 1, count do
    local id = model.key and chance(0.3) and math.max(history.serial - random(0, 12 + count), 1)
    if not id or draft.rows[id] or taken[id] then
      id = history:next_serial()
    end
    taken[id] = true
    rows[index] = random_row(draft, id, partition, noisy)
  end
  return rows
end

local function changeable_columns(draft)
  local columns = {}
  for _, column in ipairs(draft.columns) do
    if not column.fixed then
      columns[#columns + 1] = column
    end
  end
  return columns
end

local function partition_of(draft, record)
  return state.row(record, draft.columns).p
end

-- Rows with some JSON values as Lua's own, and the others as text.
local function as_written(draft, rows)
  return support.generate(1, #rows, function(index)
    local row = state.copy(rows[index])
    for _, column in ipairs(draft.columns) do
      if column.type == "json" and chance(0.5) then
        row[column.name] = values.in_lua(row[column.name], "json")
      end
    end
    return row
  end)
end

local statements = {}

function statements.insert(history, model, draft, real)
  local rows = new_rows(history, model, draft, history:size())
  put_all(draft, rows)
  return history:call(real, "insert", as_written(draft, rows))
end

-- A statement whose last row is bad must leave no trace of the others.
function statements.bad_insert(history, model, draft, real)
  local rows = new_rows(history, model, draft, history:size())
  local taken = model.key and pick { rows[1].id, state.ids(draft.rows)[1] or rows[1].id }
  rows[#rows + 1] = taken and random_row(draft, taken) or { id = "seven", tenant = "t1" }
  local inserted, problem = pcall(history.call, history, real, "insert", rows)
  local has_null = not inserted and problem.message:find("cannot be NULL") -- An earlier row may be bad too.
  support.raises((taken or has_null) and "constraint" or "invalid", function() assert(inserted, problem) end)
end

function statements.upsert(history, model, draft, real)
  if not model.key then
    return statements.insert(history, model, draft, real)
  end
  local size = history:size()
  local rows = new_rows(history, model, draft, random(0, size // 2 + 1))
  for _, id in ipairs(state.ids(state.select(draft, state.random_where(draft, size)))) do
    table.insert(rows, random_row(draft, id, partition_of(draft, draft.rows[id])))
  end
  put_all(draft, rows)
  return history:call(real, "upsert", as_written(draft, rows))
end

function statements.update(history, _, draft, real)
  local where, set = state.random_where(draft, history:size()), {}
  local columns = changeable_columns(draft)
  if #columns == 0 then
    return nil
  end
  for _ = 1, random(2) do
    local column = pick(columns)
    set[column.name] = random_cell(column)
  end
  local types = state.types(draft.columns)
  for id, record in pairs(state.select(draft, where)) do
    put(draft, types, id, set, record)
  end
  return history:call(real, "update", { set = as_written(draft, { set })[1], where = where })
end

function statements.delete(history, _, draft, real)
  local where = state.random_where(draft, history:size())
  for id in pairs(state.select(draft, where)) do
    draft.rows[id] = nil
  end
  return history:call(real, "delete", { where = where })
end

function statements.overwrite(history, model, draft, real)
  local partition = model.partitioned and chance(0.7) and pick(PARTITIONS) or nil
  local where = { p = partition and { eq = partition } }
  for id in pairs(state.select(draft, where)) do
    draft.rows[id] = nil
  end
  table.insert(draft.replaced, where)
  draft.kinds.insert = true
  local rows = new_rows(history, model, draft, chance(0.1) and 0 or history:size(), partition)
  put_all(draft, rows)
  return history:call(real, "overwrite", as_written(draft, rows),
    { partition = partition and { p = partition } })
end

local function csv(columns, rows)
  local lines = { table.concat(support.pluck(columns, "name"), ",") }
  for index, row in ipairs(rows) do
    local cells = {}
    for place, column in ipairs(columns) do
      local value = row[column.name]
      local is_text = column.type == "string" or column.type == "json"
      cells[place] = value == nil and "" or is_text and '"' .. value:gsub('"', '""') .. '"' or tostring(value)
    end
    lines[index + 1] = table.concat(cells, ",")
  end
  return table.concat(lines, "\n")
end

-- Loads a file that is the table with some rows changed, some left out and some added.
function statements.sync(history, model, draft, _, owner)
  if not model.key then
    return nil
  end
  local before, types = state.copy(draft.rows), state.types(draft.columns)
  local added = new_rows(history, model, draft, history:size())
  local share = pick { 0, 0.1, 0.9 }
  for _, id in ipairs(state.ids(before)) do
    if chance(share / 4) then
      draft.rows[id] = nil
    elseif chance(share) then
      put(draft, types, id, random_row(draft, id, partition_of(draft, before[id])), before[id])
      draft.rows[id] = state.equal(draft.rows[id], before[id], draft.columns) and before[id] or draft.rows[id]
    end
  end
  put_all(draft, added)
  table.insert(draft.replaced, {})

  local rows = {}
  for index, id in ipairs(state.ids(draft.rows)) do
    rows[index] = state.row(draft.rows[id], draft.columns)
  end
  local file = history.dir:write("sync.csv", csv(draft.columns, rows))
  return history:call(owner, "load", model.name, file, { mode = "sync" })
end

-- ---- DDL ------------------------------------------------------------------------------------------

local function alter(draft, kind, column)
  local operation = { kind = kind, column = column }
  table.insert(draft.ddl, operation)
  draft.columns = assert(oracle.alter(draft.columns, operation))
end

-- A copy of a column that the draft has neither added nor altered, if there is one.
local function unaltered_column(draft)
  local columns = changeable_columns(draft)
  local column = #columns > 0 and pick(columns)
  return column and state.find(draft.base.columns, column.id) == column and state.copy(column)
end

function statements.add_column(history, _, draft, real)
  local column = history:new_column(pick(values.TYPES))
  alter(draft, "add", column)
  local definition = { name = column.name, type = column.type, default = column.default }
  return history:call(real, "add_column", definition)
end

function statements.rename_column(history, _, draft, real)
  local column = unaltered_column(draft)
  if column then
    local old = column.name
    column.name = "r" .. history:next_serial()
    alter(draft, "rename", column)
    return history:call(real, "rename_column", old, column.name)
  end
end

function statements.change_type(history, _, draft, real)
  local column = unaltered_column(draft)
  if column and values.WIDER[column.type] and not column.checked then
    column.type, column.types = pick(values.WIDER[column.type]), state.copy(column.types)
    table.insert(column.types, column.type)
    alter(draft, "change_type", column)
    return history:call(real, "change_type", column.name, column.type)
  end
end

function statements.change_comment(history, _, draft, real)
  local column = unaltered_column(draft)
  if column then
    column.comment = "note " .. history:next_serial()
    alter(draft, "change_comment", column)
    return history:call(real, "change_comment", column.name, column.comment)
  end
end

function statements.drop_column(history, _, draft, real)
  local column = unaltered_column(draft)
  if column and column.checked then
    return nil
  end
  for _, index in ipairs(column and draft.indexes or {}) do
    if column.id == index.columns[1] or column.id == index.columns[2] then
      support.raises("invalid", function() history:call(real, "drop_column", column.name) end, "its index")
      return nil
    end
  end
  if column then
    alter(draft, "drop", column)
    return history:call(real, "drop_column", column.name)
  end
end

function statements.change_default(history, _, draft, real)
  local column = unaltered_column(draft)
  local value = column and chance(0.8) and values.random(column.type) or nil
  if column and value ~= state.present_default(column) then
    column.later = { value = value, type = column.type }
    alter(draft, "change_rules", column)
    return history:call(real, "change_default", column.name, value)
  end
end

function statements.change_not_null(history, _, draft, real)
  local column = unaltered_column(draft)
  if column then
    column.not_null = not column.not_null or nil
    alter(draft, "change_rules", column)
    return history:call(real, "change_not_null", column.name, column.not_null == true)
  end
end

function statements.change_check(history, _, draft, real)
  local column = unaltered_column(draft)
  if not column then
    return nil
  end
  local dropped = column.checked
  column.checked = not dropped and "k" .. history:next_serial() or nil
  alter(draft, "change_rules", column)
  if dropped then
    return history:call(real, "drop_check", dropped)
  end
  return history:call(real, "add_check",
    { name = column.checked, expression = state.CHECK:format(column.name) })
end

local function reindex(draft, kind, index)
  local operation = { kind = kind, index = index }
  table.insert(draft.ddl, operation)
  draft.indexes = oracle.reindex(draft.indexes, operation)
end

function statements.create_index(history, _, draft, real)
  local first, second = pick(draft.columns), pick(draft.columns)
  local index = { name = "i" .. history:next_serial(), columns = { first.id }, unique = chance(0.6) }
  index.columns[2] = second ~= first and chance(0.6) and second.id or nil
  if #draft.indexes < 3 then
    reindex(draft, "create_index", index)
    return history:call(real, "create_index",
      { name = index.name, columns = state.names(draft, index), unique = index.unique })
  end
end

-- Only one that was there when the draft began, so that a draft's changes never cancel out.
function statements.drop_index(history, _, draft, real)
  local index = draft.indexes[1]
  if index and index == draft.base.indexes[1] then
    reindex(draft, "drop_index", index)
    return history:call(real, "drop_index", index.name)
  end
end

function statements.set(history, _, draft, real)
  alter(draft, "set")
  draft.kinds.set = true
  return history:call(real, "set", { owner = "team " .. history:next_serial() })
end

-- ---- Those of races, which are run by name ----------------------------------------------------------

-- A new row with the values of another, which is given by the names of its columns.
function statements.insert_twin(history, _, draft, real, _, original)
  local row = random_row(draft, history:next_serial(), original.p)
  for _, column in ipairs(changeable_columns(draft)) do
    row[column.name] = original[column.name] == nil and lamina.null or original[column.name]
  end
  put_all(draft, { row })
  return history:call(real, "insert", { row })
end

-- Only for a transaction, as it makes two calls.
function statements.forbid_null(history, _, draft, real, _, column)
  for id, record in pairs(draft.rows) do
    draft.rows[id] = state.cell(record, column) ~= nil and record or nil
  end
  history:call(real, "delete", { where = { [column.name] = { is_null = true } } })
  column = state.copy(column)
  column.not_null = true
  alter(draft, "change_rules", column)
  return history:call(real, "change_not_null", column.name, true)
end

function statements.allow_null(history, _, draft, real, _, column)
  column = state.copy(column)
  column.not_null = nil
  alter(draft, "change_rules", column)
  return history:call(real, "change_not_null", column.name, false)
end

local WEIGHTS = {
  { "insert", 24 },
  { "upsert", 12 },
  { "update", 22 },
  { "delete", 12 },
  { "overwrite", 4 },
  { "sync", 3 },
  { "bad_insert", 3 },
  { "add_column", 4 },
  { "rename_column", 3 },
  { "change_type", 5 },
  { "change_comment", 2 },
  { "drop_column", 3 },
  { "change_default", 2 },
  { "change_not_null", 2 },
  { "change_check", 2 },
  { "set", 1 },
  { "create_index", 8 },
  { "drop_index", 3 },
}

-- Learns the numbers that new rows were given. Each has to be above all that the table and the draft have
-- held, and no other transaction may have had it.
local function learn_numbers(model, draft, real)
  local floor = math.max(model.highest_number, draft.highest_number)
  for row in real:scan { columns = { "id", "number" } } do
    local record = draft.rows[row.id]
    if record and record.cells.number == nil then
      assert(row.number > floor, ("the new number %d is not above %d"):format(row.number, floor))
      assert(not model.given_numbers[row.number], ("the number %d is given twice"):format(row.number))
      record.cells.number, model.given_numbers[row.number] = row.number, true
    end
    draft.highest_number = math.max(draft.highest_number, row.number)
  end
end

-- `owner` is the database or transaction that the statement runs in. One that would break a rule, or make a
-- duplicate in a unique index, has to fail, and leaves the draft as it was. It is random unless named.
return function(history, model, draft, owner, name, ...)
  local before = state.copy(draft)
  for _, part in ipairs { "rows", "ddl", "kinds", "replaced", "created" } do
    before[part] = state.copy(draft[part])
  end
  local statement = statements[name or values.weighted(WEIGHTS)]
  local succeeded, result = pcall(statement, history, model, draft, owner:table(model.name), owner, ...)
  local violation = state.violation(draft)
  if not violation then
    assert(succeeded, result)
    if model.numbered then
      learn_numbers(model, draft, owner:table(model.name))
    end
    return result
  end
  support.raises("constraint", function() assert(succeeded, result) end, violation)
  history:count(state.duplicate(draft) and "duplicate" or "violation")
  for part, value in pairs(before) do
    draft[part] = value
  end
end
