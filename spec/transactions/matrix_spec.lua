-- Races every pair of operations under each conflict policy, and checks the table that results.
local new_scratch = require("spec.support.scratch")
local support = require("spec.support")

local Y, N = true, false
local DDL = { "add", "rename", "change_type", "change_comment", "drop" }
local DML = { "insert", "update", "delete", "set", "reset" }

-- On one column. A row is the operation that commits first, a column the one that commits second.
local DDL_THEN_DDL = {
  add = { Y, Y, Y, Y, Y },
  rename = { Y, Y, Y, Y, Y },
  change_type = { Y, Y, Y, Y, Y },
  change_comment = { Y, Y, Y, Y, Y },
  drop = { Y, N, N, N, N },
}

-- In either order, and on any column.
local DDL_WITH_DML = {
  add = { Y, Y, Y, Y, Y },
  rename = { N, N, Y, N, N },
  change_type = { N, N, Y, N, N },
  change_comment = { Y, Y, Y, Y, Y },
  drop = { N, N, Y, N, N },
}

local COLUMN_GONE = "cannot evolution schema implicitly, "
  .. "the column for which the update operation is performed does not exist."
local SCHEMA_CHANGED = "cannot evolution schema implicitly, "
  .. "actions such as rename, delete, and type change were found"

-- ---- Operations -----------------------------------------------------------------------------------

-- Each has `run`, for a real table, and `expect`, for a picture of it: { columns, rows, properties },
-- whose rows go by the columns' first names. `on` is { column, label, size }.
local operations = {}

local function find(picture, origin)
  for index, column in ipairs(picture.columns) do
    if column.origin == origin then
      return column, index
    end
  end
end

local function rows_from(first, size)
  return support.generate(first, first + size - 1, function(id) return { id = id, a = id, b = -id } end)
end

operations.add = {
  run = function(t, on) t:add_column { name = "new_" .. on.column, type = "int", default = 5 } end,
  expect = function(picture, on)
    local name = "new_" .. on.column
    if not find(picture, name) then
      table.insert(picture.columns, { origin = name, name = name, type = "int", default = 5 })
    end
  end,
}
operations.rename = {
  run = function(t, on) t:rename_column(on.column, on.label) end,
  expect = function(picture, on) find(picture, on.column).name = on.label end,
}
operations.change_type = {
  run = function(t, on) t:change_type(on.column, "string") end,
  expect = function(picture, on) find(picture, on.column).type = "string" end,
}
operations.change_comment = {
  run = function(t, on) t:change_comment(on.column, on.label) end,
  expect = function(picture, on) find(picture, on.column).comment = on.label end,
}
operations.drop = {
  run = function(t, on) t:drop_column(on.column) end,
  expect = function(picture, on) table.remove(picture.columns, (select(2, find(picture, on.column)))) end,
}
operations.insert = {
  run = function(t, on) t:insert(rows_from(on.size + 2, on.size)) end,
  expect = function(picture, on)
    table.move(rows_from(on.size + 2, on.size), 1, on.size, #picture.rows + 1, picture.rows)
  end,
}
operations.update = {
  run = function(t, on) t:update { set = { [on.column] = 99 }, where = { id = { le = on.size } } } end,
  expect = function(picture, on)
    for index = 1, on.size do
      picture.rows[index][on.column] = 99
    end
  end,
}
operations.delete = {
  run = function(t, on) t:delete { where = { id = { le = on.size } } } end,
  expect = function(picture, on) picture.rows = { picture.rows[on.size + 1] } end,
}
operations.set = {
  run = function(t) t:set { owner = "finance" } end,
  expect = function(picture) picture.properties.owner = "finance" end,
}
operations.reset = {
  run = function(t) t:reset { "owner" } end,
  expect = function(picture) picture.properties.owner = nil end,
}

local function assert_pictured(picture, t)
  local function described(column) return { column.name, column.type, column.comment } end
  local schema = t:schema()
  assert.are.same(
    support.generate(1, #picture.columns, function(i) return described(picture.columns[i]) end),
    support.generate(1, #schema, function(i) return described(schema[i]) end)
  )
  assert.are.same(picture.properties, t:properties())

  local expected = support.generate(1, #picture.rows, function(i)
    local row = {}
    for _, column in ipairs(picture.columns) do
      local value = picture.rows[i][column.origin] or column.default
      row[column.name] = column.type == "string" and tostring(value) or value
    end
    return row
  end)
  assert.are.same(expected, support.rows(t, "id"))
end

-- ---- Races ----------------------------------------------------------------------------------------

local scratch
local table_count = 0

setup(function()
  scratch = new_scratch()
  scratch:policy("conflict", "anything", "return function() return true end")
  scratch:policy("conflict", "lonely_adds", [[
    return function(mine, theirs)
      if mine.kind == "add" or theirs.kind == "add" then
        return false, "an add commits alone"
      end
      return true
    end
  ]])
end)
teardown(function() scratch:close() end)

-- Two transactions begin on one version and commit in turn. `refusal` is false if the second commits,
-- true if it fails, or the words that its error starts with.
local function race(policy, first_kind, second_kind, second_column, size, refusal)
  table_count = table_count + 1
  local db, name = scratch.db, "race" .. table_count
  local picture = {
    columns = support.generate(1, 3, function(i)
      local column = ({ "id", "a", "b" })[i]
      return { origin = column, name = column, type = "int" }
    end),
    rows = rows_from(1, size + 1),
    properties = { owner = "sales", ["conflict.policy"] = policy },
  }
  local definition = { key = { "id" }, properties = picture.properties }
  local t = scratch:create(name, { "id int", "a int", "b int" }, definition)
  t:insert(picture.rows)

  local first_on = { column = "a", label = "first", size = size }
  local second_on = { column = second_column, label = "second", size = size }
  local second <close> = db:begin()
  local first <close> = db:begin()
  operations[second_kind].run(second:table(name), second_on)
  operations[first_kind].run(first:table(name), first_on)

  local version = first:commit().version
  operations[first_kind].expect(picture, first_on)
  if refusal then
    local message = support.raises("schema_conflict", function() second:commit() end, name).message
    if refusal ~= true then
      assert.are.equal(refusal, message:sub(1, #refusal))
    end
    assert.matches("version " .. version .. "%f[%D]", message)
    local ddl_column = DDL_WITH_DML[second_kind] and second_column or "a"
    assert.matches("[\"'`_ ]" .. ddl_column .. "%f[%W]", message)
    assert.are.equal(version, db:version())
  else
    second:commit()
    operations[second_kind].expect(picture, second_on)
  end
  assert_pictured(picture, t)
end

-- What each policy says to a race, given what `hudi` says and whether the second's column is gone.
local function engine_alone(_, _, _, gone) return gone end

local POLICIES = {
  { label = "the default policy", refusal = function(_, _, hudi) return hudi end, large = true },
  { name = "relaxed", refusal = engine_alone, large = true },
  { name = "strict", refusal = function() return true end },
  { name = "anything", label = "a policy that allows everything", refusal = engine_alone },
  {
    name = "lonely_adds",
    label = "a user's policy",
    refusal = function(first, second, _, gone)
      return (first == "add" or second == "add") and "an add commits alone" or gone
    end,
  },
}

for _, policy in ipairs(POLICIES) do
  describe("under " .. (policy.label or policy.name) .. ",", function()
    local function outcome(refusal) return refusal and "is refused" or "commits" end

    for _, first in ipairs(DDL) do
      for index, second in ipairs(DDL) do
        local gone = DDL_THEN_DDL[first][index] == N
        local on_same = policy.refusal(first, second, gone and COLUMN_GONE, gone)
        local on_other = policy.refusal(first, second, false, false)
        it(("%s after %s %s on the same column"):format(second, first, outcome(on_same)), function()
          race(policy.name, first, second, "a", 1, on_same)
        end)
        it(("%s after %s %s on another column"):format(second, first, outcome(on_other)), function()
          race(policy.name, first, second, "b", 1, on_other)
        end)
      end
    end

    for _, ddl in ipairs(DDL) do
      for index, dml in ipairs(DML) do
        local hudi = DDL_WITH_DML[ddl][index] == N and SCHEMA_CHANGED
        for _, order in ipairs { { ddl, dml }, { dml, ddl } } do
          local first, second = order[1], order[2]
          local refusal = policy.refusal(first, second, hudi, false)
          it(("%s after %s %s"):format(second, first, outcome(refusal)), function()
            race(policy.name, first, second, "a", 1, refusal)
            race(policy.name, first, second, "b", 1, refusal)
            if policy.large and dml ~= "set" and dml ~= "reset" then
              race(policy.name, first, second, "a", support.LARGE, refusal)
            end
          end)
        end
      end
    end
  end)
end
