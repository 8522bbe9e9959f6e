---What the attempts of one transaction share.
---
---A retry runs the caller's function again, and may rightly write less, since it reads a newer version. But
---it also writes less if an earlier attempt has used up its input, and to commit that would lose rows. So a
---retry that writes less is refused unless the database can be the reason, which it cannot be for anything
---that the function does before its first read.
local errors = require("lamina.base.errors")
local iterate = require("lamina.base.iterate")

---What one attempt has done. Writes are counted in the rows that they were given, or else as one.
---@class lamina.Tally
---@field written integer
---@field before_reading integer what it had written when it first read the database
---@field from_outside integer what iterators of the caller's have given

---@class lamina.Attempts
---@field private this lamina.Tally
---@field private most lamina.Tally of any earlier attempt
---@field private failed_writes integer in all attempts
---@field private has_read? boolean in this attempt
---@field private ran_dry? boolean in this attempt, an iterator of the caller's gave no rows
---@field private calls_in_vain integer when this attempt began
---@field takes_outside_rows? boolean some attempt has taken rows from an iterator of the caller's
---@field private kept? table<any, { close: function }>
local Attempts = {}
Attempts.__index = Attempts

---@return lamina.Tally
local function new_tally()
  return { written = 0, before_reading = 0, from_outside = 0 }
end

local NOTHING = new_tally()

---@return lamina.Attempts
function Attempts.new()
  local attempts = { this = new_tally(), most = NOTHING, failed_writes = 0 }
  attempts.calls_in_vain = iterate.calls_in_vain
  return setmetatable(attempts, Attempts)
end

function Attempts:next()
  for name, count in pairs(self.most) do
    self.this[name] = math.max(self.this[name], count)
  end
  self.most, self.this = self.this, new_tally()
  self.has_read, self.ran_dry, self.calls_in_vain = nil, nil, iterate.calls_in_vain
end

function Attempts:note_read()
  self.has_read = true
end

---@param write function
---@param ... any its arguments
function Attempts:watch_write(write, ...)
  local this = self.this
  this.written, self.failed_writes = this.written + 1, self.failed_writes + 1
  write(...)
  self.failed_writes = self.failed_writes - 1
  if not self.has_read then
    this.before_reading = this.written
  end
end

---@param count integer the rows that the write under way was given
---@param from_outside boolean by an iterator that was not reading the database
function Attempts:note_rows(count, from_outside)
  local this = self.this
  this.written = this.written + count - 1
  if from_outside then
    this.from_outside = this.from_outside + count
    self.takes_outside_rows, self.ran_dry = true, self.ran_dry or count == 0
  end
end

---@private
---@return boolean
function Attempts:has_lost_input()
  local this, most = self.this, self.most
  if self.ran_dry and this.from_outside < most.from_outside then
    return true
  elseif this.written >= most.written then
    return false
  elseif iterate.calls_in_vain > self.calls_in_vain then
    return true
  end
  -- A write that fails tells the caller something about the database, as a read does.
  return self.failed_writes == 0 and (not self.has_read or this.before_reading < most.before_reading)
end

function Attempts:refuse_lost_input()
  if self:has_lost_input() then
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
