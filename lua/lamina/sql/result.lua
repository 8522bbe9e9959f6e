---The rows that a statement gives.

---@class lamina.QueryRows
---@field [integer] lamina.Row
---@field columns string[]

---@class lamina.sql.Result
---@field columns string[] shared: never change them
---@field private source { next: fun(self: any, columns: string[]): lamina.Row? }
---@field private holdings? lamina.sql.Holdings
local Result = {}
Result.__index = Result

---@param columns string[]
---@param rows lamina.Row[]
---@return lamina.sql.Result
function Result.of_rows(columns, rows)
  local count = 0
  local function next()
    count = count + 1
    return rows[count]
  end
  return setmetatable({ columns = columns, source = { next = next } }, Result)
end

---@param columns string[]
---@param run lamina.core.Run
---@param holdings? lamina.sql.Holdings which the result now has to close
---@return lamina.sql.Result
function Result.of_run(columns, run, holdings)
  return setmetatable({ columns = columns, source = run, holdings = holdings }, Result)
end

---@return lamina.Row?
function Result:next()
  return self.source:next(self.columns)
end

---@return lamina.QueryRows
function Result:all()
  local source, columns, count = self.source, self.columns, 0
  local rows = { nil, columns = { table.unpack(columns) } } -- With room for the first row.
  repeat
    count = count + 1
    rows[count] = source:next(columns)
  until not rows[count]
  return rows
end

function Result:close()
  if self.holdings then
    self.holdings:close()
  end
end

Result.__close = Result.close

return Result
