---`lamina log --key`: the changes to one row.
local difference = require("lamina.cli.difference")
local failure = require("lamina.cli.failure")
local output = require("lamina.cli.output")
local past = require("lamina.cli.past")
local printer = require("lamina.cli.printer")
local terminal = require("lamina.cli.terminal")

local key_log = {}

local JSON_FIELDS = { "version", "time", "message", "op", "row_id", "changed", "before", "after" }

local NUMBERS = { tinyint = true, smallint = true, int = true, bigint = true, float = true, double = true }
local BOOLEANS = { ["true"] = true, ["false"] = false }

---What does not convert stays text, which the table then refuses.
---@param source lamina.Table
---@param texts string[]
---@return any ... the key's values
local function key_of(source, texts)
  ---@type any[]
  local values = table.move(texts, 1, #texts, 1, {})
  for index, column in ipairs(difference.key_columns(source)) do
    local text = texts[index]
    if text and NUMBERS[column.type] then
      values[index] = tonumber(text) or text
    elseif column.type == "boolean" and BOOLEANS[text] ~= nil then
      values[index] = BOOLEANS[text]
    end
  end
  return table.unpack(values)
end

---@param db lamina.Database
---@param source lamina.Table
---@param args table
---@return lamina.Change[]
local function list(db, source, args)
  local changes = source:row_history(key_of(source, args.key))
  local first = args.from and source:history { from = args.from, limit = 1 }
  local from = not first and 0 or first[1] and first[1].version or db:version() + 1
  local chosen = {}
  for index = math.max(1, #changes + 1 - (args.last or #changes)), #changes do
    chosen[#chosen + 1] = changes[index].version >= from and changes[index] or nil
  end
  return chosen
end

---@param db lamina.Database
---@param args table
function key_log.print(db, args)
  if args.format == "csv" then
    failure.raise("usage", "--key prints text or json; for csv, select from table_changes with lamina sql")
  end
  local source <close> = past.table_at(db, args.table, args.to)
  local columns, key_columns = source:schema(), difference.key_columns(source)
  local changes = list(db, source, args)
  if args.format == "json" then
    for _, change in ipairs(changes) do
      difference.record(columns, change)
    end
    printer.print("json", JSON_FIELDS, changes)
    return
  end
  for _, change in ipairs(changes) do
    local heading = ("version %d  %s"):format(change.version, change.time)
    local message = change.message and "  " .. terminal.escape(change.message) or ""
    output.line(terminal.paint("bold", heading) .. message)
    output.line("  " .. difference.row_line(columns, key_columns, change))
  end
end

return key_log
