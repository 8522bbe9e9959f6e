---The rows that a statement gives.
local core = require("lamina.core")

---@class lamina.QueryRows
---@field [integer] lamina.Row
---@field columns string[]

---@class lamina.sql.Result
---@field columns string[] shared: never change them
---@field json_places? table<integer, true> of the columns whose text is decoded
---@field private rows? lamina.Row[]
---@field private given? integer how many of those
---@field private run? lamina.core.Run
---@field private holdings? lamina.sql.Holdings
local Result = {}
Result.__index = Result

---@param columns string[]
---@param rows lamina.Row[]
---@return lamina.sql.Result
function Result.of_rows(columns, rows)
  return setmetatable({ columns = columns, rows = rows, given = 0 }, Result)
end

---@param columns string[]
---@param run lamina.core.Run
---@param holdings? lamina.sql.Holdings which the result now has to close
---@return lamina.sql.Result
function Result.of_run(columns, run, holdings)
  return setmetatable({ columns = columns, run = run, holdings = holdings }, Result)
end

---@param places table<integer, true>
---@return lamina.sql.Result self
function Result:with_json(places)
  self.json_places = next(places) and places or nil
  return self
end

---@param row lamina.Row?
---@param columns string[]
---@param json_places table<integer, true>
---@return lamina.Row? row
function Result.decoded(row, columns, json_places)
  for place in pairs(row and json_places or {}) do
    local text = row and row[columns[place]]
    if row and text then
      row[columns[place]] = core.decode_json(text)
    end
  end
  return row
end

---@return lamina.Row?
function Result:next()
  if self.json_places then
    return Result.decoded(self.run:next(self.columns), self.columns, self.json_places)
  elseif self.run then
    return self.run:next(self.columns)
  end
  self.given = self.given + 1
  return self.rows[self.given]
end

---@param rows lamina.Row[] as the engine gave them
---@param columns string[]
---@param json_places table<integer, true>?
---@return lamina.QueryRows rows
function Result.finished(rows, columns, json_places)
  if json_places and next(json_places) then
    for index = 1, #rows do
      Result.decoded(rows[index], columns, json_places)
    end
  end
  ---@cast rows lamina.QueryRows
  rows.columns = { table.unpack(columns) }
  return rows
end

---Instead of `next`.
---@return lamina.QueryRows
function Result:all()
  local rows, run, columns, count = self.rows or {}, self.run, self.columns, 0
  while run and (count == 0 or rows[count]) do
    count = count + 1
    rows[count] = run:next(columns)
  end
  return Result.finished(rows, columns, self.json_places)
end

function Result:close()
  if self.holdings then
    self.holdings:close()
  end
end

Result.__close = Result.close

return Result
