---Statements that change rows.
local RowSource = require("lamina.write.row_source")
local check = require("lamina.base.check")
local commit_options = require("lamina.write.commit_options")
local errors = require("lamina.base.errors")
local reads = require("lamina.read.reads")
local where = require("lamina.read.where")

---@alias lamina.Partition table<string|integer, lamina.Value> `{ p = v }`, or `{ "p" }` for the rows' own

---@class lamina.InsertOptions: lamina.CommitOptions
---@field returning? string|string[] columns
---@field partition? lamina.Partition

---@class lamina.DeleteOptions: lamina.ReadOptions, lamina.CommitOptions
---@field all? boolean
---@field returning? string|string[] columns
---@field key? lamina.Value|lamina.Value[]|lamina.Row of one row, in place of `where`

---@class lamina.UpdateOptions: lamina.DeleteOptions
---@field set lamina.Row|fun(row: lamina.Row): lamina.Row

local writes = {}

---@type lamina.Checker
function writes.check_partition(value, what)
  local partition, listed = {}, {}
  for key, item in pairs(type(value) == "string" and { value } or check.table(value, what)) do
    if type(key) == "string" then
      partition[#partition + 1] = { column = key, value = item }
    else
      listed[key] = item
    end
  end
  -- A load makes a new table's columns in this order: those with values by name, then the others as listed.
  table.sort(partition, function(a, b)
    return a.column < b.column
  end)
  for _, column in ipairs(check.strings(listed, what)) do
    partition[#partition + 1] = { column = column }
  end
  if #partition == 0 then
    -- `{ p = x }` with a nil x must not come to mean the whole table.
    errors.raise("invalid", "%s is empty", what)
  end
  return partition
end

---@type lamina.Checker
local function check_set(value, what)
  if type(value) ~= "function" and type(value) ~= "table" then
    check.refuse(value, what, "a table or a function")
  elseif type(value) == "table" and next(value) == nil then
    errors.raise("invalid", "set is empty; write lamina.null for NULL")
  end
  return value
end

local FIELDS = check.union(commit_options.FIELDS, { returning = check.strings })
local INSERT_FIELDS = check.union(FIELDS, { partition = writes.check_partition })
local DELETE_FIELDS = check.union(FIELDS, reads.FIELDS, { all = check.boolean, key = check.any })
local UPDATE_FIELDS = check.union(DELETE_FIELDS, { set = check_set })

---@param transaction lamina.Session
---@param write lamina.core.Write that has all its rows
---@param checked table<string, any>
local function finish(transaction, write, checked)
  local returned = checked.returning and {}
  if returned then
    local names = reads.spell(write:table(), checked.returning)
    for _, name in ipairs(names) do
      write:table():column(name) -- A hidden column has no value before the commit.
    end
    for row in function() return write:next_kept(checked.nulls) end do
      returned[#returned + 1] = reads.project(row, names)
    end
  end
  write:finish()
  transaction.returned = returned
end

---What an insert does to this table, by its property `insert.mode`.
---@param txn lamina.core.Txn
---@param id integer
---@return "append"|"overwrite"
function writes.insert_mode(txn, id)
  return txn:property(id, "insert.mode") == "replace" and "overwrite" or "append"
end

---@param session lamina.Session
---@param id integer
---@param call "insert"|"upsert"|"overwrite"
---@param rows lamina.Rows
---@param options? lamina.InsertOptions
---@param last? lamina.CommitOptions
---@return lamina.Commit?
function writes.put(session, id, call, rows, options, last)
  local commit = options == nil and last == nil and call ~= "overwrite"
    and session:write_small(id, call --[[@as lamina.core.SmallCall]], rows)
  if commit then
    return commit
  end
  local checked = check.options(options, INSERT_FIELDS, call)
  local source <close> = RowSource.new(rows, session)
  return session:write(commit_options.check(last, call, checked), function(txn, transaction)
    local mode = call == "insert" and writes.insert_mode(txn, id) or call --[[@as lamina.core.WriteMode]]
    local how = { mode = mode, partition = checked.partition, keeps_rows = checked.returning ~= nil }
    local write <close> = txn:write(id, how)
    source:write_to(write)
    finish(transaction, write, checked)
  end, id)
end

---@param checked table<string, any>
---@param call string
local function require_where(checked, call)
  local filter, predicate = where.split(checked.where)
  if checked.key ~= nil then
    if checked.all or checked.where then
      errors.raise("invalid", "%s takes only one of key, where and all", call)
    end
  elseif not predicate and not (filter and filter[1]) and not checked.all then
    local message = "%s has no key and an empty or missing where; give all = true to %s every row"
    errors.raise("invalid", message, call, call)
  end
end

---@param write lamina.core.Write
---@param checked table<string, any>
---@return lamina.core.Condition[]? filter
---@return lamina.Predicate? predicate
local function chosen_rows(write, checked)
  if checked.key ~= nil then
    return where.of_key(write:table(), checked.key)
  end
  return where.split(checked.where)
end

---@param write lamina.core.Write
---@param checked table<string, any>
local function update_rows(write, checked)
  local set, filter, predicate = checked.set, chosen_rows(write, checked)
  local computed = type(set) == "function"
  if not predicate and not computed then
    write:update_where(filter, set)
    return
  elseif not computed then
    write:check_row(set) -- A wrong column or value is an error even if no row matches.
  end
  local scan = write:table():scan(nil, filter)
  for row in where.matches(scan, checked.nulls, predicate) do
    write:update(scan, computed and check.table(set(row), "the result of the function set") or set)
  end
end

---@param write lamina.core.Write
---@param checked table<string, any>
local function delete_rows(write, checked)
  local filter, predicate = chosen_rows(write, checked)
  if not predicate then
    write:delete_where(filter)
    return
  end
  local scan = write:table():scan()
  for _ in where.matches(scan, checked.nulls, predicate) do
    write:delete(scan)
  end
end

---An insert has `returning` after its rows, so an edit takes it in that place too.
---@param last any the last argument of an edit
---@param call string
---@param checked table<string, any> its first
---@return lamina.core.TxnOptions?
local function edit_options(last, call, checked)
  if last == nil then
    return commit_options.check(nil, call, checked)
  end
  local options = check.options(last, FIELDS, call)
  if options.returning and checked.returning then
    errors.raise("invalid", "%s is given its returning twice", call)
  end
  checked.returning = checked.returning or options.returning
  return commit_options.check({ message = last.message, job = last.job, time = last.time }, call, checked)
end

---@param session lamina.Session
---@param id integer
---@param options lamina.core.TxnOptions?
---@param checked table<string, any>
---@param change fun(write: lamina.core.Write, checked: table<string, any>)
---@return lamina.Commit?
local function edit(session, id, options, checked, change)
  if session.attempts and (type(checked.where) == "function" or type(checked.set) == "function") then
    session.attempts:note_read()
  end
  return session:write(options, function(txn, transaction)
    local write <close> = txn:write(id, { mode = "edit", keeps_rows = checked.returning ~= nil })
    change(write, checked)
    finish(transaction, write, checked)
  end, id)
end

---@param session lamina.Session
---@param id integer
---@param options lamina.UpdateOptions
---@param last? lamina.CommitOptions
---@return lamina.Commit?
function writes.update(session, id, options, last)
  local commit = last == nil and session:write_small(id, "update", options)
  if commit then
    return commit
  end
  local checked = check.options(options, UPDATE_FIELDS, "update")
  if not checked.set then
    errors.raise("invalid", "update needs set")
  end
  require_where(checked, "update")
  return edit(session, id, edit_options(last, "update", checked), checked, update_rows)
end

---@param session lamina.Session
---@param id integer
---@param options lamina.DeleteOptions
---@param last? lamina.CommitOptions
---@return lamina.Commit?
function writes.delete(session, id, options, last)
  local commit = last == nil and session:write_small(id, "delete", options)
  if commit then
    return commit
  end
  local checked = check.options(options, DELETE_FIELDS, "delete")
  require_where(checked, "delete")
  return edit(session, id, edit_options(last, "delete", checked), checked, delete_rows)
end

return writes
