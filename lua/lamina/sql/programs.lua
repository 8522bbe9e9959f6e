---The programs that a statement keeps, so that it is compiled once for each kind of arguments.
local Program = require("lamina.sql.program")

local programs = {}

local MOST_KEPT = 16
local NONE = {}

---@param statement lamina.sql.Statement
---@param state lamina.sql.State
---@param arguments table
---@return lamina.sql.Program?
---@return integer place
function programs.find(statement, state, arguments)
  local kept = statement.programs or NONE
  for place = #kept, 1, -1 do
    if kept[place]:suits(state, arguments) then
      return kept[place], place
    end
  end
  return nil, 0
end

---@param call lamina.sql.Call
---@param txn lamina.core.Txn
---@param holdings lamina.sql.Holdings takes the run, and the versions that it reads
---@param statement lamina.sql.Statement
---@param roots lamina.sql.Root[] the same each time, until the programs are released
---@return lamina.core.Run
---@return lamina.sql.Program
function programs.start(call, txn, holdings, statement, roots)
  local program, place = programs.find(statement, call.state, call.arguments)
  local run = program and program:start(call, txn, holdings)
  while not (program and run) do
    local kept = statement.programs or {}
    if program or #kept == MOST_KEPT then
      table.remove(kept, math.max(place, 1)):close()
    end
    program, place = Program.compile(call, txn, roots, statement.with), #kept + 1
    statement.programs, kept[place] = kept, program
    run = program:start(call, txn, holdings)
  end
  return run, program
end

---Frees what the engine and SQLite hold, which the collector does not see. The next run compiles anew.
---@param statement lamina.sql.Statement
function programs.release(statement)
  for _, program in ipairs(statement.programs or {}) do
    program:close()
  end
  statement.programs = nil
end

return programs
