---One line on standard error that says how long work is going. It shows only on a terminal.
local terminal = require("lamina.cli.terminal")

---@class lamina.cli.Progress
---@field private drawn_at? number
local Progress = {}
Progress.__index = Progress

local ERASE_LINE = "\r\27[K"
-- A terminal would wrap a longer line, and only its last part could then be erased.
local WITHOUT_WRAPPING = "\27[?7l%s\27[?7h"
-- Of processor time, since Lua has no finer wall clock than seconds.
local REDRAW_SECONDS = 0.1

---Shows the text now.
---@param text string
function Progress:show(text)
  if terminal.is_capable("stderr") then
    io.stderr:write(ERASE_LINE .. WITHOUT_WRAPPING:format(terminal.escape(text)))
    self.drawn_at = os.clock()
  end
end

---Shows the text unless the line has only just been drawn.
---@param text string
function Progress:update(text)
  if not self.drawn_at or os.clock() - self.drawn_at >= REDRAW_SECONDS then
    self:show(text)
  end
end

---Removes the line, so that results and errors start on a clean one.
function Progress:clear()
  if self.drawn_at then
    io.stderr:write(ERASE_LINE)
    self.drawn_at = nil
  end
end

Progress.__close = Progress.clear

---@return lamina.cli.Progress # to be held in a `<close>` variable
return function()
  return setmetatable({}, Progress)
end
