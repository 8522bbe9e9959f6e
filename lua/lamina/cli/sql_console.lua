---Runs SQL and prints what comes of it. While a console is open, Ctrl-C cancels the running statement.
local commits = require("lamina.cli.commits")
local core = require("lamina.core")
local failure = require("lamina.cli.failure")
local output = require("lamina.cli.output")
local printer = require("lamina.cli.printer")
local terminal = require("lamina.cli.terminal")
local words = require("lamina.cli.words")

---@class lamina.cli.Console
---@field db lamina.Database
---@field format lamina.cli.Format
---@field timer? boolean
local Console = {}
Console.__index = Console

---@param db lamina.Database
---@param format lamina.cli.Format
---@return lamina.cli.Console
function Console.new(db, format)
  core.sql.trap_interrupts(true)
  return setmetatable({ db = db, format = format }, Console)
end

function Console.__close()
  core.sql.trap_interrupts(false)
end

---@return boolean
function Console:in_transaction()
  return self.db.session.joined == true
end

local function stop_if_interrupted()
  if core.sql.take_interrupt() then
    failure.raise("closed", "the statement was interrupted")
  end
end

---@param microseconds integer
---@return string
local function duration(microseconds)
  if microseconds < 1e6 then
    return ("%.1f ms"):format(microseconds / 1e3)
  end
  return ("%.2f s"):format(microseconds / 1e6)
end

---@param script lamina.sql.Script
function Console:run(script)
  local started, has_printed_rows = core.monotonic(), false
  script:run(self.db.session, { n = 0 }, function(commit, result)
    local note = commit and words.commit(commit) ---@type string?
    if result then
      result.json_places = nil -- It is printed as it is stored.
      if has_printed_rows and self.format == "table" then
        output.line("")
      end
      local count = printer.print(self.format, result.columns, function()
        stop_if_interrupted()
        return result:next()
      end)
      note, has_printed_rows = self.timer and words.count(count, "row") or nil, true
    end
    if self.timer then
      local elapsed = duration(core.monotonic() - started)
      output.line(terminal.paint("dim", ("%s (%s)"):format(note or "done", elapsed)))
    elseif note and self.format == "table" then
      output.line(note)
    end
    output.flush()
    if commit then
      commits.warn_of_remains(commit)
    end
    stop_if_interrupted()
    started = core.monotonic()
  end)
end

return Console
