---The table that a statement writes to, with what every rewrite needs to know about the two.
local errors = require("lamina.errors")
local nodes = require("lamina.sql.nodes")
local quoting = require("lamina.sql.quoting")

---@class lamina.sql.Target
---@field statement lamina.sql.Statement
---@field model lamina.core.Table open until the statement has been rewritten
---@field definition lamina.core.Definition
---@field partitions table<integer, boolean> by place
---@field alias string
---@field node lamina.sql.Node the table in FROM
---@field prefix lamina.sql.Parts the statement's WITH
local Target = {}
Target.__index = Target

---@param statement lamina.sql.Statement
---@param model lamina.core.Table
---@return lamina.sql.Target
function Target.new(statement, model)
  local definition, partitions = model:definition(), {}
  for _, name in ipairs(definition.partition_by) do
    partitions[model:column(name)] = true
  end
  local alias, from = statement.alias or statement.table, statement.from
  return setmetatable({
    statement = statement,
    model = model,
    definition = definition,
    partitions = partitions,
    alias = alias,
    node = { kind = "table", from = from, to = from, name = statement.table, alias = alias },
    prefix = statement.with and { statement.with, " " } or "",
  }, Target)
end

---@param fragment lamina.sql.Fragment
---@return string # as the user wrote it
function Target:written(fragment)
  return self.statement.script:sub(fragment[1].from, fragment[#fragment].to - 1)
end

---@return string # the table in the FROM that EXPLAIN shows
function Target:shown()
  local alias = self.statement.alias
  return quoting.name(self.definition.name) .. (alias and " " .. quoting.name(alias) or "")
end

---@param names string[]
---@return integer[] places
function Target:places(names)
  local places, seen = {}, {}
  for index, name in ipairs(names) do
    places[index] = self.model:column(name)
    if seen[places[index]] then
      errors.raise("invalid", "column '%s' is given twice", name)
    end
    seen[places[index]] = true
  end
  return places
end

---@param assignments { qualifier: string?, column: string, value: lamina.sql.Fragment }[]
---@return integer[] places
---@return lamina.sql.Fragment[] values
function Target:assigned(assignments)
  local names, values = {}, {}
  for index, assignment in ipairs(assignments) do
    local qualifier = assignment.qualifier
    if qualifier and qualifier:lower() ~= self.alias:lower() then
      errors.raise("invalid", "SET can only assign to columns of '%s', not of '%s'", self.alias, qualifier)
    end
    names[index], values[index] = assignment.column, assignment.value
  end
  local places = self:places(names)
  for _, place in ipairs(places) do
    if self.partitions[place] then
      errors.raise("invalid", "partition column '%s' cannot be updated", self.definition.columns[place].name)
    end
  end
  return places, values
end

---@param value lamina.sql.Fragment
---@param place integer? of the column that it goes to
---@return lamina.sql.Parts
function Target:value(value, place)
  local is_decimal = place and self.definition.columns[place].type:find("^decimal")
  local digits = is_decimal and nodes.digits(value)
  local only = #value == 1 and value[1] or {}
  if only.key == "DEFAULT" then
    return "lamina_default()"
  elseif digits then -- As text it keeps digits that a double would lose.
    return quoting.string(digits)
  elseif is_decimal and only.kind == "cast" and only.type:find("^decimal") and not only.lenient then
    return { "lamina_exact_cast(", self:value(only.operand, place), ", ", quoting.string(only.type), ")" }
  end
  return { "(", value, ")" }
end

return Target
