---The rows that a statement gives.

---@class lamina.sql.Result
---@field columns string[] shared: never change them
---@field next fun(): lamina.Row?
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
  return setmetatable({ columns = columns, next = next }, Result)
end

---@param columns string[]
---@param run lamina.core.Run
---@param holdings? lamina.sql.Holdings which the result now has to close
---@return lamina.sql.Result
function Result.of_run(columns, run, holdings)
  local step = run.next
  local function next()
    return step(run, columns)
  end
  return setmetatable({ columns = columns, next = next, holdings = holdings }, Result)
end

function Result:close()
  if self.holdings then
    self.holdings:close()
  end
end

Result.__close = Result.close

return Result
