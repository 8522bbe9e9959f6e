-- Reads a real table in every way there is, and fails on the first answer that differs from the model's.
local oracle = require("spec.model.oracle")
local state = require("spec.model.state")
local support = require("spec.support")
local values = require("spec.model.values")

local compare = {}
local show = values.show

local function same(expected, actual)
  if type(expected) ~= "table" or type(actual) ~= "table" then
    return expected == values.ANY or (expected == actual and math.type(expected) == math.type(actual))
  end
  for name, value in pairs(expected) do
    if not same(value, actual[name]) then
      return false
    end
  end
  for name in pairs(actual) do
    if expected[name] == nil then
      return false
    end
  end
  return true
end

-- `what` is a format for the further arguments, which are only shown on failure.
function compare.expect(expected, actual, what, ...)
  if not same(expected, actual) then
    local details = table.pack(...)
    for index = 1, details.n do
      details[index] = show(details[index])
    end
    what = what:format(table.unpack(details))
    error(("%s\n  expected %s\n  but got  %s"):format(what, show(expected), show(actual)), 0)
  end
end

local expect = compare.expect

function compare.rows(expected, columns, actual, where)
  local missing = state.copy(expected)
  for _, row in ipairs(actual) do
    local record = missing[row.id]
    expect(record and state.read(record, columns), row, "a row of the scan where %s", where)
    missing[row.id] = nil
  end
  local _, record = next(missing)
  expect(record and state.read(record, columns), nil, "a row of the scan where %s", where)
end

local function schema(real, current)
  local actual = real:schema()
  expect(#current.columns, #actual, "the number of columns")
  for index, column in ipairs(current.columns) do
    local found = actual[index]
    expect(
      { column.name, column.type, comment = column.comment, default = state.present_default(column) },
      { found.name, found.type, comment = found.comment, default = found.default },
      "column %s",
      index
    )
  end
end

local function gets(real, model, current)
  local ids = state.ids(current.rows)
  for _ = 1, 8 do
    local id = #ids > 0 and values.pick(ids) + values.pick { 0, 0, 1, -1 } or 1
    local record = current.rows[id]
    local key = #model.key == 1 and { id } or { "t" .. id % 3, id }
    expect(record and state.read(record, current.columns), real:get(table.unpack(key)), "get %s", key)
  end
end

local function aggregate(real, current, where)
  local by, measured = values.pick(current.columns), values.pick(current.columns)
  local function rank(value) return values.rank(value, measured.type) end

  local groups, NULL = {}, {}
  local function group_key(value) return value == nil and NULL or value end
  for id, record in pairs(state.select(current, where)) do
    local key, value = state.cell(record, by), state.cell(record, measured)
    local group = groups[group_key(key)] or { [by.name] = key, rows = 0, ids = 0, filled = 0 }
    groups[group_key(key)] = group
    group.rows, group.ids = group.rows + 1, group.ids + id
    if value ~= nil then
      group.filled = group.filled + 1
      if group.low == nil or rank(value) < rank(group.low) then
        group.low = value
      end
      if group.high == nil or rank(value) > rank(group.high) then
        group.high = value
      end
    end
  end

  local query = { group_by = { by.name }, where = where, select = { rows = "count(*)", ids = "sum(id)" } }
  for name, measure in pairs { filled = "count", low = "min", high = "max" } do
    query.select[name] = ("%s(%s)"):format(measure, measured.name)
  end
  for _, row in ipairs(real:aggregate(query)) do
    expect(groups[group_key(row[by.name])], row, "a group of %s", query)
    groups[group_key(row[by.name])] = nil
  end
  expect(select(2, next(groups)), nil, "a group of %s", query)
end

-- Rows by an index's columns or by any, perhaps after one of them. `id` comes last, to settle ties.
local function ordered(real, current, where)
  local index = #current.indexes > 0 and values.chance(0.8) and values.pick(current.indexes)
  local terms, order_by = {}, {}
  local descending = values.chance(0.5)
  for place, id in ipairs(index and index.columns or { values.pick(current.columns).id }) do
    terms[place] = { column = state.find(current.columns, id), descending = descending ~= values.chance(0.1) }
  end
  table.insert(terms, { column = state.find(current.columns, "id"), descending = descending })
  for place, term in ipairs(terms) do
    order_by[place] = { term.column.name, term.descending and "desc" or "asc" }
  end
  local function precedes(left, right)
    for _, term in ipairs(terms) do
      local a, b = left[term.column.name], right[term.column.name]
      if a ~= b then
        local type = term.column.type
        return (a == nil or b ~= nil and values.rank(a, type) < values.rank(b, type)) ~= term.descending
      end
    end
    return false
  end

  local ids, rows = state.ids(current.rows), {}
  local after = #ids > 0 and values.chance(0.5)
    and state.row(current.rows[values.pick(ids)], current.columns) or nil
  for _, record in pairs(state.select(current, where)) do
    local row = state.row(record, current.columns)
    rows[#rows + 1] = (not after or precedes(after, row)) and row or nil
  end
  table.sort(rows, precedes)
  local options = { where = where, order_by = order_by, after = after }
  options.limit = values.pick { 1, 7, 60, 100000 }
  local expected = support.generate(1, math.min(options.limit, #rows), function(place)
    return state.read(current.rows[rows[place].id], current.columns)
  end)
  expect(expected, support.collect(real:scan(options)), "the scan %s", options)
end

local function indexes(real, current)
  local expected = {}
  for place, index in ipairs(current.indexes) do
    expected[place] = { name = index.name, unique = index.unique, columns = state.names(current, index) }
  end
  expect(expected, real:indexes(), "the indexes")
  expect(nil, state.duplicate(current), "a unique index with a duplicate")

  -- The values of some row find it again.
  local ids, where = state.ids(current.rows), {}
  if #current.indexes > 0 and #ids > 0 then
    local row = state.row(current.rows[values.pick(ids)], current.columns)
    for place, name in ipairs(state.names(current, values.pick(current.indexes))) do
      local test = values.pick { "eq", "eq", "eq", "ge", "lt" }
      where[name] = (place == 1 or values.chance(0.6))
        and (row[name] == nil and { is_null = true } or { [test] = row[name] }) or nil
    end
    compare.rows(state.select(current, where), current.columns,
      support.rows(real, nil, { where = where }), where)
  end
  return where
end

-- Compares a state, committed or not, by schema, scan, count, order, get and aggregate.
function compare.state(real, model, current)
  schema(real, current)
  compare.rows(current.rows, current.columns, support.rows(real), {})
  expect(#state.ids(current.rows), real:count(), "the count")

  local where = state.random_where(current, math.random(40))
  local selected = state.select(current, where)
  expect(#state.ids(selected), real:count { where = where }, "the count where %s", where)
  compare.rows(selected, current.columns, support.rows(real, nil, { where = where }), where)
  aggregate(real, current, values.chance(0.5) and where or { id = { ge = 0 } })
  ordered(real, current, values.pick { {}, where, indexes(real, current) })
  if model.key then
    gets(real, model, current)
  end
end

-- A view is { model, column, divisor }: the id and the column of that name, in the rows whose id divides.
-- `query` reads it, over the state `current` of its table.
function compare.view(query, view, current)
  for _, column in ipairs(current.columns) do
    if column.name == view.column then
      local rows = {}
      for id, record in pairs(current.rows) do
        rows[id] = id % view.divisor == 0 and record or nil
      end
      return compare.rows(rows, { state.find(current.columns, "id"), column }, query(), view.divisor)
    end
  end
  support.raises("invalid", query, "no such column: " .. view.column)
end

-- A row keeps its id for good, no other row ever has it, and VERSION__ID is the commit that wrote it.
function compare.addresses(real, model, commit)
  for row in real:scan { columns = { "id", "ROW__ID", "VERSION__ID" } } do
    local record = commit.rows[row.id]
    if not record.identity.row_id then
      expect(nil, model.row_ids[row.ROW__ID], "the earlier owner of the row id of %s", row)
      record.identity.row_id, model.row_ids[row.ROW__ID] = row.ROW__ID, row.id
    end
    expect({ id = row.id, ROW__ID = record.identity.row_id, VERSION__ID = record.version }, row, "an address")
  end
end

local function feed(expected, columns, actual, what, range)
  local missing = {}
  for _, change in ipairs(expected) do
    missing[(change.version or "") .. ":" .. change.identity.row_id] = change
  end
  local function as_read(change)
    return change
      and {
        op = change.op,
        row_id = change.identity.row_id,
        version = change.version or values.ANY,
        time = change.time or values.ANY,
        before = change.before and state.read(change.before, columns),
        after = change.after and state.read(change.after, columns),
      }
  end
  for _, change in ipairs(actual) do
    local address = (what == "changes" and change.version or "") .. ":" .. change.row_id
    expect(as_read(missing[address]), change, "an entry of %s %s", what, range)
    missing[address] = nil
  end
  expect(as_read(select(2, next(missing))), nil, "an entry of %s %s", what, range)
end

function compare.changes(real, model, from, to)
  local range = { from = from, to = to }
  local _, first = oracle.at(model, from)
  local last_commit, last = oracle.at(model, to)
  local expected = {}
  for index = first or 1, last do
    local commit = model.commits[index]
    if commit.expired then
      return support.raises("expired", function() support.collect(real:changes(range)) end)
    elseif commit.version > from then
      table.move(commit.changes, 1, #commit.changes, #expected + 1, expected)
      for _, lost in ipairs(commit.lost or {}) do
        local change = { op = "delete", identity = lost.identity }
        change.version, change.time = commit.version, commit.time
        expected[#expected + 1] = lost.since <= from and change or nil
      end
    end
  end
  local actual = support.collect(real:changes(range))
  for index = 2, #actual do
    expect(true, actual[index - 1].version <= actual[index].version, "commit order in changes %s", range)
  end
  feed(expected, last_commit.columns, actual, "changes", range)
end

function compare.diff(real, model, from, to)
  local range = { from = from, to = to }
  local old, new = oracle.at(model, from) or { rows = {} }, oracle.at(model, to)
  if old.expired or new.expired then
    return support.raises("expired", function() support.collect(real:diff(range)) end)
  end
  local expected = {}
  for _, change in ipairs(state.changes(old.rows, new.rows)) do
    if change.op ~= "update" or not state.equal(change.before, change.after, new.columns) then
      expected[#expected + 1] = change
    end
  end
  feed(expected, new.columns, support.collect(real:diff(range)), "diff", range)
end

function compare.history(real, model)
  local function summary(commit)
    if commit.blurred then return { commit.version, commit.time, values.ANY, values.ANY, values.ANY } end
    return { commit.version, commit.time, commit.inserted, commit.updated, commit.deleted }
  end
  local expected, actual = oracle.retained(model), real:history()
  for index = 1, math.max(#expected, #actual) do
    local commit, entry = expected[index], actual[index]
    expect(commit and summary(commit), entry and summary(entry), "entry %s of the history", index)
    expect(#state.ids(commit.rows), entry.rows, "the rows in entry %s of the history", index)
  end
end

return compare
