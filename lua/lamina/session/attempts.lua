---What the attempts of one transaction share.
---
---A retry runs the caller's function again, and may rightly write less, since it reads a newer version. But
---it also writes less if an earlier attempt has used up its input, and to commit that would lose rows. So a
---retry with fewer writes is refused unless the database can be the reason.
local errors = require("lamina.base.errors")

---@class lamina.Attempts
---@field private writes integer statements of this attempt, less those that were given no rows
---@field private most_writes integer of any earlier attempt
---@field private failed_writes integer in all attempts
---@field private has_read? boolean some attempt has learned something from the database
---@field private ran_dry? boolean in this attempt, an iterator of the caller's gave no rows
---@field takes_outside_rows? boolean some attempt has taken rows from an iterator of the caller's
---@field private kept? table<any, { close: function }>
local Attempts = {}
Attempts.__index = Attempts

---@return lamina.Attempts
function Attempts.new()
  return setmetatable({ writes = 0, most_writes = 0, failed_writes = 0 }, Attempts)
end

function Attempts:next()
  self.most_writes, self.writes, self.ran_dry = math.max(self.most_writes, self.writes), 0, nil
end

function Attempts:note_read()
  self.has_read = true
end

---A write that fails tells the caller something about the database, as a read does.
---@param write function
---@param ... any its arguments
function Attempts:watch_write(write, ...)
  self.writes, self.failed_writes = self.writes + 1, self.failed_writes + 1
  write(...)
  self.failed_writes = self.failed_writes - 1
end

---@param count integer the rows that a write was given
---@param from_outside boolean by an iterator that was not reading the database
function Attempts:note_rows(count, from_outside)
  self.takes_outside_rows = self.takes_outside_rows or from_outside
  if count == 0 then
    self.writes, self.ran_dry = self.writes - 1, self.ran_dry or from_outside
  end
end

function Attempts:refuse_lost_input()
  local is_informed = self.has_read or self.failed_writes > 0
  if self.writes < self.most_writes and (self.ran_dry or not is_informed) then
    errors.raise("conflict", "the transaction lost a race, and cannot run again: its input is used up; "
      .. "make iterators inside the transaction's function, or collect their rows before it")
  end
end

---@generic T
---@param key any
---@param open fun(): T
---@return T
function Attempts:keep(key, open)
  self.kept = self.kept or {}
  self.kept[key] = self.kept[key] or open()
  return self.kept[key]
end

function Attempts:__close()
  if self.kept then
    for _, handle in pairs(self.kept) do
      handle:close()
    end
  end
end

return Attempts
