---ERASE, whose condition runs as a query over every stored version of the table's rows.
local Program = require("lamina.sql.program")
local Result = require("lamina.sql.result")
local erasing = require("lamina.write.erasing")
local sources = require("lamina.sql.sources")

---@param call lamina.sql.Call
---@param txn lamina.core.Txn
---@param id integer of the table
---@param statement lamina.sql.Statement
---@return integer[] row_ids
local function matching(call, txn, id, statement)
  local from, alias, ids = statement.from, statement.alias or statement.table, {}
  local source = { kind = "table", from = from, name = statement.table, alias = alias, stored_id = id }
  local items = { { value = { kind = "name", from = from, qualifier = alias, name = "ROW__ID" } } }
  local body = { kind = "select", from = from, items = items, source = source, where = statement.where }
  local holdings <close> = sources.holdings()
  local root = { query = { kind = "query", from = from, body = body } }
  local run = Program.run_once(call, txn, holdings, { root })
  for row in function() return run:next { 1 } end do
    ids[#ids + 1] = row[1]
  end
  return ids
end

---@param node table a syntax tree, or a list in one
---@param names string[] takes all that may mean a column
---@return string[] names
local function names_in(node, names)
  names[#names + 1] = node.kind == "name" and node.name or nil
  for _, child in pairs(node) do
    if type(child) == "table" then
      names_in(child, names)
    end
  end
  return names
end

---@param call lamina.sql.Call
---@param name string
---@return integer id
local function find(call, name)
  local txn, _ <close> = call.session:read()
  return erasing.find(txn, name)
end

---A statement that was not written as SQL may bring the `options` of its commit.
---@type lamina.sql.Handler
return function(call, statement)
  local options = statement.options or { dry_run = statement.dry_run }
  local outcome = erasing.erase(call.session, find(call, statement.table), options, function(_, txn, id)
    return matching(call, txn, id, statement), names_in(statement.where, {})
  end)
  return outcome, statement.dry_run and Result.of_rows({ "erased" }, { { erased = outcome.erased } }) or nil
end
