---The copies of the pipes that a transaction has loaded. A pipe can be read only once, so a retry takes the
---same copies, in the same order.
local files = require("lamina.base.files")

---@class lamina.Pipes
---@field private copies table<lamina.File, lamina.core.Input[]> one for each time that it was read
---@field private attempt? lamina.Session
---@field private taken table<lamina.File, integer> how many of them that attempt has had
local Pipes = {}
Pipes.__index = Pipes

local WEAK_KEYS = { __mode = "k" }

---@return lamina.Pipes
function Pipes.new()
  return setmetatable({ copies = setmetatable({}, WEAK_KEYS) }, Pipes)
end

---@param only_of_closed? boolean
function Pipes:close(only_of_closed)
  for pipe, copies in pairs(self.copies) do
    if not only_of_closed or io.type(pipe --[[@as file*]]) == "closed file" then
      for _, copy in ipairs(copies) do
        copy:close()
      end
      self.copies[pipe] = nil
    end
  end
end

---@param attempt lamina.Session
---@param file lamina.File
---@return lamina.core.Input input
---@return boolean is_kept otherwise it is the caller's to close
function Pipes:open_input(attempt, file)
  self:close(true) -- No retry can name those, and each copy holds a descriptor.
  if self.attempt ~= attempt then
    self.attempt, self.taken = attempt, setmetatable({}, WEAK_KEYS)
  end
  local pipe = file == "-" and io.stdin or file
  local copies, number = self.copies[pipe] or {}, (self.taken[pipe] or 0) + 1
  if not copies[number] then
    local input, is_pipe = files.open_input(attempt.connection.db, file)
    if not is_pipe then
      return input, false
    end
    self.copies[pipe], copies[number] = copies, input
  end
  self.taken[pipe] = number
  return copies[number], true
end

return Pipes
